"""How an edits model is shown."""

from ...core.blocks import Block, Matrix, Plot, Table, View
from ...core.types import Json
from ..classifier_view import HEADLINE, feature_table, label_table

_SURPRISES = {
    "unflagged_bots": ("Look like a bot's, but carry no flag", "p(bot)"),
    "doubtful_minors": ("Marked minor, but do not look it", "p(minor)"),
}


def _blocks(history: list[Json]) -> list[Block]:
    version = history[-1]
    metrics, model = version["metrics"], version["model"]
    blocks: list[Block] = [label_table(metrics["labels"])]
    if weights := model.get("size_weights"):
        rows = [list(weights.values())]
        blocks.append(Table("Weight of the size change", list(weights), rows, is_brief=True))
    curves = {name: each["precision_recall_curve"] for name, each in metrics["labels"].items()}
    blocks.append(Plot("Precision against recall", "recall", "precision", curves, "curves"))
    blocks.append(Matrix("Label combinations", **metrics["confusion"]))
    for key, (title, chance) in _SURPRISES.items():
        fields = ("p", "user", "title", "delta", "comment")
        if rows := [[edit[field] for field in fields] for edit in metrics["surprises"][key]]:
            header = [chance, "user", "page", "bytes", "comment"]
            blocks.append(Table(title, header, rows, is_brief=key == "unflagged_bots"))
    return [*blocks, feature_table(model["strongest_features"])]


VIEW = View(HEADLINE, _blocks, charted=3)
