"""The check that a store from tests/stores must pass."""

import lzma

import polars as pl
from polars.testing import assert_frame_equal

from headrace.models import load
from headrace.reports.html import model_page
from headrace.storage import Store
from headrace.tasks import rollback

from . import rows_for, write


def check_old_store(learn, folder, kind):
    write(".headrace/headrace.db", lzma.decompress((folder / "store.db.xz").read_bytes()))
    rows = folder / f"{kind}.csv"
    predicted = load(kind).predict(pl.read_csv(rows)[140:])
    expected = pl.read_csv(folder / f"{kind}-predicted.csv", schema_overrides=predicted.schema)
    assert_frame_equal(predicted, expected, rel_tol=1e-4)
    result = learn(kind, rows, name=kind, **rows_for(kind, 1)[1])
    assert (result["live_version"], result["rows_learned"], result["rows_total"]) == (3, 20, 160)
    assert rollback(Store(), kind, 1)["rows_total"] == 100
    assert "version 1 is live" in model_page(Store(), kind)
