"""River and Vowpal Wabbit on plain features of an edit."""

import re

import numpy as np
import vowpalwabbit
from river import linear_model, optim

VW_OPTIONS = "--quiet -b 20 --loss_function logistic"


def plain_features(edit):
    """User, title, comment, wiki, signed log2 of the size change, and the comment's words."""
    whole = [f"{key}={edit[key] or ''}" for key in ("user", "title", "comment", "wiki")]
    size = f"size={np.sign(edit['delta']) * abs(edit['delta']).bit_length()}"
    words = dict.fromkeys(re.findall(r"\w+", (edit["comment"] or "").lower()))
    return [*whole, size, *words]


def vw_line(features):
    return "| " + " ".join(re.sub(r"[\s:|]", "_", feature) for feature in features)


class River:
    def __init__(self, rate):
        self.model = linear_model.LogisticRegression(optim.AdaGrad(rate))

    @staticmethod
    def encode(features):
        return dict.fromkeys(features, 1.0)

    def predict(self, row):
        return self.model.predict_proba_one(row)[True]

    def learn(self, row, truth):
        self.model.learn_one(row, bool(truth))


class Wabbit:
    encode = staticmethod(vw_line)

    def __init__(self, options):
        self.model = vowpalwabbit.Workspace(f"{VW_OPTIONS} --link logistic {options}")

    def predict(self, row):
        return self.model.predict(row)

    def learn(self, row, truth):
        self.model.learn(f"{1 if truth else -1} {row}")


GRID = [
    *[("River", River, rate) for rate in (0.1, 0.2, 0.4, 0.7)],
    *[
        ("Vowpal Wabbit", Wabbit, f"--ftrl --ftrl_alpha {alpha} --ftrl_beta {beta}")
        for alpha in (0.3, 0.6, 1.0)
        for beta in (0.1, 0.5)
    ],
]


def losses(learner, setting, features, labels, windows):
    """Mean log loss for each window. A window of 1 is test-then-train."""
    rows = [learner.encode(each) for each in features]
    chances = np.zeros((len(windows), *labels.shape))
    for label, truth in enumerate(labels.T):
        model = learner(setting)
        for at, row in enumerate(rows):
            for number, window in enumerate(windows):
                if at % window == 0:
                    frozen = [model.predict(each) for each in rows[at : at + window]]
                    chances[number, at : at + window, label] = frozen
            model.learn(row, truth[at])
    loss = -np.log(np.where(labels, chances, 1 - chances).clip(1e-7))
    return [loss[n, window * (window > 1) :].mean() for n, window in enumerate(windows)]


def vw_file(path, options):
    workspace = vowpalwabbit.Workspace(f"{VW_OPTIONS} --ftrl -d {path} {options}")
    workspace.run_parser()
    workspace.finish()
