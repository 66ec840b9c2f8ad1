"""Principal components as H2O finds them, from all the rows each time."""

from typing import TypedDict

import numpy as np

from ...core.array import Array
from ...learners.linear.scaler import RunningScaler, usable_scale
from ...learners.pca.components import MOST_SKETCHED, Axes, AxesState, count_to_keep, signed
from ...learners.pca.moments import floats
from ..blocks import Blocks
from ..h2o.session import h2o_session, units_for
from ..numeric import number_blocks
from .settings import PcaSettings

_METHODS = {"exact": "GramSVD", "power": "Power", "randomized": "Randomized", "glrm": "GLRM"}


class H2oComponentsState(TypedDict):
    axes: AxesState


class H2oComponents:
    axes: Axes

    def __init__(self, width: int, settings: PcaSettings, state: H2oComponentsState | None) -> None:
        self._settings, self._width = settings, width
        self.method = "exact" if settings.method == "auto" else settings.method
        if state:
            self.axes = Axes(**state["axes"])

    def take_signs(self, axes: Axes) -> None:
        self.axes = axes

    def refit(self, rows: Blocks) -> None:
        settings, n_rows = self._settings, rows.rows
        columns = RunningScaler(self._width)
        for block in number_blocks(rows):
            columns.record(floats(block))
        mean, wanted = columns.means.copy(), settings.components
        deviations = np.sqrt(columns.squares / n_rows)
        scale = usable_scale(deviations, mean) if settings.scale else np.ones(len(mean))
        total = float((columns.squares / scale**2).sum() / max(1, n_rows - 1))
        # For a share, the count is known only once the variances are.
        most = (
            int(wanted) if wanted >= 1 else len(mean) if self.method == "exact" else MOST_SKETCHED
        )
        count = min(most, len(mean), n_rows)
        directions, spectrum = np.eye(count, len(mean)), np.zeros(count)
        if total:  # H2O refuses rows that are all alike
            units = units_for(scale if settings.scale else deviations, settings.scale)
            if self.method in ("randomized", "glrm"):  # asked for more, these never finish
                count = _rank(rows, mean, usable_scale(deviations, mean), count)
            with h2o_session(settings.h2o, rows.folder) as session:
                model = session.fit(
                    "H2OPrincipalComponentAnalysisEstimator",
                    session.frame_of(rows, mean, units),
                    k=count,
                    pca_method=_METHODS[self.method],
                    transform="STANDARDIZE" if settings.scale else "DEMEAN",
                    use_all_factor_levels=True,
                    compute_metrics=False,
                    seed=settings.seed,
                )
                directions = np.array([row[1:] for row in model.rotation().cell_values]).T
                spectrum = np.array(model.varimp()[0][1:], float) ** 2
            # H2O standardises by the sample's deviation, and we by the population's.
            spectrum *= n_rows / (n_rows - 1) if settings.scale else units[0] ** 2
        count = count_to_keep(spectrum, total, wanted)
        components = signed(directions[:count], getattr(self, "axes", None))
        self.axes = Axes(mean, scale, components, spectrum[:count], total, spectrum)

    def to_state(self) -> H2oComponentsState:
        return {"axes": self.axes.to_state()}


def _rank(rows: Blocks, mean: Array, scale: Array, most: int) -> int:
    """How many directions the rows vary in, up to `most`. A random projection keeps that number."""
    projection = np.linalg.qr(np.random.default_rng(0).normal(size=(len(mean), most)))[0]
    scatter = np.zeros((most, most))
    for block in number_blocks(rows):
        projected = np.nan_to_num((block - mean) / scale) @ projection
        scatter += projected.T @ projected
    return max(1, int(np.linalg.matrix_rank(scatter, hermitian=True, rtol=1e-12)))
