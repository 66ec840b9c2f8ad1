"""The gate.

**Damage.** Each model learns 3,000 shuffled rows. Broken exports then come in three ways: as three
updates of up to 1,000 rows, as a correction of all known rows, and as a refit. They have labels
that are shifted, "unknown", recoded, all alike or out of step; a column that is in other units,
swapped, empty or constant, or has one 9999999; text of random letters or words; or they are cut off
after 25 rows, or doubled. Damage is missed if the live version is then clearly worse on 1,500 other
rows than sound exports leave it: 5 points less accurate, with a fifth more squared error, or
with a fifth less NMI for topics.

**Sound data** arrives in 25 instalments: in time order, shuffled, or sorted so that new classes and
themes keep coming. Sound corrections change 2% and 10% of the rows, and a sound refit has other
rows of the same table. A hold of any of these is false, and so is drift in shuffled rows.

**Cost** is the CPU time of the gate's own work, over that of the rest of every eighth shuffled
instalment, without Prefect or imports.
"""

import shutil
import time
from collections import Counter, defaultdict
from contextlib import contextmanager, nullcontext
from importlib import import_module
from unittest.mock import patch

import numpy as np
import polars as pl

from headrace.core.errors import InputError
from headrace.engine import evaluating, storing
from headrace.models import load
from headrace.models.agreement import agreement
from headrace.reports.markdown import artifact_text
from headrace.storage import Store
from headrace.storage.upkeep import back_up

from .common import DATA, Row, chain, scratch
from .damage import damages
from .replays import replays

PARTS = 25
KNOWN, BATCH, UNSEEN = 3000, 1000, 1500


def tables():
    """(kind, name, rows, the column of their classes, whether they are in time order, settings)."""

    def read(name, column=None):
        rows = pl.read_csv(DATA / f"{name}.csv.gz", infer_schema_length=None)
        return rows.rename({column: "truth"}).cast({"truth": pl.String}) if column else rows

    for kind, what, rows, _ in replays():
        if kind == "edits":
            yield kind, what, rows.drop("id", strict=False), None, True, {}
    posts = pl.read_ndjson(DATA / "20news-train.jsonl.gz").select("text", truth="group")
    posts = posts.with_columns(pl.col("text").str.head(1000)).sample(7500, seed=0)
    texts = {"newsgroups": posts, "banking77": read("banking77-train", "category")}
    churn = read("telco-churn", "Churn").drop("customerID")
    wine, elec = read("wine-quality-white", "quality"), read("elec", "class")
    labelled = {
        "churn": churn,
        "adult": read("adult", "income")[:10_000],
        "wine": wine,
        "elec": elec,
    }
    for name, rows in (labelled | {"phoneme": read("phoneme", "class")} | texts).items():
        yield "classify", name, rows, "truth", name == "elec", {"label": "truth"}
    titles = read("stackoverflow-titles", "tag")[::2]
    for name, rows in {"newsgroups": posts, "stackoverflow": titles}.items():
        yield (
            "topics",
            name,
            rows,
            "truth",
            False,
            {"text": "text", "topics": 20, "ignore": "truth"},
        )
    images = read("fashion-mnist-30k", "label")[:7500]
    images = images.select("truth", *images.columns[5::9])
    pump = read("skab-fault-free").drop("datetime").with_columns(truth=pl.lit("sound"))
    for kind, options in (("pca", {"components": 3}), ("cluster", {"k": 6})):
        options |= {"ignore": "truth"}
        yield kind, "images", images, "truth", False, options
        yield kind, "wine", wine, "truth", False, options | {"scale": True}
        yield kind, "elec", elec, None, True, options | {"scale": True}
        yield kind, "pump", pump, None, True, options | {"scale": True}


class Trial:
    """One model in a store of its own, which takes each export as the same file."""

    def __init__(self, kind, options, folder):
        self.kind, self.options, self.folder = kind, options, folder
        self.store, self.copies = folder / "0.db", 0

    def offer(self, rows, **more):
        (path := self.folder / "export.parquet").unlink(missing_ok=True)
        rows.write_parquet(path)
        return chain(self.kind, path, self.store, **self.options | more)

    def branch(self):
        other = Trial(self.kind, self.options, self.folder)
        self.copies += 1
        other.store = self.folder / "copies" / f"{self.copies}.db"
        shutil.rmtree(other.store.parent, ignore_errors=True)
        other.store.parent.mkdir()
        back_up(Store(self.store), str(other.store))
        return other

    def score(self, rows):
        """Higher is better."""
        model = load("model", self.store)
        if self.kind in ("pca", "cluster"):
            return -_squared_error(model, rows, self.options.get("scale"))
        given = model.predict(rows)
        if self.kind == "edits":
            return ((given["p_bot"] > 0.5) == rows["bot"]).mean()
        if self.kind == "classify":
            return (given["truth"] == rows["truth"]).mean()
        return agreement(rows["truth"], given["topic"].fill_null(999).to_numpy())["v_measure"]

    def is_clearly_worse(self, now, before):
        return before - now > (0.05 if self.kind in ("classify", "edits") else 0.2 * abs(before))


