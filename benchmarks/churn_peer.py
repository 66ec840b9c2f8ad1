"""What a team would write with scikit-learn for the churn table. It needs no Headrace."""

import os
import sys

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def fitted(path):
    rows = pd.read_csv(path)
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    )
    model = make_pipeline(columns, LogisticRegression(max_iter=1000))
    return model.fit(rows.drop(columns=["customerID", "Churn"]), rows["Churn"])


def score_into(model, path, url):
    """The columns that Headrace writes, with no index on them."""
    rows = pd.read_csv(path)
    chances = model.predict_proba(rows)
    scores = pd.DataFrame(chances, columns=[f"p_{name}" for name in model.classes_])
    scores.insert(0, "Churn", model.classes_[chances.argmax(axis=1)])
    scores.insert(0, "customerID", rows["customerID"])
    scores = scores.assign(model_version=1, scored_at=pd.Timestamp.now("UTC"))
    scores.to_sql("peer_scores", url, if_exists="replace", index=False, chunksize=50_000)


if __name__ == "__main__":
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    import mlflow.sklearn

    # With the requirements named, MLflow does not spend a minute inferring them.
    mlflow.sklearn.save_model(
        fitted(sys.argv[1]),
        sys.argv[2],
        serialization_format="cloudpickle",
        pip_requirements=["scikit-learn"],
        pyfunc_predict_fn="predict_proba",
    )
