"""Finds what any source holds past a position."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError
from ..core.progress import report_progress
from ..core.secrets import identity
from ..core.types import Json
from ..storage.inbox import Inbox
from .addresses import source_type
from .delivery import Delivery, Extent, Layout, Look, Piece
from .files.finding import FileFinder
from .files.listing import File, list_files
from .formats.parse_json import sniff_keys
from .options import FeedOptions, SourceOptions


def download(
    options: SourceOptions,
    scratch: Path,
    look: Look | None = None,
    cache: Path | None = None,
    open_inbox: Callable[[str], Inbox] | None = None,
) -> Delivery:
    """With no `look`, as for `predict`, every row is delivered, even those of a file's copy."""
    delivery = Delivery(scratch, options.checkpoint_mb * 1e6, look.position if look else {})
    kind = source_type(options.source)
    if kind == "sql":
        from .sql.reading import deliver_sql

        deliver_sql(options, look, delivery)
    elif kind in ("api", "stream"):
        _deliver_feed(options, look, open_inbox, delivery)
    elif look:
        files = _local_files(options, cache or scratch)
        labels, are_documents = {file.label for file in files}, any(f.is_document for f in files)
        others = [File(path, path, are_documents) for path in look.also if path not in labels]
        FileFinder(look, options, delivery).deliver([*others, *files])
    else:
        for file in _local_files(options, scratch):
            FileFinder(Look({}), options, delivery).deliver([file])
        delivery.pieces = [
            replace(piece, layout=replace(piece.layout, keeps_blanks=len(piece.layout.names) == 1))
            for piece in delivery.pieces
        ]
    delivery.finish()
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
    look: Look | None,
    open_inbox: Callable[[str], Inbox] | None,
    delivery: Delivery,
) -> None:
    """Download into the inbox, then deliver all of it that has not been learned."""
    label = identity(options.source)
    if not isinstance(options, FeedOptions):
        raise InputError(f"{label} is a wiki's feed. Learn from it with `headrace edits`.")
    if look is None or open_inbox is None:
        deliver_pages((lines for lines, _ in _feed_pages(options, {}, delivery)), label, delivery)
        return
    if look.mirror:
        raise InputError(f"{label} is a feed, which shows only what is new. Leave out --mirror.")
    inbox = open_inbox(label)
    for lines, cursor in _feed_pages(options, inbox.cursor, delivery):
        if lines or cursor != inbox.cursor:
            inbox.add(lines, cursor)
    feeds = look.position.get("feeds", {})
    if inbox.oldest_page() > (learned := feeds.get(inbox.feed, 0)) + 1:
        delivery.notes.append(
            "Gap: some edits that were to be learned again are older than --keep-days, and gone."
        )
    deliver_pages(inbox.between(learned, inbox.pages), label, delivery)
    if delivery.pieces:
        delivery.position = delivery.position | {"feeds": feeds | {inbox.feed: inbox.pages}}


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


def deliver_pages(pages: Iterable[bytes], label: str, delivery: Delivery) -> None:
    """Pages of JSON lines, as one extent."""
    layout, line = None, 1
    with (path := delivery.scratch_file()).open("wb") as spool:
        for lines in filter(None, pages):
            layout = layout or Layout("jsonl", sniff_keys(lines, label))
            start, count = spool.tell(), lines.count(b"\n")
            spool.write(lines)
            delivery.add(Piece(label, str(path), layout, start, spool.tell(), line, count))
            line += count
    delivery.end_extent(Extent(label, "appended", origin=0))
