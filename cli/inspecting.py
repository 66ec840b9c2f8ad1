"""The commands that read the store. They import no NumPy and no Prefect, and so start fast."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from ..core.blocks import Table
from ..core.types import Json
from ..reports import content
from .options import complete_model, json_option, store_option

if TYPE_CHECKING:
    from ..storage import Store

version_option = click.option("--version", type=int, metavar="N", help="Use this version.")


def open_store(store: str | None) -> Store:
    from ..storage import Store

    return Store(store, create=False)


def _print_rows(
    rows: list[Json], table: Callable[[list[Json]], Table], as_json: bool, if_none: str
) -> None:
    from ..reports.terminal import new_console, print_table
    from .output import print_json

    if as_json:
        print_json(rows)
    elif rows:
        print_table(new_console(), table(rows))
    else:
        click.echo(if_none)


@click.command("list", epilog="Example: headrace list --json")
@store_option
@json_option
def list_models(store: str | None, as_json: bool) -> None:
    """List the models in the store."""
    from ..storage.store import newest_versions

    hint = "No models yet. Try `headrace demo`."
    _print_rows(newest_versions(store), content.models_table, as_json, hint)


@click.command(epilog="Example: headrace show demo-edits")
@click.argument("name", shell_complete=complete_model)
@version_option
@store_option
@json_option
def show(name: str, version: int | None, store: str | None, as_json: bool) -> None:
    """Show a model's newest version in full."""
    from ..reports.terminal import new_console, print_version
    from ..storage.pipelines import delivered_figures, pipelines_of
    from .output import print_json

    found = (opened := open_store(store)).version(name, version)
    if delivered := delivered_figures(pipelines_of(opened, name)):
        found["delivered"] = delivered
    if as_json:
        print_json(found)
    else:
        print_version(new_console(), found, brief=False)


@click.command(epilog="Example: headrace history demo-edits")
@click.argument("name", shell_complete=complete_model)
@store_option
@json_option
def history(name: str, store: str | None, as_json: bool) -> None:
    """List a model's versions, oldest first."""
    from ..storage.lineage import with_statuses

    _print_rows(with_statuses(open_store(store), name), content.history_table, as_json, "")


@click.command(epilog="Example: headrace rejects demo-edits")
@click.argument("name", shell_complete=complete_model)
@version_option
@store_option
@json_option
def rejects(name: str, version: int | None, store: str | None, as_json: bool) -> None:
    """List the rows that were set aside, each with its file, line and reason."""
    rows = open_store(store).rejects(name, version)
    _print_rows(rows, content.rejects_table, as_json, "No rows were set aside.")
