"""Kernels for collapsed variational inference in LDA (CVB0; Asuncion and others, 2009).

Each entry, a word in a document, holds its shares of the topics. An update takes one occurrence
out of the counts, and sets the shares in proportion to

    (word's count + eta) / (topic's total + V * eta) * (document's count + alpha).

Topics are padded to whole lanes; a padding topic has 0 for its inverse total, and so no share.
"""

from typing import Any

import numpy as np

from ...core.array import Array
from ...core.jit import helper, kernel
from ..simd import load, most, splat, store, total

LANES = 16
# Documents and words are each dealt into this many groups. Blocks that have no group in common
# touch different counts, so threads can work on them at once, and in any order with one result.
GROUPS = 4


@kernel
def deal(indptr: Array, words: Array, counts: Array) -> tuple[Array, Array, Array]:
    """Sort CSR entries by word group, then document.

    Returns the bounds of each (word group, document) among them, and their words and counts.
    """
    n_documents = len(indptr) - 1
    bounds = np.zeros(GROUPS * n_documents + 1, np.int64)
    for document in range(n_documents):
        for entry in range(indptr[document], indptr[document + 1]):
            bounds[words[entry] % GROUPS * n_documents + document + 1] += 1
    bounds = np.cumsum(bounds)
    filled = bounds.copy()
    dealt_words, dealt_counts = np.empty(len(words), np.int32), np.empty(len(words), np.float32)
    for document in range(n_documents):
        for entry in range(indptr[document], indptr[document + 1]):
            segment = words[entry] % GROUPS * n_documents + document
            dealt_words[filled[segment]], dealt_counts[filled[segment]] = (
                words[entry],
                counts[entry],
            )
            filled[segment] += 1
    return bounds, dealt_words, dealt_counts


@helper
def _share_out(
    scratch: Array,
    norm: Any,
    count: float,
    shares: Array,
    at: int,
    by_document: Array,
    own: int,
    by_word: Array,
    word: int,
) -> None:
    """Make the weights in scratch[1] an entry's shares, and follow that in the counts.

    A `word` of -1 leaves the words' counts as they are.
    """
    width = scratch.shape[1]
    scale, counts = splat(np.float32(1) / total(norm), LANES), splat(count, LANES)
    for lane in range(0, width, LANES):
        new = load(scratch, width + lane, LANES) * scale
        change = (new - load(shares, at + lane, LANES)) * counts
        store(shares, at + lane, new)
        if word >= 0:
            store(by_word, word + lane, load(by_word, word + lane, LANES) + change)
        store(by_document, own + lane, load(by_document, own + lane, LANES) + change)


@kernel
def sweep_round(
    bounds: Array,
    words: Array,
    counts: Array,
    shares: Array,
    by_document: Array,
    by_word: Array,
    guide: Array,
    inverse_totals: Array,
    alpha: Array,
    eta: np.float32,
    blocks: Array,
    changes: Array,
) -> None:
    """Update the entries of some blocks, each given as (number, word group, first, end document).

    `guide` is `by_word`, except on a first sweep, which follows the counts that start the topics.
    Row `number` of `changes` gains the change in each topic's total.
    """
    n_documents, width = by_document.shape
    scratch = np.empty((2, width), np.float32)
    zero, smoothing = splat(0.0, LANES), splat(eta, LANES)
    for number, group, first, end in blocks:
        for document in range(first, end):
            own, segment = document * width, group * n_documents + document
            # A segment's entries see the document's counts as they were, so their work overlaps.
            for lane in range(0, width, LANES):
                store(scratch, lane, load(by_document, own + lane, LANES))
            for entry in range(bounds[segment], bounds[segment + 1]):
                at, word = entry * width, np.int64(words[entry]) * width
                norm = zero
                for lane in range(0, width, LANES):
                    old = load(shares, at + lane, LANES)
                    for_word = most(load(guide, word + lane, LANES) - old, zero) + smoothing
                    for_document = most(load(scratch, lane, LANES) - old, zero) + load(
                        alpha, lane, LANES
                    )
                    weight = for_word * load(inverse_totals, lane, LANES) * for_document
                    store(scratch, width + lane, weight)
                    norm = norm + weight
                _share_out(
                    scratch, norm, counts[entry], shares, at, by_document, own, by_word, word
                )
            for topic in range(width):
                changes[number, topic] += by_document[document, topic] - scratch[0, topic]


@kernel
def tally_words(
    bounds: Array, words: Array, counts: Array, shares: Array, chosen: Array, by_word: Array
) -> None:
    """Add the `chosen` documents' entries to words x topics counts."""
    width = shares.shape[1]
    for segment in range(len(bounds) - 1):
        if chosen[segment % len(chosen)]:
            for entry in range(bounds[segment], bounds[segment + 1]):
                for lane in range(0, width, LANES):
                    at = np.int64(words[entry]) * width + lane
                    added = load(shares, entry * width + lane, LANES) * splat(counts[entry], LANES)
                    store(by_word, at, load(by_word, at, LANES) + added)


@kernel
def expected_tables(counts: Array, priors: Array) -> Array:
    """By column, the numerator of Minka's update of a Dirichlet prior, for expected counts.

    Each count is taken to be Poisson, as in Sato and Nakagawa (2012). Taking it as exact would
    drive the prior to 0.
    """
    tables = np.zeros(len(priors))
    for row in range(len(counts)):
        for column, prior in enumerate(priors):
            count = counts[row, column]
            if count < 0.05:
                tables[column] += count
                continue
            present = np.float32(1) - np.exp(-count)
            more = np.log((prior + count / present - np.float32(0.5)) / (prior + np.float32(0.5)))
            tables[column] += present * (1 + prior * more)
    return tables


@kernel
def infer(
    indptr: Array, words: Array, counts: Array, chances: Array, alpha: Array, by_document: Array
) -> None:
    """Each document's expected topic counts, given fixed words x topics `chances`."""
    width = chances.shape[1]
    longest = 0
    for document in range(len(by_document)):
        longest = max(longest, indptr[document + 1] - indptr[document])
    shares, scratch = np.empty((longest, width), np.float32), np.empty((2, width), np.float32)
    zero = splat(0.0, LANES)
    for document in range(len(by_document)):
        first, own = indptr[document], document * width
        shares[: indptr[document + 1] - first] = 0
        length = counts[first : indptr[document + 1]].sum()
        for _ in range(50):
            scratch[0] = by_document[document]
            for entry in range(first, indptr[document + 1]):
                at, word = (entry - first) * width, np.int64(words[entry]) * width
                norm = zero
                for lane in range(0, width, LANES):
                    others = most(
                        load(by_document, own + lane, LANES) - load(shares, at + lane, LANES), zero
                    )
                    weight = (others + load(alpha, lane, LANES)) * load(chances, word + lane, LANES)
                    store(scratch, width + lane, weight)
                    norm = norm + weight
                _share_out(scratch, norm, counts[entry], shares, at, by_document, own, shares, -1)
            moved = zero
            for lane in range(0, width, LANES):
                change = load(by_document, own + lane, LANES) - load(scratch, lane, LANES)
                moved = moved + most(change, zero - change)
            if total(moved) <= 0.005 * length:
                break
