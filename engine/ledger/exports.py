"""Knows a file that has the very rows of an earlier one, in whatever order and format."""

from collections.abc import Sequence

from ...core.types import Json
from ...sources.delivery import Extent
from ..position import Export
from .incoming import Incoming

# Besides those of the files that are there now.
_REMEMBERED = 1000


def find_copies(
    known: dict[str, Export], extents: Sequence[Extent], incoming: Incoming, source: Json
) -> tuple[set[int], dict[str, Export]]:
    """The extents that are copies, and the exports that are known from now on.

    A file that goes back to what it once held is no copy: someone has restored it.
    """
    exports, copies = dict(known), set()
    origins: dict[tuple[int, int], set[int]] = {}
    for export in known.values():
        origins.setdefault(export[:2], set()).add(export.origin)
    for at, extent in enumerate(extents):
        if not extent.digest or extent.how == "taken":
            continue
        digest, rows, _ = exports.get(extent.continues, (0, 0, 0))
        own = (digest + incoming.digests[at]) % 2**63, rows + incoming.sizes[at]
        is_unchanged = extent.replaces in known and known[extent.replaces][:2] == own
        # A table is never a copy of a file: it says how its rows are now.
        is_elsewhere = extent.digest != extent.replaces and origins.get(own, set()) - {
            extent.origin
        }
        if extent.how == "whole" and incoming.sizes[at] and (is_unchanged or is_elsewhere):
            copies.add(at)
        exports.pop(extent.digest, None)
        exports[extent.digest] = Export(*own, extent.origin)
        origins.setdefault(own, set()).add(extent.origin)
    present = {entry["digest"] for entry in source.get("files", {}).values()} | {"table"}
    gone = [digest for digest in exports if digest not in present]
    for name in gone if source.get("mirrored") else gone[:-_REMEMBERED]:
        del exports[name]
    return copies, exports
