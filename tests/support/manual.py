"""Follows a page of the docs, in this process, without Prefect."""

import io
import re
import shlex
from contextlib import redirect_stdout
from unittest.mock import patch

from click.testing import CliRunner

from headrace.cli.main import cli
from headrace.engine.scoring.steps import ScoringSteps
from headrace.engine.steps import Steps

from . import ROOT, write

# These have tests of their own, with the servers that they need. Here they are only parsed.
_NEEDS_SERVERS = re.compile(r"headrace (serve|deploy|api)|--dask|--engine h2o|postgresql://")


def blocks(page):
    return re.findall(r"(?s)```(\w*)\n(.*?)```", (ROOT / page).read_text())


def follow(page, wiki=None, first=0, end=None):
    """What each command and Python block printed. `wiki` stands in for the one that it names."""
    printed = []
    for language, code in blocks(page)[first:end]:
        code = code.replace("de.wikipedia.org", str(wiki)).replace("edits-de.wikipedia", "edits-de")
        if language == "toml":
            write("headrace.toml", code)
        elif language == "python":
            with redirect_stdout(output := io.StringIO()):
                exec(code, {"__name__": "example"})
            printed.append(output.getvalue())
        elif language == "sh":
            printed += [_run(line) for line in code.splitlines() if line.startswith("headrace")]
    return printed


def _without_prefect(settings):
    return (ScoringSteps if settings.kind == "predict" else Steps)().run(settings)


def _run(line):
    command, _, file = line.partition(" > ")
    _, name, *arguments = shlex.split(command, comments=True)
    if _NEEDS_SERVERS.search(line):
        cli.commands[name].make_context(name, arguments)
        return ""
    with patch("headrace.flows.one_off.run_once", _without_prefect):
        result = CliRunner(env={"COLUMNS": "200"}).invoke(
            cli, [name, *arguments], catch_exceptions=False
        )
    assert result.exit_code == 0, result.output
    if file:
        write(file, result.stdout)
    return result.stdout
