"""Tells Prefect, and people, what a run did."""

import re

from ..core.secrets import scrub
from ..core.telemetry import untracked
from ..core.types import Json
from ..models.settings import RunSettings
from ..reports.content import drift_status, outcome, way_out
from .events import DELIVERED, DRIFT, FAILED, HELD, LIVE, UNCHANGED, resource_of
from .notifying import send

with untracked():
    from prefect.artifacts import create_markdown_artifact
    from prefect.events import emit_event
    from prefect.logging import get_run_logger


def publish(name: str, key: str, markdown: str, version: int) -> None:
    # Prefect's keys take only these characters.
    slug = re.sub("[^a-z0-9]+", "-", f"{name}-{key}".lower()).strip("-")
    try:
        create_markdown_artifact(markdown, slug, f"Version {version}")
    except Exception:  # the work is committed, so the run has not failed
        get_run_logger().exception("The artifact could not be published.")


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
    state = result["metrics"]["drift_state"]
    is_news = state is not None and state["status"] != "continues"
    if is_news:
        told = {"drift": drift, "drift_state": state}
        emit_event(DRIFT, resource_of(name), payload=payload | told)
    if held := result["held"]:
        title, lines = "a version is held" + ", and overdue" * held["overdue"], [way_out(result)]
    else:
        title, lines = drift_status(result).lower(), []
    if held or is_news:
        body = "\n".join([outcome(result), *lines, *moves])
        result["notes"] += send(notify, f"Headrace {name}: {title}", body)


def announce_no_change(result: Json) -> None:
    payload = {key: result[key] for key in ("name", "kind", "live_version")}
    emit_event(UNCHANGED, resource_of(result["name"]), payload=payload)


def announce_delivery(result: Json) -> None:
    keys = ("name", "kind", "model", "model_version", "rows_scored", "rows_removed", "rows_total")
    event = DELIVERED if result["rows_scored"] or result["rows_removed"] else UNCHANGED
    emit_event(event, resource_of(result["name"]), payload={key: result[key] for key in keys})


def announce_failure(settings: RunSettings, reason: str) -> list[str]:
    """Returns a note for each message that could not be sent."""
    name, reason = (
        settings.model_name,
        scrub(reason, settings.source, getattr(settings, "output", None)),
    )
    emit_event(
        FAILED, resource_of(name), payload={"name": name, "kind": settings.kind, "reason": reason}
    )
    return send(settings.notify, f"Headrace {name}: a run failed", reason)
