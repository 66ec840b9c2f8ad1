"""Principal components as H2O finds them, from all the rows each time."""

from dataclasses import asdict

import numpy as np

from ...core.array import Array
from ...core.types import State
from ...learners.linear.scaler import RunningScaler, usable_scale
from ...learners.pca.components import MOST_SKETCHED, Axes, count_to_keep, signed
from ...learners.pca.moments import floats
from ..batches import Batches
from ..h2o.session import h2o_session, units_for
from ..numeric import number_blocks
from .settings import PcaSettings

_METHODS = {"exact": "GramSVD", "power": "Power", "randomized": "Randomized", "glrm": "GLRM"}


class H2oComponents:
    axes: Axes

    def __init__(self, width: int, settings: PcaSettings, state: State | None) -> None:
        self._settings = settings
        self.method = "exact" if settings.method == "auto" else settings.method
        self._columns = (
            RunningScaler.from_state(state["columns"]) if state else RunningScaler(width)
        )
        if state:
            self.axes = Axes(**state["axes"])

    def refit(self, new: Batches, kept: list[Batches]) -> None:
        """`kept` is all the rows, the new ones among them."""
        settings, columns, n_rows = self._settings, self._columns, sum(b.rows for b in kept)
        for block in number_blocks(new):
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
                count = _rank(kept, mean, usable_scale(deviations, mean), count)
            with h2o_session(settings.h2o, new.folder) as session:
                model = session.fit(
                    "H2OPrincipalComponentAnalysisEstimator",
                    session.frame_of(kept, mean, units),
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

    def to_state(self) -> State:
        return {"columns": self._columns.to_state(), "axes": asdict(self.axes)}


def _rank(kept: list[Batches], mean: Array, scale: Array, most: int) -> int:
    """How many directions the rows vary in, up to `most`. A random projection keeps that number."""
    projection = np.linalg.qr(np.random.default_rng(0).normal(size=(len(mean), most)))[0]
    scatter = np.zeros((most, most))
    for batches in kept:
        for block in number_blocks(batches):
            projected = np.nan_to_num((block - mean) / scale) @ projection
            scatter += projected.T @ projected
    return max(1, int(np.linalg.matrix_rank(scatter, hermitian=True, rtol=1e-12)))
