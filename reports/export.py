"""A version as files that need no Headrace to read."""

from pathlib import Path

import numpy as np
import polars as pl

from ..core.paths import explaining
from ..core.types import Json
from ..models import load
from ..sinks.formats import write_tables, written_whole
from ..storage import Store
from ..storage.lineage import with_statuses
from ..storage.records import RowCounts

_FACTS = ("version", "parent", "created_at", "batch", *vars(RowCounts()), "rows_total")


def export_model(store: Store, name: str, version: int | None, folder: Path | None) -> list[Path]:
    loaded = load(name, store.location, version)
    exported = loaded.model.library_object()  # first, since it may be refused
    folder = folder or Path(f"{name}-v{loaded.info['version']}")
    with explaining(f"make {folder}", "choose another --output"):
        folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / "arrays.npz", folder / "metrics.csv"]
    with written_whole(paths[0]) as file:
        np.savez_compressed(file, allow_pickle=False, **loaded.arrays())
    write_tables([metrics_table(with_statuses(store, name))], paths[1])
    if exported is not None:
        import joblib

        paths.append(folder / "model.joblib")
        with written_whole(paths[2]) as file:
            joblib.dump(exported, file)
    return paths


def metrics_table(history: list[Json]) -> pl.DataFrame:
    """A row for each version, with every metric that is one number."""

    def numbers(values: Json, prefix: str = "") -> Json:
        return {
            prefix + key: value for key, value in values.items() if isinstance(value, int | float)
        }

    rows = []
    for version in history:
        rows.append({key: version[key] for key in _FACTS} | numbers(version["metrics"]))
        for label, scores in version["metrics"].get("labels", {}).items():
            rows[-1] |= numbers(scores, f"{label}.")
    return pl.DataFrame(rows, infer_schema_length=None)
