"""The commands that write a model out for others."""

from pathlib import Path

import click

from .inspecting import open_store, version_option
from .options import LocalPath, complete_model, store_option


@click.command(epilog="Example: headrace report demo-topics --output topics.html")
@click.argument("name", required=False, shell_complete=complete_model)
@click.option("--output", "-o", type=LocalPath(), help="By default NAME.html.")
@store_option
def report(name: str | None, output: Path | None, store: str | None) -> None:
    """Write a model's report as one HTML file. With no name, an overview of all models."""
    from ..reports.html import model_page, overview_page
    from ..sinks.formats import written_whole

    opened, output = open_store(store), output or Path(f"{name or 'headrace'}.html")
    with written_whole(output) as file:
        page = model_page(opened, name) if name else overview_page(opened)
        file.write(page.encode())
    click.echo(f"Wrote {output}.")


@click.command(epilog="Example: headrace export demo-pca --output pca")
@click.argument("name", shell_complete=complete_model)
@click.option(
    "--output",
    "-o",
    type=LocalPath(is_folder=True),
    help="A folder. By default NAME-vN.",
)
@version_option
@store_option
def export(name: str, output: Path | None, version: int | None, store: str | None) -> None:
    """Write the live version as plain arrays, as a scikit-learn or gensim object, and its metrics."""
    from ..reports.export import export_model

    for path in export_model(open_store(store), name, version, output):
        click.echo(f"Wrote {path}.")
