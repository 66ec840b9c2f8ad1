"""Where a store lives, and the private folder of working files beside it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from ..core.errors import InputError, StoreError
from ..core.paths import explaining, need_access, need_writable_folder
from ..core.secrets import conceal, identity, shown, unwrap

DEFAULT_STORE = ".headrace/headrace.db"
_ELSEWHERE = "name another place with --store"


def is_shared(location: str) -> bool:
    return "://" in location


def locate_store(store: str | os.PathLike[str] | None, default: str = DEFAULT_STORE) -> str:
    """The store that is named, or else the default: an absolute path, or a concealed address."""
    named = unwrap(os.fspath(store or os.environ.get("HEADRACE_STORE") or default))
    named = named.removeprefix("sqlite:///")
    if is_shared(named):
        if not named.startswith("postgres"):
            raise InputError(f"The store {shown(named)} is neither a file nor PostgreSQL.")
        return conceal(named)
    path = os.path.realpath(os.path.expanduser(named))
    with explaining(f"use the store {path}", _ELSEWHERE):
        need_access(path, os.R_OK)
    return path


def need_writable_store(path: str) -> None:
    """Names what is in SQLite's way, which it does not. Even to read, it makes files beside it."""
    with explaining(f"use the store {path}", _ELSEWHERE, None, StoreError, "Nothing was changed."):
        need_writable_folder(os.path.dirname(path))
        for ending in ("", "-wal", "-shm"):
            need_access(path + ending, os.R_OK | os.W_OK)


class Workspace:
    """Locks, downloads, scratch files and Prefect's home. Models do not depend on any of them."""

    def __init__(self, store: str) -> None:
        self._instead = "run from another folder" if is_shared(store) else _ELSEWHERE
        if is_shared(store):
            key = sha256(identity(store).encode()).hexdigest()[:12]
            self.root = Path(DEFAULT_STORE).absolute().with_name(f"postgresql-{key}.d")
        else:
            self.root = Path(store + ".d")

    def folder(self, name: str) -> Path:
        """A folder that can be written in."""
        with explaining(f"write in {self.root}", self._instead):
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not (self.root / name).exists():
                (self.root / ".gitignore").write_text("*\n")  # it holds the server's secret
                (self.root / name).mkdir(exist_ok=True)
            need_writable_folder(self.root / name)
        return self.root / name

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Explains any path's failure. One that names no path, such as a full disk, is ours."""
        action, remark = f"write in {self.root}", "Nothing was changed."
        with explaining(), explaining(action, self._instead, self.root, StoreError, remark):
            yield

    def lock_of(self, model: str) -> Path:
        return self.folder("locks") / sha256(model.encode()).hexdigest()[:16]

    @contextmanager
    def turn(self, model: str) -> Iterator[Path]:
        """Wait for the model's other runs to end, and lend an empty scratch folder.

        The system frees the lock of a killed process, and the next turn clears what it left.
        """
        from filelock import FileLock  # It imports asyncio, which the reading commands can skip.

        with self.explaining(), FileLock(self.lock_of(model)):
            scratch = self.folder("scratch") / self.lock_of(model).name
            shutil.rmtree(scratch, ignore_errors=True)
            # Under a new name, so that a cluster's late job for a dead run writes nothing here.
            (own := scratch / uuid4().hex[:8]).mkdir(parents=True)
            try:
                yield own
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
