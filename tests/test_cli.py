"""The real command, in its own process."""

import csv
import io
import json
import sqlite3
from pathlib import Path

import polars as pl
import pytest

from headrace.cli.main import cli
from headrace.models.kinds import KINDS
from support import customers, headrace, headrace_json, in_ci_only, python, rows_for, write
from support.servers import free_port, mock_server


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("demo"))
        return folder, headrace("demo").stdout


@pytest.fixture
def demo(demo_folder, monkeypatch):
    """Works in a folder where the demo has run, which also spares making Prefect's database."""
    monkeypatch.chdir(demo_folder[0])
    return demo_folder[1]


def prefect_rows(query):
    with sqlite3.connect(".headrace/headrace.db.d/prefect/prefect.db") as database:
        return database.execute(query).fetchall()


def test_the_demo_learns_each_kind_in_two_instalments(demo):
    assert (
        "generated sample" in demo and "Version 2 learned 2,000 new rows; 6,000 rows in all" in demo
    )
    for kind in KINDS:
        first, second = headrace_json("history", f"demo-{kind}")
        assert second["rows_total"] == first["rows_learned"] + second["rows_learned"]
        assert (second["kind"], second["live_version"]) == (kind, 2)
        assert list(second["seconds"]) == ["download", "preprocess", "train", "evaluate", "store"]
        assert f"demo-{kind}: Version 2" in headrace("show", f"demo-{kind}").stdout
    assert "live" in headrace("history", "demo-edits").stdout
    assert "served log loss" in headrace("list").stdout


def test_one_off_runs_are_recorded_whole_for_the_ui(demo):
    query = """SELECT count(*), min(task_run.state_type), max(task_run.state_type) FROM task_run
        JOIN flow_run ON flow_run.id = flow_run_id WHERE flow_run.name LIKE 'demo-%' GROUP BY flow_run_id"""
    assert prefect_rows(query) == [(5, "COMPLETED", "COMPLETED")] * 2 * len(KINDS)
    ((artifact,),) = prefect_rows(
        "SELECT data FROM artifact_collection WHERE key = 'demo-edits-report'"
    )
    assert artifact.count("data:image/png") == 3 and "Label combinations" in artifact


@in_ci_only
def test_a_private_server_prunes_old_runs(demo):
    prefect_rows(
        "UPDATE flow_run SET end_time = '2020-01-01 00:00:00.000000' WHERE name = 'demo-pca'"
    )
    Path(".headrace/headrace.db.d/prefect/pruned").unlink()
    headrace("edits", write("e.csv", rows_for("edits", 50)[0]))
    assert prefect_rows("SELECT name FROM flow_run WHERE name IN ('demo-pca', 'edits-e')") == [
        ("edits-e",)
    ]


@in_ci_only
def test_secrets_reach_no_output_and_no_stored_file(demo):
    with mock_server(lambda _: (200, {}, customers(99).write_csv())) as (address, seen):
        source = address.replace("//", "//ann:hunter2@") + "/t.csv?token=tok3n"
        done = headrace("classify", source, "--label", "plan", "--json")
    assert json.loads(done.stdout)["rows_learned"] == 99
    assert "tok3n" in seen[0].path and seen[0].headers["Authorization"] == "Basic YW5uOmh1bnRlcjI="
    stored = [path.read_bytes() for path in Path(".headrace").rglob("*") if path.is_file()]
    everything = b"".join([*stored, done.stdout.encode(), done.stderr.encode()])
    assert b"hunter2" not in everything and b"tok3n" not in everything


@in_ci_only
def test_run_takes_paths_from_the_project_file_and_a_mistake_stops_no_other_pipeline(demo):
    write("exports/a.csv", customers(99))
    write(
        "project/headrace.toml",
        'store = "../.headrace/headrace.db"\n'
        '[pipelines.broken]\nkind = "classify"\nsource = "x"\nlabel = "a"\nevery = "soon"\n'
        '[pipelines.gone]\nkind = "edits"\nsource = "nothing.csv"\n'
        '[pipelines.plans]\nkind = "classify"\nsource = "../exports/*.csv"\nlabel = "plan"\nhash-bits = 12\n',
    )
    done = headrace("run", "--file", "project/headrace.toml", "--json", status=2)
    assert [(r["name"], r["rows_learned"]) for r in json.loads(done.stdout)] == [("plans", 99)]
    errors = [line for line in done.stderr.splitlines() if line.startswith("Error")]
    assert (
        "no file or folder" in errors[0] and '[pipelines.broken]: "soon" will not do' in errors[1]
    )
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["show", "demo-edit"], 'Did you mean "demo-edits"'),
        (["show", "demo-edits", "--version", "9"], "no version 9"),
        (["list", "--store", "typo.db"], "no store at"),
        (["edits", "x.csv", "--seed", "many"], '"many" will not do for seed'),
        (["predict", "demo-edits", "x.csv"], "no file or folder"),
    ],
)
def test_mistakes_get_one_message_and_status_2(demo, arguments, message):
    done = headrace(*arguments, status=2)
    assert message in done.stderr and (done.stderr.count("\n"), done.stdout) == (1, "")


def test_a_prefect_server_that_is_down_is_named(demo):
    done = headrace(
        "edits", "x.csv", status=1, PREFECT_API_URL=f"http://127.0.0.1:{free_port()}/api"
    )
    assert "unset PREFECT_API_URL" in done.stderr and "Traceback" not in done.stderr


def test_predict_writes_each_format_and_no_formula(learn):
    table = customers(200).with_columns(
        pl.col("plan").replace("pro", "=cmd()"), id=pl.format("@{}", "id")
    )
    learn("classify", write("t.csv", table), label="plan")
    write("new.csv", table[:50].write_csv().replace(str(table["spend"][3]), "abcd"))
    done = headrace("predict", "model", "new.csv")
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert [row["id"] for row in rows] == [f"'@{n}" for n in range(1, 51)]
    assert {row["plan"] for row in rows} == {"basic", "plus", "'=cmd()", ""}
    assert "new.csv line 5" in done.stderr
    for name in ("p.parquet", "p.jsonl"):
        headrace("predict", "model", "new.csv", "--output", name)
    assert pl.read_parquet("p.parquet").equals(pl.read_ndjson("p.jsonl"))
    assert "=cmd()" in pl.read_parquet("p.parquet")["plan"]


def test_reading_and_predicting_import_no_more_than_they_need(demo):
    def imported(arguments):
        code = f"import sys; from headrace.cli.main import cli; cli({arguments}, standalone_mode=False)"
        return set(python(code + "; print(*sys.modules)").splitlines()[-1].split())

    assert not imported(["show", "demo-edits"]) & {"numpy", "prefect", "alembic"}
    predicting = imported(["predict", "demo-edits", ".headrace/headrace.db.d/demo/edits.csv"])
    assert "numba" in predicting and not predicting & {"prefect", "sklearn"}


def test_every_command_has_help_with_an_example():
    for name, command in cli.commands.items():
        assert command.help and command.epilog.startswith(f"Example: headrace {name}")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("sh", "plain,show"),
        ("pca x --whi", "plain,--whiten"),
        ("show demo-t", "plain,demo-topics"),
        ("pca da", "file,da"),
    ],
)
def test_the_shell_completes_commands_flags_models_and_files(demo, typed, offered):
    asked = {"COMP_WORDS": f"headrace {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert headrace(_HEADRACE_COMPLETE="bash_complete", **asked).stdout.split() == [offered]
