"""Changed rows correct each kind of model, and the gate tells corrections from damage."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.metrics import confusion_matrix, log_loss
from sklearn.preprocessing import scale

from headrace.learners.lda import gensim_topics
from headrace.models import load
from headrace.storage import Store
from headrace.storage.upkeep import give_name
from support import blobs, customers, in_ci_only, real_data, rows_for, tickets, write

PLACES = {"a": (1, 1), "b": (13, 1), "c": (1, 30)}


@pytest.fixture
def export(learn):
    """Overwrites one file with the rows, and runs."""

    def run(kind, rows, name="model", **options):
        if kind != "edits":
            options.setdefault("id", "id")
        return learn(kind, write(f"{name}.csv", rows), name, **options)

    return run


@pytest.fixture(scope="module")
def churn():
    rows = pl.read_csv(real_data("telco-churn.csv.gz"), infer_schema=False)
    return rows.rename({"customerID": "id"})


def where(rule, **values):
    return [pl.when(rule).then(value).otherwise(name).alias(name) for name, value in values.items()]


def a_fifth(rows, column, to):
    """A fifth of all the rows, each of which had another value, now has this one."""
    others = (rows[column] != to).arg_true().sample(rows.height // 5, seed=0)
    return rows.with_columns(rows[column].clone().scatter(others.sort(), to))


def churn_loss(rows, name="model"):
    return log_loss(rows["Churn"], load(name).predict(rows)["p_No", "p_Yes"].to_numpy())


@pytest.mark.parametrize("to", ["Yes", "No"])
def test_corrected_labels_give_the_loss_of_a_fresh_fit(export, churn, to):
    known, unseen = churn[:5000], churn[5000:]
    export("classify", known, "fresh", label="Churn")
    export("classify", a_fifth(known, "Churn", to), label="Churn")
    assert churn_loss(unseen) > 1.1 * churn_loss(unseen, "fresh")
    result = export("classify", known, label="Churn")
    assert (result["rows_changed"], result["rows_total"], result["held"]) == (1000, 5000, None)
    assert churn_loss(unseen) == pytest.approx(churn_loss(unseen, "fresh"), rel=0.02)


@pytest.mark.parametrize("to", ["Yes", "No"])
@pytest.mark.parametrize("others_change", [False, True])
def test_a_fifth_of_the_labels_moving_one_way_is_not_held(export, churn, to, others_change):
    export("classify", churn, label="Churn")
    later = a_fifth(churn, "Churn", to).with_columns(pl.col("tenure").cast(int) + others_change)
    assert export("classify", later, label="Churn")["live_version"] == 2


def test_rows_that_leave_a_mirror_do_not_make_corrections_look_scrambled(export, churn):
    export("classify", churn, label="Churn", mirror=True)
    later = a_fifth(churn[3000:], "Churn", "No")
    assert export("classify", later, label="Churn", mirror=True)["held"] is None


def test_new_rows_that_follow_a_correction_are_not_held_for_it(export):
    rows = customers(4000).with_columns(plan=pl.col("spend") > 3000)
    export("classify", rows[:3000], label="plan")
    later = rows.with_columns(plan=pl.col("plan") | (pl.col("spend") < 1600))
    assert export("classify", later, label="plan")["held"] is None


@pytest.mark.parametrize(
    "labels",
    [
        pl.col("Churn").shuffle(0),
        pl.col("Churn").replace({"Yes": "No", "No": "Yes"}),
        pl.lit("No"),
    ],
    ids=["scrambled", "inverted", "wiped"],
)
def test_spoiled_labels_of_known_rows_are_held(export, churn, labels):
    export("classify", churn, label="Churn")
    result = export("classify", churn.with_columns(Churn=labels), label="Churn")
    assert (result["live_version"], result["held"]["cause"]) == (1, "labels")


def test_classes_keep_their_order_and_spelling_and_a_typo_goes(export):
    rows = customers(600).with_columns(
        plan=pl.when(plan="basic").then(pl.lit("Stay")).otherwise(pl.lit("Go"))
    )
    first = rows.sort("plan", descending=True).with_columns(
        where(pl.col("id") % 50 == 0, plan=pl.lit("Goo"))
    )
    assert export("classify", first, label="plan")["model"]["classes"]["plan"][1] == "Goo"
    later = rows.sort("plan").with_columns(pl.col("plan").str.to_uppercase())
    result = export("classify", later, label="plan")
    assert result["held"] is None and result["model"]["classes"] == {"plan": ["Go", "Stay"]}
    assert result["metrics"]["labels"]["plan"]["positive_class"] == "Go"
    assert (load("model").predict(rows)["plan"] == rows["plan"]).mean() > 0.9


def test_a_class_may_be_renamed(export):
    rows = customers(600)
    export("classify", rows, label="plan")
    result = export(
        "classify", rows.with_columns(pl.col("plan").replace("pro", "top")), label="plan"
    )
    assert (result["held"], result["model"]["classes"]["plan"]) == (None, ["basic", "plus", "top"])


def test_only_new_rows_give_the_served_loss(export):
    rows = customers(1300)
    export("classify", a_fifth(rows[:1000], "plan", "pro"), label="plan")
    metrics = export("classify", a_fifth(rows[:1000], "plan", "plus"), label="plan")["metrics"]
    assert metrics["served_log_loss"] is None and metrics["window"].startswith("all 1,000 rows")
    chances = load("model").predict(rows[1000:])["p_basic", "p_plus", "p_pro"].to_numpy()
    metrics = export("classify", rows, label="plan")["metrics"]
    assert metrics["served_log_loss"] == pytest.approx(log_loss(rows["plan"][1000:], chances))
    assert "300 new" in metrics["window"]


def test_relearning_does_not_flatter_a_model_that_can_memorise(export):
    random = np.random.default_rng(0)
    rows = pl.DataFrame(
        {
            "id": np.arange(600),
            "body": [" ".join(f"w{n}" for n in random.integers(9999, size=9)) for _ in range(600)],
            "coin": random.choice(["heads", "tails"], 600),
        }
    )
    export("classify", rows, label="coin", text="body")
    later = rows.with_columns(where(pl.col("id") < 20, coin=pl.lit("heads")))
    assert export("classify", later, label="coin", text="body")["metrics"]["log_loss"] > 0.68


def test_corrected_edits_give_the_loss_of_a_fresh_fit(export):
    edits = pl.read_csv(real_data("edits-2024-11-11.csv.gz"))[:10_000].unique(
        ["wiki", "id", "title"], maintain_order=True
    )
    known, unseen = edits[:8000], edits[8000:]

    def loss(name):
        return log_loss(unseen["bot"], load(name).predict(unseen)["p_bot"])

    export("edits", known, "fresh")
    export("edits", a_fifth(known, "bot", True))
    assert loss("model") > 1.5 * loss("fresh")
    result = export("edits", known)
    assert (result["rows_changed"], result["held"]) == (1600, None)
    assert loss("model") == pytest.approx(loss("fresh"), rel=0.02)
    assert export("edits", known.with_columns(~pl.col("bot")))["held"]["cause"] == "labels"


@pytest.mark.parametrize("is_scaled", [False, True])
@pytest.mark.parametrize("keep_rows_mb", [1, 0.001], ids=["relearned", "subtracted"])
def test_exact_pca_equals_batch_pca_of_the_current_rows_with_the_old_signs(
    export, is_scaled, keep_rows_mb
):
    random = np.random.default_rng(0)
    X = random.normal(size=(900, 6)) @ random.normal(size=(6, 6)) + 1000
    X[random.random(X.shape) < 0.05] = np.nan
    rows = pl.DataFrame(X, nan_to_null=True).with_row_index("id")
    options = {"components": 3, "scale": is_scaled, "keep_rows_mb": keep_rows_mb}
    export("pca", rows[:800].with_columns(where(pl.col("id") % 9 == 8, column_2=999)), **options)
    before = load("model").arrays()["components"]
    # The source no longer has the first rows, so it cannot be read again in the kept rows' place.
    assert export("pca", rows[8:], **options)["rows_total"] == 900
    filled = np.where(np.isnan(X), np.nanmean(X, axis=0), X)
    batch, ours = PCA(3).fit(scale(filled) if is_scaled else filled), load("model").arrays()
    np.testing.assert_allclose(ours["explained_variance"], batch.explained_variance_, rtol=1e-7)
    np.testing.assert_allclose(np.abs(ours["components"]), np.abs(batch.components_), atol=1e-7)
    assert ((before * ours["components"]).sum(axis=1) > 0.8).all()


@pytest.mark.parametrize("method", ["exact", "randomized"])
def test_a_sign_holds_where_a_fresh_fit_would_flip_it(export, method):
    along = np.random.default_rng(0).normal(size=300)
    rows = pl.DataFrame({"id": np.arange(300), "x": along, "y": -0.9 * along})
    export("pca", rows, components=1, method=method)
    later = rows.with_columns(y=-1.1 * along)
    for name in ("model", "fresh"):
        export("pca", later, name, components=1, method=method)
    ours, fresh = (load(name).arrays()["components"][0] for name in ("model", "fresh"))
    assert ours[0] > 0 and ours == pytest.approx(-fresh, abs=1e-5)


def test_corrected_clusters_have_the_inertia_of_scikit_learn_and_their_ids(export):
    digits = pl.DataFrame(load_digits().data).with_row_index("id")
    blurred = {f"column_{n}": pl.col(f"column_{n}").shuffle(n) for n in range(20, 44)}
    export("cluster", digits.with_columns(where(pl.col("id") % 5 == 0, **blurred)), k=10)
    before = load("model").predict(digits)["cluster"]
    result = export("cluster", digits, k=10)
    best = KMeans(10, n_init=10, random_state=0).fit(load_digits().data).inertia_
    after = load("model").predict(digits)
    assert (after["distance"] ** 2).sum() < 1.02 * best
    assert result["metrics"]["inertia_per_row"] == pytest.approx(best / len(digits), rel=0.02)
    moves = confusion_matrix(before, after["cluster"])
    assert moves.trace() >= 0.95 * moves[linear_sum_assignment(-moves)].sum()


def test_a_cluster_that_leaves_or_arrives_takes_no_other_ones_id(export):
    def rows(places, count, first):
        return blobs(places, count).drop("group").with_row_index("id", first)

    staying, options = rows({"b": (13, 1), "c": (1, 30)}, 200, 0), {"k": 3, "mirror": True}
    export("cluster", pl.concat([staying, rows({"a": (1, 1)}, 900, 1000)]), **options)
    before = load("model").predict(staying)["cluster"]
    give_name(Store(), "model", before[0], "East")
    result = export("cluster", pl.concat([staying, rows({"d": (-40, 60)}, 900, 2000)]), **options)
    assert load("model").predict(staying)["cluster"].equals(before)
    assert sorted(event["event"] for event in result["model"]["events"]) == ["born", "faded"]
    assert [c["id"] for c in result["model"]["clusters"] if c["name"] == "East"] == [before[0]]


def test_cluster_ids_hold_when_every_row_is_corrected_to_other_units(export):
    rows = blobs(PLACES, 600).drop("group").with_row_index("id")
    in_cents = rows.with_columns(pl.col("x") * 100)
    export("cluster", in_cents, k=3, scale=True)
    before = load("model").predict(in_cents)["cluster"]
    assert export("cluster", rows, k=3, scale=True, patience=1)["model"]["events"] == []
    assert load("model").predict(rows)["cluster"].equals(before)


@pytest.mark.parametrize("kind", ["pca", "cluster", "classify"])
@pytest.mark.parametrize("every", [1, 4])
def test_known_rows_in_other_units_are_held(export, kind, every):
    rows, options = rows_for(kind, 800)
    export(kind, rows, **options)
    later = rows.with_columns(where(pl.col("id") % every == 0, spend=pl.col("spend") * 100))
    assert export(kind, later, **options)["held"]["cause"] == "units of spend"


@pytest.mark.parametrize("kind", ["pca", "cluster"])
def test_putting_some_rows_units_right_is_not_held(export, kind):
    rows, options = rows_for(kind, 800)
    in_cents = where(pl.col("id") % 4 == 0, spend=pl.col("spend") * 100)
    export(kind, rows.with_columns(in_cents), **options)
    assert export(kind, rows, **options)["live_version"] == 2


def test_known_rows_that_become_nonsense_are_held(export):
    rows = blobs(PLACES, 900).drop("group").with_row_index("id")
    export("cluster", rows, k=3)
    noise = blobs({"d": (0, 0)}, 900, 1, spread=500)
    later = rows.with_columns(where(pl.col("id") % 4 == 0, x=noise["x"], y=noise["y"]))
    assert export("cluster", later, k=3)["held"]


@in_ci_only
def test_corrected_texts_give_the_perplexity_of_a_fresh_fit_with_the_old_ids(export):
    posts = pl.read_ndjson(real_data("20news-train.jsonl.gz")).filter(
        pl.col("group").str.contains("sport|space|crypt")
    )
    posts = posts.select("text").sample(fraction=1, shuffle=True, seed=0).with_row_index("id")
    known, unseen = posts[:1500], posts[1500:2000]
    export("topics", known, "fresh", topics=4)
    wrong = known.with_columns(text=pl.concat([posts["text"][2000:2300], known["text"][300:]]))
    export("topics", wrong, topics=4)
    before = load("model").predict(unseen)["topic"]
    result = export("topics", known, topics=4)
    ours, fresh = (load(name).model for name in ("model", "fresh"))
    documents = ours.encoder.encode(unseen, training=False).frame
    assert ours.perplexity(documents) < 1.02 * fresh.perplexity(documents)
    assert ours.topics.counts.sum() == pytest.approx(fresh.topics.counts.sum(), rel=1e-3)
    assert (load("model").predict(unseen)["topic"] == before).mean() > 0.85
    assert (result["held"], result["metrics"]["served_perplexity"]) == (None, None)


@pytest.mark.parametrize("options", [{}, {"engine": "gensim"}, {"method": "hdp"}])
def test_a_word_that_is_corrected_away_leaves_the_topics(export, request, monkeypatch, options):
    monkeypatch.setattr(gensim_topics, "_DOCUMENTS_TO_SETTLE", 3000)
    if options:
        request.getfixturevalue("gensim")
    rows = tickets(300)
    export("topics", rows, topics=3, **options)
    before = load("model").predict(rows)["topic"]
    later = rows.with_columns(pl.col("body").str.replace_all("(?i)parcel", "pallet"))
    assert export("topics", later, topics=3, **options)["held"] is None
    assert {"parcel", "pallet"} & set(load("model").arrays()["words"]) == {"pallet"}
    assert (load("model").predict(later)["topic"] == before).mean() > 0.8


def test_a_few_texts_may_be_blanked_out_but_not_most(export):
    rows = tickets(600)
    export("topics", rows, topics=3)
    for count, cause in ((60, None), (400, "junk")):
        later = rows.with_columns(where(pl.col("id") < count, body=pl.lit("Removed by the bank")))
        assert (export("topics", later, topics=3)["held"] or {}).get("cause") == cause


@pytest.mark.parametrize("kind", ["classify", "edits", "cluster", "topics"])
def test_past_the_cap_changed_rows_are_learned_on_top_and_the_window_says_so(export, kind):
    rows, options = rows_for(kind, 600)
    options |= {"keep_rows_mb": 0.001}
    export(kind, rows, **options)
    column = {"edits": "comment", "topics": "body"}.get(kind, "spend")
    result = export(kind, rows[:50].with_columns(rows[column][-50:]), **options)
    assert (result["live_version"], result["rows_total"]) == (2, 600)
    assert " form" in result["metrics"]["window"]
    assert [v for k, v in result["metrics"].items() if k.startswith("served")] == [None]
