"""The commands that change a stored model."""

import os
import sys

import click

from ..core.errors import InputError
from ..core.paths import explaining, need_writable_folder
from ..core.secrets import shown, unwrap
from ..core.types import Json
from .inspecting import open_store
from .options import complete_model, json_option, store_option

model_argument = click.argument("model", metavar="NAME", shell_complete=complete_model)
version_argument = click.argument("version", type=int)


@click.command(epilog='Example: headrace name demo-topics 3 "Bush fires"')
@model_argument
@click.argument("group_id", metavar="ID", type=int)
@click.argument("text")
@store_option
def name(model: str, group_id: int, text: str, store: str | None) -> None:
    """Name a topic or cluster. The name holds in every version that has it."""
    from ..storage.upkeep import give_name

    give_name(open_store(store), model, group_id, text)


def _went_live(version: Json, store: str | None, as_json: bool, more: str = "") -> None:
    from ..flows.server.forwarding import forward_live_version
    from .output import print_json

    forward_live_version(open_store(store).workspace, version)
    if as_json:
        print_json(version)
    else:
        click.echo(
            f"Version {version['version']} is live, with {version['rows_total']:,} rows.{more}"
        )


@click.command(epilog="Example: headrace promote tickets 7")
@model_argument
@version_argument
@store_option
@json_option
def promote(model: str, version: int, store: str | None, as_json: bool) -> None:
    """Let a held version's rows into the live model."""
    from ..engine import overriding

    _went_live(overriding.promote(open_store(store), model, version), store, as_json)


@click.command(epilog="Example: headrace drop tickets 7")
@model_argument
@version_argument
@store_option
def drop(model: str, version: int, store: str | None) -> None:
    """Give up a held version's rows."""
    from ..engine import overriding

    dropped = overriding.drop(open_store(store), model, version)
    click.echo(f"Dropped the rows held in version {', '.join(map(str, dropped))}.")


@click.command(epilog="Example: headrace rollback demo-edits 1 --skip")
@model_argument
@version_argument
@click.option("--skip", is_flag=True, help="Leave the later rows out for good.")
@store_option
@json_option
def rollback(model: str, version: int, skip: bool, store: str | None, as_json: bool) -> None:
    """Restore a version. The next run learns the later rows again."""
    from ..engine import overriding

    more = " The later rows are left out." if skip else " The next run learns the later rows again."
    _went_live(overriding.rollback(open_store(store), model, version, skip), store, as_json, more)


@click.command(epilog="Example: headrace pin demo-edits 1")
@model_argument
@version_argument
@click.option("--remove", is_flag=True, help="Take the pin away.")
@store_option
def pin(model: str, version: int, remove: bool, store: str | None) -> None:
    """Keep a version, however old it gets."""
    from ..storage import upkeep

    upkeep.pin(open_store(store), model, version, not remove)


@click.command(epilog="Example: headrace backup models-2027-01.db")
@click.argument("target")
@store_option
def backup(target: str, store: str | None) -> None:
    """Copy the store to a new file or an empty PostgreSQL database. Runs may go on meanwhile."""
    from ..storage.upkeep import back_up

    if "://" not in (path := unwrap(target).removeprefix("sqlite:///")):
        with explaining(f"write {path}", "name another file"):
            need_writable_folder(os.path.dirname(os.path.abspath(os.path.expanduser(path))))
    back_up(open_store(store), target)
    click.echo(f"Wrote {shown(target)}.")


@click.command(epilog="Example: headrace delete demo-edits --yes")
@model_argument
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@store_option
def delete(model: str, yes: bool, store: str | None) -> None:
    """Delete a model with all its versions and rows."""
    from ..storage.upkeep import delete_model

    opened = open_store(store)
    count = opened.find(model, with_versions=False).newest_version
    if not yes and not sys.stdin.isatty():
        raise InputError(f'Deleting "{model}" cannot be undone. To go ahead, pass --yes.')
    if yes or click.confirm(f'Delete "{model}" and its {count} versions?', abort=True):
        delete_model(opened, model)
