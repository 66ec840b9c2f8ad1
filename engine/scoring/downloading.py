"""download: checks the output, and looks for the rows that may need a score."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from ...sources.addresses import is_feed
from ...sources.delivery import Delivery, Look
from ...sources.download import download as look_at_source
from ...storage.inbox import Inbox
from .run import ScoringRun

# As the model of edits tells one from another.
_EDIT_IDS = ("wiki", "id", "title")


class Found:
    """`is_everything` says that every row is to be scored, whatever was delivered before."""

    def __init__(self, delivery: Delivery, ids: Sequence[str], is_everything: bool) -> None:
        self.delivery, self.ids, self.is_everything = delivery, tuple(ids), is_everything


def download(run: ScoringRun) -> Found:
    settings, start = run.settings, run.position
    is_everything = not run.sink.is_intact(start.receipt) or start.stamp != run.stamp
    ids = settings.id or _ids_of(run)
    if not settings.contact and (contact := run.model.info["settings"].get("contact")):
        settings = settings.model_copy(update={"contact": contact})
    # With no id, the output can only be written whole, which is what a mirror's look is for.
    mirror = settings.mirror or not (ids or start.ids or is_feed(settings.source))
    past = start.source | {"mirrored": False} if is_everything else start.source
    delivery = look_at_source(
        settings,
        Path(mkdtemp(prefix="download-", dir=run.scratch)),
        Look(past, True, is_everything, mirror),
        run.store.workspace.folder("downloads") / str(run.head.id),
        partial(Inbox, run.store, run.head),
    )
    found = Found(delivery, ids or delivery.primary_key, is_everything)
    if found.ids != start.ids and not is_everything:  # a table's primary key has changed
        run.announce_write(start.receipt)
        return download(run)
    return found


def _ids_of(run: ScoringRun) -> Sequence[str]:
    encoder, identity = run.model.model.encoder, run.learned.identity
    if identity and identity.key:
        return identity.key
    return encoder.id_columns or (() if encoder.has_fixed_columns else _EDIT_IDS)
