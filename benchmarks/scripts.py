"""What a user would write in place of Headrace. Each imports only what it needs.

As a program: `scripts.py predict INPUT`, `report` or `export`, on model.pickle.
"""

import base64
import io
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import polars as pl

GROUPS = 12
_NOT_FEATURES = ("id", "caseid", "label", "bot", "minor", "new")


def read(source):
    return pl.read_csv(f"{source}/*.csv" if Path(source).is_dir() else source)


def features_of(table):
    return table.drop(_NOT_FEATURES, strict=False)


def labels_of(table):
    return [name for name in ("label", "bot", "minor") if name in table.columns]


def words_of(table):
    """Every text and category as words, each category after its column's name."""
    strings = features_of(table).select(pl.col(pl.String).fill_null(""))
    parts = [
        pl.col(name)
        if name in ("text", "comment")
        else name + pl.col(name).str.replace_all(" ", "_")
        for name in strings.columns
    ]
    return strings.select(pl.concat_str(parts, separator=" ")).to_series() if parts else None


def numbers_of(table):
    numbers = features_of(table).drop(pl.selectors.string()).to_numpy().astype(np.float32)
    return np.arcsinh(numbers) / 5 if "delta" in table.columns else numbers


class ScikitClassifier:
    name = "scikit-learn"

    def encode(self, table):
        from scipy import sparse
        from sklearn.feature_extraction.text import HashingVectorizer

        if (words := words_of(table)) is None:
            return numbers_of(table)
        hashed = HashingVectorizer(n_features=2**18, dtype=np.float32).transform(words.to_list())
        return sparse.hstack([hashed, numbers_of(table).reshape(table.height, -1)], format="csr")

    def fit(self, X, table):
        from sklearn.linear_model import SGDClassifier

        options = {"alpha": 1e-5, "max_iter": 5, "tol": None, "average": True, "n_jobs": -1}
        self.models = {
            name: SGDClassifier("log_loss", **options).fit(X, table[name].to_numpy())
            for name in labels_of(table)
        }

    def predict(self, table):
        X, found = self.encode(table), {}
        for name, model in self.models.items():
            chances = model.predict_proba(X)
            found |= {
                name: model.classes_[chances.argmax(axis=1)].tolist(),
                f"p_{name}": chances[:, -1],
            }
        return pl.DataFrame(found)

    def arrays(self):
        return next(iter(self.models.values())).coef_


class Wabbit:
    name = "Vowpal Wabbit"

    def encode(self, table):
        words, numbers = words_of(table), pl.DataFrame(numbers_of(table), orient="row")
        parts = [pl.format(f"{at}:{{}}", name) for at, name in enumerate(numbers.columns)]
        if words is not None:
            parts.append(pl.lit(words.str.to_lowercase().str.replace_all(r"\W+", " ")))
        return "| " + numbers.select(pl.concat_str(parts, separator=" ")).to_series()

    def fit(self, lines, table):
        import vowpalwabbit

        # Several labels are learned as the classes of their combinations, in one pass.
        self.classes = table.select(labels_of(table)).unique(maintain_order=True)
        numbers = table.join(
            self.classes.with_row_index(offset=1), self.classes.columns, maintain_order="left"
        )
        (numbers["index"].cast(pl.String) + " " + lines).to_frame().write_csv(
            "lines.vw", include_header=False, quote_style="never"
        )
        options = f"--oaa {self.classes.height} --loss_function logistic -d lines.vw -f model.vw"
        model = vowpalwabbit.Workspace(f"--quiet -b 20 {options}")
        model.run_parser()
        model.finish()

    def predict(self, table):
        import vowpalwabbit

        model = vowpalwabbit.Workspace("--quiet -t -i model.vw")
        return self.classes[[model.predict(line) - 1 for line in self.encode(table)]]


