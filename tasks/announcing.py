"""Tells Prefect, and people, what a run did."""

import logging

from ..core.errors import HeadraceError
from ..core.secrets import reveal, scrub
from ..core.telemetry import untracked
from ..core.types import Json
from ..models.settings import Settings
from ..reports.content import cell_text, outcome
from .events import DRIFT, FAILED, HELD, LIVE, resource_of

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
    if (drift or result["held"]) and not _send(notify, title, "\n".join([outcome(result), *moves])):
        result["notes"].append("A notification could not be sent. Check the notify URLs.")


def announce_failure(settings: Settings, reason: str) -> None:
    name, reason = settings.model_name, scrub(reason, settings.source)
    emit_event(
        FAILED, resource_of(name), payload={"name": name, "kind": settings.kind, "reason": reason}
    )
    _send(settings.notify, f"{name}: a run failed", reason)


def _send(addresses: list[str], title: str, body: str) -> bool:
    if not addresses:
        return True
    import apprise

    logging.getLogger("apprise").setLevel(logging.CRITICAL)  # its warnings quote the URLs
    sender = apprise.Apprise()
    try:
        known = [sender.add(reveal(address)) for address in addresses]
    except HeadraceError:
        return False
    # Chat services take "@name" in plain text for a call to that name, and data may hold one.
    text = cell_text(body).replace("@", "@\u200b")
    return bool(
        sender.notify(text, f"Headrace {title}", body_format=apprise.NotifyFormat.TEXT)
    ) and all(known)
