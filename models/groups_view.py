"""The parts of a report that topics and clusters share."""

from ..core.blocks import Block, Table
from ..core.types import Json


def event_blocks(history: list[Json]) -> list[Block]:
    """What became of ids in the last version, and in those before it."""
    blocks: list[Block] = []
    for title, versions in (
        ("Changes in this version", history[-1:]),
        ("Earlier changes", history[-2::-1]),
    ):
        rows = [
            [v["version"], e["event"], e["id"], e["detail"]]
            for v in versions
            for e in v["model"]["events"]
        ]
        if rows:
            is_brief = title.startswith("Changes")
            blocks.append(
                Table(title, ["version", "event", "id", "detail"], rows[:30], is_brief=is_brief)
            )
    return blocks


def group_label(group: Json) -> str:
    return f"{group['id']} {group['name']}"
