"""PCA.

The data is generated: a few strong directions in noise, and for the sparse method, 20 planted
groups of 200 columns. The 10M rows come in batches of 10,000. "Variance" is what the span of the
components holds. The sparse method is given as many non-zero loadings as its peer used.
"""

import numpy as np
from sklearn.decomposition import PCA, IncrementalPCA, MiniBatchSparsePCA

from headrace.learners import StreamingPCA

from .common import chain_in_process, memory_rows, scratch, speed_row, timed
from .tables import census_like


def low_rank(rows, width, rank):
    random = np.random.default_rng(0)
    strong = (
        random.normal(size=(rows, rank))
        * 0.93 ** np.arange(rank)
        @ random.normal(size=(rank, width))
    )
    return strong + random.normal(size=(rows, width))


def variance_in_span(X, components):
    return (X @ np.linalg.qr(components.T)[0]).var(axis=0).sum() / X.var(axis=0).sum()


def exact():
    X = low_rank(1_000_000, 100, 30)

    def stream(model):
        for batch in np.split(X, 100) * 10:
            model.partial_fit(batch)
        return model.explained_variance_ratio_

    truth = PCA(20).fit(X).explained_variance_ratio_
    StreamingPCA(20).fit(X[:1000])
    (ours, found), (peer, theirs) = (
        timed(lambda m=m: stream(m(20))) for m in (StreamingPCA, IncrementalPCA)
    )
    errors = [np.abs(ratios - truth).max() for ratios in (found, theirs)]
    row = speed_row(
        "Exact, 10M x 100", ours, "`IncrementalPCA`", peer, 15, *(f"error {e:.0e}" for e in errors)
    )
    row.met = row.met and errors[0] < 1e-7
    return row


def compare(what, X, ours, name, peer, target):
    kept = [variance_in_span(X, model.components_) for _, model in (ours, peer)]
    row = speed_row(
        what, ours[0], name, peer[0], target, *(f"variance {share:.2%}" for share in kept)
    )
    row.met = row.met and kept[0] >= 0.99 * kept[1]
    return row


def randomized():
    X = low_rank(10_000, 2500, 60)
    ours = timed(lambda: StreamingPCA(20, "randomized").fit(X), 3)
    peer = timed(lambda: PCA(20, svd_solver="randomized").fit(X), 3)
    return compare("Randomized, 10,000 x 2,500", X, ours, "`PCA`", peer, 1)


def sparse():
    random = np.random.default_rng(0)
    X = random.standard_normal((25_000, 10_000), np.float32)
    for group in range(20):
        X[:, 200 * group : 200 * (group + 1)] += random.normal(size=(25_000, 1)) * random.uniform(
            0.5, 1, 200
        )
    peer = timed(
        lambda: MiniBatchSparsePCA(20, alpha=10, batch_size=256, max_iter=3, random_state=0).fit(X)
    )
    nonzeros = max(1, np.count_nonzero(peer[1].components_) // 20)
    ours = timed(lambda: StreamingPCA(20, "sparse", n_nonzero=nonzeros).fit(X))
    return compare(
        f"Sparse, 25,000 x 10,000, {nonzeros} loadings", X, ours, "`MiniBatchSparsePCA`", peer, 3
    )


def memory(kind, **options):
    table, runs = census_like(), {}
    with scratch() as folder:
        for rows in (table.height // 10, table.height):
            table.head(rows).write_csv(folder / "table.csv")
            runs[rows] = chain_in_process(
                kind, folder / "table.csv", folder / f"{rows}.db", **options
            )
    return memory_rows("census-like rows", runs, 1)


def run():
    yield exact()
    yield randomized()
    yield sparse()
    yield from memory("pca")
