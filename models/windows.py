"""Words for the rows that a score was taken on."""

from typing import Literal

from .samples import Samples

# What a run gave its model: new rows alone, all rows again, or new rows and replacements.
type Given = Literal["new", "all", "changed"]


def given_rows(samples: Samples, so_far: Given) -> Given:
    """After one more slice."""
    if samples.are_all_new:
        return so_far
    return "changed" if samples.n_earlier else "all"


def stream_window(given: Given, rows: str, order: str, n_served: int) -> str:
    """For a model that scores each row just before it learns it. `rows` counts and names them."""
    if given == "new":
        return f"this run's {rows}, {order}each before it was learned"
    if given == "all":
        window = f"all {rows}, {order}each before it was learned afresh"
    else:
        window = (
            f"this run's {rows}, {order}each before it was learned, though the changed ones had "
            "been learned in an earlier form"
        )
    return window + f"; the served loss on {n_served:,} new ones" * (n_served > 0)


def all_rows(n_learned: int, samples: Samples) -> str:
    """For a model that has summed up `n_learned` rows."""
    stale = n_learned - samples.n_current
    return f"all {samples.n_current:,} rows" + f" and {stale:,} old forms of rows" * (stale > 0)


def served_window(score: str, n_served: int) -> str:
    window = f"; the served {score} on {n_served:,} of this run's, before they were learned"
    return window if n_served else ""
