"""The parts of a report that the kinds without labels share."""

from ..core.blocks import Block, Plot, Table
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


def choice_plot(title: str, choice: Json, count: str, score: str) -> Plot:
    """A score against the number of groups, with the chosen number marked."""
    tried = [(point[count], point[score]) for point in choice["curve"]]
    return Plot(
        title, count, score, {"tried": tried, "chosen": [p for p in tried if p[0] == choice[count]]}
    )


def group_label(group: Json) -> str:
    return f"{group['id']} {group['name']}"


def caution_blocks(model: Json) -> list[Block]:
    rows = [[caution] for caution in model["cautions"]]
    return [Table("Take care", [""], rows, is_brief=True)] if rows else []
