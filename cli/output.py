"""Results on standard output; progress and complaints on standard error."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import click

from ..core.progress import watcher
from ..core.types import Json
from ..reports.content import cell_text
from ..reports.terminal import new_console, print_delivery, print_version


def print_json(value: object) -> None:
    click.echo(json.dumps(value))


def print_result(result: Json, as_json: bool) -> None:
    if not as_json:
        if result["kind"] == "predict":
            print_delivery(new_console(), result)
        else:
            print_version(new_console(), result, brief=True)
        return
    for note in result["notes"]:
        warn(note)
    print_json(result)


def warn(message: object) -> None:
    click.echo(cell_text(str(message)), err=True)


def complain(error: Exception, place: str = "") -> None:
    warn(f"Error: {place}{error}")
    for note in getattr(error, "__notes__", ()):
        warn(note)


@contextmanager
def progress_bar(first_stage: str) -> Iterator[None]:
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    console = new_console(stderr=True)
    if not console.is_terminal:
        yield
        return
    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(first_stage, total=None)

        def show(stage: str, done: float, total: float | None) -> None:
            bar.tasks[0].total = total  # update() takes None to mean "unchanged"
            label = stage if total or not done else f"{stage}: {done:,.0f}"
            bar.update(task, description=label, completed=min(done, (total or 0) * 0.999))

        token = watcher.set(show)
        try:
            yield
        finally:
            watcher.reset(token)
