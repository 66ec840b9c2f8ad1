"""The settings that every kind has. Flags, headrace.toml and the UI's form all come from these."""

import os
import re
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import Field, ValidationError, field_validator

from ..core.errors import InputError, StoreError, choices, shorten
from ..core.secrets import conceal, hide, identity, shown, unwrap
from ..core.types import Json
from ..sources.addresses import anchored, full_address, source_name
from ..sources.options import SourceOptions


class RunSettings(SourceOptions):
    """What a run of any pipeline has, whether it learns or predicts."""

    kind: ClassVar[str]

    name: str | None = Field(None, pattern=r"^\w[\w.-]*$", max_length=100)
    """The model's name. By default, the kind and the source's name."""
    store: str | None = None
    """The store: a file or a PostgreSQL URL. By default $HEADRACE_STORE, or .headrace/headrace.db."""
    notify: list[str] = Field([])
    """An Apprise URL to tell of holds, drift and failures."""

    @field_validator("store")
    @classmethod
    def _without_password(cls, store: str | None) -> str | None:
        return store and conceal(store)

    @field_validator("notify")
    @classmethod
    def _wholly_secret(cls, addresses: list[str]) -> list[str]:
        return list(map(hide, addresses))

    @field_validator("*", mode="before")
    @classmethod
    def _as_people_give_it(cls, value: Any, info: Any) -> Any:
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        field = cls.model_fields[info.field_name]
        if field.annotation == list[str] and isinstance(value, str | None):
            return [value] if value else []
        # A form sends an emptied box as "".
        return None if value == "" and field.default is None else value

    @field_validator("source")
    @classmethod
    def _without_secrets(cls, source: str) -> str:
        return conceal(full_address(unwrap(source)))

    @classmethod
    def parse(cls, values: Mapping[str, Any], place: str = "") -> Self:
        """Validate, with one readable message for what is wrong."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as invalid:
            error = invalid.errors()[0]
        key = str(error["loc"][0]) if error["loc"] else ""
        reason = error["msg"].removeprefix("Value error, ")
        if len(error["loc"]) > 1 and isinstance(
            error["loc"][1], str
        ):  # one of several types failed
            reason = f"expected {cls.model_fields[key].description}".lower().removesuffix(".")
        if error["type"] == "extra_forbidden":
            problem = f'There is no setting "{key}". {choices(key, cls.model_fields, "settings")}'
        elif error["type"] == "missing":
            problem = f'The setting "{key}" is required.'
        elif key:
            given = "***" if key == "notify" else shorten(shown(error["input"]))
            problem = f'"{given}" will not do for {key}: {reason[0].lower()}{reason[1:]}.'
        else:
            problem = reason
        raise InputError(f"{place}: {problem}" if place else problem)

    @classmethod
    def in_order_of_use(cls) -> list[str]:
        """The source, the kind's own settings, the common ones, then those for odd files."""

        def rank(name: str) -> float:
            rarely = name in SourceOptions.model_fields
            common = 1 if name in Settings.model_fields else 0
            return -1 if name == "source" else common + rarely + (name == "notify") / 2

        return sorted(cls.model_fields, key=rank)

    @property
    def model_name(self) -> str:
        stem = re.sub(
            r"[^\w.-]+", "-", self.table or source_name(anchored(self.source, os.getcwd()))
        )
        return self.name or f"{self.kind}-{stem[:80].strip('-')}"


class Settings(RunSettings):
    # Changing one of these would change what a stored model means.
    fixed: ClassVar[tuple[str, ...]] = ("id", "ignore", "seed")
    # These hold secrets, or concern only one run.
    unrecorded: ClassVar[tuple[str, ...]] = ("store", "refit", "notify")

    id: list[str] = Field([])
    """A column that identifies a row. Other values under a known id replace the row."""
    mirror: bool = False
    """Take rows that have left the source out of the model."""
    ignore: list[str] = Field([])
    """A column to leave out."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Seeds every random choice."""
    refit: bool = False
    """Start again from the source's first row. Earlier versions are kept."""
    max_rejected: float = Field(0.1, ge=0, le=1)
    """The share of bad rows above which a run fails."""

    patience: int | None = Field(None, ge=1)
    """Let a held change go live once it has come N runs in a row. 1 is no gate. Off by default."""
    keep_mb: float = Field(100, ge=0)
    """Megabytes of earlier versions to keep, besides the live, newest and pinned ones."""
    keep_rows_mb: float = Field(128, ge=0)
    """Megabytes of rows to keep, from which the model is corrected when rows change."""
    keep_days: float = Field(7, ge=0)
    """Days to keep a feed's rows after they were learned."""

    @property
    def refits(self) -> bool:
        """Whether each run fits afresh on all the rows, which the store must then keep."""
        return False

    def need_extras(self) -> None:
        """Refuse to go on if learning with these settings takes a library that is not installed."""

    def for_the_record(self) -> Json:
        values = self.model_dump(mode="json", exclude=set(self.unrecorded))
        return values | {"source": identity(self.source), "name": self.model_name}

    @classmethod
    def refuse_newer(cls, stored: Json) -> None:
        for key in stored.keys() - cls.model_fields.keys():
            raise StoreError(
                f'"{stored["name"]}" has the setting "{key}", from a newer release. Upgrade Headrace.'
            )

    def changed_since(self, stored: Json) -> dict[str, tuple[Any, Any]]:
        """The fixed settings that differ from the stored ones, as they were and as they are."""
        fields = type(self).model_fields
        both = {k: (stored.get(k, fields[k].default), getattr(self, k)) for k in self.fixed}
        return {
            key: (old, new)
            for key, (old, new) in both.items()
            if _spelled(old).casefold() != _spelled(new).casefold()
        }

    def refuse_changes(self, stored: Json) -> None:
        self.refuse_newer(stored)
        for key, (old, new) in self.changed_since(stored).items():
            # Whether the model uses a column that is added to these, only its schema can tell.
            is_added = (key == "id" and not old) or (key == "ignore" and {*old} <= {*new})
            if not is_added:
                raise InputError(
                    f'"{self.model_name}" was learned with --{key.replace("_", "-")} '
                    f"{_spelled(old)}, and this run has {_spelled(new)}. Give the same again, start "
                    "afresh with --refit (which keeps the old versions), or use another --name."
                )


def _spelled(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(sorted(value, key=str.casefold)) or "(none)"
    return "(none)" if value is None else str(value)
