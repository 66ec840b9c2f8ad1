"""Charts, drawn by Matplotlib with no window and none of its global state."""

import io
import warnings
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..core.blocks import Matrix, Plot
from ..core.errors import shorten
from .content import cell_text

# Paul Tol's colours, which people with colour blindness can tell apart.
_COLOURS = (
    *("#0077bb", "#ee7733", "#009988", "#cc3311", "#33bbee", "#ee3377"),
    *("#999933", "#aa4499", "#888888", "#ddaa33", "#117733", "#882255"),
)
_MARKERS = "os^Dv"
_INK = "#333333"


def chart_png(chart: Plot | Matrix) -> bytes:
    return _saved(chart, format="png", dpi=100, metadata={"Software": None})


def chart_svg(chart: Plot | Matrix) -> str:
    """An element for a web page, which takes the page's text colour."""
    with rc_context({"svg.fonttype": "none"}):
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        svg = _saved(chart, format="svg", transparent=True, metadata=blank).decode()
    svg = svg[svg.index("<svg") :]
    return svg.replace(f": {_INK}", ": currentColor").replace(
        "stroke: #000000", "stroke: currentColor"
    )


def _saved(chart: Plot | Matrix, **options: Any) -> bytes:
    figure = _draw_plot(chart) if isinstance(chart, Plot) else _draw_matrix(chart)
    image = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        figure.savefig(image, **options)
    return image.getvalue()


def _label(text: str, width: int = 26) -> str:
    # Matplotlib reads $...$ as mathematics, and hides a legend entry that starts with "_".
    return " " * text.startswith("_") + cell_text(shorten(text, width)).replace("$", r"\$")


def _draw_plot(plot: Plot) -> Figure:
    figure = Figure(figsize=(6.4, 3.2))
    has_legend = 1 < len(plot.series) <= 24 or plot.style == "curves"
    longest = max((len(_label(name)) for name in plot.series), default=0)
    legend = has_legend * (0.07 + 0.0115 * longest) * (1 + (len(plot.series) > 12))
    axes = figure.add_axes((0.12, 0.15, 0.85 - min(legend, 0.45), 0.81))
    for number, (name, points) in enumerate(plot.series.items()):
        x, y = np.array(points, float).reshape(-1, 2).T
        turn, colour = divmod(number, len(_COLOURS))
        style: dict[str, Any] = {"marker": _MARKERS[turn % len(_MARKERS)], "markersize": 3.5}
        if plot.style == "lines" and np.isfinite(y).sum() == 1:
            style["markersize"] = 8
        if plot.style == "points":
            style |= {"linestyle": "", "alpha": 0.7, "markeredgewidth": 0}
        elif plot.style == "curves" or len(x) > 60:
            style = {}
        axes.plot(x, y, label=_label(name), color=_COLOURS[colour], **style)
    if plot.style == "lines":
        axes.xaxis.set_major_locator(MaxNLocator(7, integer=True))
    if names := plot.x_names:
        ticks = range(0, len(names), -(-len(names) // 3))  # more dates would touch
        axes.set_xticks(ticks, [_label(names[at]) for at in ticks])
    if plot.style == "curves":
        axes.set(xlim=(0, 1.01), ylim=(0, 1.02))
    axes.set_xlabel(_label(plot.x_label, 60), color=_INK)
    axes.set_ylabel(_label(plot.y_label, 40), color=_INK)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.tick_params(labelsize=9, colors=_INK)
    if has_legend:
        axes.legend(
            loc="upper left",
            bbox_to_anchor=(1, 1.03),
            frameon=False,
            markerscale=2 if plot.style == "points" else 1,
            labelcolor=_INK,
            fontsize=9,
            ncols=1 + (len(plot.series) > 12),
        )
    return figure


def _draw_matrix(matrix: Matrix) -> Figure:
    counts = np.array(matrix.counts, float)
    names = [_label(name, 24) for name in matrix.names]
    figure = Figure(figsize=(6.4, 5.6 if len(names) > 4 else 3.2))
    axes = figure.add_axes((0.27, 0.27, 0.7, 0.7))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    size = 9 if len(names) <= 10 else 6
    axes.set_xticks(range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    axes.tick_params(labelsize=max(size, 8), colors=_INK, length=0)
    axes.set_xlabel("predicted", color=_INK)
    axes.set_ylabel("true", color=_INK)
    # In a large matrix, only the cells that matter get a number.
    for row, column in np.argwhere(shares > (0 if len(names) <= 10 else 0.04)):
        ink = "white" if shares[row, column] > 0.55 else "#222222"
        text = f"{counts[row, column]:,.0f}"
        axes.text(column, row, text, ha="center", va="center", color=ink, fontsize=size)
    return figure
