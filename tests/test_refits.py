"""Ids, names and signs hold across --refit."""

import numpy as np
import polars as pl
import pytest

from headrace.models import load
from headrace.storage import Store
from headrace.storage.upkeep import give_name
from support import blobs, rows_for, write


@pytest.mark.parametrize(
    ("kind", "more"),
    [
        ("cluster", {}),
        ("cluster", {"ignore": "member", "seed": 5}),
        ("topics", {}),
        ("topics", {"stop_word": "parcel", "seed": 5}),
    ],
)
def test_groups_keep_their_ids_and_names(learn, kind, more):
    rows, options = rows_for(kind, 500)
    if kind == "cluster":
        options["scale"] = False
    learn(kind, write("t.csv", rows), **options)
    before = load("model").predict(rows)[kind.removesuffix("s")]
    give_name(Store(), "model", before[0], "First")
    result = learn(kind, write("t.csv", rows.reverse()), refit=True, **options | more)
    assert result["live_version"] == 2 and "First" in str(result["model"])
    assert (load("model").predict(rows)[before.name] == before).mean() > 0.95


def test_a_name_that_nothing_continues_is_told(learn):
    rows = blobs({"a": (0, 0), "b": (9, 0), "c": (0, 40)}, 300)
    learn("cluster", write("t.csv", rows), k=3)
    for number in range(3):
        give_name(Store(), "model", number, f"Group {number}")
    result = learn("cluster", "t.csv", k=2, refit=True)
    (gone,) = {0, 1, 2} - {each["id"] for each in result["model"]["clusters"]}
    assert [f'"Group {gone}"' in note for note in result["notes"] if "Group" in note] == [True]


@pytest.mark.parametrize("more", [{}, {"ignore": "a"}])
def test_a_component_keeps_its_sign(learn, more):
    along, noise = np.random.default_rng(0).normal(size=(2, 300))
    rows = pl.DataFrame({"a": noise / 3, "x": along, "y": -0.95 * along})
    learn("pca", write("t.csv", rows), components=1)
    write("t.csv", rows.with_columns(y=-1.05 * along))
    assert learn("pca", "t.csv", components=1, refit=True, **more)["live_version"] == 2
    learn("pca", "t.csv", "fresh", components=1, **more)
    ours, fresh = (load(name).arrays()["components"][0, -2] for name in ("model", "fresh"))
    assert ours > 0 > fresh
