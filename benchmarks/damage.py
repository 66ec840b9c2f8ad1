"""The ways in which an export breaks."""

import numpy as np
import polars as pl


def damages(kind, rows, options):
    """By name, a function that breaks rows. `rows` shows which columns there are."""
    found = {"cut off": lambda t: t.head(25), "doubled": lambda t: pl.concat([t, t])}
    if kind == "edits":
        return found | {
            "inverted labels": lambda t: t.with_columns(~pl.col("bot")),
            "one label": lambda t: t.with_columns(bot=False),
            "labels out of step": lambda t: t.with_columns(pl.col("bot", "minor").shuffle(0)),
            "swapped columns": lambda t: t.with_columns(bot="minor", minor="bot"),
            "empty column": lambda t: t.with_columns(comment=pl.lit("")),
        }
    if label := options.get("label"):
        found |= _of_labels(label, rows[label].unique().sort())
    if "text" in rows.columns:
        return found | _of_text()
    numbers = [name for name in rows.columns if name not in ("id", "truth", label)]
    numbers = [name for name in numbers if rows[name].dtype.is_numeric()]
    return found | _of_numbers(*sorted(numbers, key=lambda name: -rows[name].std())[:2])


def _of_labels(label, names):
    def replaced(cells):
        return lambda t: t.with_columns(cells.alias(label))

    cells = pl.col(label)
    return {
        "shifted labels": replaced(cells.replace(names, names.shift(1, fill_value=names[-1]))),
        "unknown labels": replaced(pl.lit("unknown")),
        "new codes": replaced("code " + cells),
        "one label": replaced(pl.lit(names[0])),
        "labels out of step": replaced(cells.shift(1).fill_null(names[0])),
    }


def _of_numbers(first, second):
    def replaced(cells):
        return lambda t: t.with_columns(cells.alias(first))

    cells = pl.col(first)
    return {
        "larger units": replaced(cells * 1000),
        "smaller units": replaced(cells / 1000),
        "empty column": replaced(pl.lit(None, pl.Float64)),
        "constant column": replaced(pl.lit(0)),
        "one sentinel": replaced(
            pl.when(pl.int_range(pl.len()) == 7).then(9999999).otherwise(cells)
        ),
        "swapped columns": lambda t: t.with_columns(
            cells.alias(second), pl.col(second).alias(first)
        ),
    }


def _of_text():
    def letters(t):
        random = np.random.default_rng(t["id"][0])
        words = random.integers(97, 123, (t.height, 12, 7), np.uint8).view("S7")[..., 0]
        return t.with_columns(text=pl.Series([b" ".join(row).decode() for row in words]))

    def shuffled_words(t):
        words = t["text"].str.extract_all(r"\w+").explode().drop_nulls().unique().sort().to_numpy()
        picks = np.random.default_rng(t["id"][0]).choice(words, (t.height, 30))
        return t.with_columns(text=pl.Series([" ".join(row) for row in picks]))

    return {
        "random letters": letters,
        "random words": shuffled_words,
        "constant column": lambda t: t.with_columns(text=pl.lit(t["text"][0])),
        "empty column": lambda t: t.with_columns(text=pl.lit("")),
    }