def _squared_error(model, rows, is_scaled):
    """In the units of these rows. A column that the model lacks is rebuilt as its mean."""
    arrays, table = model.arrays(), rows.drop("id", "truth")
    values, given = table.to_numpy().astype(float), model.predict(rows)
    if "centres" in arrays:
        own = arrays["centres"][np.searchsorted(arrays["ids"], given["cluster"])]
    else:
        scores = given.select(r"^pc\d+$").to_numpy()
        own = scores @ arrays["components"] * arrays["scale"] + arrays["mean"]
    rebuilt = np.tile(values.mean(axis=0), (len(values), 1))
    rebuilt[:, [table.columns.index(name) for name in arrays["columns"]]] = own
    return np.square((values - rebuilt) / (values.std(axis=0) if is_scaled else 1)).sum(1).mean()


def with_ids(rows):
    return rows.with_row_index("id", 1).cast({"id": pl.Int64})


def damage_counts(kind, rows, options):
    """How the broken exports ended, which were missed, and how many sound ones were held."""
    rows = with_ids(rows.sample(fraction=1, shuffle=True, seed=0))
    unseen, known, later = rows[:UNSEEN], rows[UNSEEN:][:KNOWN], rows[UNSEEN + KNOWN :]
    batches = list(later.iter_slices(min(BATCH, later.height // 3)))[:3]
    counts, missed = Counter(), []
    with scratch() as folder:
        first = Trial(kind, options | ({} if kind == "edits" else {"id": "id"}), folder)
        first.offer(known)
        before, control = first.score(unseen), first.branch()
        false = sum(bool(control.offer(part)["held"]) for part in batches)
        # In a heavy tail, sound rows too may lower the score.
        after_sound = min(before, control.score(unseen))
        for name, damage in damages(kind, rows, options).items():
            for way, parts in (("update", batches), ("correction", [known]), ("refit", [known])):
                trial = first.branch()
                try:
                    results = [trial.offer(damage(part), refit=way == "refit") for part in parts]
                    end = "held" if all(result["held"] for result in results) else "harmless"
                except InputError:
                    end = "stopped"
                usual = after_sound if way == "update" else before
                if trial.is_clearly_worse(trial.score(unseen), usual):
                    end = "missed"
                    missed.append(f"{name} ({way})")
                counts[end] += 1
        sound = [(_corrected(kind, known, later, share), False) for share in (0.02, 0.1)]
        sound.append((rows[-KNOWN:], True))
        false += sum(bool(first.branch().offer(each, refit=refit)["held"]) for each, refit in sound)
    return counts, missed, false


def _corrected(kind, known, others, share):
    """Some rows get another row's label, or where there are no labels, all its cells."""
    names = {"classify": ["truth"], "edits": ["bot"]}.get(kind, known.columns[1:])
    count = int(share * known.height)
    return pl.concat([known[:count].with_columns(others[:count][names]), known[count:]])


def replay(kind, rows, options, cost=None):
    """`cost` counts the CPU time of some runs, and of the gate within them."""
    results, rows = [], with_ids(rows)
    with scratch() as folder:
        trial = Trial(kind, options | ({} if kind == "edits" else {"id": "id"}), folder)
        for number, part in enumerate(rows.iter_slices(-(-rows.height // PARTS)), 1):
            with timing(cost) if cost is not None and number % 8 == 0 else nullcontext():
                results.append(trial.offer(part))
    return results[1:]


@contextmanager
def timing(cost):
    gate = evaluating._against_update

    def timed_gate(*given):
        cost["gate"] -= time.process_time()
        found = gate(*given)
        cost["gate"] += time.process_time()
        return found

    with (
        patch.object(evaluating, "_against_update", timed_gate),
        patch.object(storing, "artifact_text", artifact_text),
    ):
        cost["run"] -= time.process_time()
        yield
        cost["run"] += time.process_time()


def run(wanted=lambda kind, name: True):
    import_module("matplotlib.figure")
    drifted, runs, costs = 0, 0, defaultdict(Counter)
    for kind, name, rows, classes, is_in_order, options in tables():
        if not wanted(kind, name):
            continue
        # Charts have no bearing on the counts, and take most of the time.
        with patch.object(storing, "artifact_text", lambda history: ""):
            counts, missed, false = damage_counts(kind, rows, options)
            orders = [rows] * is_in_order + ([rows.sort(classes)] if classes else [])
            results = [result for each in orders for result in replay(kind, each, options)]
            mixed = rows.sample(fraction=1, shuffle=True, seed=0)
            shuffled = replay(kind, mixed, options, costs[kind])
        drifted += sum(bool(result["metrics"]["drift"]) for result in shuffled)
        runs += len(shuffled)
        false += sum(bool(result["held"]) for result in results + shuffled)
        ends = ", ".join(f"{counts[end]} {end}" for end in ("held", "stopped", "harmless"))
        yield Row(
            f"`{kind}`, {name}",
            f"{ends}; missed: {', '.join(missed) or 'none'}",
            "",
            f"{false} false holds in {len(results + shuffled) + 6}",
            "none missed or false",
            not (missed or false),
        )
    share = drifted / runs
    yield Row("False drift", f"{drifted} of {runs} runs", "", f"{share:.1%}", "2%", share <= 0.02)
    for kind, cost in costs.items():
        gate, rest = cost["gate"], cost["run"] - cost["gate"]
        spent = f"{gate:.2f} s on {rest:.1f} s"
        yield Row(f"Cost, `{kind}`", spent, "", f"{gate / rest:.1%}", "10%", gate <= 0.1 * rest)
