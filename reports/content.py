"""What a report says, in any medium."""

import re

from ..core.blocks import Block, Cell, Plot, Table
from ..core.types import Json
from ..models.kinds import find_kind
from ..storage.records import changes_model

# Control characters, and those that reverse the direction of what follows.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def cell_text(value: Cell) -> str:
    if value is None:
        return "-"
    if isinstance(value, str):
        return _UNPRINTABLE.sub(" ", value)
    if isinstance(value, int) or 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    if 100 <= abs(value) < 1000:
        return f"{value:.1f}"
    return f"{value:.3f}" if 0.001 <= abs(value) < 1000 or value == 0 else f"{value:.2g}"


def is_number_column(table: Table, column: int) -> bool:
    return not any(isinstance(row[column], str) for row in table.rows)


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def outcome(version: Json) -> str:
    """What the run did, in a sentence."""
    if not version["version"]:
        return "Nothing to learn yet."
    aside = f", set {version['rows_rejected']:,} aside" if version["rows_rejected"] else ""
    others = {"rows_repeated": "Known already", "rows_unlabelled": "With no label yet"}
    rest = "".join(
        f" {said}: {count_of(version[key], 'row')}." for key, said in others.items() if version[key]
    )
    live = version["live_version"]
    total = f"{count_of(version['rows_total'], 'row')} in all"
    if not changes_model(version) and version["includes"] and version["notes"]:
        return f"Version {version['version']} has {total}."
    if not changes_model(version):
        return f"Nothing new{aside}. Version {live} stays live.{rest}"
    taken = {"rows_learned": "new row", "rows_changed": "changed row", "rows_removed": "removal"}
    rows = " and ".join(count_of(version[key], noun) for key, noun in taken.items() if version[key])
    if version["held"] and not version["accepted"]:
        return (
            f"Version {version['version']}, with {rows}{aside}, is held, and version {live} "
            f"is live. {version['held']['reason']}"
        )
    other = f" Version {live} is live." if live != version["version"] else ""
    return f"Version {version['version']} learned {rows}{aside}; {total}.{other}{rest}"


def way_out(version: Json) -> str:
    """What to do about a held version."""
    held, which = version["held"], f"{version['name']} {version['version']}"
    overdue = (
        f"Overdue: {held['runs']} runs in a row were held for this. " if held.get("overdue") else ""
    )
    return (
        f"{overdue}To accept it: `headrace promote {which}`. To drop it: `headrace drop {which}`."
    )


def drift_status(version: Json) -> str:
    """Empty if there is no drift, and none has just ended."""
    if not (state := version["metrics"].get("drift_state")):
        return ""
    since = f"since version {state['since']}"
    return {
        "started": "Drift has started",
        "changed": f"Drift {since} has changed",
        "continues": f"Drift continues {since}",
        "ended": f"Drift {since} has ended",
    }[state["status"]]


def headline(version: Json) -> list[tuple[str, Cell]]:
    names, metrics = find_kind(version["kind"]).view.headline, version["metrics"]
    return [(name, metrics[key]) for key, name in names.items() if metrics.get(key) is not None]


def blocks(history: list[Json]) -> list[Block]:
    """The last version's own blocks, with its leading metrics over the versions."""
    view = find_kind(history[-1]["kind"]).view
    first, *others = view.blocks(history)
    drift, status = history[-1]["metrics"]["drift"], drift_status(history[-1])
    if drift:
        rows = [[move[key] for key in ("what", "name", "was", "now")] for move in drift]
        title = f"{status or 'Drift'}: how this run's rows differ"
        others.insert(0, Table(title, ["", "name", "before", "this run"], rows, is_brief=True))
    elif status:
        moved = ", ".join(history[-1]["metrics"]["drift_state"]["moved"][-8:])
        others.insert(0, Table(status, ["what had moved"], [[moved]], is_brief=True))
    if len(history) == 1:
        return [first, *others]
    series = {
        name: [(version["version"], version["metrics"].get(key)) for version in history]
        for key, name in list(view.headline.items())[: view.charted]
    }
    return [
        first,
        Plot(
            "Scores by version",
            "version",
            "" if view.charted > 1 else next(iter(series)),
            dict(series),
        ),
        *others,
    ]


def history_table(history: list[Json]) -> Table:
    """Versions from `with_statuses`."""
    names = dict(list(find_kind(history[-1]["kind"]).view.headline.items())[:3])
    rows = [
        [
            version["version"],
            version["parent"],
            _standing(version),
            version["created_at"][:16].replace("T", " "),
            *(version[key] for key in ("rows_learned", "rows_changed", "rows_rejected")),
            version["rows_total"],
            *(version["metrics"].get(key) for key in names),
        ]
        for version in history
    ]
    header = [
        "version",
        "from",
        "status",
        "made (UTC)",
        "learned",
        "changed",
        "set aside",
        "total",
        *names.values(),
    ]
    return Table("Versions", header, rows)


def _standing(version: Json) -> str:
    marks = {
        "live" if version["version"] == version["live_version"] else version["batch"]: True,
        "drift": version["metrics"]["drift"],
        "pinned": version["pinned"],
        "metrics only": not version["kept"],
    }
    return ", ".join(mark for mark, applies in marks.items() if applies)


def models_table(newest: list[Json]) -> Table:
    rows = [
        [
            *(version[key] for key in ("name", "kind", "version", "live_version", "rows_total")),
            "".join(f"{name} {cell_text(value)}" for name, value in headline(version)[:1]),
        ]
        for version in newest
    ]
    return Table("Models", ["name", "kind", "newest", "live", "rows", "score"], rows)


def rejects_table(rejects: list[Json]) -> Table:
    header = ["version", "file", "line", "reason"]
    return Table("Rows set aside", header, [[row[key] for key in header] for row in rejects])
