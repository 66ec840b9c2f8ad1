"""Each row of a set of files is learned once."""

import gzip
import json
import os
import shutil
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from headrace.core.errors import InputError
from headrace.sources import reader
from headrace.storage import Store
from support import customers, write

TABLE = customers(600)
SAVERS = {
    "t.csv": lambda rows: write("t.csv", rows),
    "t.csv.gz": lambda rows: write("t.csv.gz", gzip.compress(rows.write_csv().encode())),
    "utf16.csv": lambda rows: write("utf16.csv", rows.write_csv().encode("utf-16")),
    "titled.csv": lambda rows: write(
        "titled.csv", f"Export of {len(rows)} rows\n\n{rows.write_csv()}"
    ),
    "t.jsonl": lambda rows: write("t.jsonl", rows.write_ndjson()),
    "t.json": lambda rows: write("t.json", json.dumps(rows.to_dicts(), indent=1)),
    "t.parquet": lambda rows: rows.write_parquet("t.parquet", row_group_size=170),
    "t.xlsx": lambda rows: rows.write_excel("t.xlsx"),
}


@pytest.mark.parametrize("file", SAVERS)
def test_an_export_overwritten_with_more_rows_gives_only_those(classify, file):
    for end, new in ((200, 200), (200, 0), (201, 1), (500, 299)):
        SAVERS[file](TABLE[:end])
        assert classify(file)["rows_learned"] == new
    changed = TABLE.with_columns(visits=pl.when(pl.col("id") == 250).then(99).otherwise("visits"))
    for rows in (changed, TABLE.reverse(), TABLE[:300]):
        SAVERS[file](rows)
        with pytest.raises(InputError, match="--id COLUMN"):
            classify(file)
    assert [version["rows_total"] for version in Store().history("model")] == [200, 201, 500]


def test_a_first_row_that_ends_in_a_space_is_known_again(classify):
    classify(write("t.csv", "spend,plan\n3.5,basic \n"))
    assert classify(write("t.csv", "4.5,pro\n", append=True))["rows_total"] == 2


def test_old_rows_are_not_parsed_again(classify, monkeypatch):
    classify(write("t.csv", TABLE[:590]))
    parsed, real = [], reader.parse_csv
    monkeypatch.setattr(reader, "parse_csv", lambda *given: parsed.append(given[1]) or real(*given))
    classify(write("t.csv", TABLE[590:], append=True))
    assert parsed == [10]


@pytest.mark.parametrize("source", ["logs", "logs/*", "logs/t.csv"])
@pytest.mark.parametrize("how", ["rename", "copy and empty", "compress"])
def test_rotation_loses_and_repeats_nothing(classify, source, how):
    live = write("logs/t.csv", TABLE[:200])
    classify(source)
    write(live, TABLE[200:250], append=True)
    if how == "compress":
        write("logs/t.csv.1.gz", gzip.compress(live.read_bytes()))
    else:
        (shutil.move if how == "rename" else shutil.copy)(live, "logs/t.csv.1")
    write(live, TABLE[250:400])
    assert classify(source)["rows_learned"] == 200
    assert classify(source)["rows_learned"] == 0


def test_new_renamed_and_cumulative_files_in_a_folder(classify):
    write("in/b.csv", TABLE[:100])
    write("in/a.csv", TABLE[:200])
    write("in/README.md", "Not data.")
    write("in/.hidden.csv", TABLE[500:])
    assert classify("in")["rows_learned"] == 200
    Path("in/a.csv").rename("in/old.csv")
    write("in/deep/c.csv", TABLE[200:300].select(reversed(TABLE.columns)))
    assert classify("in")["rows_learned"] == 100
    write("in/newest-first.csv", pl.concat([TABLE[300:400], TABLE[:200]]))
    with pytest.raises(InputError, match="repeats some rows"):
        classify("in")


@pytest.mark.parametrize("seed", range(4))
def test_a_file_that_grows_by_arbitrary_bytes_gives_each_row_once(classify, seed):
    text = TABLE[:200].with_columns(note=pl.col("note") + "\nü, é").select("plan", "spend", "note")
    content, random = text.write_csv().encode(), np.random.default_rng(seed)
    # Cuts fall inside the quoted last field, where a row cannot pass for a finished one.
    inside = [at for at in range(2000, len(content)) if content[at] in b"\xc3\xbc\xa9"]
    for end in [*sorted(random.choice(inside, 5)), len(content)]:
        result = classify(write("t.csv", content[:end]))
        assert result["rows_rejected"] == 0
    assert result["rows_total"] == 200


