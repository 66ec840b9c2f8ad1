"""Opening the database, bringing its schema up to date, and its transactions and locks."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    NullPool,
    create_engine,
    func,
    inspect,
    make_url,
    select,
    text,
)
from sqlalchemy.exc import ArgumentError, DBAPIError

from ..core.errors import InputError, StoreError
from ..core.extras import need_extra
from ..core.secrets import identity, reveal, scrub
from ..core.types import Json
from .tables import REVISION, metadata
from .workspace import Workspace, is_shared, need_writable_store

_BUSY_SECONDS = 120
_REFUSALS = ("SQLITE_READONLY", "SQLITE_CANTOPEN")


class Database:
    """A SQLite file, or a PostgreSQL database at a concealed address."""

    def __init__(self, location: str) -> None:
        self.location = location
        self.is_shared = is_shared(location)
        self._engine = _engine(location)
        if not (self.is_shared or Path(location).is_file()) or self._revision() != REVISION:
            self._migrate()

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[Connection]:
        """One snapshot to read. Writers queue up; readers never wait for them."""
        with self._explained(), self._engine.begin() as connection:
            if not self.is_shared:
                connection.exec_driver_sql("PRAGMA foreign_keys = ON")
                connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            elif not write:
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Keeps other machines out. The server frees the lock when the connection ends."""
        if not self.is_shared:
            yield
            return
        with self._explained():
            connection = self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")
            connection.execute(
                select(func.pg_advisory_lock(zlib.crc32(f"headrace {name}".encode())))
            )
        with connection:
            yield

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Keeps connections open between a run's many small transactions, and no longer."""
        usual, self._engine = self._engine, _engine(self.location, is_pooled=True)
        try:
            yield
        finally:
            self._engine.dispose()
            self._engine = usual

    def compact(self) -> None:
        """Give deleted rows' space back, and leave no trace of them in a file."""
        if not self.is_shared:
            with self._explained(), self._engine.connect() as connection:
                connection.exec_driver_sql("VACUUM")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            if getattr(error.orig, "sqlite_errorname", "").startswith(_REFUSALS):
                need_writable_store(self.location)
            reason = scrub(str(error.orig).strip().partition("\n")[0], self.location)
            advice = (
                "the address and the server"
                if self.is_shared
                else "free space and permissions; if the file is damaged, restore a backup"
            )
            raise StoreError(
                f"Cannot use the store {identity(self.location)}: {reason}. "
                f"Nothing was changed. Check {advice}."
            ) from None

    def _revision(self) -> str | None:
        with self.transaction() as connection:
            names = set(inspect(connection).get_table_names())
            if "headrace_revision" in names:
                return connection.execute(
                    text("SELECT version_num FROM headrace_revision")
                ).scalar()
        # A server's database may well hold the user's own tables too.
        if names & metadata.tables.keys() if self.is_shared else names:
            raise InputError(
                f"{identity(self.location)} is another program's database. Use another --store."
            )
        return None

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config
        from filelock import FileLock

        if Path(self.location).is_dir():
            raise InputError(f"The store {self.location} is a folder. Name a file with --store.")
        workspace = Workspace(self.location)
        lock = FileLock(workspace.folder("locks") / "schema")
        with workspace.explaining(), lock, self.lock("(schema)"):
            if not self.is_shared:
                Path(self.location).touch(mode=0o600)
            if (found := self._revision()) and found > REVISION:
                raise StoreError(
                    f"The store {identity(self.location)} has schema {found}, from a newer release; "
                    f"this one knows up to {REVISION}. Upgrade Headrace."
                )
            if not self.is_shared:
                with self._explained(), self._engine.connect() as connection:
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            with self.transaction(write=True) as connection:
                config = Config(attributes={"connection": connection})
                folder = str(Path(__file__).with_name("migrations"))
                config.set_main_option("script_location", folder.replace("%", "%%"))
                command.upgrade(config, "head")


def _engine(location: str, is_pooled: bool = False) -> Engine:
    return (_postgresql_engine if is_shared(location) else _sqlite_engine)(location, is_pooled)


def _new_engine(url: URL, is_pooled: bool, **options: Any) -> Engine:
    pool: Json = {"max_overflow": -1} if is_pooled else {"poolclass": NullPool}
    serializer = partial(json.dumps, allow_nan=False)
    return create_engine(url, json_serializer=serializer, **pool, **options)


@lru_cache(maxsize=8)
def _sqlite_engine(path: str, is_pooled: bool) -> Engine:
    """Kept, for the statements that it has compiled. It holds no connection while idle."""
    # The driver's own transactions leave out reads and schema changes, so we begin ours.
    options = {"timeout": _BUSY_SECONDS, "isolation_level": None}
    return _new_engine(URL.create("sqlite", database=path), is_pooled, connect_args=options)


def _postgresql_engine(location: str, is_pooled: bool) -> Engine:
    need_extra("postgres", "psycopg", "A PostgreSQL store")
    try:
        url = make_url(reveal(location)).set(drivername="postgresql+psycopg")
        # A server may drop a connection that stands idle while a model learns.
        return _new_engine(url, is_pooled, pool_pre_ping=is_pooled)
    except ArgumentError, ValueError:
        raise InputError(f"{identity(location)} is not a valid address for a store.") from None


def pack_json(value: Json) -> bytes:
    return zlib.compress(json.dumps(value).encode(), 1)


def unpack_json(packed: bytes | None) -> Json:
    return json.loads(zlib.decompress(packed)) if packed else {}


def now() -> datetime:
    """UTC with no zone, which every database stores alike."""
    return datetime.now(UTC).replace(tzinfo=None)
