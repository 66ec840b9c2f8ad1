"""The kinds of model. Importing this loads their settings, and none of their learners."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from ..core.blocks import View
from ..core.errors import InputError, choices
from .classify.settings import ClassifySettings
from .cluster.settings import ClusterSettings
from .edits.settings import EditsSettings
from .pca.settings import PcaSettings
from .settings import Settings
from .topics.settings import TopicsSettings

if TYPE_CHECKING:
    from .base import Model


@dataclass(frozen=True)
class Kind:
    settings: type[Settings]
    flow: str
    example: str
    # Libraries that a run will need, and that a one-off process may as well load early.
    heavy_imports: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.settings.kind

    @property
    def purpose(self) -> str:
        return str(self.settings.__doc__)

    @property
    def view(self) -> View:
        view: View = import_module(f".{self.name}.view", __package__).VIEW
        return view

    @property
    def model(self) -> "type[Model]":
        model: type[Model] = import_module(f".{self.name}.model", __package__).MODEL
        return model


KINDS = {
    kind.name: kind
    for kind in (
        Kind(EditsSettings, "learn_edits", "de.wikipedia.org --contact you@example.org"),
        Kind(ClassifySettings, "learn_classifier", "tickets.csv --label team"),
        Kind(PcaSettings, "learn_components", "sensors.parquet --components 20 --scale"),
        Kind(ClusterSettings, "learn_clusters", "customers.csv --k 4..12 --scale"),
        Kind(TopicsSettings, "learn_topics", "'exports/*.csv' --text body --topics 20", ("nltk",)),
    )
}


def find_kind(name: str) -> Kind:
    if name not in KINDS:
        raise InputError(f'There is no kind of model "{name}". {choices(name, KINDS, "kinds")}')
    return KINDS[name]
