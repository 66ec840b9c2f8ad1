"""The `predict` command."""

import os
import re
import warnings
from pathlib import Path
from typing import Any

import click

from ..core.errors import InputError
from ..core.types import Json
from ..models.kinds import KINDS
from ..sources.options import FeedOptions
from .inspecting import version_option
from .options import LocalPath, complete_model, given, option_for, store_option

_READING = [
    option_for(name, field)
    for name, field in FeedOptions.model_fields.items()
    if name not in ("source", "cursor", "checkpoint_mb")
]


def _is_sentence(source: str) -> bool:
    """Words, and nothing that could be a path, even a mistyped one."""
    like_a_path = re.search(r"^\S*[/\\]|\.\w+$|\*", source)
    return " " in source.strip() and not like_a_path and not os.path.exists(source)


@click.command(
    params=_READING, epilog="Example: headrace predict demo-edits new.csv --output p.csv"
)
@click.argument("name", shell_complete=complete_model)
@click.argument("source", metavar="INPUT", type=click.Path(readable=False))
@click.option(
    "--output",
    "-o",
    type=LocalPath(),
    help="A .csv, .jsonl or .parquet file. By default, CSV on standard output.",
)
@click.option("--explain", is_flag=True, help="Add the features that drove each prediction.")
@version_option
@store_option
def predict(
    name: str,
    source: str,
    output: Path | None,
    explain: bool,
    version: int | None,
    store: str | None,
    **reading: Any,
) -> None:
    """Write a prediction for each row of INPUT, by the model's live version.

    For a model of text, INPUT may also be a sentence in quotes.
    """
    from ..models import load
    from ..reports.tables import write_tables
    from .output import warn

    if output and output.exists() and os.path.exists(source) and output.samefile(source):
        raise InputError(f"{output} is the input. Choose another --output.")
    model = load(name, store, version)
    KINDS[model.info["kind"]].preload()
    bad_rows = 0
    examples: list[Json] = []

    def blocks() -> Any:
        nonlocal bad_rows
        if _is_sentence(source) and (text_column := model.model.encoder.text_column):
            yield model.predict({text_column: [source]}, explain)
            return
        for predictions, rejects in model.predict_source(source, explain, **given(reading)):
            bad_rows += len(rejects)
            examples.extend(rejects[: 3 - len(examples)])
            yield predictions

    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: warn(message)
        write_tables(blocks(), output)
    for row in examples:
        warn(f"{row['file']} line {row['line']}: {row['reason']}")
    if bad_rows:
        warn(f"Rows that could not be read have empty predictions: {bad_rows:,} in all.")
