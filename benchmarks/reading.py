"""Reading.

The large table is generated in the shape of the 1990 US census: 2,458,285 rows of an id and 68
small integers. Headrace's reading includes finding the new rows, hashing them and checking every
value. The updates are timed through `classify`, as download plus preprocess.
"""

import pandas as pd
import polars as pl
import pyarrow.csv

from headrace.core.threads import map_in_order
from headrace.sources.columns.column import Column
from headrace.sources.delivery import Look
from headrace.sources.download import download
from headrace.sources.options import SourceOptions
from headrace.sources.reader import group_pieces, read_chunk

from .common import chain, save_still, scratch, speed_row, timed
from .tables import census_like


def read_all(path, folder):
    delivery = download(SourceOptions(source=str(path)), folder, Look({}))
    pieces = delivery.pieces
    columns = [Column(name, "number") for name in pieces[0].layout.names]
    chunks = map_in_order(lambda group: read_chunk(group, columns), group_pieces(pieces))
    return sum(chunk.frame.height for chunk in chunks)


def update_row(what, source, folder, grow):
    def seconds():
        spent = chain("classify", source, folder / f"{source.name}.db", label="c1")["seconds"]
        return spent["download"] + spent["preprocess"]

    first = seconds()
    grow()
    return speed_row(what, seconds(), "the first run", first, 10)


def run():
    table = census_like()
    with scratch() as folder:
        table.write_csv(path := folder / "table.csv")
        ours, rows = timed(lambda: read_all(path, folder), 3)
        assert rows == table.height
        readers = {"pandas": pd.read_csv, "Polars": pl.read_csv, "PyArrow": pyarrow.csv.read_csv}
        peer, name = min(
            (timed(lambda r=read: r(path), 3)[0], name) for name, read in readers.items()
        )
        yield speed_row("2.5M x 69 CSV into batches", ours, f"the fastest, {name}", peer, 1 / 1.2)

        def append(rows):
            with path.open("ab") as file:
                rows.write_csv(file, include_header=False)

        while path.stat().st_size < 1e9:
            append(table.head(500_000))
        yield update_row("1,000 rows added to 1 GB", path, folder, lambda: append(table.tail(1000)))

        (many := folder / "many").mkdir()

        def add_file(number):
            save_still(table.slice(number * 50, 50), many / f"{number}.csv")

        for number in range(10_000):
            add_file(number)
        yield update_row("A file added to 10,000", many, folder, lambda: add_file(10_000))
