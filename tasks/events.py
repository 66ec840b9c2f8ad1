"""The events that Headrace emits, for Prefect's automations."""

from ..core.types import Json

LIVE = "headrace.version.live"
HELD = "headrace.version.held"
DRIFT = "headrace.drift"
UNCHANGED = "headrace.run.unchanged"
DELIVERED = "headrace.scores.delivered"
FAILED = "headrace.run.failed"


def resource_of(model: str) -> Json:
    return {"prefect.resource.id": f"headrace.model.{model}", "prefect.resource.name": model}
