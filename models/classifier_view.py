"""The parts of a report that every classifier has."""

from ..core.blocks import Table
from ..core.types import Json

HEADLINE = {
    "served_log_loss": "served log loss",
    "log_loss": "test-then-train log loss",
    "base_rate_log_loss": "base-rate log loss",
}
_SCORES = {
    "served_log_loss": "served\nloss",
    "log_loss": "log\nloss",
    "base_rate_log_loss": "base-rate\nloss",
    "accuracy": "accuracy",
    "average_precision": "avg.\nprec.",
    "roc_auc": "ROC\nAUC",
    "precision": "prec.",
    "recall": "recall",
    "f1": "F1",
}


def label_table(labels: Json) -> Table:
    keys = [key for key in _SCORES if any(each.get(key) is not None for each in labels.values())]
    if "roc_auc" in keys:
        keys.remove("accuracy")
    rows = [[name, *(scores.get(key) for key in keys)] for name, scores in labels.items()]
    return Table("Scores", ["label", *(_SCORES[key] for key in keys)], rows, is_brief=True)


def feature_table(strongest: Json) -> Table:
    def listed(features: list[Json], sign: int) -> str:
        chosen = sorted(features, key=lambda each: -sign * each["weight"])[:5]
        return "\n".join(
            f"{f['weight']:+.2f} {f['feature']}" for f in chosen if f["weight"] * sign > 0
        )

    rows = [[name, listed(each, 1), listed(each, -1)] for name, each in strongest.items()]
    return Table("Strongest features", ["label", "for", "against"], rows)
