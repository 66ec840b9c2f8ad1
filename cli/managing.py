"""The commands that change a stored model."""

import click

from .inspecting import open_store
from .options import store_option


@click.command(epilog='Example: headrace name demo-topics 3 "Bush fires"')
@click.argument("model")
@click.argument("group_id", metavar="ID", type=int)
@click.argument("text")
@store_option
def name(model: str, group_id: int, text: str, store: str | None) -> None:
    """Name a topic or cluster. The name holds in every version that has it."""
    open_store(store).give_name(model, group_id, text)
