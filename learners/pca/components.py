"""Principal components that stay current, and keep their signs."""

from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import TypedDict, cast

import numpy as np

from ...core.array import Array
from ...core.jit import kernel
from ..linear.scaler import usable_scale
from .moments import Moments, MomentsState, floats
from .sketch import Sketch, SketchState
from .sparse_loadings import sparse_loadings

METHODS = ("auto", "exact", "randomized", "incremental", "sparse")
# The scatter matrix of this many columns takes 18 MB.
MOST_EXACT_COLUMNS = 1500
# How many components a sketch can offer when a share of the variance is asked for.
MOST_SKETCHED = 200
_TILE_CELLS = 1 << 17


class AxesState(TypedDict):
    mean: Array
    scale: Array
    components: Array
    variances: Array
    total_variance: float
    spectrum: Array


@dataclass(frozen=True)
class Axes:
    """Components, in units of `scale`, and the variance along each."""

    mean: Array
    scale: Array
    components: Array
    variances: Array
    total_variance: float
    # The variances of all the axes that are known, kept or not.
    spectrum: Array

    @property
    def ratios(self) -> Array:
        return self.variances / (self.total_variance or 1)

    def _whitening(self, whiten: bool) -> Array:
        telling = self.variances > 1e-12 * self.total_variance
        return np.sqrt(np.where(telling & whiten, self.variances, 1))

    def standardised(self, values: Array) -> Array:
        centred: Array = (values - self.mean) / self.scale
        centred[np.isnan(centred)] = 0
        return centred

    @cached_property
    def _gram_inverse(self) -> Array:
        """Sparse components are not at right angles, so going back needs least squares."""
        gram: Array = np.linalg.pinv(self.components @ self.components.T, hermitian=True)
        return gram

    def project(self, values: Array, whiten: bool = False) -> Array:
        return self.project_with_errors(values, whiten)[0]

    def project_with_errors(self, values: Array, whiten: bool = False) -> tuple[Array, Array]:
        """The scores, and each row's squared distance from its reconstruction."""
        scores, squares = np.empty((len(self.components), len(values))), np.zeros(len(values))
        # In tiles that stay in the cache, a column to a line, as data frames hold them.
        step, factors = max(64, _TILE_CELLS // len(self.mean)), 1 / self.scale
        for start in range(0, len(values), step):
            errors = squares[start : start + step]
            centred = _centred(floats(values[start : start + step].T), self.mean, factors, errors)
            own = scores[:, start : start + step] = self.components @ centred
            weights = self._gram_inverse @ own
            errors -= (kept := np.einsum("ij,ij->j", weights, own))
            if (errors < 1e-7 * kept).any():  # a difference of squares has lost too many digits
                centred -= self.components.T @ weights
                errors[:] = np.einsum("ij,ij->j", centred, centred)
        if whiten:
            scores /= self._whitening(whiten)[:, None]
        return scores.T, squares

    def restore(self, scores: Array, whiten: bool = False) -> Array:
        weights = (scores * self._whitening(whiten)) @ self._gram_inverse
        values: Array = weights @ self.components * self.scale + self.mean
        return values

    def to_state(self) -> AxesState:
        return cast(AxesState, asdict(self))


class ComponentsState(TypedDict):
    summary: MomentsState | SketchState
    axes: AxesState


class Components:
    """`wanted` is a count of components, or a share of the variance if it is below 1."""

    def __init__(
        self,
        width: int,
        wanted: float,
        method: str = "auto",
        is_scaled: bool = False,
        nonzeros: int | None = None,
        seed: int = 0,
        state: ComponentsState | None = None,
    ) -> None:
        self._wanted, self._is_scaled = wanted, is_scaled
        self.empty = partial(Components, width, wanted, method, is_scaled, nonzeros, seed)
        is_narrow = width <= MOST_EXACT_COLUMNS
        self.method = {"auto": "exact" if is_narrow else "randomized"}.get(method, method)
        self._nonzeros = min(width, nonzeros or max(3, width // 10))
        self.summary: Moments | Sketch
        if self.method == "exact" or (self.method == "sparse" and is_narrow):
            self.summary = (
                Moments.from_state(cast(MomentsState, state["summary"]))
                if state
                else Moments(width)
            )
        elif state:
            self.summary = Sketch.from_state(cast(SketchState, state["summary"]))
        else:
            # More than is wanted, since a direction that is weak now may grow.
            rank = int(wanted * 1.5) + 10 if wanted >= 1 else MOST_SKETCHED
            self.summary = Sketch(width, rank, self.method != "incremental", is_scaled, seed)
        self._axes = Axes(**state["axes"]) if state else None
        self._is_stale = state is None

    def add(self, values: Array) -> None:
        self.summary.add(values)
        self._is_stale = True

    def merge(self, later: Components) -> None:
        self.summary.merge(later.summary)  # type: ignore[arg-type]
        self._is_stale = True

    def subtract(self, part: Components) -> None:
        """Take out rows that were added. A sketch cannot."""
        assert isinstance(self.summary, Moments) and isinstance(part.summary, Moments)
        self.summary.subtract(part.summary)
        # With no row left there is nothing to decompose, and the last axes stand.
        self._is_stale = self.summary.n_rows > 0

    def take_signs(self, axes: Axes) -> None:
        """The next axes agree in sign with these."""
        self._axes, self._is_stale = axes, self.summary.n_rows > 0

    @property
    def axes(self) -> Axes:
        """Worked out when asked for. Signs follow those of the last time."""
        if self._is_stale or self._axes is None:
            self._axes, self._is_stale = self._decompose(), False
        return self._axes

    def _decompose(self) -> Axes:
        summary, n_rows = self.summary, self.summary.n_rows
        scatter = summary.scatter() if isinstance(summary, Moments) else np.zeros((0, 0))
        squares = (
            summary.columns.squares if isinstance(summary, Sketch) else scatter.diagonal().clip(0)
        )
        deviations = np.sqrt(squares / n_rows)
        scale = usable_scale(deviations, summary.mean) if self._is_scaled else np.ones(len(squares))
        if isinstance(summary, Sketch):
            _, weights, directions = np.linalg.svd(summary.rows / scale, full_matrices=False)
            spectrum = weights**2
        else:
            values, vectors = np.linalg.eigh(scatter / np.outer(scale, scale))
            spectrum, directions = values[::-1].clip(0), vectors.T[::-1]
        freedom = max(1, n_rows - 1)
        spectrum, total = spectrum[:n_rows] / freedom, float((squares / scale**2).sum() / freedom)
        count = count_to_keep(spectrum, total, self._wanted)
        components, variances = directions[:count], spectrum[:count]
        if self.method == "sparse":
            factor = np.sqrt(spectrum)[:, None] * directions[: len(spectrum)]
            components, variances = sparse_loadings(factor, count, self._nonzeros)
        components = signed(components, self._axes)
        return Axes(summary.mean.copy(), scale, components, variances, total, spectrum)

    def to_state(self) -> ComponentsState:
        return {"summary": self.summary.to_state(), "axes": self.axes.to_state()}


def count_to_keep(spectrum: Array, total: float, wanted: float) -> int:
    enough = np.searchsorted(np.cumsum(spectrum), wanted * total, side="right") + 1
    return min(len(spectrum), int(wanted if wanted >= 1 else enough if total else 1))


def signed(components: Array, before: Axes | None) -> Array:
    """Each agrees with its forerunner. One with none has its largest loading positive."""
    rows = np.arange(len(components))
    leanings = components[rows, np.abs(components).argmax(axis=1)]
    if before is not None and before.total_variance:
        likeness = components @ before.components.T
        nearest = likeness[rows, np.abs(likeness).argmax(axis=1)]
        own = np.pad(likeness.diagonal(), (0, len(rows) - min(likeness.shape)))
        leanings = np.where(
            np.abs(own) > 0.3, own, np.where(np.abs(nearest) > 0.3, nearest, leanings)
        )
    return np.where(leanings[:, None] < 0, -components, components) + 0.0


@kernel
def _centred(columns: Array, mean: Array, factors: Array, squares: Array) -> Array:
    """Columns x rows, standardised, with 0 for an empty cell. Each row adds to its `squares`."""
    centred = np.empty(columns.shape)
    for column in range(len(columns)):
        own_mean, factor = mean[column], factors[column]
        for row in range(len(squares)):
            value = (columns[column, row] - own_mean) * factor
            value = value if value == value else 0.0
            centred[column, row] = value
            squares[row] += value * value
    return centred
