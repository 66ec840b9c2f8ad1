"""Drift is told when it starts, changes or ends."""

import polars as pl

from headrace.reports.html import model_page
from headrace.storage import Store
from headrace.tasks import announcing
from support import blobs, write


def test_drift_is_told_when_it_starts_changes_and_ends(learn, monkeypatch):
    titles, events = [], []
    monkeypatch.setattr(announcing, "send", lambda _, title, body: titles.append(title) or [])
    monkeypatch.setattr(announcing, "emit_event", lambda name, *_, **__: events.append(name))
    steps = [(0, 0, 3000), *[(2, 0, 200)] * 2, (0, 0, 5), (2, 2, 200), (0, 2, 200), (0, 0, 200)]
    for seed, (x, y, count) in enumerate(steps):
        rows = blobs({"a": (x, y)}, count, seed).select(pl.exclude("group"))
        announcing.announce_version(learn("pca", write("t.csv", rows, append=True)), [])
    assert [title.removeprefix("Headrace model: drift ") for title in titles] == [
        "has started",
        "since version 2 has changed",
        "since version 2 has ended",
    ]
    assert events.count("headrace.drift") == 3
    assert "Drift since version 2 has ended" in model_page(Store(), "model")
