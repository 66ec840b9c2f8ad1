"""Opens the output that an address names, unless it is something that Headrace reads."""

import os
import re
from pathlib import Path, PurePath

from ...core.errors import InputError
from ...core.secrets import identity
from ...core.urls import is_database, split_url
from ...sinks.base import Sink
from ...sources.addresses import anchored, source_type


def open_sink(output: str, table: str | None, owner: str, store: str) -> Sink:
    """`output` is concealed. `table` is needed for a database, and `owner` tells whose it is."""
    if is_database(output):
        from ...sinks.tables import TableSink

        if _file_of(output) == os.path.realpath(store):
            raise InputError(f"{identity(output)} is Headrace's own store. Choose another output.")
        assert table
        return TableSink(output, table, owner)
    from ...sinks.files import FileSink

    return FileSink(Path(anchored(output, os.getcwd())))


def table_of(output: str, named: str | None, default: str) -> str | None:
    if is_database(output):
        return named or re.sub(r"\W", "_", default)
    if "://" in output:
        raise InputError(
            f"{identity(output)} is a URL, and no database. Name a database, or a file on this machine."
        )
    if named:
        raise InputError(
            f'{identity(output)} is a file, so it has no table "{named}". Leave the output table '
            "out, or name a database, as in sqlite:///scores.db."
        )
    return None


def refuse_own_source(
    output: str, table: str | None, source: str, reads: str | None, whose: str = "the source"
) -> None:
    """`reads` is the source's table or query."""
    if table and is_database(source):
        name = re.escape(table.rpartition(".")[2])
        is_read = re.search(rf"(?i)(^|\b(from|join)\s|[.,(])\s*[\"`\[]?{name}(?!\w)", reads or "")
        if is_read and _database_of(source) == _database_of(output):
            raise InputError(
                f'The table "{table}" is read by {whose}, so it cannot take the scores. Choose '
                "another output table."
            )
    elif source_type(source) == "files" and (path := _file_of(output)):
        pattern = os.path.realpath(anchored(source, os.getcwd()))
        # A database's file in a folder is not among the folder's tables.
        is_inside = not table and PurePath(path).is_relative_to(pattern)
        if is_inside or path == pattern or PurePath(path).full_match(pattern):
            raise InputError(
                f"{identity(output)} would be part of {whose}, {source}. Choose an output outside it."
            )


def _file_of(address: str) -> str | None:
    if "://" not in address:
        return os.path.realpath(os.path.expanduser(address))
    found = re.match(r"sqlite[\w+]*:///([^?]+)", address)
    return os.path.realpath(found[1]) if found else None


def _database_of(address: str) -> str:
    """Whatever the login and the driver."""
    return _file_of(address) or split_url(identity(address)).rest.partition("?")[0]
