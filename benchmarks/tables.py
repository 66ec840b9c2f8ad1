"""Generated tables that several suites use."""

import numpy as np
import polars as pl

from .common import DATA


def census_like(rows=2_458_285):
    """An id and 68 small integers, from 40 overlapping kinds of person of unequal frequency."""
    random = np.random.default_rng(0)
    kinds = random.choice(40, rows, p=random.dirichlet(np.full(40, 1.5)))
    columns = {"caseid": np.arange(10_000, 10_000 + rows)}
    for number in range(1, 69):
        top = random.choice([2, 3, 5, 8, 13, 18], p=[0.3, 0.25, 0.2, 0.12, 0.08, 0.05])
        usual = random.integers(top, size=40)[kinds]
        strays = random.random(rows) < 0.3
        columns[f"c{number}"] = np.where(strays, random.integers(top, size=rows), usual).astype(
            np.int8
        )
    return pl.DataFrame(columns)


def mixed_table(rows):
    """Ten numbers, six categories and a short text, which all tell something about four classes."""
    random = np.random.default_rng(0)
    numbers = random.normal(size=(rows, 10)).round(3)
    scores = numbers @ random.normal(size=(10, 4)) * 0.4 + random.gumbel(size=(rows, 4))
    columns = {f"n{at}": values for at, values in enumerate(numbers.T)}
    for name, size in zip("abcdefwxyz", (3, 10, 50, 200, 1000, 10_000, *[5000] * 4), strict=True):
        codes = random.zipf(1.3, rows) % size
        scores += random.normal(size=(size, 4))[codes] * 0.7
        columns[name] = name + pl.Series(codes).cast(pl.String)
    table = pl.DataFrame(columns).with_columns(
        text=pl.concat_str(*"wxyz", separator=" "),
        label="class" + pl.Series(scores.argmax(axis=1)).cast(pl.String),
    )
    return table.drop(*"wxyz")


def churn_table(rows=None):
    """IBM's telco customers, or so many drawn from them, with ids of their own."""
    table = pl.read_csv(DATA / "telco-churn.csv.gz", null_values=" ", infer_schema_length=None)
    if rows is None:
        return table
    ids = pl.Series(np.random.default_rng(0).permutation(rows)).cast(pl.String).str.zfill(8)
    return table.sample(rows, with_replacement=True, seed=0).with_columns(customerID="C" + ids)
