"""Files as people save them, and bad input."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
import zipfile
from compression import zstd
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from headrace.core.errors import InputError
from headrace.models import load
from headrace.sources import limits
from headrace.sources.columns.column import Column
from headrace.sources.delivery import Layout, Look, Piece
from headrace.sources.download import download
from headrace.sources.formats import parse_wide
from headrace.sources.options import SourceOptions
from headrace.sources.reader import group_pieces, read_chunk
from headrace.storage import Store
from support import customers, write

TABLE = customers(80)
CLEAN = TABLE.write_csv()
TYPES = {"spend": "number", "visits": "number", "city": "text", "member": "flag", "note": "text"}


def read(source, types=TYPES, **options):
    scratch = Path("scratch")
    scratch.mkdir(exist_ok=True)
    delivery = download(SourceOptions(source=str(source), **options), scratch, Look({}))
    pieces = delivery.pieces
    columns = [Column(*pair) for pair in types.items()]
    chunks = [read_chunk(group, columns) for group in group_pieces(pieces)]
    rows = [row for chunk in chunks for row in chunk.frame.filter(chunk.good()).rows()]
    return rows, [(row["line"], row["reason"]) for chunk in chunks for row in chunk.rejects()]


def spelled(spend=str, member=str, separator=","):
    columns = {"spend": map(spend, TABLE["spend"]), "member": map(member, TABLE["member"])}
    return TABLE.with_columns(pl.Series(k, list(v)) for k, v in columns.items()).write_csv(
        separator=separator
    )


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(f"{name}.csv", text)
    return buffer.getvalue()


HEADER, BODY = CLEAN.split("\n", 1)
SAVED = {
    "tabs.tsv": TABLE.write_csv(separator="\t"),
    "tabs.txt": TABLE.write_csv(separator="\t"),
    "pipes.csv": TABLE.write_csv(separator="|"),
    "semicolons.csv": TABLE.write_csv(separator=";"),
    "decimal-commas.csv": TABLE.write_csv(separator=";", decimal_comma=True),
    "german.csv": spelled(lambda n: f"{n:,.2f}".translate({44: 46, 46: 44}), separator=";"),
    "french.csv": spelled(lambda n: f"{n:,.2f} €".translate({44: 0x202F, 46: 44}), separator=";"),
    "thousands.csv": spelled(lambda n: f"${n:,.2f}"),
    "spaces.csv": spelled(lambda n: f" {n} ", lambda flag: " Yes" if flag else "NO "),
    "ones.csv": spelled(member=lambda flag: str(int(flag))),
    "all-quoted.csv": TABLE.write_csv(quote_style="always"),
    "mark.csv": CLEAN.encode("utf-8-sig"),
    "utf-16.csv": CLEAN.encode("utf-16"),
    "utf-16-be.csv": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "returns.csv": CLEAN.replace("\n", "\r"),
    "title.csv": f"Customers, by plan\nExported 2026-01-05\n\n{CLEAN}",
    "padded-title.csv": f"Customers,,,,,,\n,,,,,,\n{CLEAN}",
    "excel-hint.csv": "sep=;\n" + TABLE.write_csv(separator=";"),
    "empty-rows.csv": CLEAN.replace("basic\n", "basic\n\n,,,,,,\n") + "\n\n",
    "header-case.csv": HEADER.upper().replace(",", " , ") + "\n" + BODY,
    "joined.csv": TABLE[:40].write_csv() + TABLE[40:].write_csv(),
    "no-last-line-end.csv": CLEAN.rstrip(),
    "reordered.csv": TABLE.select(reversed(TABLE.columns)).write_csv(),
    "t.csv.gz": gzip.compress(CLEAN.encode()),
    "t.csv.bz2": bz2.compress(CLEAN.encode()),
    "t.csv.xz": lzma.compress(CLEAN.encode()),
    "t.csv.zst": zstd.compress(CLEAN.encode()),
    "t.zip": zipped(a=TABLE[:30].write_csv(), b=TABLE[30:].write_csv()),
    "t.jsonl": TABLE.write_ndjson(),
    "strings.jsonl": TABLE.cast(pl.String).rename(str.title).write_ndjson(),
    "t.json": TABLE.write_json(),
    "wrapped.json": json.dumps({"count": 80, "rows": TABLE.to_dicts()}),
    "no-ending": TABLE.write_ndjson(),
}


@pytest.mark.parametrize("name", SAVED)
def test_gives_the_clean_files_rows(name):
    assert read(write(name, SAVED[name])) == (TABLE[list(TYPES)].rows(), [])


def test_binary_formats():
    TABLE.write_parquet("t.parquet")
    TABLE.write_excel("t.xlsx", position="A3")
    assert read("t.parquet") == read("t.xlsx") == (TABLE[list(TYPES)].rows(), [])
    np.save("t.npy", np.asfortranarray(np.arange(12, dtype=">i2").reshape(4, 3)))
    assert read("t.npy", {"column1": "number", "column3": "number"})[0] == [
        (0, 2),
        (3, 5),
        (6, 8),
        (9, 11),
    ]


def test_a_file_with_no_header_keeps_its_first_row():
    assert read(write("t.csv", BODY), {"column2": "number"})[0] == TABLE[["spend"]].rows()
    words = write("w.csv", "ham,see you\nspam,win now\nham,on my way\n")
    assert len(read(words, {"column1": "text"})[0]) == 3
    years = write("y.csv", "country,2024,2025\nPeru,5,6\nChad,7,9\n")
    assert read(years, {"2025": "number"})[0] == [(6,), (9,)]


def test_documents_and_lines():
    write("docs/tea/1.txt", "Green,\nor black.")
    write("docs/coffee/2.txt", "Très fort, s'il vous plaît, et sans crème.".encode("cp1252"))
    expected = [
        ("coffee", "Très fort, s'il vous plaît, et sans crème."),
        ("tea", "Green,\nor black."),
    ]
    assert read("docs", {"folder": "text", "text": "text"})[0] == expected
    lines = write("l.txt", "One, and two.\n\nThree\r\nFour, five, six")
    assert read(lines, {"text": "text"})[0] == [
        ("One, and two.",),
        ("",),
        ("Three",),
        ("Four, five, six",),
    ]


def test_an_accent_far_into_a_windows_file_is_found():
    rows = "a,b\n" + "1,plain\n" * 50_000 + "2,déjà vu à Besançon\n"
    assert read(write("t.csv", rows.encode("cp1252")), {"b": "text"})[0][-1] == (
        "déjà vu à Besançon",
    )
    greek = write("g.csv", "a,b\n1,καλημέρα\n".encode("cp1253"))
    assert read(greek, {"b": "text"}, encoding="cp1253")[0] == [("καλημέρα",)]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Größe, “naïve” – 5 €"),
        ("cp1251", "Съешь же ещё этих мягких французских булок"),
        ("cp1250", "Zażółć gęślą jaźń, Łódź i Świętokrzyskie"),
        ("cp932", "これは日本語の文章です。東京と大阪。"),
        ("utf-8", "é;é;é §± \x1b"),
    ],
)
def test_encodings_are_told_apart(encoding, text):
    path = write("t.tsv", f"a\tb\n1\t{text}\n".encode(encoding))
    assert read(path, {"b": "text"})[0] == [(text,)]


def test_an_ambiguous_decimal_mark_is_not_guessed():
    path, types = write("t.csv", "a;b\nx;1,234\ny;12\n"), {"b": "number"}
    with pytest.raises(InputError, match=r'"b" holds "1,234".*--decimal'):
        read(path, types)
    assert read(path, types, decimal="comma")[0] == [(1.234,), (12,)]
    assert read(path, types, decimal="point")[0] == [(1234,), (12,)]


def test_text_cells_have_no_say_in_the_decimal_mark():
    path = write("t.csv", 'a,b\n"1,5",7\nword,"2,154"\nword,3\nword,4\n')
    assert read(path, {"b": "number"})[0] == [(7,), (2154,), (3,), (4,)]


@pytest.mark.parametrize("seed", range(8))
def test_any_cells_read_back_as_pythons_csv_module_wrote_them(seed):
    random = np.random.default_rng(seed)
    alphabet = ["a", "é", ",", '"', "\n", "\r\n", ";", "b "]
    rows = [
        (n, *("".join(random.choice(alphabet, random.integers(5))) for _ in "bc"))
        for n in range(300)
    ]
    csv.writer(text := io.StringIO()).writerows([("a", "b", "c"), *rows])
    types = {"a": "number", "b": "text", "c": "text"}
    found, rejects = read(write("t.csv", text.getvalue()), types, checkpoint_mb=0.0003)
    assert ([(a, b or "", c or "") for a, b, c in found], rejects) == (rows, [])


def test_bad_rows_are_named_by_line():
    lines = [
        '1,"two\nlines"',
        "abcd,x",
        "3",
        "4,x,extra",
        "",
        "inf,x",
        "n/a,x",
        '7,a 5" disk',
        "8,x",
    ]
    rows, rejects = read(
        write("t.csv", "Title\na,b\n" + "\n".join(lines) + "\n"), {"a": "number", "b": "text"}
    )
    assert rows == [(1, "two\nlines"), (None, "x"), (7, 'a 5" disk'), (8, "x")]
    assert [line for line, _ in rejects] == [5, 6, 7, 9]
    assert rejects[0][1] == 'column "a" holds "abcd", expected a finite number'
    lines = ['{"a": {"b": 1}}', "", '{"a": {"b": "x"}}', '{"a": ', "[1]", '{"a": {"b": NaN}}']
    rows, rejects = read(write("t.jsonl", "\n".join(lines) + "\n"), {"a.b": "number"})
    assert (rows, [line for line, _ in rejects]) == ([(1,), (None,)], [3, 4, 5])


def test_a_stray_word_deep_in_a_file_is_set_aside_and_retypes_nothing(classify):
    table = customers(300_000).with_columns(pl.col("spend").cast(pl.String))
    table[250_000, "spend"] = "abcd"
    result = classify(write("t.csv", table))
    assert (result["rows_learned"], result["rows_rejected"]) == (299_999, 1)
    assert "spend" in result["model"]["columns"]["numbers"]
    (reject,) = Store().rejects("model")
    assert (Path(reject["file"]).name, reject["line"]) == ("t.csv", 250_002)


def test_many_bad_rows_or_a_missing_column_commit_nothing(classify):
    classify(write("in/a.csv", TABLE))
    more = customers(100, 1, 100)
    write(
        "in/b.csv",
        more.with_columns(spend=pl.when(pl.col("id") > 150).then(pl.lit("x")).otherwise("spend")),
    )
    with pytest.raises(InputError, match=r"49 of 100 new rows are bad.*b\.csv line 53"):
        classify("in")
    with pytest.raises(InputError, match=r'b\.csv has no column "visits"'):
        write("in/b.csv", more.drop("visits"))
        classify("in")
    with pytest.raises(InputError, match='no column "visits"'):
        load("model").predict(more.drop("visits"))
    write("in/b.csv", more)
    assert (classify("in")["rows_total"], Store().rejects("model")) == (180, [])


REFUSED = {
    "wide.csv": (lambda: ",".join(map(str, range(100_001))) + "\n", "100,001 columns"),
    "long.csv": (lambda: 'a,b\n1,2\n3,"' + "x" * (limits.MAX_RECORD_BYTES + 9), "line 3.*16 MiB"),
    "open-quote.csv": (lambda: 'a,b\n1,2\n3,"x\n4,y\n5,z\n', "line 3: a quote opens"),
    "deep.json": (lambda: "[" * 100_000, "nests deeper"),
    "deep.jsonl": (lambda: '{"a":' * 50 + "1" + "}" * 50 + "\n", "nests deeper"),
    "bomb.csv.zst": (lambda: zstd.compress(bytes(300 << 20)), "expands to over"),
    "twice.csv": (lambda: "a,a\n1,2\n", '2 columns named "a"'),
    "login.csv": (lambda: "<!DOCTYPE html>\n<p>Log in, please</p>\n", "web page"),
    "cut.parquet": (lambda: b"PAR1 and no more", "cannot be read"),
    "picture.csv": (lambda: bytes(range(256)) * 50, "not text"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refused_with_the_reason(name):
    make, reason = REFUSED[name]
    with pytest.raises(InputError, match=reason):
        read(write(name, make()), {"a": "text"})


@pytest.mark.parametrize("seed", range(12))
def test_a_wide_table_reads_as_a_narrow_one_does(monkeypatch, seed):
    random = np.random.default_rng(seed)
    separator, mark = [(",", "."), (";", ",")][seed % 2]
    odd = [
        "",
        "NA",
        "yes",
        "oops",
        "1e400",
        " 7 ",
        "$3",
        '"8"',
        "nan",
        '"a\nb"',
        f'"x{separator}y"',
    ]
    cells = np.char.replace(random.normal(size=(40, 9)).round(2).astype(str), ".", mark).astype(
        object
    )
    cells[random.random(cells.shape) < 0.02 * seed] = None
    rows = [[random.choice(odd) if cell is None else cell for cell in row] for row in cells]
    block = "".join(separator.join(row) + "\r\n"[seed % 3 > 0 :] for row in rows).encode()
    layout = Layout("csv", tuple("abcdefghi"), separator, "point" if mark == "." else "comma")
    piece = Piece("t.csv", str(write("t.csv", block)), layout, 0, len(block), 2, block.count(b"\n"))
    columns = [Column(name, "number", takes_flags=name == "g") for name in "gabchi"] + [
        Column("d", "text")
    ]
    narrow = read_chunk([piece], columns)
    monkeypatch.setattr(parse_wide, "_LEAST_COLUMNS", 1)
    wide = read_chunk([piece], columns)
    assert wide.matrix is not None and wide.rejects() == narrow.rejects()
    np.testing.assert_equal(wide.numbers(list("gabchi")), narrow.numbers(list("gabchi")))
    assert wide.frame["d"].equals(narrow.frame["d"])


def test_files_with_one_header_each_have_their_own_decimal_mark(learn):
    write("in/1.csv", "x,y\n1.5,1\n2.5,2\n")
    write("in/2.csv", 'x,y\n"3,5",3\n"4,5",4\n')
    assert learn("pca", "in")["rows_total"] == 4 and load("model").arrays()["mean"][0] == 3


def test_a_file_that_was_ascii_may_go_on_in_a_code_page(classify):
    classify(write("t.csv", TABLE.filter(city="Oslo")))
    more = customers(60, 1).write_csv(include_header=False).encode("cp1252")
    result = classify(write("t.csv", more, append=True))
    assert (result["rows_learned"], result["rows_rejected"]) == (60, 0)


def means():
    return load("model").arrays()["mean"].tolist()


def test_among_decimal_commas_a_point_groups_thousands_unless_it_cannot():
    text = "count;price;latitude\n" + "1.200;3,50;52.52\n850;4,25;48.137\n2.400;7,75;50.1\n" * 3
    text += "".join(f"{n};{n},5;{n}\n" for n in range(20))
    types = dict.fromkeys(["count", "price", "latitude"], "number")
    for options in ({}, {"decimal": "comma"}):
        rows, bad = read(write("t.csv", text), types, **options)
        assert (rows[:2], bad) == ([(1200, 3.5, 52.52), (850, 4.25, 48.137)], [])


@pytest.mark.parametrize("separator", ",;\t")
def test_a_file_that_does_not_show_its_decimal_mark_has_that_of_the_first_run(learn, separator):
    def save(name, *rows):
        lines = [("kg", "price"), *rows]
        return write(name, "".join(separator.join(f'"{c}"' for c in row) + "\n" for row in lines))

    save("in/a.csv", ("1,250", "12"))
    save("in/b.csv", ("2,5", "14,5"), ("3,750", "11,5"))
    learn("pca", "in")
    assert means() == pytest.approx([2.5, 38 / 3])
    save("in/c.csv", ("4,500", "1.002"))
    learn("pca", "in")
    assert means() == pytest.approx([3, 260])
    model = load("model")
    expected = model.predict([{"kg": 1.25, "price": 12}])
    assert model.predict([{"kg": "1,250", "price": "12"}]).equals(expected)
    assert next(model.predict_source("in/a.csv"))[0].equals(expected)


@pytest.mark.parametrize(("separator", "width"), [(",", 3), ("\t", 3), (";", 3), ("\t", 600)])
def test_decimal_commas_may_begin_far_down(learn, separator, width):
    X = np.random.default_rng(0).uniform(1, 90, (200, width)).round(2)
    X[:70] = X[:70].round()
    text = pl.DataFrame(X).write_csv(separator=separator, decimal_comma=True).replace(',0"', '"')
    learn("pca", write("t.csv", re.sub(rf",0(?=[{separator.strip(',')}\n])", "", text)))
    assert means() == pytest.approx(X.mean(axis=0))


def test_one_slip_does_not_turn_thousands_into_decimals(learn):
    rows = [f'"{1 + n % 9},250",{n % 7}\n' for n in range(180)]
    result = learn(
        "pca", write("t.csv", "".join(["price,n\n", *rows[:90], '"1,25",3\n', *rows[90:]]))
    )
    assert (result["rows_rejected"], means()[0]) == (1, pytest.approx(5250))


def test_wavelengths_name_columns_but_rows_that_all_rise_are_data(learn):
    X = np.random.default_rng(0).uniform(1, 900, (30, 20)).round(1)
    spectra = pl.DataFrame(X, [str(400 + 2.5 * n) for n in range(20)])
    assert learn("pca", write("a.csv", spectra), "a")["model"]["columns"] == spectra.columns
    rising = pl.DataFrame(X.cumsum(axis=1)).write_csv(include_header=False)
    assert learn("pca", write("b.csv", rising), "b")["rows_total"] == 30


def test_a_utf16_file_with_a_header_alone_has_no_rows():
    write("in/a.csv", HEADER.encode("utf-16"))
    write("in/b.csv", CLEAN)
    assert read("in") == read("in/b.csv")


def test_files_in_one_code_page_share_a_note(classify):
    for number in range(3):
        write(
            f"in/{number}.csv",
            f"city,plan\nBesançon,basic\nOrléans {number},pro\n".encode("cp1252"),
        )
    [note] = [note for note in classify("in")["notes"] if "cp1252" in note]
    assert "0.csv was read as cp1252, like 2 more" in note


@pytest.mark.parametrize("order", [1, -1])
def test_coordinates_keep_their_points_among_decimal_commas_in_any_order(learn, order):
    X = np.random.default_rng(0).uniform(10, 90, (200, 4)).round(3)
    X[:, 2:] = X[:, 2:].round(2)
    rows = [[*map(str, row[:2]), *(str(x).replace(".", ",") for x in row[2:])] for row in X]
    lines = (";".join(row[::order]) + "\n" for row in [["lat", "lon", "price", "kg"], *rows])
    learn("pca", write("t.csv", "".join(lines)))
    assert means() == pytest.approx(X.mean(axis=0)[::order])


def test_between_tabs_whole_numbers_put_three_decimals_in_doubt(learn):
    with pytest.raises(InputError, match="--decimal"):
        learn("pca", write("a.tsv", "x\ty\n884\t1\n2.201\t5\n1.307\t3\n"))
    learn("pca", write("b.tsv", "x\ty\n8.840\t1\n2.201\t5\n1.307\t3\n"))
    assert means() == pytest.approx([4.116, 3])


def test_dates_and_keys_that_are_written_as_numbers_are_not_measurements(learn):
    random = np.random.default_rng(0)
    bounds = {
        "day": (20260101, 20260129),
        "created_at": (17e8, 18e8),
        "CustomerNo": (1e4, 1e6),
        "revenue": (17e8, 18e8),
        "visitors": (19e6, 21e6),
    }
    rows = pl.DataFrame({name: random.integers(*pair, 50) for name, pair in bounds.items()})
    assert learn("pca", write("t.csv", rows))["model"]["columns"] == ["revenue", "visitors"]


@pytest.mark.parametrize("number", [pl.Int64, pl.Float64])
def test_padded_labels_are_known_again_without_their_zeros(learn, number):
    rows = pl.DataFrame({"x": np.linspace(0, 1, 90), "code": ["01", "02", "10"] * 30})
    learn("classify", write("in/a.csv", rows[:60]), label="code")
    write("in/b.csv", rows[60:].with_columns(pl.col("code").cast(number)))
    learn("classify", "in", label="code")
    chances = [name for name in load("model").predict(rows).columns if name.startswith("p_")]
    assert [name[-2:] for name in chances] == ["01", "02", "10"]


@pytest.mark.parametrize(
    "totals", ["Total,{},{}\n", '"Grand Total:","{}","{}"\r\n,,\r\n', "SUM,{},{}"]
)
def test_a_row_of_totals_is_left_out_and_may_move_down(learn, totals):
    X = np.random.default_rng(0).uniform(1, 90, (40, 2)).round(2)
    for count in (30, 40):
        rows = "".join(f"north,{x},{y}\n" for x, y in X[:count])
        result = learn("pca", write("t.csv", f"shop,x,y\n{rows}{totals.format(*X[:count].sum(0))}"))
        assert result["rows_total"] == count and "row of totals" in str(result["notes"])
    assert means() == pytest.approx(X.mean(axis=0))


@pytest.mark.parametrize(
    "rows", ["Total,1\nShell,2\nTotal,3\n", "BP,1\nShell,2\nTotal Energies,3\n"]
)
def test_total_may_be_a_name(rows):
    assert read(write("t.csv", f"brand,x\n{rows}"), {"x": "number"})[0] == [(1,), (2,), (3,)]
