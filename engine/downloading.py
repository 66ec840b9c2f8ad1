"""download: looks past the stored position for rows that may be new or changed."""

from functools import partial
from math import ceil

from ..models.kinds import find_kind
from ..sources.delivery import Delivery, Look
from ..sources.download import download as look_at_source
from ..storage.inbox import Inbox
from .handles import NewRows
from .planning.default_name import refuse_second_source
from .position import stored_position
from .run import Run


def download(run: Run) -> NewRows:
    with run.timing("download"):
        refuse_second_source(run, stored_position(run.position))
        run.delivery = delivery = look(run, usual_look(run, mirror=run.settings.mirror))
        megabytes = sum(piece.size for piece in delivery.pieces) / 1e6
        # A fit on all the rows cannot be resumed, so it has no use for slices.
        slices = 1 if run.settings.refits else max(1, ceil(megabytes / run.settings.checkpoint_mb))
    return NewRows(min(slices, max(1, len(delivery.pieces))), _few(delivery.notes))


def usual_look(run: Run, mirror: bool = False, everything: bool = False) -> Look:
    position, settings = stored_position(run.position), run.settings
    has_own_keys = not find_kind(settings.kind).model.encoder_class.has_fixed_columns
    has_key = bool(settings.id or (position.identity and position.identity.key) or has_own_keys)
    return Look(position.source, has_key, everything, mirror)


def look(run: Run, asked: Look) -> Delivery:
    return look_at_source(
        run.settings,
        run.new_folder("download"),
        asked,
        run.store.workspace.folder("downloads") / str(run.head.id),
        partial(Inbox, run.store, run.head),
    )


def _few(notes: list[str], most: int = 10) -> list[str]:
    return (
        notes if len(notes) <= most else [*notes[:most], f"And {len(notes) - most:,} more notes."]
    )
