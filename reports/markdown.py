"""A version as a Markdown artifact. Text from data stays text."""

import base64
import re
from collections.abc import Sequence

from ..core.blocks import Block, Cell, Table
from ..core.types import Json
from .charts import chart_png
from .content import blocks, cell_text, headline, is_number_column, outcome
from .deliveries import delivery_outcome, proved_tables


def escape(value: Cell) -> str:
    """CommonMark lets a backslash disarm any ASCII punctuation."""
    text = cell_text(value)
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text) if isinstance(value, str) else text


def artifact_text(history: list[Json]) -> str:
    version = history[-1]
    parts = [f"# {escape(version['name'])}", escape(outcome(version))]
    parts.append("\n".join(f"- {name}: **{escape(value)}**" for name, value in headline(version)))
    parts.append(f"Measured on {escape(version['metrics']['window'])}.")
    return _document(parts, version["notes"], blocks(history))


def delivery_text(result: Json) -> str:
    parts = [f"# {escape(result['name'])}", escape(delivery_outcome(result))]
    return _document(parts, result["notes"], proved_tables(result["delivered"]))


def _document(parts: list[str], notes: list[str], shown: Sequence[Block]) -> str:
    parts += [f"> {' '.join(escape(note).split())}" for note in notes]
    for block in shown:
        parts.append(f"## {escape(block.title)}")
        if isinstance(block, Table):
            parts += [_table(block), escape(block.caption)]
        else:
            image = base64.b64encode(chart_png(block)).decode()
            parts.append(f"![{escape(block.title)}](data:image/png;base64,{image})")
    return "\n\n".join(filter(None, parts))


def _table(table: Table) -> str:
    sides = ["--:" if is_number_column(table, at) else ":--" for at in range(len(table.header))]
    header = [escape(name).replace("\n", " ") for name in table.header]
    rows = [[escape(cell).replace("\n", "<br>") for cell in row] for row in table.rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, sides, *rows))
