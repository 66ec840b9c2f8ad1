"""Recent changes from any MediaWiki's Action API.

A change can appear behind ones already served, so no high-water mark is safe. Each run reads the
last minutes again, and skips the ids that its cursor holds.
"""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from ...core.durations import seconds_in
from ...core.errors import InputError, SourceUnavailableError
from ...core.secrets import identity
from ...core.types import Json
from ..addresses import is_wikimedia
from ..options import FeedOptions
from ..web import BusyError, get, new_session, persist

OVERLAP_SECONDS = 600
FIRST_RUN_EDITS = 5000
MAXLAG = 5
# Wikimedia allows 200 requests a minute to a client that names its operator, and 10 to others.
_PAUSE_WITH_CONTACT = 0.31
_PAUSE_WITHOUT = 6.1
_EDITS = {"list": "recentchanges", "rctype": "edit|new", "rclimit": "max"}


class ActionApi:
    def __init__(self, address: str, options: FeedOptions, notes: list[str]) -> None:
        self._address = address
        self._options = options
        self._notes = notes
        self._session = new_session(options.contact)
        self._pause = 0.0
        self._next_request = 0.0
        if is_wikimedia(address):
            self._pause = _PAUSE_WITH_CONTACT if options.contact else _PAUSE_WITHOUT
            if not options.contact:
                notes.append("Wikimedia allows 20 times the request rate if you pass --contact.")

    def pages(self, cursor: Json) -> Iterator[tuple[list[Json], Json]]:
        """Unseen edits, oldest first, each page with the cursor that follows it."""
        with self._session:
            cursor = cursor or self._first_cursor()
            seen: dict[str, int] = cursor["seen"]
            start = max(cursor["floor"], cursor["newest"] - OVERLAP_SECONDS)
            request = _EDITS | {
                "rcdir": "newer",
                "rcstart": _iso(start),
                "rcprop": "ids|title|timestamp|user|comment|flags|sizes",
            }
            unproven = bool(seen)
            more: Json | None = {}
            while more is not None:
                reply = self._ask(request | more)
                changes, more = reply["query"]["recentchanges"], reply.get("continue")
                if unproven and not any(str(change["rcid"]) in seen for change in changes):
                    self._report_gap(cursor["newest"])
                unproven = False
                fresh = [change for change in changes if str(change["rcid"]) not in seen]
                seen = seen | {str(c["rcid"]): _seconds(c["timestamp"]) for c in fresh}
                newest = max([cursor["newest"], *seen.values()])
                seen = {key: at for key, at in seen.items() if at >= newest - OVERLAP_SECONDS}
                cursor = cursor | {"newest": newest, "seen": seen}
                yield [change | {"wiki": cursor["wiki"]} for change in fresh], cursor

    def _first_cursor(self) -> Json:
        reply = self._ask(_EDITS | {"rcprop": "timestamp", "meta": "siteinfo", "curtimestamp": 1})
        now, latest = _seconds(reply["curtimestamp"]), reply["query"]["recentchanges"]
        if self._options.lookback:
            span = seconds_in(self._options.lookback)
        elif latest and "continue" in reply:
            span = max(1, now - _seconds(latest[-1]["timestamp"])) * FIRST_RUN_EDITS / len(latest)
        else:
            span = now
        floor = max(1, int(now - span))
        wiki = reply["query"].get("general", {}).get("wikiid", "")
        return {"wiki": wiki, "floor": floor, "newest": floor, "seen": {}}

    def _report_gap(self, newest: int) -> None:
        """The API starts silently at its oldest row when asked for an earlier time."""
        reply = self._ask({"list": "recentchanges", "rcdir": "newer", "rclimit": 1})
        for oldest in reply["query"]["recentchanges"]:
            if _seconds(oldest["timestamp"]) > newest:
                self._notes.append(
                    f"Gap: the wiki keeps changes only from {oldest['timestamp']}, and the last one "
                    f"read was at {_iso(newest)}. Any edits in between are lost. Run more often."
                )

    def _ask(self, parameters: Json) -> Json:
        return persist(lambda: self._ask_once(parameters))

    def _ask_once(self, parameters: Json) -> Json:
        shown = identity(self._address)
        fixed = {"action": "query", "format": "json", "formatversion": 2, "maxlag": MAXLAG}
        time.sleep(max(0.0, self._next_request - time.monotonic()))
        self._next_request = time.monotonic() + self._pause
        with get(self._session, self._address, params=fixed | parameters) as response:
            reply: Any = response.json()
        error = reply.get("error") if isinstance(reply, dict) else None
        if isinstance(error, dict):
            code = str(error.get("code"))
            said = f"{shown} answered {code}: {str(error.get('info')).rstrip('.')}"
            if code in ("maxlag", "ratelimited", "readonly"):
                raise BusyError(said, response)
            if code.startswith("internal_api_error"):
                raise SourceUnavailableError(f"{said}. Run again later.")
            raise InputError(f"{said}. Headrace reads wikis that anyone may read.")
        if not isinstance(reply, dict) or "recentchanges" not in reply.get("query", {}):
            raise InputError(f"{shown} did not list recent changes. Give a wiki's api.php.")
        return reply


def _seconds(timestamp: str) -> int:
    return int(datetime.fromisoformat(timestamp).timestamp())


def _iso(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
