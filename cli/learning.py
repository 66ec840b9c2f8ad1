"""The commands that run flows."""

import sys
from pathlib import Path
from typing import Any

import click

from ..core.errors import HeadraceError, InputError, choices
from ..core.types import Json
from ..models.kinds import Kind
from ..models.settings import RunSettings
from .options import LocalPath, given, json_option, option_for, store_option

file_option = click.option(
    "--file",
    type=LocalPath(),
    default="headrace.toml",
    help="The project file.  [default: headrace.toml]",
)


def learn(settings: RunSettings) -> Json:
    from ..flows.one_off import run_once
    from .output import progress_bar

    with progress_bar("Starting"):
        return run_once(settings)


def learning_command(kind: Kind) -> click.Command:
    def command(as_json: bool, **values: Any) -> None:
        from .output import print_result

        print_result(learn(kind.settings.parse(given(values))), as_json)

    fields = kind.settings.model_fields
    source = fields["source"]
    default = "" if source.is_required() else f" By default {source.default}"
    options = [option_for(name, fields[name]) for name in kind.settings.in_order_of_use()[1:]]
    return json_option(
        click.Command(
            kind.name,
            callback=command,
            params=[
                click.Argument(
                    ["source"], required=source.is_required(), type=click.Path(readable=False)
                ),
                *options,
            ],
            help=f"{kind.purpose}\n\nSOURCE: {source.description}{default}\n\n"
            "Run the same command again to learn what is new.",
            short_help=kind.purpose,
            epilog=f"Example: headrace {kind.name} {kind.example}",
        )
    )


@click.command(epilog="Example: headrace run tickets")
@click.argument("names", nargs=-1)
@file_option
@store_option
@json_option
def run(names: tuple[str, ...], file: Path, store: str | None, as_json: bool) -> None:
    """Run the pipelines of headrace.toml once: those named, or all.

    A pipeline that is set to run after a named one runs too, if that one has a new live version.
    A predict pipeline does in any case.

    With --json, it prints an object if one pipeline is named, and otherwise an array.
    """
    from ..flows.pipelines import read_project
    from ..storage.records import changes_model
    from .output import complain, print_json, print_result

    project = read_project(file, store)
    known = [*project.pipelines, *project.problems]
    if not known:
        raise InputError(f"{file} is missing or has no pipelines. Add a [pipelines.NAME] table.")
    for name in set(names) - set(known):
        raise InputError(f'{file} has no pipeline "{name}". {choices(name, known, "pipelines")}')
    results, statuses = [], []
    # Those that follow another are queued when that one has had its turn.
    followers = {name for name, pipeline in project.pipelines.items() if pipeline.after}
    queue = list(names or [name for name in known if name not in followers])
    for name in queue:
        queue += [] if names else project.followers(name)
        try:
            if name in project.problems:
                raise InputError(project.problems[name])
            results.append(learn(project.pipelines[name].settings))
        except HeadraceError as error:
            complain(error, "" if name in project.problems else f"{name}: ")
            statuses.append(error.exit_status)
            continue
        if names:
            result = results[-1]
            is_new = result["kind"] != "predict" and changes_model(result) and not result["held"]
            queue += [
                each
                for each in project.followers(name)
                if each not in queue and (is_new or project.follows_every_run(each))
            ]
        if (len(names) == 1 and name == names[0]) or not as_json:
            print_result(results[-1], as_json)
    if as_json and len(names) != 1:
        print_json(results)
    sys.exit(min(statuses, default=0))


@click.command(epilog="Example: headrace deploy --work-pool models")
@click.option("--work-pool", required=True, help="The work pool whose workers have Headrace.")
@file_option
@store_option
def deploy(work_pool: str, file: Path, store: str | None) -> None:
    """Register the pipelines with your own Prefect server."""
    from ..core.telemetry import untracked
    from ..flows.pipelines import read_project

    with untracked():
        from ..flows import deploying

        for name in deploying.deploy(read_project(file, store), work_pool):
            click.echo(f"Deployed {name}.")


@click.command(epilog="Example: headrace serve --port 4300")
@click.option("--port", type=click.IntRange(0, 65535), default=4200, show_default=True)
@file_option
@store_option
def serve(port: int, file: Path, store: str | None) -> None:
    """Start the Prefect server and UI, and run the pipelines on their schedules."""
    from ..flows.server import serving

    try:
        serving.serve(file, store, port, click.echo)
    except KeyboardInterrupt:
        click.echo("Stopped.", err=True)
