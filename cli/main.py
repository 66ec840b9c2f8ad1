"""The `headrace` command."""

import sys
from typing import Any

import click

from ..core.errors import HeadraceError
from ..core.own_process import collect_less
from ..core.paths import explaining
from ..core.secrets import shown
from ..models.kinds import KINDS
from .demo import demo
from .inspecting import history, list_models, rejects, show
from .learning import deploy, learning_command, run, serve
from .managing import backup, delete, drop, name, pin, promote, rollback
from .predicting import api, predict
from .sharing import export, report


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:  # it quotes what was typed in the wrong place
            message = error.format_message()
            for word in sys.argv[1:]:
                typed = word.partition("=")[2] if word.startswith("--") else word
                if (safe := shown(typed)) != typed:
                    message = message.replace(typed, safe).replace(repr(typed)[1:-1], safe)
            if message == error.format_message():
                raise
            raise click.UsageError(message, error.ctx) from None


@click.group(
    "headrace",
    cls=_Commands,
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
            api,
            report,
            export,
            name,
            promote,
            drop,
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
        with explaining():
            cli()
    except HeadraceError as error:
        from .output import complain

        complain(error)
        sys.exit(error.exit_status)
