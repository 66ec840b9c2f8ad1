"""The demo's data sets."""

import random
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from ..core.types import Json

_SUBJECTS = ["Mill", "River", "Weir", "Canal", "Lock", "Bridge", "Turbine", "Aqueduct", "Sluice"]
# comment, chance of being marked minor, range of the size change
_HUMAN_EDITS = [
    ("fix typo", 0.85, (-3, 3)),
    ("copyedit", 0.6, (-40, 40)),
    ("/* History */ add a source", 0.05, (120, 900)),
    ("expand the lead", 0.03, (200, 2500)),
    ("revert unsourced change", 0.4, (-900, -20)),
    ("", 0.15, (-200, 300)),
]
_BOT_EDITS = [
    ("LinkBot", "Rescuing {} sources and tagging 0 as dead", 0.02, (150, 700)),
    ("DateBot", "Dating {} maintenance tags", 0.98, (15, 60)),
    ("Tidyhand", "Moving {} categories per request", 0.97, (-9, 9)),
]


def generated_edits(count: int = 6000, seed: int = 0) -> pl.DataFrame:
    """Edits by made-up users, among them bots that now and then leave out their flag."""
    chance = random.Random(seed)
    rows = []
    for number in range(1, count + 1):
        bot, new = chance.random() < 0.25, False
        if bot:
            user, comment, minor, sizes = chance.choice(_BOT_EDITS)
            comment = comment.format(chance.randint(1, 9))
            bot = chance.random() > 0.004
        else:
            user = f"Editor{int(chance.paretovariate(0.6)) % 400}"
            comment, minor, sizes = chance.choice(_HUMAN_EDITS)
            if chance.random() < 0.2:
                user, minor = f"192.0.2.{chance.randint(1, 254)}", 0
            elif new := chance.random() < 0.08:
                comment, minor, sizes = chance.choice(["start", "stub", ""]), 0, (600, 6000)
        title = f"{'Talk:' * (chance.random() < 0.1)}{chance.choice(_SUBJECTS)} {chance.randint(1, 300)}"
        labels = {"bot": bot, "minor": chance.random() < minor, "new": new}
        edit = {"id": number, "wiki": "demowiki", "title": title, "user": user, "comment": comment}
        rows.append(edit | {"delta": chance.randint(*sizes)} | labels)
    return pl.DataFrame(rows)


def wines() -> pl.DataFrame:
    """The third cultivar comes last, so the second run meets a new class."""
    from sklearn.datasets import load_wine

    wine = load_wine()
    table = pl.DataFrame(wine.data, wine.feature_names, orient="row")
    return table.with_columns(cultivar=pl.Series(wine.target_names[wine.target]))


def digits() -> pl.DataFrame:
    from sklearn.datasets import load_digits

    found = load_digits()
    return pl.DataFrame(found.data.astype(int), found.feature_names, orient="row").with_columns(
        digit=found.target
    )


def python_reference() -> pl.DataFrame:
    """The paragraphs of what `help()` shows, shuffled so that both instalments are of one sort."""
    from pydoc_data.topics import topics

    paragraphs = {" ".join(part.split()) for page in topics.values() for part in page.split("\n\n")}
    texts = sorted(text for text in paragraphs if len(text) >= 200 and text.endswith("."))
    random.Random(0).shuffle(texts)
    return pl.DataFrame({"text": texts}).with_row_index("id")


class Demo(NamedTuple):
    kind: str
    about: str
    rows: Callable[[], pl.DataFrame]
    options: Json


DEMOS = [
    Demo("edits", "a generated sample, not real wiki edits", generated_edits, {}),
    Demo("classify", "scikit-learn's wines, sorted by cultivar", wines, {"label": "cultivar"}),
    Demo("pca", "scikit-learn's handwritten digits", digits, {"components": 12, "truth": "digit"}),
    Demo("cluster", "the same digits", digits, {"k": 10, "truth": "digit"}),
    Demo("topics", "paragraphs of Python's own manual", python_reference, {"topics": 8}),
]
