"""What a predict pipeline did, and how its scores have proved."""

from ..core.blocks import Table
from ..core.types import Json
from .content import count_of

_FIGURES = {
    "accuracy": "accuracy",
    "mean_confidence": "confidence",
    "commonest_share": "commonest",
    "precision": "precision",
    "recall": "recall",
    "roc_auc": "ROC AUC",
    "log_loss": "log loss",
}


def delivery_outcome(result: Json) -> str:
    """What the run did, in a sentence."""
    version = f'version {result["model_version"]} of "{result["model"]}"'
    has = f"{result['output']} has {count_of(result['rows_total'], 'row')}."
    done = [f"scored {count_of(result['rows_scored'], 'row')} with {version}"] * bool(
        result["rows_scored"]
    )
    done += [f"removed {count_of(result['rows_removed'], 'row')}"] * bool(result["rows_removed"])
    if not done:
        return f"Nothing new for {version} to score." + f" {has}" * bool(result["rows_total"])
    said = ", and ".join(done)
    return f"{said[0].upper()}{said[1:]}. {has}"


def proved_tables(delivered: list[Json]) -> list[Table]:
    """A table for each pipeline and label, once some of its scores have been judged."""
    tables = []
    for pipeline, label in dict.fromkeys((item["pipeline"], item["label"]) for item in delivered):
        months = [m for m in delivered if (m["pipeline"], m["label"]) == (pipeline, label)]
        if not any(month["rows_judged"] for month in months):
            continue
        shown = [key for key in _FIGURES if any(month[key] is not None for month in months)]
        caption = (
            "Each row's last score of the month, given before its label came. Confidence is the "
            "mean chance of the class given; commonest is the accuracy of always giving one class."
        )
        if positive := next(filter(None, (month["positive"] for month in months[::-1])), None):
            caption += f' Precision and recall are of "{positive}".'
        if any(month["share_logged"] < 1 for month in months):
            caption += " Large months are counted on an even sample."
        keys = ["month", "rows_delivered", "rows_judged", *shown]
        tables.append(
            Table(
                f"How the scores of {label} that {pipeline} delivered have proved",
                ["delivered in", "rows", "judged", *(_FIGURES[key] for key in shown)],
                [[month[key] for key in keys] for month in months[::-1]],
                caption,
            )
        )
    return tables
