"""How a table classifier is shown."""

from ...core.blocks import Block, Matrix, Table, View
from ...core.types import Json
from ..classifier_view import HEADLINE, feature_table, label_table

_SCORES = ("rows", "precision", "recall", "f1")


def _blocks(history: list[Json]) -> list[Block]:
    version = history[-1]
    labels = version["metrics"]["labels"]
    blocks: list[Block] = [label_table(labels)]
    for name, scores in labels.items():
        if len(classes := scores.get("classes", {})) > 2:
            rows = [[key, *(each[score] for score in _SCORES)] for key, each in classes.items()]
            blocks.append(Table(f"Classes of {name}", ["class", *_SCORES], rows))
        if "confusion" in scores and len(labels) <= 3:
            blocks.append(Matrix(f"Confusion matrix of {name}", **scores["confusion"]))
    return [*blocks, feature_table(version["model"]["strongest_features"])]


VIEW = View(HEADLINE, _blocks, charted=3)
