"""Reports in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from ..core.blocks import Matrix, Table
from ..core.types import Json
from ..storage.records import changes_model
from .content import blocks, cell_text, headline, is_number_column, outcome, way_out
from .deliveries import delivery_outcome, proved_tables


def new_console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = max(console.width, 120)
    return console


def print_table(console: Console, table: Table) -> None:
    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    drawn.show_header = any(table.header)
    for column, name in enumerate(table.header):
        side = "right" if is_number_column(table, column) else "left"
        drawn.add_column(Text(cell_text(name)), justify=side, overflow="fold")  # type: ignore[arg-type]
    for row in table.rows:
        drawn.add_row(*(Text(cell_text(value)) for value in row))
    console.print(Text(f"\n{cell_text(table.title)}", "bold"), drawn)
    if table.caption:
        console.print(cell_text(table.caption), style="dim")


def print_version(console: Console, version: Json, brief: bool) -> None:
    console.print(Text.assemble((version["name"], "bold"), ": ", outcome(version)))
    if changes_model(version) or not brief:
        scores = ", ".join(f"{name} {cell_text(value)}" for name, value in headline(version))
        console.print(f"{scores[:1].upper()}{scores[1:]}")
        console.print(f"Measured on {version['metrics']['window']}.", style="dim")
        for block in blocks([version]):
            if isinstance(block, Table) and (block.is_brief or not brief):
                print_table(console, block)
            elif isinstance(block, Matrix) and not brief and len(block.names) <= 10:
                print_table(console, _as_table(block))
    for table in proved_tables(version.get("delivered", [])):
        print_table(console, table)
    notes = list(version["notes"])
    if version["held"] and not version["accepted"]:
        notes.append(way_out(version))
    if version["rows_rejected"]:
        notes.append(f"`headrace rejects {version['name']}` shows the rows that were set aside.")
    _print_notes(console, notes)


def print_delivery(console: Console, result: Json) -> None:
    said = cell_text(delivery_outcome(result))
    console.print(Text.assemble((result["name"], "bold"), ": ", said), soft_wrap=True)
    for table in proved_tables(result["delivered"]):
        print_table(console, table)
    _print_notes(console, result["notes"])


def _print_notes(console: Console, notes: list[str]) -> None:
    for number, note in enumerate(notes):
        console.print("\n" * (not number) + cell_text(note), style="yellow", soft_wrap=True)


def _as_table(matrix: Matrix) -> Table:
    rows = [[name, *counts] for name, counts in zip(matrix.names, matrix.counts, strict=True)]
    header = ["true \\ predicted", *(name.replace(" + ", "\n") for name in matrix.names)]
    return Table(matrix.title, header, rows)  # type: ignore[arg-type]
