import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import confusion_matrix, log_loss

from headrace.cli.demo_data import generated_edits
from headrace.core.errors import InputError
from headrace.models import load
from support import headrace_json, in_ci_only, python, real_data, write

EDITS = generated_edits(3000)
LABELS = ["bot", "minor", "new"]


def chances(name="model", edits=EDITS, **options):
    return load(name, **options).predict(edits).select(pl.col("^p_.*$")).to_numpy()


@pytest.mark.parametrize(
    ("file", "rows", "rates"),
    [
        ("wikiticker-2015-09-12-sampled.json.gz", 39_244, [0.393, 0.441, 0.058]),
        ("edits-2024-11-11.csv.gz", 40_725, [0.213, 0.321]),
        ("eventstreams-2021-08-27.sse.gz", 1269, [0.492, 0.138, 0.031]),
        ("eventstreams-2023-07-29.jsonl", 100, [0.02, 0.07, 0]),
        ("api-recentchanges-lvwiki-2020-04.json", 100, [0, 0.15, 0.08]),
    ],
)
def test_real_captures_need_no_flags(learn, file, rows, rates):
    result = learn("edits", real_data(file))
    metrics = result["metrics"]
    assert (result["rows_learned"], result["rows_rejected"]) == (rows, 0)
    assert [each["rate"] for each in metrics["labels"].values()] == pytest.approx(rates, abs=1e-3)
    assert metrics["log_loss"] < (0.09 if rows > 1000 else metrics["base_rate_log_loss"])
    assert sum(len(block) for block, _ in load("model").predict_source(real_data(file))) == rows
    assert learn("edits", real_data(file))["rows_learned"] == 0


def test_the_classic_recipe_gives_its_known_loss_and_signs(learn):
    result = learn("edits", real_data("wikiticker-2015-09-12-sampled.json.gz"), recipe="classic")
    assert result["metrics"]["log_loss"] == pytest.approx(0.220, abs=0.005)
    weights = result["model"]["size_weights"]
    assert weights["minor"] < 0 < weights["new"]


@pytest.mark.parametrize("recipe", ["default", "classic"])
@pytest.mark.parametrize("seed", range(2))
def test_the_model_does_not_depend_on_how_runs_are_split(learn, recipe, seed):
    whole = learn("edits", write("all.csv", EDITS), "whole", recipe=recipe)
    ends = [*sorted(np.random.default_rng(seed).integers(1, 3000, 3)), 3000]
    runs = [
        learn("edits", write("e.csv", EDITS[:end]), recipe=recipe, checkpoint_mb=0.05)
        for end in ends
    ]
    np.testing.assert_array_equal(chances(), chances("whole"))
    assert runs[-1]["model"] == whole["model"]
    losses = [run["metrics"]["log_loss"] * run["rows_learned"] for run in runs]
    assert sum(losses) / 3000 == pytest.approx(whole["metrics"]["log_loss"])


@in_ci_only
def test_another_process_and_format_give_the_same_model(learn):
    learn("edits", write("e.csv", EDITS))
    write("e.jsonl", EDITS.write_ndjson())
    python(
        "from headrace.engine.steps import Steps; from headrace.models.kinds import KINDS;"
        "Steps().run(KINDS['edits'].settings(source='e.jsonl', name='other'))",
        PYTHONHASHSEED="7",
        HEADRACE_THREADS="1",
    )
    np.testing.assert_array_equal(chances(), chances("other"))
    assert [model["name"] for model in headrace_json("list")] == ["model", "other"]


def test_served_loss_is_that_of_the_previous_version_frozen(learn):
    assert learn("edits", write("e.csv", EDITS[:2000]))["metrics"]["served_log_loss"] is None
    frozen = chances(edits=EDITS[2000:])
    expected = np.mean([log_loss(EDITS[2000:][n], frozen[:, at]) for at, n in enumerate(LABELS)])
    served = learn("edits", write("e.csv", EDITS))["metrics"]["served_log_loss"]
    assert served == pytest.approx(expected, rel=1e-5)


def test_each_edit_is_scored_as_predict_would_have_just_before(learn):
    learn("edits", write("e.csv", EDITS[:500]))
    for end in range(501, 506):
        before, truth = chances(edits=EDITS[end - 1])[0], np.array(EDITS[LABELS].row(end - 1))
        metrics = learn("edits", write("e.csv", EDITS[:end]))["metrics"]
        loss = -np.log(np.where(truth, before, 1 - before)).mean()
        assert metrics["log_loss"] == pytest.approx(loss, rel=1e-4)
        codes = [[int(flags @ [4, 2, 1])] for flags in (truth, before > 0.5)]
        assert metrics["confusion"]["counts"] == confusion_matrix(*codes, labels=range(8)).tolist()