def test_a_last_line_without_an_end_is_learned_once_the_file_is_still(classify):
    Path("t.csv").write_text(TABLE[:50].write_csv().rstrip())
    assert classify("t.csv")["rows_learned"] == 50
    assert time.time() - os.stat("t.csv").st_mtime >= 2
    result = classify(
        write("t.csv", "\n" + TABLE[50:60].write_csv(include_header=False), append=True)
    )
    assert (result["rows_learned"], result["rows_rejected"]) == (10, 0)


def test_a_record_that_is_still_being_written_waits(classify):
    classify(write("t.csv", TABLE[:40]))
    text = TABLE[:50].write_csv()
    Path("t.csv").write_text(text[:-3])
    writer = threading.Timer(1, Path("t.csv").write_text, [text[:-2]])
    writer.start()
    result = classify("t.csv")
    writer.join()
    assert result["rows_learned"] == 9 and "line 51 is unfinished" in result["notes"][0]
    result = classify(write("t.csv", text))
    assert (result["rows_total"], result["model"]["classes"]["plan"]) == (
        50,
        ["basic", "plus", "pro"],
    )


def test_a_line_that_grows_after_it_was_learned_is_reported(classify):
    classify(write("t.csv", TABLE[:50].write_csv().rstrip()))
    result = classify(
        write("t.csv", "more\n" + TABLE[50:60].write_csv(include_header=False), append=True)
    )
    assert result["rows_learned"] == 10
    assert [row["line"] for row in Store().rejects("model")] == [51]


@pytest.mark.parametrize("seed", range(3))
def test_ids_pick_out_the_unseen_rows_however_the_file_is_rewritten(classify, seed):
    random, seen = np.random.default_rng(seed), set()
    for run in range(4):
        rows = TABLE[random.integers(600, size=250)].with_columns(pl.col("spend") + run)
        result = classify(write("t.csv", rows), id="ID", checkpoint_mb=0.005)
        assert result["rows_learned"] == len(set(rows["id"]) - seen)
        seen |= set(rows["id"])
    assert result["rows_total"] == len(seen)
    assert classify("t.csv", id="id", refit=True)["rows_total"] == rows["id"].n_unique()


def test_ids_match_across_formats_and_an_empty_one_is_set_aside(classify):
    classify(write("t.csv", TABLE[:100]), id="id")
    ids = pl.when(pl.col("id") != 120).then(pl.col("id").cast(pl.Float64))
    TABLE[50:150].with_columns(ids).write_parquet("t.parquet")
    result = classify("t.parquet", id="id")
    assert (result["rows_learned"], result["rows_rejected"]) == (49, 1)


@pytest.mark.parametrize(
    "text",
    [
        TABLE[:220, ::-1].write_csv(),
        TABLE[:220].with_columns(agent=pl.lit("Ann")).write_csv(),
        TABLE[:220].rename(str.upper).write_csv(separator=";", quote_style="always"),
        TABLE[:220].write_csv(separator=";", decimal_comma=True, float_precision=4),
    ],
    ids=["reordered", "a column more", "saved otherwise", "other decimals"],
)
def test_known_rows_exported_in_another_layout_are_not_learned_again(classify, text):
    write("in/a.csv", TABLE[:200])
    classify("in")
    write("in/b.csv", text)
    with pytest.raises(InputError, match=r"b\.csv repeats some rows of .*a\.csv"):
        classify("in")
    write("in/b.csv", TABLE[200:220, ::-1].with_columns(agent=pl.lit("Ann")))
    assert classify("in")["rows_total"] == 220


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_days_that_begin_with_the_same_empty_hours_are_all_learned(learn, ending):
    def save(day, name):
        counts = np.random.default_rng(day).integers(1, 90, (24, 2)) * (np.arange(24) > 8)[:, None]
        rows = pl.DataFrame(counts, ["visits", "sales"]).with_row_index("hour")
        getattr(rows[: 20 if name == "again" else 24], f"write_{ending}")(f"in/{name}.{ending}")

    Path("in").mkdir()
    for day in range(4):
        save(day, day)
        assert learn("pca", "in")["rows_total"] == 24 * (day + 1)
    save(3, "again")
    with pytest.raises(InputError, match="repeats some rows"):
        learn("pca", "in")


def test_ids_are_known_again_as_pandas_saves_them_beside_an_empty_one(classify):
    classify(write("t.csv", TABLE[:100]), id="id")
    later = TABLE[50:150].with_columns(pl.col("id").cast(pl.Float64))
    assert classify(write("t.csv", later), id="id")["rows_learned"] == 50
