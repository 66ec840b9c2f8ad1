"""The docs' examples run, and what they name exists."""

import asyncio
import re
import sqlite3
from datetime import date, timedelta
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest

from headrace import models
from headrace.cli.learning import learning_command
from headrace.cli.main import cli
from headrace.flows.pipelines import read_project
from headrace.flows.schedules import set_aside_bad_schedules
from headrace.models import load
from headrace.models.kinds import KINDS
from headrace.reports.export import export_model
from headrace.reports.html import model_page
from headrace.storage import Store
from support import ROOT, THEMES, customers, in_ci_only, python, rows_for, tickets, write
from support.delivery import read
from support.manual import blocks, follow

PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))]
WITH_COMMANDS = [
    page
    for page in PAGES
    if "guides" not in page
    and "delivering" not in page
    and re.search(r"(?m)^headrace ", "".join(code for _, code in blocks(page)))
]


@in_ci_only
def test_the_python_examples_run():
    examples = [code for language, code in blocks("docs/python.md") if language == "python"]
    assert python("\n".join([*examples, "print(search.best_score_ > 0.8)"])).endswith("True\n")


@pytest.mark.parametrize("page", WITH_COMMANDS)
def test_the_commands_run(learn, page):
    for name in ("tickets.csv", "new.csv", "exports/1.csv"):
        write(name, tickets(200).rename({"theme": "team"}))
    sensors = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 24)), orient="row")
    for name, table in (("customers", customers(200)), ("sensors", sensors), ("today", sensors)):
        table.write_parquet(write(f"{name}.csv", table).with_suffix(".parquet"))
    printed = follow(page, write("de.wikipedia.csv", rows_for("edits", 200)[0]))
    assert page == "docs/scaling.md" or "Version 1 learned 200 new rows" in printed[0]


def test_the_project_file_is_valid():
    (code,) = [code for language, code in blocks("docs/operations.md") if language == "toml"]
    project = read_project(write("headrace.toml", code), None)
    asyncio.run(set_aside_bad_schedules(project))
    assert project.pipelines and not project.problems


def test_the_guide_to_rising_themes(learn):
    def export(week, themes):
        rows = tickets(150, week, themes).select(
            "body", Created=date(2026, 1, 5) + timedelta(7 * week)
        )
        return rows.with_row_index("Ticket ID", 150 * week)

    usual = {name: words for name, words in THEMES.items() if name != "delivery"}
    weeks = [export(week, usual if week < 4 else THEMES) for week in range(6)]
    for week in range(5):
        write(f"exports/{week}.csv", pl.concat(weeks[max(0, week - 1) : week + 1]))
    follow("docs/guides/rising-themes.md", end=1)
    write("exports/5.csv", pl.concat(weeks[4:]))
    update, *_, refit = follow("docs/guides/rising-themes.md")
    assert "learned 150 new rows; 900 rows in all" in update and "learned 900" in refit
    rising = re.findall(
        r"(?m)^ *\d+ +(.*?) +([\d.]+)% +([\d.]+)% *$", update.partition("Rising most")[2]
    )
    assert rising[0][0].split(",")[0] in THEMES["delivery"]
    assert all(float(last) > float(first) for _, first, last in rising)
    assert "Late parcels" in Path("tickets.html").read_text() and Path("themes.csv").exists()


def test_the_guide_to_customer_segments(learn):
    table = customers(900).rename({"id": "customer_id"})
    write("customers.csv", table[:600])
    follow("docs/guides/customer-segments.md")
    before = pl.read_csv("segments.csv")
    write("customers.csv", table.sort("spend"))
    update, *_, with_names = follow("docs/guides/customer-segments.md")
    both = before.join(pl.read_csv("segments.csv"), "customer_id")
    assert "learned 300 new rows; 900 rows in all" in update and "Occasional" in with_names
    assert (both["cluster"] == both["cluster_right"]).mean() > 0.95


def test_the_guide_to_churn(learn):
    table = customers(900).rename({"id": "customer_id"})
    table = table.with_columns(churned=pl.col("plan") == "basic").drop("plan")

    def night(known, last):
        rows = table[:last].with_columns(pl.when(pl.col("customer_id") <= known).then("churned"))
        with sqlite3.connect("shop.db") as connection:
            rows.to_pandas().to_sql("customers", connection, if_exists="replace", index=False)
        connection.close()
        return follow("docs/guides/churn.md"), read("sqlite:///shop.db", "churn_scores")

    _, first = night(500, 800)
    assert first["customer_id"].to_list() == list(range(501, 801))
    (update, *_), second = night(500, 850)
    assert "Nothing new" in update and "Scored 50 rows" in update and second[:300].equals(first)
    (*_, shown, _), third = night(600, 900)
    assert third["customer_id"].to_list() == list(range(601, 901))
    assert set(third["model_version"]) == {2}
    right = (first["churned"][:100].cast(pl.Int8) == table["churned"][500:600]).mean()
    assert re.search(rf"\d+-\d+ +\d+ +100 +{right:.3f} ", shown)
    assert "have proved" in Path("churn.html").read_text()


def test_the_page_on_delivering(learn):
    table = customers(200).rename({"id": "customer_id", "plan": "churned"})
    learn("classify", write("customers.csv", table), "churn", label="churned", id="customer_id")
    follow("docs/delivering.md")
    assert pl.read_parquet("scores.parquet").height == 200
    assert read("sqlite:///scores.db", "churn_scores").height == 200


def test_a_sixth_kind_is_one_file_and_two_lines(learn, monkeypatch):
    model_file, listing = [
        code for language, code in blocks("docs/architecture.md") if language == "python"
    ][:2]
    monkeypatch.setattr("headrace.models.__path__", [*models.__path__, str(Path.cwd())])
    write("outliers.py", model_file)
    with patch.dict(KINDS):
        names = {"__package__": "headrace.models", "Kind": type(KINDS["pca"])}
        exec(listing, names)
        KINDS["outliers"] = kind = eval(listing.splitlines()[-1], names)
        for seed in range(2):
            result = learn("outliers", write("t.csv", customers(200, seed), append=True))
        odd = customers(2).with_columns(spend=pl.Series([3000.0, 90_000.0]))
        assert load("model").predict(odd)["is_outlier"].to_list() == [False, True]
        assert result["rows_total"] == 400 and "Scores by version" in model_page(Store(), "model")
        assert len(export_model(Store(), "model", None, None)) == 2
        assert ["--limit"] in [option.opts for option in learning_command(kind).params]


def test_every_flag_is_real_and_every_command_is_listed():
    flags = {
        flag for command in cli.commands.values() for each in command.params for flag in each.opts
    }
    manual = "".join((ROOT / page).read_text() for page in PAGES if "performance" not in page)
    manual = re.sub(r"(?m)^(curl|prefect|dask|POLARS\S+ dask) .*", "", manual)
    named = set(re.findall(r"(?<=[` ])--[a-z][\w-]+", manual))
    assert named - flags <= {"--help", "--user", "--now"}
    reference = (ROOT / "docs" / "reference.md").read_text()
    assert [name for name in cli.commands if f"`{name}`" not in reference] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        target = (ROOT / page).parent / file if file else ROOT / page
        titles = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
        if not target.exists() or (
            anchor and anchor not in [t.lower().replace(" ", "-") for t in titles]
        ):
            broken.append(f"{file}#{anchor}")
    assert broken == []
