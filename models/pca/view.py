"""How a PCA model is shown."""

from itertools import accumulate

from ...core.blocks import Block, Plot, Table, View
from ...core.types import Json
from ..groups_view import caution_blocks


def _blocks(history: list[Json]) -> list[Block]:
    model = history[-1]["model"]
    ratios, spectrum = model["explained_variance_ratio"], model["spectrum"]
    rows = [
        [
            f"pc{number}",
            f"{ratio:.1%}",
            f"{total:.1%}",
            ", ".join(f"{k} {v:+.2f}" for k, v in loadings.items()),
        ]
        for number, (ratio, total, loadings) in enumerate(
            zip(ratios, accumulate(ratios), model["loadings"], strict=False), 1
        )
    ]
    caption = f"By the {model['method']} method." + f" The first {len(rows)} are shown." * (
        len(rows) < len(ratios)
    )
    scree = {
        "each": list(enumerate(spectrum, 1)),
        "in all": list(enumerate(accumulate(spectrum), 1)),
    }
    return [
        Table(
            "Components",
            ["", "variance", "in all", "largest loadings"],
            rows,
            caption,
            is_brief=True,
        ),
        *caution_blocks(model),
        Plot("Scree plot", "component", "share of the variance", dict(scree)),
        Plot(
            "A sample of rows on the first two components", "pc1", "pc2", model["picture"], "points"
        ),
    ]


VIEW = View(
    {
        "reconstruction_error": "reconstruction error",
        "served_reconstruction_error": "served error",
        "explained_variance": "variance kept",
        "n_components": "components",
        "accuracy_before": "accuracy before",
        "accuracy_after": "accuracy after",
    },
    _blocks,
    charted=2,
)
