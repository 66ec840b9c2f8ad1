"""States and schemas that earlier releases stored, in the present format."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ..core.array import Array
from ..core.types import Json, State
from ..storage.records import Snapshot
from ..storage.state_format import FORMAT, pack_state, unpack_state
from .packed_frames import array_to_frame
from .settings import Settings


class Upgraded(NamedTuple):
    snapshot: Snapshot
    # The even sample that a state of format 1 held: encoded rows, with their "sample draw".
    sample: pl.DataFrame | None
    # The keys of the latest edits that it had learned.
    keys: Array | None


def upgrade(settings: Settings, snapshot: Snapshot) -> Upgraded:
    """Format 1 is that of 0.1.0 and 0.2.0. The position is left as it is."""
    if snapshot.format >= FORMAT:
        return Upgraded(snapshot, None, None)
    state = unpack_state(snapshot.data)
    schema: Json = {"id": None, "decimals": {}, "trims_ids": False} | snapshot.schema
    sample, fresh, keys = state.pop("sample"), state.pop("fresh"), state.pop("recent_keys", None)
    match settings.kind:
        case "classify":
            schema.setdefault("spellings", {})
            state["tallies"] = [each["tally"] for each in state["labels"]]
            state["labels"] = [
                each["label"] | {"foresight": np.zeros(3)} for each in state["labels"]
            ]
            state |= {"n_rows": sample["rows_seen"], "given": "new", "seen": np.empty(0, np.uint32)}
        case "edits":
            del state["tally"]["repeats"]
            state["given"] = "new"
        case "pca":
            state["components"].pop("columns", None)  # H2O's
            state |= {"n_rows": sample["rows_seen"], "served": _served(state, fresh)}
        case "cluster":
            state["served"] = _served(state, fresh)
        case "topics":
            state["seen"] = np.empty(0, np.uint32)
            schema["sample_rows"] = state["run"].pop("sample_rows")
            unscored = dict.fromkeys(["perplexity", "bound", "served_perplexity"])
            state["run"] = unscored | {"given": "new", "held_out": 0, "served": 0} | state["run"]
    upgraded = snapshot._replace(format=FORMAT, schema=schema, data=pack_state(state))
    return Upgraded(upgraded, array_to_frame(sample["rows"]), keys)


def _served(state: State, fresh: State) -> Json:
    error = state["served"]
    return {"error": error, "rows": 0 if error is None else array_to_frame(fresh["rows"]).height}
