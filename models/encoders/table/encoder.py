"""Which columns are features, of what sort, and the blocks made from them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ....core.array import Array
from ....core.errors import InputError, listed, shorten
from ....core.types import Json
from ....sources.columns.arrays import list_column
from ....sources.columns.column import Column
from ....sources.columns.preview import preview
from ....sources.delivery import Piece
from ....sources.reader import Chunk
from ...classify.settings import ClassifySettings
from ...drift import Profile, words_in
from ...explain import Namer
from ..base import Encoded, Encoder, Schema, Typed, sample_rows
from .cells import Hashed, band_of, hash_cells
from .labels import (
    MAX_CLASSES,
    amounts_are_no_classes,
    class_key,
    find_separator,
    looks_like_amounts,
    tidy_labels,
    too_many_classes,
)
from .spellings import spellings_of

# Up to this many number columns also get a weight for each band of values, to fit curves.
_MOST_BANDED = 40
# Training keeps this much of a text, by which to name its words later.
_EXCERPT = 400


class TableSchema(Schema):
    # Each label column, and its separator if its cells are lists.
    labels: dict[str, str | None]
    numbers: list[str]
    yes_no: list[str]
    categories: list[str]
    texts: list[str]
    # By column: arguments of `Column`, from `spellings_of`.
    spellings: dict[str, Json]
    sample_rows: int


class TableEncoder(Encoder):
    """Typed rows have "numbers", then "string N" and "label N" by position.

    Encoded rows also have "slots" and "counts", and for training only the start of each text.
    """

    schema: TableSchema

    def __init__(self, settings: ClassifySettings, schema: TableSchema) -> None:
        super().__init__(settings, schema)
        self.numbers: list[str] = schema["numbers"]
        self.strings: list[str] = schema["categories"] + schema["texts"]
        self.labels: list[str] = list(schema["labels"])
        if not self.numbers and self.strings == schema["texts"][:1]:
            self.text_column = self.strings[0]
        self.n_banded = len(self.numbers) if len(self.numbers) <= _MOST_BANDED else 0
        self.sample_rows = schema["sample_rows"]
        self.label_columns = [f"label {at}" for at in range(len(self.labels))]
        self.stratum = None if schema["labels"][self.labels[0]] else "label 0"

    @classmethod
    def infer(cls, settings: ClassifySettings, pieces: Sequence[Piece], notes: list[str]) -> Json:
        seen = preview(pieces)
        labels = list(dict.fromkeys(map(seen.name_of, settings.label)))
        ids = list(map(seen.name_of, settings.id))
        roles = seen.roles([*labels, *settings.ignore, *ids])
        if pieces[0].layout.names == ("file", "folder", "text"):  # a folder of documents
            roles.update(dict.fromkeys(roles.keys() & {"file"}, "id"))
            roles.update(dict.fromkeys(roles.keys() & {"text"}, "text"))
            roles.pop("folder", None)
        codes = {*labels} & {*map(seen.name_of, settings.category)}
        for name in labels:
            is_open = name not in codes and settings.label_separator in (None, "none")
            if is_open and looks_like_amounts(seen.frame[name]):
                raise amounts_are_no_classes(seen.frame[name])
        for role in ("number", "category", "text"):
            for name in map(seen.name_of, getattr(settings, role)):
                if role == "category" and name in codes:
                    continue
                if name not in roles:
                    raise InputError(f"--{role} {name}: that column is a label, the id or ignored.")
                roles[name] = role

        def having(*wanted: str) -> list[str]:
            # Sorted, so that the order of the file's columns makes no difference.
            return sorted((name for name in roles if roles[name] in wanted), key=str.casefold)

        schema: Json = {
            "labels": {name: _separator(settings, seen.frame[name]) for name in labels},
            "numbers": having("number", "yes/no"),
            "yes_no": having("yes/no"),
            "categories": having("category", "empty"),
            "texts": having("text"),
            "empty": having("empty"),
            "id": next(iter(ids or [name for name in roles if roles[name] == "id"]), None),
        }
        used = {key: schema[key] for key in ("numbers", "categories", "texts")}
        if not any(used.values()):
            raise InputError(
                f"{seen.file} has no column to learn from, besides labels, ids and dates. Name one "
                "with --text, --category or --number."
            )
        described = used | {"left out as ids": having("id"), "left out as dates": having("date")}
        described["lists of labels"] = [name for name in labels if schema["labels"][name]]
        roles_said = "; ".join(
            f"{key}: {listed(names)}" for key, names in described.items() if names
        )
        notes.append(f"Columns. {roles_said[0].upper()}{roles_said[1:]}.")
        text_bytes = sum(seen.frame[name].str.len_bytes().sum() for name in schema["texts"])
        row_bytes = 8 * len(roles) + 0.7 * float(text_bytes) / max(1, seen.frame.height) + 20
        spellings = {name: spellings_of(seen.frame[name]) for name in schema["categories"]}
        for name in labels:
            if digits := spellings_of(seen.frame[name]).get("digits"):
                spellings[name] = {"digits": digits}
        return schema | {
            "sample_rows": sample_rows(row_bytes),
            "decimals": seen.decimals,
            "spellings": {name: found for name, found in spellings.items() if found},
        }

    def columns(self, training: bool) -> list[Column]:
        yes_no, spellings = set(self.schema["yes_no"]), self.schema["spellings"]
        return [
            *(Column(name, "number", takes_flags=name in yes_no) for name in self.numbers),
            *(Column(name, "text", **spellings.get(name, {})) for name in self.strings),
            *(Column(name, "text", **spellings.get(name, {})) for name in self.labels * training),
        ]

    @property
    def sources(self) -> dict[str, list[str]]:
        return {
            **({"numbers": self.numbers} if self.numbers else {}),
            **{f"string {at}": [name] for at, name in enumerate(self.strings)},
            **{f"label {at}": [name] for at, name in enumerate(self.labels)},
        }

    def typed(self, chunk: Chunk, training: bool) -> Typed:
        frame = chunk.frame
        columns = [frame[name].alias(f"string {at}") for at, name in enumerate(self.strings)]
        if self.numbers:
            numbers = np.ascontiguousarray(chunk.numbers(self.numbers), np.float64)
            columns.insert(0, pl.Series("numbers", numbers))
        if not training:
            return Typed(pl.DataFrame(columns))
        labels = [
            tidy_labels(frame[name]).alias(f"label {at}") for at, name in enumerate(self.labels)
        ]
        labelled = np.any([cells.is_not_null().to_numpy() for cells in labels], axis=0)
        return Typed(pl.DataFrame(columns + labels), labelled=labelled)

    def encode(self, rows: pl.DataFrame, training: bool) -> Encoded:
        numbers = np.ascontiguousarray(self.number_values(rows), np.float64)
        strings = [rows[f"string {at}"] for at in range(len(self.strings))]
        hashed = self._hash(strings, numbers, with_spans=False)
        columns = [
            list_column("slots", hashed.indptr, hashed.slots),
            list_column("counts", hashed.indptr, hashed.counts),
        ]
        if self.numbers:
            columns.append(rows["numbers"].cast(pl.Array(pl.Float64, len(self.numbers))))
        for at, cells in enumerate(strings):
            if training and at >= len(self.schema["categories"]):
                # Copied, or the excerpts would take the whole texts to disk with them.
                cells = cells.str.head(_EXCERPT) + " "
            columns.append(cells)
        labels = [rows[name] for name in self.label_columns if training]
        return Encoded(pl.DataFrame(columns + labels))

    def number_values(self, block: pl.DataFrame) -> Array:
        return block["numbers"].to_numpy() if self.numbers else np.empty((block.height, 0))

    def profile(self, block: pl.DataFrame) -> Profile:
        strings = {name: block[f"string {at}"] for at, name in enumerate(self.strings)}
        return Profile(
            numbers=dict(zip(self.numbers, self.number_values(block).T, strict=True)),
            categories={
                n: strings[n].str.strip_chars().str.to_lowercase().fill_null("")
                for n in self.schema["categories"]
            },
            labels={
                name: (cells := block[f"label {at}"]).replace(
                    {cell: class_key(cell) for cell in cells.drop_nulls().unique()}
                )
                for at, name in enumerate(self.labels)
            },
            words={name: words_in(strings[name]) for name in self.schema["texts"]},
        )

    def named(self, block: pl.DataFrame) -> tuple[Hashed, Namer]:
        """The block's hashed entries once more, with a way to name any entry of a row."""
        numbers = self.number_values(block)
        strings = [block[f"string {at}"] for at in range(len(self.strings))]
        hashed = self._hash(strings, numbers, with_spans=True)

        def name(row: int, entry: int) -> str:
            if entry < len(self.numbers):
                return self.numbers[entry]
            column, start, stop = hashed.spans[hashed.indptr[row] + entry - len(self.numbers)]
            if column >= len(strings):
                at = column - len(strings)
                return _band_name(self.numbers[at], numbers[row, at])
            value = shorten(bytes(hashed.data[start:stop]).decode(errors="ignore"), 40)
            verb = "is" if column < len(self.schema["categories"]) else "has"
            return f'{self.strings[column]} {verb} "{value}"'

        return hashed, name

    def _hash(self, strings: list[pl.Series], numbers: Array, with_spans: bool) -> Hashed:
        banded = numbers[:, : self.n_banded]
        n_categories = len(self.schema["categories"])
        return hash_cells(strings, n_categories, banded, self.settings.hash_bits, with_spans)


def _band_name(column: str, number: float) -> str:
    if np.isnan(number) or number == 0:
        return f"{column} is {'0' if number == 0 else 'empty'}"
    return "{} from {:.4g} to {:.4g}".format(column, *band_of(number))


def _separator(settings: ClassifySettings, cells: pl.Series) -> str | None:
    given = settings.label_separator
    separator = find_separator(cells) if given is None else None if given == "none" else given
    if separator is None and cells.n_unique() > MAX_CLASSES:
        raise too_many_classes(cells.name)
    return separator
