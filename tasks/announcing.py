"""Tells Prefect, and people, what a run did."""

from ..core.secrets import scrub
from ..core.telemetry import untracked
from ..core.types import Json
from ..models.settings import Settings
from ..reports.content import outcome
from .events import DRIFT, FAILED, HELD, LIVE, resource_of
from .notifying import send

with untracked():
    from prefect.events import emit_event


def announce_version(result: Json, notify: list[str]) -> None:
    """Adds a note to the result if a message could not be sent."""
    name, drift = result["name"], result["metrics"]["drift"]
    payload = {
        key: result[key]
        for key in (
            "name",
            "kind",
            "version",
            "live_version",
            "rows_learned",
            "rows_changed",
            "held",
        )
    }
    emit_event(HELD if result["held"] else LIVE, resource_of(name), payload=payload)
    moves = [
        f"{move['what']} {move['name']}: was {move['was']}, now {move['now']}" for move in drift
    ]
    if drift:
        emit_event(DRIFT, resource_of(name), payload=payload | {"drift": drift})
    title = f"{name}: {'a version is held' if result['held'] else 'drift'}"
    if drift or result["held"]:
        result["notes"] += send(notify, f"Headrace {title}", "\n".join([outcome(result), *moves]))


def announce_failure(settings: Settings, reason: str) -> list[str]:
    """Returns a note for each message that could not be sent."""
    name, reason = settings.model_name, scrub(reason, settings.source)
    emit_event(
        FAILED, resource_of(name), payload={"name": name, "kind": settings.kind, "reason": reason}
    )
    return send(settings.notify, f"Headrace {name}: a run failed", reason)
