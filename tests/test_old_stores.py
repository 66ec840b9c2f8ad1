"""What each release stored opens, whole, and carries on."""

import lzma

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from headrace.models import load
from headrace.models.kinds import KINDS
from headrace.reports.html import model_page
from headrace.storage import Store
from headrace.storage.state_format import FORMAT
from headrace.storage.tables import REVISION
from headrace.tasks import rollback
from support import ROOT, rows_for, write

STORES = sorted((ROOT / "tests" / "stores").glob("schema-*"))


def test_the_present_format_has_a_store():
    assert STORES[-1].name == f"schema-{REVISION}-format-{FORMAT}"


@pytest.mark.parametrize("folder", STORES, ids=lambda folder: folder.name)
@pytest.mark.parametrize("kind", KINDS)
def test_it_predicts_as_it_did_and_learns_only_what_is_new(learn, folder, kind):
    write(".headrace/headrace.db", lzma.decompress((folder / "store.db.xz").read_bytes()))
    rows = folder / f"{kind}.csv"
    predicted = load(kind).predict(pl.read_csv(rows)[140:])
    expected = pl.read_csv(folder / f"{kind}-predicted.csv", schema_overrides=predicted.schema)
    assert_frame_equal(predicted, expected, rel_tol=1e-4)
    result = learn(kind, rows, kind, **rows_for(kind, 1)[1])
    assert (result["live_version"], result["rows_learned"], result["rows_total"]) == (3, 20, 160)
    assert rollback(Store(), kind, 1)["rows_total"] == 100
    assert "version 1 is live" in model_page(Store(), kind)
