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
from support import customers, real_data, write

TABLE = customers(600)
SAVERS = {
    "t.csv": lambda rows: write("t.csv", rows),
    "t.csv.gz": lambda rows: write("t.csv.gz", gzip.compress(rows.write_csv().encode())),
    "utf16.csv": lambda rows: write("utf16.csv", rows.write_csv().encode("utf-16")),
    "titled.csv": lambda rows: write(
        "titled.csv", f"Export of {len(rows)} rows\n\n{rows.write_csv()}"
    ),
    "t.jsonl": lambda rows: write("t.jsonl", rows.write_ndjson()),
    "t.json": lambda rows: write("t.json", json.dumps(rows.to_dicts(), indent=1, default=str)),
    "t.parquet": lambda rows: rows.write_parquet("t.parquet", row_group_size=170),
    "t.xlsx": lambda rows: rows.write_excel("t.xlsx"),
}


@pytest.mark.parametrize("file", SAVERS)
def test_an_export_overwritten_with_more_rows_gives_only_those(classify, file):
    for end, new in ((200, 200), (200, 0), (201, 1), (500, 299)):
        SAVERS[file](TABLE[:end])
        assert classify(file)["rows_learned"] == new
    for rows in (TABLE[:500].reverse(), TABLE[:300], TABLE[:500]):
        SAVERS[file](rows)
        assert classify(file)["version"] == 3
    SAVERS[file](TABLE.with_columns(visits=pl.when(id=250).then(99).otherwise("visits")))
    with pytest.raises(
        InputError, match=r"1 row that equals an earlier one except in visits.*--id id"
    ):
        classify(file)
    result = classify(file, id="id")
    assert (result["rows_learned"], result["rows_changed"], result["rows_total"]) == (100, 1, 600)


def test_the_same_rows_in_any_format_count_once(classify):
    rows = TABLE.with_columns(
        day=pl.date(2026, 1, 1 + pl.col("id") % 28),
        seen=pl.datetime(2026, 3, 1, pl.col("id") % 24, 30),
        share=pl.col("spend") / 7,
    )
    for number, (file, save) in enumerate(SAVERS.items()):
        save(rows[: 300 + 10 * number].sample(fraction=1, shuffle=True, seed=number))
        result = classify(file)
        assert (result["rows_total"], result["rows_changed"]) == (300 + 10 * number, 0)
    rows[:400].to_pandas().to_csv("indexed.csv")
    assert classify("indexed.csv")["rows_learned"] == 30


def test_a_saved_frame_index_does_not_tell_rows_apart(learn):
    TABLE[:300].to_pandas().to_csv("t.csv")
    learn("pca", "t.csv")
    TABLE[200:].to_pandas().to_csv("t.csv")
    assert learn("pca", "t.csv")["rows_total"] == 600


def test_a_rolling_window_and_each_days_rows(classify):
    for start, stop, new in ((0, 200, 200), (50, 250, 50), (249, 300, 50), (300, 400, 100)):
        result = classify(write("t.csv", TABLE[start:stop]))
        assert (result["rows_learned"], result["rows_repeated"]) == (new, stop - start - new)
    assert result["rows_total"] == 400
    assert classify(write("t.csv", TABLE[150:450]), mirror=True)["rows_total"] == 300
    with pytest.raises(InputError, match="no rows to learn from any more"):
        classify(write("t.csv", TABLE[:0]), mirror=True)
    assert "only 20 rows" in classify(write("t.csv", TABLE[150:170]), mirror=True)["held"]["reason"]


def test_an_export_that_was_read_while_it_was_being_written(classify):
    classify(write("t.csv", TABLE[:500]))
    classify(write("t.csv", TABLE[:100]))
    assert classify(write("t.csv", TABLE[100:], append=True))["rows_total"] == 600


@pytest.mark.parametrize("in_one_run", [False, True])
def test_a_column_that_dates_the_export_is_named(classify, in_one_run):
    write("in/1.csv", TABLE[:400].with_columns(exported_at=pl.lit("2026-01-01")))
    if not in_one_run:
        classify("in")
    write("in/2.csv", TABLE.with_columns(exported_at=pl.lit("2026-01-02")))
    with pytest.raises(InputError, match=r"except in exported_at.*--id id.*--ignore exported_at"):
        classify("in")
    assert classify("in", ignore="exported_at")["rows_total"] == 600
    with pytest.raises(InputError, match="--refit"):
        classify("in", ignore=["exported_at", "spend"])


