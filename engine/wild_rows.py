"""Finds the values for which `pca` and `cluster` set a row aside."""

import numpy as np

from ..core.types import Json
from ..models.encoders.base import Encoder
from ..models.encoders.numeric import NumericEncoder, numbers_of
from ..models.wild_values import find_wild
from .ledger.incoming import Incoming
from .position import Position
from .rows.kept import KeptRows
from .run import Run


def wild_schema(run: Run, encoder: Encoder, start: Position, incoming: Incoming) -> Json | None:
    """If these rows have wild values, a schema under which reading them again sets those aside."""
    if not isinstance(encoder, NumericEncoder) or encoder.settings.keep_outliers:
        return None
    sample = KeptRows(run.segments, start.kept, encoder).sample
    known = numbers_of(sample) if sample.height else np.empty((0, len(encoder.numbers)))
    files = [each.file for each in incoming.filed if each.file.rows]
    wild = find_wild(lambda: (numbers_of(file.typed()) for file in files), known)
    return {**encoder.schema, "wild": wild} if wild else None
