"""A model's state as bytes: a NumPy .npz archive with a JSON outline, compressed by Zstandard."""

import io
import json
from collections.abc import Mapping
from compression import zstd
from typing import Any

import numpy as np

from ..core.array import Array
from ..core.errors import StoreError
from ..core.threads import thread_count
from ..core.types import State

# `models/upgrade.py` brings earlier formats up to this one.
FORMAT = 2
_ARRAY = "$array"


def pack_state(state: Mapping[str, Any]) -> bytes:
    arrays: dict[str, Array] = {}

    def set_aside(value: object) -> dict[str, str]:
        if not isinstance(value, np.ndarray):
            raise TypeError(f"A state holds arrays and JSON values, not {type(value).__name__}.")
        arrays[name := str(len(arrays))] = value
        return {_ARRAY: name}

    outline = json.dumps({"format": FORMAT, "state": state}, default=set_aside)
    arrays["outline"] = np.frombuffer(outline.encode(), np.uint8)
    archive = io.BytesIO()
    np.savez(archive, allow_pickle=False, **arrays)
    setting = zstd.CompressionParameter
    options: dict[int, int] = {
        setting.compression_level: 1,
        setting.checksum_flag: True,
        # The upper bound is 0 where the library was built without threads.
        setting.nb_workers: min(thread_count(), setting.nb_workers.bounds()[1]),
    }
    return zstd.compress(archive.getbuffer(), options=options)


def unpack_state(packed: bytes) -> State:
    try:
        content = zstd.decompress(packed)
    except zstd.ZstdError as error:
        raise StoreError(f"A stored model is damaged ({error}). Restore a backup.") from None
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:

        def restore(value: dict[str, Any]) -> Any:
            return archive[value[_ARRAY]] if value.keys() == {_ARRAY} else value

        outline = json.loads(archive["outline"].tobytes(), object_hook=restore)
    if outline["format"] > FORMAT:
        raise StoreError(
            f"This model is in state format {outline['format']}, and this release reads up to "
            f"{FORMAT}. Upgrade Headrace."
        )
    state: State = outline["state"]
    return state
