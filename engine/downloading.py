"""download: finds what is new past the stored position."""

import math
from functools import partial
from pathlib import Path

from ..core.errors import RewrittenError
from ..sources.delivery import Delivery
from ..sources.download import download as find_new_rows
from ..storage.inbox import Inbox
from .handles import NewRows
from .run import Run


def download(run: Run) -> NewRows:
    store = run.store
    cache = store.workspace.folder("downloads") / str(run.head.id)

    def find() -> Delivery:
        inbox = partial(Inbox, store, run.head)
        # A fit on all the rows cannot be resumed, so it has no use for slices.
        whole = {"checkpoint_mb": math.inf} if run.settings.refits else {}
        return find_new_rows(
            run.settings.model_copy(update=whole),
            Path(run.scratch),
            run.position,
            run.settings.id,
            cache,
            inbox,
        )

    with run.timing("download"):
        try:
            delivery = find()
        except RewrittenError:
            if not run.is_resumed:
                raise
            # The rows that changed may be ones that only the unfinished run had taken.
            run.drop_checkpoint()
            delivery = find()
        new_rows = NewRows(run.scratch, len(delivery.slices), _few(delivery.notes))
        for number, part in enumerate(delivery.slices):
            new_rows.save(number, part)
    return new_rows


def _few(notes: list[str], most: int = 10) -> list[str]:
    return (
        notes if len(notes) <= most else [*notes[:most], f"And {len(notes) - most:,} more notes."]
    )
