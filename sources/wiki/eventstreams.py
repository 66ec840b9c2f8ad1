"""Edits from Wikimedia's EventStreams.

The stream resumes by time, and inexactly. So each connection starts a little early, and the
cursor holds the ids of the latest edits in order to skip them.
"""

import json
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import datetime

import requests
import xxhash

from ...core.durations import seconds_in
from ...core.errors import InputError, SourceUnavailableError
from ...core.secrets import identity
from ...core.types import Json
from ..limits import MAX_RECORD_BYTES
from ..options import FeedOptions
from ..web import BusyError, get, new_session

REWIND_MS = 30_000
RETENTION_MS = 7 * 86_400_000
_REMEMBERED_IDS = 20_000
_PAGE_EDITS = 2000
_PAGE_SECONDS = 5.0
_STALL_SECONDS = 30.0
_FRUITLESS_TRIES = 3


class EventStream:
    def __init__(self, address: str, options: FeedOptions, notes: list[str]) -> None:
        self._address = address
        self._options = options
        self._notes = notes
        self._wikis = {wiki.lower() for wiki in options.wiki}
        self._newest: int | None = None
        self._topics: list[Json] = []
        self._seen: dict[int, None] = {}

    def pages(self, cursor: Json) -> Iterator[tuple[list[Json], Json]]:
        """Unseen edits, until the time or the count is up."""
        self._newest, self._topics = cursor.get("newest"), cursor.get("topics", [])
        self._seen = dict.fromkeys(cursor.get("seen", []))
        if self._newest and self._newest < time.time() * 1000 - RETENTION_MS:
            self._notes.append(
                "Gap: the last event read is over 7 days old, and the stream may keep no more than "
                "that. Any older edits since are lost. Run more often."
            )
        page: list[Json] = []
        count, saved = 0, time.monotonic()
        for event in self._events(saved + seconds_in(self._options.duration)):
            if event and self._is_new_edit(event):
                page.append(event)
                count += 1
            if count == self._options.max_edits:
                break
            if len(page) >= _PAGE_EDITS or time.monotonic() - saved > _PAGE_SECONDS:
                yield page, self._cursor()
                page, saved = [], time.monotonic()
        yield page, self._cursor()

    def _cursor(self) -> Json:
        self._seen = dict.fromkeys(list(self._seen)[-_REMEMBERED_IDS:])
        return {"newest": self._newest, "topics": self._topics, "seen": list(self._seen)}

    def _is_new_edit(self, event: Json) -> bool:
        meta = event.get("meta") or {}
        if meta.get("domain") == "canary":
            return False
        when = datetime.fromisoformat(meta["dt"]).timestamp() if "dt" in meta else None
        if when := when or event.get("timestamp"):
            # A clock that is wrong must not carry the cursor into the future.
            self._newest = max(self._newest or 0, int(min(when, time.time()) * 1000))
        names = {str(event.get(key)).lower() for key in ("wiki", "server_name")}
        if event.get("type") not in ("edit", "new") or (self._wikis and not self._wikis & names):
            return False
        name = [event.get("wiki"), event["id"]] if event.get("id") else meta.get("id") or event
        key = xxhash.xxh3_64_intdigest(json.dumps(name).encode())
        is_new = key not in self._seen
        self._seen[key] = None
        return is_new

    def _events(self, deadline: float) -> Iterator[Json]:
        """Events across reconnections. A stream that never answers is an error."""
        fruitless, answered = 0, False
        with new_session(self._options.contact) as session:
            while (left := deadline - time.monotonic()) > 0:
                failure: Exception | None = None
                wait, known = 0.5, (self._newest, len(self._seen))
                try:
                    with self._connect(session, left) as response:
                        answered = True
                        yield from self._frames(response, deadline)
                except BusyError as error:
                    failure, wait = error, 5.0 if error.wait is None else error.wait
                except SourceUnavailableError as error:
                    failure = error
                fruitless = fruitless + 1 if known == (self._newest, len(self._seen)) else 0
                wait = max(wait, min(0.5 * 2**fruitless, 30.0))
                out_of_time = time.monotonic() + wait >= deadline
                gave_up = fruitless >= _FRUITLESS_TRIES and not isinstance(failure, BusyError)
                if failure and not answered and (out_of_time or gave_up):
                    raise failure
                if out_of_time:
                    return
                time.sleep(wait)

    def _connect(
        self, session: requests.Session, left: float
    ) -> AbstractContextManager[requests.Response]:
        headers, parameters = {"Accept": "text/event-stream"}, {}
        start = self._newest - REWIND_MS if self._newest else None
        if start is None and self._options.lookback:
            start = int((time.time() - seconds_in(self._options.lookback)) * 1000)
        if start is not None:
            parameters["since"] = start
        if start is not None and self._topics:
            # A time for every data centre: the offset -1 of an idle one would mean "from now".
            headers["Last-Event-ID"] = json.dumps([t | {"timestamp": start} for t in self._topics])
        timeout = (10.0, min(_STALL_SECONDS, left))
        return get(session, self._address, headers=headers, params=parameters, timeout=timeout)

    def _frames(self, response: requests.Response, deadline: float) -> Iterator[Json]:
        """Events that reached their blank line. One that is cut short comes again on resuming."""
        rest = b""
        while time.monotonic() < deadline:
            if not (block := response.raw.read1(1 << 16, decode_content=True)):
                return
            *frames, rest = (rest + block).replace(b"\r\n", b"\n").split(b"\n\n")
            if len(rest) > MAX_RECORD_BYTES:
                raise InputError(f"{identity(self._address)} is not sending server-sent events.")
            for frame in frames:
                fields = dict(line.partition(b":")[::2] for line in frame.split(b"\n"))
                if fields.get(b"event", b"").strip() == b"error":
                    return
                try:
                    event = json.loads(fields.get(b"data", b"{}"))
                except ValueError:
                    return
                self._note_topics(fields.get(b"id", b""))
                yield event if isinstance(event, dict) else {}

    def _note_topics(self, event_id: bytes) -> None:
        try:
            topics = [{k: part[k] for k in ("topic", "partition")} for part in json.loads(event_id)]
        except ValueError, TypeError, KeyError:
            return  # not Wikimedia's kind of id; `since` alone will resume
        self._topics = topics
