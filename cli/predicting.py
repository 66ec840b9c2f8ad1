"""The commands that give predictions."""

import os
import re
import warnings
from pathlib import Path
from typing import Any

import click

from ..core.errors import InputError
from ..core.secrets import conceal, shown, unwrap
from ..core.types import Json
from ..models.kinds import KINDS
from ..sources.options import FeedOptions
from .inspecting import version_option
from .options import complete_model, given, option_for, store_option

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
    type=click.Path(dir_okay=False, readable=False),
    help="A .csv, .jsonl or .parquet file, or a database URL. By default, CSV on standard output.",
)
@click.option(
    "--output-table",
    metavar="TEXT",
    help="The table to write in a database.  [default: NAME_scores]",
)
@click.option(
    "--keep", multiple=True, metavar="TEXT", help="A column to copy to the output. May repeat."
)
@click.option("--explain", is_flag=True, help="Add the features that drove each prediction.")
@version_option
@store_option
def predict(
    name: str,
    source: str,
    output: str | None,
    output_table: str | None,
    keep: tuple[str, ...],
    explain: bool,
    version: int | None,
    store: str | None,
    **reading: Any,
) -> None:
    """Write a prediction for each row of INPUT, by the model's live version.

    For a model of text, INPUT may also be a sentence in quotes.
    """
    from ..models import load
    from ..sinks.formats import write_tables
    from .output import warn

    output = output and conceal(unwrap(output))
    is_file = not output_table and "://" not in (output or "")
    if (
        output
        and os.path.exists(output)
        and os.path.exists(source)
        and Path(output).samefile(source)
    ):
        raise InputError(f"{output} is the input. Choose another --output.")
    if output_table and not output:
        raise InputError(f"--output-table {shown(output_table)} needs a database URL as --output.")
    model = load(name, store, version)
    KINDS[model.info["kind"]].preload()
    bad_rows = 0
    examples: list[Json] = []

    def blocks() -> Any:
        nonlocal bad_rows
        if _is_sentence(source) and (text_column := model.model.encoder.text_column):
            yield model.predict({text_column: [source]}, explain)
            return
        for predictions, rejects in model.predict_source(source, explain, keep, **given(reading)):
            bad_rows += len(rejects)
            examples.extend(rejects[: 3 - len(examples)])
            yield predictions

    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: warn(message)
        if output and not is_file:
            from ..engine.scoring.one_off import predict_into

            read = predict_into(
                output, output_table, model, store, source, keep, explain, given(reading)
            )
            examples, bad_rows = read.rejects, read.n_bad
        else:
            write_tables(blocks(), Path(output) if output else None)
    for row in examples:
        warn(f"{row['file']} line {row['line']}: {row['reason']}")
    if bad_rows:
        warn(f"Rows that could not be read have empty predictions: {bad_rows:,} in all.")


@click.command(epilog="Example: headrace api --port 8080")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=4201, show_default=True)
@store_option
def api(host: str, port: int, store: str | None) -> None:
    """Answer HTTP requests for predictions, by each model's live version."""
    from ..web.serving import serve_api

    try:
        serve_api(store, host, port, click.echo)
    except KeyboardInterrupt:
        click.echo("Stopped.", err=True)
