"""How a K-means model is shown."""

from ...core.blocks import Block, Plot, Table, View
from ...core.types import Json
from ..groups_view import caution_blocks, choice_plot, event_blocks


def _blocks(history: list[Json]) -> list[Block]:
    model, choice = history[-1]["model"], history[-1]["model"]["choice"]
    rows = [
        [
            *(cluster[key] for key in ("id", "name", "size")),
            f"{cluster['share']:.1%}",
            ", ".join(
                f"{c['column']} {c['centre']:,.4g} ({c['overall']:,.4g})"
                for c in cluster["sets_apart"]
            ),
        ]
        for cluster in model["clusters"]
    ]
    header = ["id", "name", "rows", "share", "centre (and overall mean) where it stands out"]
    blocks: list[Block] = [Table("Clusters", header, rows, choice.get("reason", ""), is_brief=True)]
    across, up = model["picture_axes"]
    blocks += caution_blocks(model) + event_blocks(history)
    blocks.append(Plot("A sample of rows, by cluster", across, up, model["picture"], "points"))
    if "curve" in choice:
        blocks.append(choice_plot("The elbow", choice, "k", "inertia"))
        blocks.append(choice_plot("The silhouette", choice, "k", "silhouette"))
    if len(model["columns"]) <= 10:
        centres = [[int(number), *centre] for number, centre in model["centres"].items()]
        blocks.append(Table("Centres", ["id", *model["columns"]], centres))
    return blocks


VIEW = View(
    {
        "inertia_per_row": "inertia per row",
        "served_inertia_per_row": "served inertia",
        "k": "K",
        "silhouette": "silhouette",
        "homogeneity": "homogeneity",
        "completeness": "completeness",
        "v_measure": "V-measure",
    },
    _blocks,
    charted=2,
)