class ScikitPca:
    name = "scikit-learn"
    encode = staticmethod(numbers_of)

    def fit(self, X, table):
        from sklearn.decomposition import PCA

        self.model = PCA(GROUPS).fit(X)

    def predict(self, table):
        scores = self.model.transform(X := self.encode(table))
        errors = np.square(X - self.model.inverse_transform(scores)).sum(axis=1)
        return pl.DataFrame(scores, orient="row").with_columns(reconstruction_error=errors)

    def arrays(self):
        return self.model.components_


class Faiss:
    name = "faiss"
    encode = staticmethod(numbers_of)

    def fit(self, X, table):
        import faiss

        model = faiss.Kmeans(
            X.shape[1], GROUPS, nredo=10, max_points_per_centroid=1024, min_points_per_centroid=1
        )
        model.train(X := np.ascontiguousarray(X))
        model.assign(X)
        self.centres = model.centroids

    def predict(self, table):
        import faiss

        squares, labels = faiss.knn(np.ascontiguousarray(self.encode(table)), self.centres, 1)
        return pl.DataFrame({"cluster": labels[:, 0], "distance": np.sqrt(squares[:, 0])})


class ScikitKMeans:
    name = "scikit-learn"
    encode = staticmethod(numbers_of)

    def fit(self, X, table):
        from sklearn.cluster import KMeans

        self.model = KMeans(GROUPS, random_state=0).fit(X)

    def predict(self, table):
        distances = self.model.transform(self.encode(table))
        return pl.DataFrame(
            {"cluster": distances.argmin(axis=1), "distance": distances.min(axis=1)}
        )

    def arrays(self):
        return self.model.cluster_centers_


class ScikitLda:
    name = "scikit-learn"

    def encode(self, table):
        from sklearn.feature_extraction.text import CountVectorizer

        if hasattr(self, "counter"):
            return self.counter.transform(table["text"].to_list())
        options = {"min_df": 2, "max_df": 0.4, "max_features": 20_000, "token_pattern": "[a-z]{3,}"}
        self.counter = CountVectorizer(stop_words="english", **options)
        return self.counter.fit_transform(table["text"].to_list())

    def fit(self, X, table):
        from sklearn.decomposition import LatentDirichletAllocation

        self.model = LatentDirichletAllocation(GROUPS, random_state=0).fit(X)

    def predict(self, table):
        mixtures = self.model.transform(self.encode(table))
        return pl.DataFrame(mixtures, orient="row").with_columns(topic=mixtures.argmax(axis=1))

    def arrays(self):
        return self.model.components_


class Tomotopy(ScikitLda):
    name = "tomotopy"

    def documents(self, X):
        return (np.repeat(row.indices, row.data).astype(str).tolist() or ["0"] for row in X)

    def fit(self, X, table):
        import tomotopy

        self.model = tomotopy.LDAModel(k=GROUPS, seed=0)
        for words in self.documents(X):
            self.model.add_doc(words)
        with warnings.catch_warnings(
            action="ignore"
        ):  # that threads make it differ from run to run
            self.model.train(200)

    def __getstate__(self):
        return {"counter": self.counter, "model": self.model.saves()}

    def predict(self, table):
        documents = list(map(self.model.make_doc, self.documents(self.encode(table))))
        return pl.DataFrame({"topic": np.argmax(self.model.infer(documents)[0], axis=1)})


def learned(peer, source):
    table = read(source)
    peer.fit(peer.encode(table), table)
    return peer


def chart(values):
    from matplotlib.figure import Figure

    figure, image = Figure(figsize=(6.4, 3.2)), io.BytesIO()
    figure.subplots().plot(values)
    figure.savefig(image)
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"


def main(action, *arguments):
    peer = pickle.loads(Path("model.pickle").read_bytes())
    if action == "predict":
        peer.predict(read(*arguments)).write_csv("predictions.csv")
    elif action == "report":
        Path("report.html").write_text(f'<img src="{chart(peer.arrays()[0, :100])}">')
    else:
        np.savez_compressed("arrays.npz", peer.arrays())
        Path("exported.pickle").write_bytes(pickle.dumps(peer))


if __name__ == "__main__":
    main(*sys.argv[1:])
