"""Shuffled passes at a falling rate, as `OnlineClassifier.fit` and `classify` both make them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ...core.array import Array
from ...core.threads import map_in_order
from .logistic import Logistic, Rows

# The rate falls to nothing over the last two thirds of the rows.
_SLOWING = 1.5


class Examples(NamedTuple):
    """The first `n_new` rows count towards a pass. Any others are older rows, to rehearse."""

    rows: Rows
    targets: Array
    n_new: int
    # The order in which to learn them, if that is settled.
    order: Array | None = None


def learn_in_passes(
    logistic: Logistic,
    read_pass: Callable[[int], Iterable[Examples]],
    n_rows: int,
    n_passes: int,
    random: Any,
) -> Iterator[tuple[int, Examples, Array]]:
    """Yields each pass's number and examples, with their margins from just before they were learned.

    `read_pass` gives a pass's `n_rows` rows in parts. `random` shuffles each part, unless it is None.
    """

    def steps() -> Iterator[tuple[int, Examples, Array, float]]:
        left = total = n_passes * n_rows
        for turn in range(n_passes):
            for examples in read_pass(turn):
                size = len(examples.rows)
                if (order := examples.order) is None:
                    order = np.arange(size) if random is None else random.permutation(size)
                # Smaller steps towards the end leave less of the last rows' noise in the model.
                yield turn, examples, order, min(1, _SLOWING * left / total)
                left -= examples.n_new

    def learn(step: tuple[int, Examples, Array, float]) -> tuple[int, Examples, Array]:
        turn, examples, order, pace = step
        return turn, examples, logistic.learn(examples.rows, examples.targets, order, pace)

    # The weights must learn in order, so one thread does that while this one reads ahead.
    return map_in_order(learn, steps(), threads=1)
