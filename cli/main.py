"""The `headrace` command."""

import sys

import click

from ..core.errors import HeadraceError
from ..core.own_process import collect_less
from ..models.kinds import KINDS
from .demo import demo
from .inspecting import history, list_models, rejects, show
from .learning import deploy, learning_command, run, serve
from .managing import backup, delete, name, pin, promote, rollback
from .predicting import predict
from .sharing import export, report


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    "headrace",
    cls=_InOrder,
    commands=[
        demo,
        *map(learning_command, KINDS.values()),
        *(
            run,
            serve,
            deploy,
            list_models,
            show,
            history,
            rejects,
            predict,
            report,
            export,
            name,
            promote,
            rollback,
            pin,
            backup,
            delete,
        ),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Example: headrace demo",
)
@click.version_option(package_name="headrace")
def cli() -> None:
    """Keep machine-learning models up to date on data that keeps arriving."""


def main() -> None:
    collect_less()
    try:
        cli()
    except HeadraceError as error:
        from .output import complain

        complain(error)
        sys.exit(error.exit_status)
