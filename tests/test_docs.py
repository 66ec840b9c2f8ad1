"""The docs' examples run, and what they name exists."""

import re
import shlex

import pytest

from headrace.cli.main import cli
from headrace.flows.pipelines import read_project
from support import ROOT, python, write

PAGES = {
    path.name: path.read_text() for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
}


def blocks(language):
    return [
        code for text in PAGES.values() for code in re.findall(f"(?s)```{language}\n(.*?)```", text)
    ]


def test_the_python_examples_run():
    python("\n".join(blocks("python")))
    assert len(blocks("python")) == 3


def test_the_project_file_is_valid():
    for code in blocks("toml"):
        project = read_project(write("headrace.toml", code.replace("${MAIL_PASSWORD}", "x")), None)
        assert project.pipelines and not project.problems


def test_every_command_parses_and_every_command_and_flag_is_real():
    lines = [
        line for code in blocks("sh") for line in code.splitlines() if line.startswith("headrace")
    ]
    assert len(lines) > 15
    for line in lines:
        _, name, *arguments = shlex.split(line, comments=True)
        cli.commands[name].make_context(name, arguments)
    flags = {
        flag for command in cli.commands.values() for each in command.params for flag in each.opts
    }
    manual = "".join(text for name, text in PAGES.items() if name != "performance.md")
    manual = re.sub(r"(?m)^prefect .*", "", manual)
    named = set(re.findall(r"(?<=[` ])--[a-z][\w-]+", manual))
    assert named - flags <= {"--help", "--user", "--now"}
    assert [name for name in cli.commands if f"`{name}`" not in PAGES["reference.md"]] == []


@pytest.mark.parametrize("name", sorted(PAGES))
def test_links_lead_somewhere(name):
    folder = ROOT if name == "README.md" else ROOT / "docs"
    targets = re.findall(r"\]\((?!http)([^)#]+)", PAGES[name])
    assert [target for target in targets if not (folder / target).exists()] == []
