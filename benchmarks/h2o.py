"""H2O.

The census-like CSV, from the file to the fitted model. H2O is running already and has done the same
job once; it imports the file itself, and leaves out its scoring where it can. Headrace's time is
download, preprocess and train. H2O's K-means takes the best of one, two, four or eight starts,
whichever first comes within 0.5% of Headrace's inertia on all rows. The last rows are
`--engine h2o` as a whole, start-up included.
"""

from functools import partial

import numpy as np

from headrace.models import load
from headrace.models.h2o.server import local_h2o
from headrace.models.h2o.session import h2o_session

from .cluster import inertia
from .common import Row, chain, scratch, seconds, speed_row, timed, to_model
from .tables import census_like


def native(kind, path, **options):
    runs = [chain(kind, path, path.with_name(f"{kind}{n}.db"), **options) for n in range(3)]
    return min(map(to_model, runs)), load("model", path.with_name(f"{kind}0.db"))


def run():
    import h2o

    table = census_like()
    X = table.drop("caseid").to_numpy(order="c").astype(np.float32)
    with scratch() as folder:
        table.write_csv(path := folder / "table.csv")
        ours_pca, pca = native("pca", path, components=20)
        ours_kmeans, kmeans = native("cluster", path, k=12)
        ours = inertia(X, kmeans.arrays()["centres"]) / len(X)
        with local_h2o(folder) as address, h2o_session(address, folder) as session:
            reading, frame = timed(partial(h2o.import_file, str(path), skipped_columns=[0]), 2)
            options = {"k": 20, "transform": "DEMEAN", "compute_metrics": False}
            spent, model = timed(
                partial(session.fit, "H2OPrincipalComponentAnalysisEstimator", frame, **options), 2
            )
            kept = pca.info["metrics"]["explained_variance"], model.varimp()[2][-1]
            notes = (f"variance {share:.4%}" for share in kept)
            yield speed_row("PCA, 20 components", ours_pca, "H2O", reading + spent, 3, *notes)

            fit = partial(
                session.fit, "H2OKMeansEstimator", frame, k=12, standardize=False, init="PlusPlus"
            )
            fit(seed=99)
            spent, best = reading, np.inf
            for starts in range(1, 9):
                took, model = timed(partial(fit, seed=starts))
                spent, best = (
                    spent + took,
                    min(best, inertia(X, np.array(model.centers())) / len(X)),
                )
                if best <= 1.005 * ours and starts.bit_count() == 1:
                    break
            notes = f"inertia {ours:.1f}", f"inertia {best:.1f}, best of {starts}"
            yield speed_row("K-means, K=12", ours_kmeans, "H2O", spent, 3, *notes)
        for kind, options in (("pca", {"components": 20}), ("cluster", {"k": 12, "starts": 1})):
            result = chain(kind, path, folder / "h2o.db", name=kind, engine="h2o", **options)
            yield Row(
                f"`{kind} --engine h2o`{', one start' * (kind == 'cluster')}",
                seconds(to_model(result)),
                "",
                "",
            )
