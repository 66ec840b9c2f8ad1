"""An edit's fields, from any of the shapes in which wikis and their recorders save them."""

from collections.abc import Collection

import polars as pl

from ....core.array import Array
from ....core.errors import InputError, choices
from ....sources.columns.column import Column, ColumnType, fold_name
from ....sources.columns.values import without_point_zero
from ....sources.reader import Chunk
from ...edits.settings import LABELS

# Each field's type, and its names in the Action API, EventStreams and Apache Druid's sample.
_SOURCES: dict[str, tuple[ColumnType, tuple[str, ...]]] = {
    "id": ("text", ("id", "rcid")),
    "wiki": ("text", ("wiki", "channel")),
    "title": ("text", ("title", "page")),
    "user": ("text", ("user",)),
    "comment": ("text", ("comment",)),
    "delta": ("number", ("delta", "newlen", "oldlen", "length.new", "length.old")),
    "type": ("text", ("type", "meta.domain")),
    "bot": ("flag", ("bot", "isRobot")),
    "minor": ("flag", ("minor", "isMinor")),
    "new": ("flag", ("new", "isNew")),
}
FIELDS = ("id", "wiki", "title", "user", "comment", "delta", *LABELS)
_NEEDED = ("title", "user", "comment", "delta")


def ignored_fields(names: Collection[str]) -> set[str]:
    owners = {fold_name(alias): field for field, (_, known) in _SOURCES.items() for alias in known}
    for name in names:
        if fold_name(name) not in owners:
            hint = choices(name, _SOURCES, "fields that are read")
            raise InputError(f"--ignore {name}: no such field of an edit is read. {hint}")
    return {owners[fold_name(name)] for name in names}


def edit_columns(ignored: set[str], training: bool) -> list[Column]:
    return [
        Column(name, column_type, optional=True)
        for field, (column_type, names) in _SOURCES.items()
        if field not in ignored and (training or field not in LABELS)
        for name in names
    ]


def read_edits(chunk: Chunk, ignored: set[str], wikis: list[str]) -> tuple[pl.DataFrame, Array]:
    """The fields under one set of names, and which rows are edits. An unknown label is null."""
    has = _columns_read(chunk, ignored)

    def first(*names: str, default: object = None) -> pl.Expr:
        return pl.coalesce(*(name for name in names if name in has), pl.lit(default))

    def text(field: str) -> pl.Expr:
        return first(*_SOURCES[field][1], default="").str.strip_chars().alias(field)

    grown = first("newlen", "length.new") - first("oldlen", "length.old", default=0)
    kind = first("type", default="").str.strip_chars().str.to_lowercase()
    flags = {label: first(*_SOURCES[label][1]).cast(pl.Int8) for label in LABELS}
    if chunk.pieces and chunk.pieces[0].layout.has_bare_flags:
        flags |= {label: flags[label].fill_null(0) for label in LABELS if label not in ignored}
    if "type" in has and "new" not in ignored:
        flags["new"] = flags["new"].fill_null(pl.when(kind != "").then(kind == "new").cast(pl.Int8))
    edits = chunk.frame.with_columns(
        text("wiki").str.to_lowercase(),
        *map(text, ("title", "user", "comment")),
        *(flags[label].alias(label) for label in LABELS),
        id=first("id", "rcid").cast(pl.String),
        delta=first("delta").fill_null(grown).fill_null(0).cast(pl.Float64).clip(-1e15, 1e15),
        is_edit=kind.is_in(["", "edit", "new"]) & (first("meta.domain", default="") != "canary"),
    ).select(*FIELDS, "is_edit")
    if "channel" in has:  # IRC's #en.wikipedia is enwiki elsewhere
        name = pl.col("wiki").str.strip_prefix("#").str.replace(".wikipedia", "wiki", literal=True)
        edits = edits.with_columns(name)
    edits = edits.with_columns(without_point_zero(edits["id"]))
    is_edit = edits["is_edit"]
    if wikis:
        names = [wiki.lower() for wiki in wikis]
        is_edit &= edits["wiki"].is_in(names)
    if is_edit.sum() > len(chunk.problems):
        _require_fields(chunk, ignored)
    return edits.drop("is_edit"), is_edit.to_numpy()


def _columns_read(chunk: Chunk, ignored: set[str]) -> set[str]:
    """The chunk may also hold an ignored field, as an id."""
    return {column.name for column in edit_columns(ignored, True)} & set(chunk.frame.columns)


def _require_fields(chunk: Chunk, ignored: set[str]) -> None:
    has = _columns_read(chunk, ignored)
    missing = [f for f in _NEEDED if f not in ignored and not has.intersection(_SOURCES[f][1])]
    layout = chunk.pieces[0].layout if chunk.pieces else None
    # JSON leaves out the key of a hidden user or comment.
    if layout and layout.format in ("jsonl", "sse"):
        missing = [field for field in missing if field not in ("user", "comment")]
    if missing:
        hint = choices(missing[0], layout.names, "columns") + " " if layout else ""
        raise InputError(
            f'{chunk.file} has no column "{missing[0]}". {hint}Edits need {", ".join(_NEEDED)}; '
            "to learn without one, pass --ignore."
        )
