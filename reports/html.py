"""Reports as single HTML files that need no network and run no script."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader

from ..core.blocks import Block, Cell, Table
from ..core.types import Json
from ..models.kinds import find_kind
from ..storage import Store
from ..storage.lineage import with_statuses
from ..storage.pipelines import delivered_figures, pipelines_of
from . import content
from .charts import chart_svg
from .deliveries import proved_tables

_MOST_VERSIONS = 40
_MOST_REJECTS = 50
_CHARTED_VERSIONS = 500


def model_page(store: Store, name: str) -> str:
    history, rejects = with_statuses(store, name), store.rejects(name)
    newest = history[-1]
    holds: list[list[Cell]] = [
        [v["version"], v["batch"], v["held"]["reason"]] for v in history if v["held"]
    ]
    drifts: list[list[Cell]] = [
        [v["version"], ", ".join(dict.fromkeys(move["name"] for move in v["metrics"]["drift"]))]
        for v in history[:-1]
        if v["metrics"]["drift"]
    ]
    settings = newest["settings"]
    chosen = [
        [key, str(settings[key])]
        for key in find_kind(newest["kind"]).settings.fixed
        if settings.get(key)
    ]
    tables = [
        Table("Holds", ["version", "its rows are now", "reason"], holds[::-1][:_MOST_VERSIONS]),
        Table("Earlier drift", ["version", "what moved"], drifts[::-1][:_MOST_VERSIONS]),
        _latest(content.rejects_table(_without_folders(rejects[-_MOST_REJECTS:])), len(rejects)),
        _latest(content.history_table(history[-_MOST_VERSIONS:][::-1]), len(history)),
        Table("Settings", ["", ""], [["source", Path(newest["source"]).name], *chosen]),
    ]
    blocks = [
        *proved_tables(delivered_figures(pipelines_of(store, name))),
        *content.blocks(history[-_CHARTED_VERSIONS:]),
        *(table for table in tables if table.rows),
    ]
    return _page(name, [_card(newest)], blocks, is_overview=False)


def overview_page(store: Store) -> str:
    newest = [store.version(name) for name in store.names()]
    return _page("Models", list(map(_card, newest)), [], is_overview=True)


def _without_folders(rejects: list[Json]) -> list[Json]:
    """A report is for sending on, and paths tell of the sender's machine."""
    return [row | {"file": Path(row["file"]).name} for row in rejects]


def _latest(table: Table, total: int) -> Table:
    caption = f"The latest {len(table.rows)} of {total:,}." if total > len(table.rows) else ""
    return Table(table.title, table.header, table.rows, caption)


def _card(version: Json) -> Json:
    return version | {"outcome": content.outcome(version), "headline": content.headline(version)}


def _page(title: str, cards: list[Json], blocks: Sequence[Block], is_overview: bool) -> str:
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    pages.filters |= {"text": content.cell_text, "svg": chart_svg}
    pages.tests["numeric"] = content.is_number_column
    return pages.get_template("page.html").render(
        title=title, cards=cards, blocks=blocks, is_overview=is_overview
    )
