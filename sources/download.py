"""Finds what any source holds past a position."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..core.errors import InputError
from ..core.progress import report_progress
from ..core.secrets import identity
from ..core.types import Json
from ..storage.inbox import Inbox
from .addresses import source_type
from .delivery import Delivery, Layout, Piece
from .files.finding import FileLedger
from .files.listing import File, list_files
from .formats.parse_json import sniff_keys
from .options import FeedOptions, SourceOptions


def download(
    options: SourceOptions,
    scratch: Path,
    position: Json | None = None,
    id_column: str | None = None,
    cache: Path | None = None,
    open_inbox: Callable[[str], Inbox] | None = None,
) -> Delivery:
    """With no position, as for `predict`, all rows are delivered and none counts as a repeat."""
    delivery = Delivery(scratch, options.checkpoint_mb * 1e6)
    kind = source_type(options.source)
    if kind == "sql":
        from .sql.reading import deliver_sql

        position = deliver_sql(options, position, id_column, delivery)
    elif kind in ("api", "stream"):
        position = _deliver_feed(options, position or {}, open_inbox, delivery)
    elif position is None:
        for file in _local_files(options, cache or scratch):
            FileLedger({}, options, True, delivery).deliver([file])
        for part in delivery.slices:
            part.pieces = [
                replace(
                    piece, layout=replace(piece.layout, keeps_blanks=len(piece.layout.names) == 1)
                )
                for piece in part.pieces
            ]
    else:
        ledger = FileLedger(position, options, id_column is not None, delivery)
        ledger.deliver(_local_files(options, cache or scratch))
        position = ledger.position()
    delivery.finish(position or {})
    return delivery


def _local_files(options: SourceOptions, cache: Path) -> list[File]:
    kind = source_type(options.source)
    if kind == "files":
        return list_files(options.source, options.format)
    from .files.datasets import fetch_dataset
    from .files.remote import fetch_url, fetch_with_fsspec

    if kind == "fsspec":
        return fetch_with_fsspec(options.source, options.format, cache)
    return [fetch_url(options.source, cache) if kind == "http" else fetch_dataset(options.source)]


def _deliver_feed(
    options: SourceOptions,
    position: Json,
    open_inbox: Callable[[str], Inbox] | None,
    delivery: Delivery,
) -> Json:
    """Download into the inbox, then deliver all of it that has not been learned."""
    label = identity(options.source)
    if not isinstance(options, FeedOptions):
        raise InputError(f"{label} is a wiki's feed. Learn from it with `headrace edits`.")
    if open_inbox is None:
        pages = list(enumerate((lines for lines, _ in _feed_pages(options, {}, delivery)), 1))
        return _deliver_pages(iter(pages), label, lambda _: {}, delivery) or {}
    inbox = open_inbox(label)
    for lines, cursor in _feed_pages(options, inbox.cursor, delivery):
        if lines or cursor != inbox.cursor:
            inbox.add(lines, cursor)
    learned = position.get("feeds", {})
    if inbox.oldest_page() > learned.get(inbox.feed, 0) + 1:
        delivery.notes.append(
            "Gap: some edits that were to be learned again are older than --keep-days, and gone."
        )

    def after(page: int) -> Json:
        return position | {"feeds": learned | {inbox.feed: page}}

    return (
        _deliver_pages(inbox.after(learned.get(inbox.feed, 0)), label, after, delivery) or position
    )


def _feed_pages(
    options: FeedOptions, cursor: Json, delivery: Delivery
) -> Iterator[tuple[bytes, Json]]:
    from .wiki.eventstreams import EventStream
    from .wiki.mediawiki import ActionApi

    feed = ActionApi if source_type(options.source) == "api" else EventStream
    count = 0
    for edits, following in feed(options.source, options, delivery.notes).pages(cursor):
        count += len(edits)
        report_progress("Downloading edits", count, options.max_edits)
        yield "".join(json.dumps(edit) + "\n" for edit in edits).encode(), following


def _deliver_pages(
    pages: Iterator[tuple[int, bytes]], label: str, after: Callable[[int], Json], delivery: Delivery
) -> Json | None:
    """The position after the last page, if there was one."""
    position = layout = None
    line = 1
    with (path := delivery.scratch_file()).open("wb") as spool:
        for number, lines in pages:
            if lines:
                layout = layout or Layout("jsonl", sniff_keys(lines, label))
                start, count = spool.tell(), lines.count(b"\n")
                spool.write(lines)
                piece = Piece(label, str(path), layout, start, spool.tell(), line, count)
                delivery.add(piece, partial(after, number))
                position, line = after(number), line + count
    return position
