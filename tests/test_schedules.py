import asyncio

import pytest

from headrace.flows.pipelines import read_project
from headrace.flows.schedules import set_aside_bad_schedules
from support import write


def judged(line):
    text = f'[pipelines.one]\nkind = "pca"\nsource = "t.csv"\n{line}\n'
    project = read_project(write("headrace.toml", text), None)
    asyncio.run(set_aside_bad_schedules(project))
    return project


@pytest.mark.parametrize("cron", ["@daily", "0 6 * * L5", "0 0 29 2 *"])
def test_what_prefect_can_schedule_is_taken(cron):
    project = judged(f'cron = "{cron}"\ntimezone = "Europe/Paris"')
    assert project.pipelines["one"].cron == cron and not project.problems


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("cron", "0 6 * * 5L"),
        ("cron", "0 0 30 2 *"),
        ("cron", ""),
        ("cron", 5),
        ("timezone", "Mars/Olympus"),
        ("timezone", "right/UTC"),
        ("timezone", 2),
    ],
)
def test_what_it_cannot_is_set_aside_with_its_place(key, value):
    project = judged(f"{key} = {value!r}")
    assert not project.pipelines
    assert (
        f'headrace.toml: [pipelines.one]: "{value}" will not do for {key}'
        in project.problems["one"]
    )
