"""Predict pipelines. Each is a row of `models` with a position and segments, and no versions."""

from collections.abc import Iterable
from dataclasses import replace

from sqlalchemy import delete, select

from ..core.types import Json
from . import tables
from .database import unpack_json
from .records import Head, StoredPosition
from .segments import drop_unused
from .store import Store
from .writing import move_position

KIND = "predict"


def pipelines_of(store: Store, model: str) -> dict[str, Json]:
    """By name, the position of each pipeline that delivers this model's predictions."""
    models = tables.models.c
    query = select(models.name, models.position).where(models.kind == KIND).order_by(models.name)
    with store.database.transaction() as connection:
        found = {row.name: unpack_json(row.position) for row in connection.execute(query)}
    return {name: position for name, position in found.items() if position.get("model") == model}


def commit_pipeline(
    store: Store, head: Head, position: StoredPosition, pages: Iterable[tuple[str, int, bytes]]
) -> Head:
    """Returns the head for the next commit. A feed's rows go once they are delivered."""
    feed_pages = tables.feed_pages
    with store.database.transaction(write=True) as connection:
        move_position(connection, head, position, pages)
        drop_unused(connection, head)
        for feed, delivered in position.feeds.items():
            done = (feed_pages.c.feed == feed) & (feed_pages.c.page <= delivered)
            connection.execute(delete(feed_pages).where(head.owns(feed_pages), done))
    return replace(head, revision=head.revision + 1)


def delivered_figures(positions: dict[str, Json]) -> list[Json]:
    """How the pipelines' scores have proved: an item for each month and label, oldest first."""
    found = [
        {"month": month, "pipeline": name, "label": label, **figures}
        for name, position in positions.items()
        for month, log in position.get("log", {}).get("months", {}).items()
        for label, figures in log["figures"].items()
    ]
    return sorted(found, key=lambda item: item["month"])
