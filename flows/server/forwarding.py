"""Tells a running `headrace serve` of a change made by hand, so that `after` sees it too."""

from contextlib import suppress
from datetime import UTC, datetime
from uuid import uuid4

import requests

from ...core.types import Json
from ...storage.workspace import Workspace
from ...tasks.events import LIVE, resource_of
from .process import secret_file, served_address


def forward_live_version(workspace: Workspace, version: Json) -> None:
    if (address := served_address(workspace)) is None:
        return
    payload = {key: version[key] for key in ("name", "kind", "version", "live_version")}
    event = {
        "id": str(uuid4()),
        "occurred": datetime.now(UTC).isoformat(),
        "event": LIVE,
        "payload": payload,
    }
    user, _, password = secret_file(workspace).read_text().partition(":")
    with requests.Session() as session, suppress(requests.ConnectionError):  # it has just stopped
        session.trust_env = False  # no proxy may see the secret
        events = [event | {"resource": resource_of(version["name"])}]
        session.post(f"{address}/api/events", json=events, auth=(user, password), timeout=30)
