"""Opening the database, bringing its schema up to date, and its transactions."""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, create_engine, inspect, text
from sqlalchemy.exc import DBAPIError

from ..core.errors import InputError, StoreError
from ..core.types import Json
from .tables import REVISION
from .workspace import Workspace

_BUSY_SECONDS = 120


class Database:
    def __init__(self, location: str) -> None:
        self.location = location
        self._engine = create_engine(
            URL.create("sqlite", database=location),
            poolclass=NullPool,
            # The driver's own transactions leave out reads and schema changes, so we begin ours.
            connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None},
            json_serializer=partial(json.dumps, allow_nan=False),
        )
        if not Path(location).is_file() or self._revision() != REVISION:
            self._migrate()

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[Connection]:
        """One snapshot to read. Writers queue up; readers never wait for them."""
        with self._explained(), self._engine.begin() as connection:
            connection.exec_driver_sql("PRAGMA foreign_keys = ON")
            connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            yield connection

    def compact(self) -> None:
        """Give deleted rows' space back, and leave no trace of them in the file."""
        with self._explained(), self._engine.connect() as connection:
            connection.exec_driver_sql("VACUUM")

    def copy_to(self, target: Path) -> None:
        with self._explained(), self._engine.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(target),))
        with closing(sqlite3.connect(target)) as copy:
            copy.execute("PRAGMA journal_mode = WAL")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            raise StoreError(
                f"Cannot use the store {self.location}: {error.orig}. Nothing was changed. Check "
                "free space and permissions; if the file is damaged, restore a backup."
            ) from None

    def _revision(self) -> str | None:
        with self.transaction() as connection:
            names = inspect(connection).get_table_names()
            if "headrace_revision" in names:
                found = connection.execute(text("SELECT version_num FROM headrace_revision"))
                return found.scalar()
        if names:
            raise InputError(f"{self.location} is another program's database. Use another --store.")
        return None

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config
        from filelock import FileLock

        if Path(self.location).is_dir():
            raise InputError(f"The store {self.location} is a folder. Name a file with --store.")
        with FileLock(Workspace(self.location).folder("locks") / "schema"):
            Path(self.location).touch(mode=0o600)
            if (found := self._revision()) and found > REVISION:
                raise StoreError(
                    f"The store {self.location} has schema {found}, from a newer release; this one "
                    f"knows up to {REVISION}. Upgrade Headrace."
                )
            with self._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            with self.transaction(write=True) as connection:
                config = Config(attributes={"connection": connection})
                folder = str(Path(__file__).with_name("migrations"))
                config.set_main_option("script_location", folder.replace("%", "%%"))
                command.upgrade(config, "head")


def pack_json(value: Json) -> bytes:
    return zlib.compress(json.dumps(value).encode(), 1)


def unpack_json(packed: bytes | None) -> Json:
    return json.loads(zlib.decompress(packed)) if packed else {}


def now() -> datetime:
    """UTC with no zone, which every database stores alike."""
    return datetime.now(UTC).replace(tzinfo=None)