def test_no_field_that_gives_a_label_away_moves_a_prediction(learn):
    learn("edits", write("e.csv", EDITS))
    edit = {"title": "Weir", "user": "Editor1", "comment": "start", "wiki": "demowiki"}
    creation = {"type": "new", "oldlen": 0, "newlen": 900, "old_revid": 0, "bot": True, "new": True}
    change = {
        "type": "edit",
        "oldlen": 50,
        "newlen": 950,
        "old_revid": 8,
        "bot": False,
        "new": False,
    }
    first, second = chances(edits=[edit | creation, edit | change])
    np.testing.assert_array_equal(first, second)


def test_surprises_and_strongest_features_name_what_was_planted(learn):
    result = learn("edits", write("e.csv", generated_edits()))
    unflagged = result["metrics"]["surprises"]["unflagged_bots"]
    assert {edit["user"] for edit in unflagged} == {"LinkBot", "DateBot", "Tidyhand"}
    strongest = result["model"]["strongest_features"]["minor"]
    assert min(strongest, key=lambda f: f["weight"])["feature"].startswith("an IP address")
    why = load("model").predict(EDITS.filter(comment="fix typo")[:20], explain=True)["why_minor"]
    assert why.str.contains("typo").any()


def test_a_missing_label_is_not_learned_and_no_labels_can_be_predicted_on(learn):
    learn("edits", write("a.csv", EDITS[:1000].drop("new")))
    assert load("model").predict(EDITS[:1]).columns == ["id", "title", "user", "p_bot", "p_minor"]
    bare = write("b.csv", EDITS[1000:].drop(LABELS))
    with pytest.raises(InputError, match="none of the labels"):
        learn("edits", bare)
    assert sum(len(block) for block, _ in load("model").predict_source(bare)) == 2000


def test_repeats_in_a_capture_are_learned_once(learn):
    result = learn("edits", write("e.csv", pl.concat([EDITS[:300], EDITS[250:400]])))
    assert (result["rows_learned"], result["rows_repeated"]) == (400, 50)
    again = learn("edits", write("e.csv", EDITS[390:400], append=True))
    assert (again["rows_learned"], again["version"]) == (0, 1)


def test_hidden_parts_temporary_accounts_and_log_rows(learn):
    row = {
        "type": "edit",
        "title": "A",
        "oldlen": 1,
        "newlen": 3,
        "timestamp": "2026-01-01T00:00:00Z",
    }
    changes = [
        row | {"rcid": 1, "userhidden": "", "commenthidden": "", "minor": ""},
        row | {"rcid": 2, "user": "~2026-12345-67", "comment": "", "temp": ""},
        row | {"rcid": 3, "type": "log", "user": "Admin"},
        row | {"rcid": 4, "type": "categorize", "user": "Admin", "bot": ""},
    ]
    reply = write("r.json", json.dumps({"batchcomplete": "", "query": {"recentchanges": changes}}))
    result = learn("edits", reply)
    assert (result["rows_learned"], result["rows_rejected"]) == (2, 0)
    assert {n: s["rate"] for n, s in result["metrics"]["labels"].items()} == {
        "bot": 0,
        "minor": 0.5,
        "new": 0,
    }


def test_a_missing_field_is_named(learn):
    with pytest.raises(InputError, match='no column "comment"'):
        learn("edits", write("e.csv", EDITS.drop("comment")))
    assert learn("edits", "e.csv", ignore="comment")["rows_learned"] == 3000


def test_an_edit_is_known_again_when_its_id_is_saved_as_a_float(learn):
    edits = EDITS[:300].with_columns(id=pl.int_range(300) + 56921597)
    write("in/a.csv", edits[:200])
    write("in/b.csv", edits[100:].with_columns(pl.col("id").cast(pl.Float64)))
    assert learn("edits", "in")["rows_learned"] == 300


def test_json_lines_may_have_the_flags_of_format_version_one(learn):
    rows = EDITS[:300].select("title", "user", "comment", "delta", *LABELS, rcid=pl.int_range(300))
    bare = (
        {key: "" if value is True else value for key, value in row.items() if value is not False}
        for row in rows.iter_rows(named=True)
    )
    learn("edits", write("a.jsonl", "".join(json.dumps(row) + "\n" for row in bare)), "bare")
    learn("edits", write("b.csv", rows))
    np.testing.assert_equal(chances("bare"), chances())
