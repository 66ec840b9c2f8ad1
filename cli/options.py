"""Flags, made from the fields of a settings model."""

from contextlib import suppress
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from ..core.errors import HeadraceError
from ..core.secrets import shown

store_option = click.option(
    "--store",
    metavar="TEXT",
    help="The store: a file or a PostgreSQL URL. By default $HEADRACE_STORE, or .headrace/headrace.db.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class LocalPath(click.Path):
    """Refuses a URL, whose password would else end up in a file's name."""

    def __init__(self, is_folder: bool = False) -> None:
        super().__init__(
            file_okay=not is_folder, dir_okay=is_folder, readable=False, path_type=Path
        )

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if "://" in str(value):
            self.fail(f"{shown(value)} is a URL. Name a {self.name} on this machine.", param, ctx)
        return super().convert(value, param, ctx)


def complete_model(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    from ..storage.store import newest_versions

    with suppress(HeadraceError):
        names = (version["name"] for version in newest_versions(context.params.get("store")))
        return [name for name in names if name.startswith(typed)]
    return []


def option_for(name: str, field: FieldInfo) -> click.Option:
    """Values stay text, and unset when not given: the settings model converts and has defaults."""
    annotation = field.annotation
    is_union = get_origin(annotation) in (Union, UnionType)
    types = [t for t in get_args(annotation) if t is not NoneType] if is_union else [annotation]
    flag, text = "--" + name.replace("_", "-"), str(field.description)
    if types == [bool]:
        both = f"{flag}/--no-{flag[2:]}" if field.default else flag
        return click.Option([both], is_flag=True, default=None, help=text)
    many = get_origin(annotation) is list
    if many:
        text += " May repeat."
    elif field.default is not None and not field.is_required():
        text += f"  [default: {field.default}]"
    if len(types) == 1 and get_origin(types[0]) is Literal:
        choice = click.Choice(get_args(types[0]), case_sensitive=False)
        return click.Option([flag], type=choice, help=text)
    metavar = "N" if set(types) <= {int, float} else "TEXT"
    return click.Option(
        [flag], multiple=many, metavar=metavar, help=text, required=field.is_required()
    )


def given(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in (None, ())}
