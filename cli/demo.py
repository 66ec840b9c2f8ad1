"""`headrace demo`: each kind of model learns a small data set in two instalments."""

import os
from pathlib import Path

import click

from ..core.secrets import shown
from ..models.kinds import KINDS
from .learning import learn
from .options import store_option


@click.command(epilog="Example: headrace demo")
@store_option
def demo(store: str | None) -> None:
    """Try each kind of model on a small data set. Needs no network."""
    from ..storage import Store
    from .demo_data import DEMOS
    from .output import print_result

    opened = Store(store)
    folder = opened.workspace.folder("demo")
    for kind, about, make_rows, options in DEMOS:
        name, path, rows = f"demo-{kind}", Path(folder, f"{kind}.csv"), make_rows()
        click.secho(f"\n== {kind}: {about}", bold=True)
        values = options | {"source": path, "name": name, "store": store}
        half = rows.height * 2 // 3
        click.echo(f"\nThe file starts with {half:,} rows.")
        rows.head(half).write_csv(path)
        print_result(
            learn(KINDS[kind].settings.parse(values | {"refit": name in opened.names()})), False
        )
        click.echo(f"\nThen {rows.height - half:,} are appended, and the same command runs again.")
        with path.open("ab") as file:
            rows.slice(half).write_csv(file, include_header=False)
        print_result(learn(KINDS[kind].settings.parse(values)), False)
    where = f" --store {shown(store)}" if store else ""
    click.echo(
        f"\nNext:\n  headrace list{where}\n  headrace show demo-edits{where}\n"
        f"  headrace predict demo-edits {os.path.relpath(folder)}/edits.csv{where}\n"
        f"  headrace report demo-topics{where}\n  headrace serve{where}"
    )
