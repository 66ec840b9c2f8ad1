"""A state of format 1 becomes one that the present release could have written."""

import lzma

import numpy as np
import polars as pl
import pytest

from headrace.models import load
from headrace.models.kinds import KINDS
from headrace.models.upgrade import upgrade
from headrace.sources.reader import pick_columns, typed_chunk
from headrace.storage import Store
from headrace.storage.state_format import FORMAT, unpack_state
from support import ROOT, rows_for, write

FOLDER = ROOT / "tests" / "stores" / "schema-0001-format-1"


def outline(value):
    """The keys of a state at every depth, less those of the JSON that it holds for people."""
    if isinstance(value, list) and value:
        return outline(value[0])
    if isinstance(value, dict):
        return {k: outline(v) for k, v in value.items() if k not in ("surprises", "events")}
    return None


@pytest.mark.parametrize("kind", KINDS)
def test_it_has_the_shape_of_a_new_state_and_gives_up_its_rows(learn, kind):
    old = Store(write("old.db", lzma.decompress((FOLDER / "store.db.xz").read_bytes())))
    model = load(kind, "old.db").model
    snapshot, sample, keys = upgrade(model.settings, old.snapshot(old.find(kind), 2))
    learn(kind, FOLDER / f"{kind}.csv", **rows_for(kind, 1)[1])
    new = Store().snapshot(Store().find("model"), 1)
    assert snapshot.format == FORMAT and model.encoder.schema == snapshot.schema
    assert snapshot.schema["trims_ids"] is False
    assert outline(unpack_state(snapshot.data)) == outline(unpack_state(new.data))
    assert upgrade(model.settings, snapshot) == (snapshot, None, None)

    columns = model.encoder.columns(training=True)
    parsed = pick_columns(pl.read_csv(FOLDER / f"{kind}.csv")[:140], columns, "")
    typed = model.encoder.typed(typed_chunk(parsed, columns, (), "point"), training=True)
    encoded = model.encoder.encode(typed.rows, training=True).frame
    assert sample.columns == [*encoded.columns, "sample draw"]
    assert sorted(map(str, sample[encoded.columns].rows())) == sorted(map(str, encoded.rows()))
    np.testing.assert_equal(keys, typed.keys)
