"""The kinds of model. Importing this loads their settings, and none of their learners."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ..core.blocks import View
from ..core.errors import InputError, choices
from .classify.settings import ClassifySettings
from .cluster.settings import ClusterSettings
from .edits.settings import EditsSettings
from .encoders.text.nltk_internals import import_nltk_lightly
from .pca.settings import PcaSettings
from .predict_settings import PredictSettings
from .settings import RunSettings, Settings
from .topics.settings import TopicsSettings

if TYPE_CHECKING:
    from .base import Model


@dataclass(frozen=True)
class Kind[Given: RunSettings = Settings]:
    settings: type[Given]
    flow: str
    example: str
    # Loads libraries that a run will need, in a process that is ours alone.
    preload: Callable[[], None] = lambda: None

    @property
    def name(self) -> str:
        return self.settings.kind

    @property
    def purpose(self) -> str:
        return str(self.settings.__doc__)

    @property
    def view(self) -> View:
        view: View = self._module("view").VIEW
        return view

    @property
    def model(self) -> type[Model]:
        model: type[Model] = self._module("model").MODEL
        return model

    def _module(self, part: str) -> ModuleType:
        """A kind is one file, or a package whose parts load only when they are needed."""
        return import_module(re.sub(r"\.settings$", f".{part}", self.settings.__module__))


KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (
        Kind(EditsSettings, "learn_edits", "de.wikipedia.org --contact you@example.org"),
        Kind(ClassifySettings, "learn_classifier", "tickets.csv --label team"),
        Kind(PcaSettings, "learn_components", "sensors.parquet --components 20 --scale"),
        Kind(ClusterSettings, "learn_clusters", "customers.csv --k 4..12 --scale"),
        Kind(
            TopicsSettings,
            "learn_topics",
            "'exports/*.csv' --text body --topics 20",
            import_nltk_lightly,
        ),
    )
}


def pipeline_kinds() -> dict[str, Kind[Any]]:
    """The kinds of model, and the kind of pipeline that delivers their predictions."""
    return KINDS | {"predict": Kind(PredictSettings, "predict_rows", "")}


def find_kind(name: str) -> Kind:
    if name not in KINDS:
        raise InputError(f'There is no kind of model "{name}". {choices(name, KINDS, "kinds")}')
    return KINDS[name]
