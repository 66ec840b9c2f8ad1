"""How a topic model is shown."""

from ...core.blocks import Block, Plot, Table, View
from ...core.types import Json
from ..groups_view import choice_plot, event_blocks, group_label

_CHARTED_TOPICS = 8


def _blocks(history: list[Json]) -> list[Block]:
    model = history[-1]["model"]
    topics = model["topics"]
    rows = [
        [t["id"], t["name"], f"{t['share']:.1%}", f"{t['run_share']:.1%}", ", ".join(t["words"])]
        for t in topics
    ]
    caption = f"{model['terms']:,} terms, of which {model['new_terms']:,} are new."
    blocks: list[Block] = [
        Table("Topics", ["id", "name", "share", "this run", "top words"], rows, caption, True)
    ]
    blocks += event_blocks(history)
    blocks += _timeline(model.get("timeline", {}), topics)
    if len(history) > 1:
        by_id = [
            {t["id"]: t["run_share"] for t in version["model"]["topics"]} for version in history
        ]
        series = {
            group_label(topic): [
                (v["version"], shares.get(topic["id"]))
                for v, shares in zip(history, by_id, strict=True)
            ]
            for topic in sorted(topics, key=lambda t: t["share"] - t["run_share"])[:_CHARTED_TOPICS]
        }
        blocks.append(
            Plot(
                "Share of each run, for the topics that rose most", "version", "share", dict(series)
            )
        )
    if choice := model.get("choice"):
        blocks.append(choice_plot("Held-out perplexity", choice, "topics", "perplexity"))
        blocks.append(choice_plot("Coherence", choice, "topics", "coherence"))
    rows = [
        [
            t["id"],
            t["coherence"],
            ", ".join(t["distinctive_words"]),
            "\n".join(t["typical_documents"]),
        ]
        for t in topics
    ]
    return [
        *blocks,
        Table("Inside each topic", ["id", "NPMI", "distinctive words", "typical documents"], rows),
    ]


def _opening(shares: tuple[float, ...], documents: list[int]) -> float:
    """The share in the first third of the documents, so that a period counts by its size."""
    left = third = sum(documents) / 3
    total = 0.0
    for share, count in zip(shares, documents, strict=True):
        total += share * min(count, left)
        left -= min(count, left)
    return total / third


def _timeline(timeline: Json, topics: list[Json]) -> list[Block]:
    if "problem" in timeline:
        return [Table("Share over time", ["not shown"], [[timeline["problem"]]], is_brief=True)]
    if len(shares := timeline.get("shares", [])) < 2:
        return []
    columns = list(zip(*shares, strict=True))
    documents = timeline.get("documents", [1] * len(shares))
    ends = [
        (_opening(column, documents), _opening(column[::-1], documents[::-1])) for column in columns
    ]
    rising = sorted(range(len(topics)), key=lambda at: ends[at][0] - ends[at][1])[:_CHARTED_TOPICS]
    series = {group_label(topics[at]): list(enumerate(columns[at])) for at in rising}
    rows = [
        [topics[at]["id"], topics[at]["name"], *(f"{share:.1%}" for share in ends[at])]
        for at in rising[:3]
        if round(ends[at][1], 3) > round(ends[at][0], 3)
    ]
    caption = (
        f"From {timeline['periods'][0]} to {timeline['periods'][-1]}, in a sample of the documents."
    )
    return [
        *[Table("Rising most", ["id", "name", "first third", "last third"], rows, caption, True)]
        * bool(rows),
        Plot(
            "Share over time", timeline["unit"], "share", dict(series), x_names=timeline["periods"]
        ),
    ]


VIEW = View(
    {
        "perplexity": "perplexity",
        "coherence": "coherence",
        "diversity": "diversity",
        "bound": "bound per word",
        "nmi": "NMI",
    },
    _blocks,
)
