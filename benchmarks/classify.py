"""Classify.

Accuracy is on the 20 Newsgroups test split, after its training split: as it is sorted for Headrace,
shuffled for the online peers, each at the best of three rates.

For speed, "text" is the training split 20 times over, each copy with a fifth of its words dropped
at random, and shuffled. "Mixed" is a generated table of 2M rows with 10 numbers, 6 categories, a
short text and 4 classes. Headrace's time is download, preprocess and train. Each peer makes one
pass from a file: scikit-learn from the same one, through pandas; Vowpal Wabbit from lines that are
already in its format. Accuracy is on held-out rows.
"""

import re

import numpy as np
import pandas as pd
import polars as pl
import vowpalwabbit
from river import linear_model, optim
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from headrace.models import load

from .common import DATA, Row, chain, scratch, speed_row, timed, to_model
from .tables import mixed_table
from .texts import newsgroups


def our_accuracy(store, test):
    return (load("model", store).predict(test)["label"] == test["label"]).mean()


def vw_lines(table, classes):
    words = pl.col("text").str.to_lowercase().str.replace_all(r"\W+", " ")
    others = [
        pl.format(f"{name}{'=' if dtype == pl.String else ':'}{{}}", name)
        for name, dtype in table.drop("text", "label").schema.items()
    ]
    number = pl.col("label").replace_strict(classes, range(1, len(classes) + 1))
    parts = [number, pl.lit("|t"), words, pl.lit("|o"), *others]
    return table.select(pl.concat_str(parts, separator=" ")).to_series()


def wabbit(train, test, folder, rate=0.5):
    classes = sorted(train["label"].unique())
    (folder / "lines.vw").write_text("\n".join(vw_lines(train, classes)) + "\n")
    options = f"--quiet -b 22 --oaa {len(classes)} -l {rate} --loss_function logistic"

    def fit():
        model = vowpalwabbit.Workspace(f"{options} -d {folder}/lines.vw -f {folder}/model.vw")
        model.run_parser()
        model.finish()

    seconds = timed(fit, 2)[0]
    model = vowpalwabbit.Workspace(f"--quiet -t -i {folder}/model.vw")
    chosen = [classes[model.predict(line) - 1] for line in vw_lines(test, classes)]
    return seconds, (test["label"] == pl.Series(chosen)).mean()


def river_accuracy(train, test, rate):
    def features(text):
        words = set(re.findall(r"\w+", text.lower()))
        return dict.fromkeys(words, len(words) ** -0.5)

    model = linear_model.SoftmaxRegression(optim.AdaGrad(rate))
    for text, label in train.iter_rows():
        model.learn_one(features(text), label)
    return np.mean([model.predict_one(features(text)) == label for text, label in test.iter_rows()])


def scikit_learn(path, test):
    def encode(table):
        parts = [HashingVectorizer(n_features=2**18).transform(table["text"])]
        others = table.drop(columns=["text", "label"])
        if len(others.columns):
            names = others.select_dtypes(exclude="number")
            cells = zip(*((name + names[name]).tolist() for name in names), strict=True)
            parts += [FeatureHasher(2**16, input_type="string").transform(cells)]
            parts += [others.select_dtypes("number").to_numpy()]
        return sparse.hstack(parts, format="csr")

    def fit():
        model = SGDClassifier(alpha=1e-6 if test.width == 2 else 1e-5, average=True, n_jobs=-1)
        for table in pd.read_csv(path, chunksize=50_000):
            model.partial_fit(encode(table), table["label"], classes=classes)
        return model

    classes = sorted(test["label"].unique())
    seconds, model = timed(fit)
    return seconds, model.score(encode(test.to_pandas()), test["label"].to_numpy())


def long_text():
    random, train = np.random.default_rng(0), newsgroups("train")
    posts = [np.array(text.split(), object) for text in train["text"]]
    thinned = [
        " ".join(words[random.random(len(words)) > 0.2]) for _ in range(20) for words in posts
    ]
    large = pl.DataFrame({"text": thinned, "label": pl.concat([train["label"]] * 20)})
    return large.sample(fraction=1, shuffle=True, seed=0), newsgroups("test")


def accuracy(folder):
    train, test = newsgroups("train"), newsgroups("test")
    chain("classify", DATA / "20news-train.jsonl.gz", folder / "s.db", label="group")
    ours = (load("model", folder / "s.db").predict(test)["group"] == test["label"]).mean()
    batch = make_pipeline(TfidfVectorizer(), LinearSVC()).fit(train["text"], train["label"])
    shuffled = train.sample(fraction=1, shuffle=True, seed=0)
    for name, peer, margin in (
        ("TF-IDF with `LinearSVC`", batch.score(test["text"], test["label"]), -0.02),
        ("River", max(river_accuracy(shuffled, test, rate) for rate in (0.3, 1, 3)), 0),
        ("Vowpal Wabbit", max(wabbit(shuffled, test, folder, r)[1] for r in (0.5, 2, 8)), 0),
    ):
        gap, target = f"{100 * (ours - peer):+.1f} points", "within 2" if margin else "above"
        yield Row(
            "Accuracy", f"{ours:.1%}", f"{name}: {peer:.1%}", gap, target, ours - peer > margin
        )


def speed(name, train, test, folder):
    train.write_csv(path := folder / "large.csv")
    runs = [chain("classify", path, folder / f"{name}{n}.db", label="label") for n in range(3)]
    ours, score = min(map(to_model, runs[1:])), our_accuracy(folder / f"{name}0.db", test)
    what = f"{name}, {train.height:,} rows ({path.stat().st_size / 1e6:.0f} MB)"
    for peer, (seconds, peer_score) in (
        ("Vowpal Wabbit", wabbit(train, test, folder)),
        ("`HashingVectorizer` + `SGDClassifier`", scikit_learn(path, test)),
    ):
        row = speed_row(what, ours, peer, seconds, 2, f"{score:.1%}", f"{peer_score:.1%}")
        row.met = row.met and score >= peer_score
        yield row


def run():
    with scratch() as folder:
        yield from speed("Text", *long_text(), folder)
        mixed = mixed_table(2_020_000)
        yield from speed("Mixed", mixed[20_000:], mixed[:20_000], folder)
        yield from accuracy(folder)
