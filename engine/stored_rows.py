"""A batch's rows, on their way into the store and out again: a held one's, or for H2O, any."""

import json
from collections.abc import Iterator, Sequence
from compression import zstd
from pathlib import Path

from ..core.errors import InputError
from ..models.batches import Batches
from ..storage.lineage import batch_files
from .run import Run

_INDEX = "sizes"


def packed_files(slices: Sequence[Batches]) -> Iterator[tuple[str, bytes]]:
    yield _INDEX, zstd.compress(json.dumps([batches.sizes for batches in slices]).encode())
    for number, batches in enumerate(slices):
        for path in Path(batches.folder).glob("[0-9]*"):
            yield f"{number}/{path.name}", zstd.compress(path.read_bytes(), 1)


def stored_slices(run: Run, version: int) -> list[Batches]:
    folder = Path(run.scratch, f"stored-{version}")
    for name, data in () if folder.exists() else batch_files(run.store, run.head, version):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(zstd.decompress(data))
    if not folder.exists():
        raise InputError(
            f"The rows of version {version} are no longer kept. To learn them, run with --refit."
        )
    sizes = json.loads((folder / _INDEX).read_text())
    return [Batches(str(folder / str(number)), tuple(each)) for number, each in enumerate(sizes)]