def test_a_filled_in_label_and_a_mended_row_are_learned(classify):
    unknown = TABLE.with_columns(plan=pl.when(pl.col("id") > 200).then("plan"))
    result = classify(write("t.csv", unknown.write_csv().replace("\n300,", "\n300,x")))
    assert (result["rows_learned"], result["rows_unlabelled"]) == (399, 200)
    assert result["rows_rejected"] == 1
    assert classify(write("t.csv", TABLE))["rows_learned"] == 201


def answers(count, seed, questions):
    return pl.DataFrame(np.random.default_rng(seed).integers(1, 6, (count, questions)))


@pytest.mark.parametrize("questions", [2, 4, 6, 9])
def test_rows_that_are_equal_by_chance_all_count(learn, questions):
    for day in range(5):
        write(f"in/{day}.csv", answers(400, day, questions))
        assert learn("pca", "in")["rows_total"] == 400 * (day + 1)
    assert learn("pca", "in", "at-once")["rows_total"] == 2000
    merged = pl.concat(answers(400, day, questions) for day in range(5))
    more = pl.concat([merged, answers(100, 9, questions)]).sample(fraction=1, shuffle=True, seed=0)
    assert learn("pca", write("all.csv", more))["rows_total"] == 2100


@pytest.mark.parametrize("questions", [2, 5])
@pytest.mark.parametrize("order", [1, -1])
def test_a_window_rolls_over_rows_that_all_recur(learn, questions, order):
    rows = answers(4000, 0, questions)
    for stop in range(1000, 5000, 1000):
        window = rows[max(0, stop - 1700) : stop][::order]
        assert learn("pca", write("t.csv", window))["rows_total"] == stop


def test_shops_that_mostly_sell_nothing_are_new_each_day(learn):
    for day in range(4):
        sales = np.random.default_rng(day).poisson([0.3, 0.1], (300, 2))
        rows = pl.DataFrame(sales).with_columns(
            shop=pl.format("s{}", pl.row_index()), day=pl.date(2026, 1, 1 + day)
        )
        assert learn("pca", write("t.csv", rows))["rows_total"] == 300 * (day + 1)


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_real_table_with_equal_rows(learn, is_shuffled):
    wines = pl.read_csv(real_data("wine-quality-white.csv.gz"), infer_schema_length=None)
    wines = wines.sample(fraction=1, shuffle=is_shuffled, seed=0)
    for start in range(0, len(wines), 1000):
        result = learn("pca", write("parts.csv", wines[start : start + 1000]), "parts")
        assert result["rows_total"] == min(len(wines), start + 1000)
        result = learn("pca", write("window.csv", wines[max(0, start - 700) : start + 1000]))
        assert result["rows_total"] == min(len(wines), start + 1000)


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
    write("in/manifest.json", '{"files": ["old.csv"], "rows": 200}')
    assert classify("in")["rows_total"] == 400


@pytest.mark.parametrize("source", ["logs", "logs/t.csv"])
def test_a_log_that_is_rotated_twice_between_runs(classify, source):
    classify(write("logs/t.csv", TABLE[:100]) and source)
    write("logs/t.csv", TABLE[100:150], append=True).rename("logs/t.csv.2")
    write("logs/t.csv.1", TABLE[150:300])
    write("logs/t.csv", TABLE[300:400])
    assert classify(source)["rows_total"] == 400


@pytest.mark.parametrize("source", ["in", "in/**/*.csv", "in/*/*.csv"])
def test_a_folder_that_cannot_be_read_stops_the_run(classify, monkeypatch, source):
    write("in/a/t.csv", TABLE[:100])
    write("in/locked/t.csv", TABLE[100:])
    real = os.scandir

    def scandir(path):
        # Permissions alone would not keep root out.
        if str(path).rstrip("/").endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(InputError, match=r"Cannot read .*locked"):
        classify(source)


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
    assert learn("pca", "in")["rows_total"] == 24 * 4


def test_ids_are_known_again_as_pandas_saves_them_beside_an_empty_one(classify):
    classify(write("t.csv", TABLE[:100]), id="id")
    later = TABLE[50:150].with_columns(pl.col("id").cast(pl.Float64))
    assert classify(write("t.csv", later), id="id")["rows_learned"] == 50
