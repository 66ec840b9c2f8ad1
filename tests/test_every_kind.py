"""What holds for all five kinds, and their reports and exports."""

import shutil
from pathlib import Path

import joblib
import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from headrace.engine import training
from headrace.models import load
from headrace.models.kinds import KINDS
from headrace.models.loading import restore
from headrace.reports.export import export_model
from headrace.reports.html import model_page
from headrace.storage import Store, state_format
from support import headrace, in_ci_only, need, rows_for, write

HOSTILE = '<script>alert(1)</script><img src="http://127.0.0.1:9/x">$\\bad$'
every_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture
def trained(learn, kind):
    """Rows that the model has not seen, once it has learned two batches."""
    for seed in range(2):
        rows, options = rows_for(kind, 300, seed)
        learn(kind, write("t.csv", rows, append=True), **options)
    return rows_for(kind, 40, 9)[0]


@every_kind
def test_a_seed_repeats_and_column_order_is_irrelevant(learn, kind, trained):
    for seed in range(2):
        rows, options = rows_for(kind, 300, seed)
        learn(
            kind,
            write(f"in/{seed}.csv", rows[rows.columns[:: 1 - 2 * seed]]).parent,
            "again",
            **options,
        )
    assert (
        load("again").predict(trained[trained.columns[::-1]]).equals(load("model").predict(trained))
    )


@every_kind
def test_predicting_changes_nothing_and_state_survives_a_round_trip(kind, trained):
    loaded = load("model")
    first = loaded.predict(trained, explain=True)
    assert first.height == 40 and first.equals(loaded.predict(trained, explain=True))
    singly = pl.concat([loaded.predict(trained[row]) for row in range(3)])
    np.testing.assert_allclose(
        *(each[:3].select(pl.col(pl.Float64)).to_numpy() for each in (singly, first)), rtol=1e-5
    )
    assert loaded.predict(trained.clear()).columns == singly.columns
    stored = Store().snapshot(Store().find("model"), 2).data
    np.testing.assert_equal(
        *(_plain(state) for state in (state_format.unpack_state(stored), loaded.model.to_state()))
    )


@every_kind
def test_saving_loading_and_continuing_equals_never_having_stopped(
    learn, kind, trained, monkeypatch
):
    in_memory = []

    def never_reloaded(*given):
        in_memory[:] = in_memory or [restore(*given)]
        return in_memory[0]

    monkeypatch.setattr(training, "restore", never_reloaded)
    for seed in range(2):
        rows, options = rows_for(kind, 300, seed)
        learn(kind, write("u.csv", rows, append=True), "unbroken", **options)
    np.testing.assert_equal(in_memory[0].arrays(), load("model").arrays())
    assert load("unbroken").predict(trained).equals(load("model").predict(trained))


def _plain(state):
    return state_format.unpack_state(state_format.pack_state(state))


@every_kind
def test_empty_and_one_row_batches(learn, kind, trained):
    options = rows_for(kind, 1)[1]
    assert learn(kind, write("t.csv", "\n", append=True), **options)["version"] == 2
    result = learn(kind, write("t.csv", trained[:1], append=True), **options)
    assert (result["live_version"], result["rows_total"]) == (3, 601)


@every_kind
def test_exports_work_on_their_own(kind, trained, request):
    if kind == "topics":
        request.getfixturevalue("gensim")
    paths = export_model(Store(), "model", None, None)
    assert pl.read_csv(paths[1])["rows_total"].to_list() == [300, 600]
    assert all(array.size for array in np.load(paths[0]).values())
    ours = load("model").predict(trained)
    assert len(paths) == 2 + (kind not in ("edits", "classify"))
    if kind == "pca":
        np.testing.assert_allclose(
            joblib.load(paths[2]).transform(trained), ours["pc1", "pc2"].to_numpy(), atol=1e-9
        )
    elif kind == "cluster":
        assert (
            np.load(paths[0])["ids"][joblib.load(paths[2]).predict(trained.to_pandas())].tolist()
            == ours["cluster"].to_list()
        )
    elif kind == "topics":
        model = joblib.load(paths[2])
        chosen = max(model[model.id2word.doc2bow(["parcel", "courier"])], key=lambda pair: pair[1])[
            0
        ]
        assert chosen == load("model").predict(["parcel courier"])["topic"][0]


@in_ci_only
def test_reports_open_with_no_error_or_request_and_data_stays_text(learn):
    need(chromium := shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    for kind in KINDS:
        for seed in range(2):
            rows, options = rows_for(kind, 300, seed)
            rows = rows.rename({"spend": HOSTILE}, strict=False)
            texts = [name for name in ("plan", "user", "body") if name in rows.columns]
            rows = rows.with_columns((pl.lit(HOSTILE) + pl.col(name)).alias(name) for name in texts)
            learn(
                kind,
                write(f"{kind}.csv", rows, append=True),
                kind,
                **options | {"strip": "none"} if kind == "topics" else options,
            )
        Path(f"{kind}.html").write_text(model_page(Store(), kind))
    headrace("report")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": 380, "height": 800}
        )
        trouble = []
        page.on("console", lambda message: trouble.append(message.text))
        page.on(
            "request",
            lambda request: (
                request.url.startswith(("file:", "data:")) or trouble.append(request.url)
            ),
        )
        for name in [*KINDS, "headrace"]:
            page.goto(Path(f"{name}.html").absolute().as_uri())
            assert page.locator("script, img").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") <= 380
            if name in KINDS:
                assert page.locator("svg").count() >= 2 and "<script>alert(1)" in page.inner_text(
                    "main"
                )
        assert page.locator("h2").all_inner_texts() == sorted(KINDS) and trouble == []
