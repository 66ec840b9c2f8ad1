"""Turns what the system says of a path into a message with the place, the cause and the next step."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from .errors import HeadraceError, InputError

type PathLike = str | os.PathLike[str]

_FULL = ("the disk is full", "Free some space")
_DENIED = ("permission is denied for {known}", "Change its permissions")
_IN_THE_WAY = ("{known} is a file, not a folder", "Move that file")
# {known} is the longest part of the path that exists, and {next} is one name longer.
_CAUSES = {
    errno.EACCES: _DENIED,
    errno.EPERM: _DENIED,
    errno.EROFS: ("{known} is on a read-only disk", "Mount it for writing"),
    errno.ENOENT: ("there is no {next}", "Create it"),
    errno.ENOTDIR: _IN_THE_WAY,
    errno.EEXIST: _IN_THE_WAY,
    errno.EISDIR: ("{known} is a folder, not a file", "Name a file in it"),
    errno.ELOOP: ("{known} is a link that leads back to itself", "Mend the link"),
    errno.ENAMETOOLONG: ("the name is too long", "Shorten it"),
    errno.ENOSPC: _FULL,
    errno.EDQUOT: _FULL,
    errno.EFBIG: ("a file is larger than the system allows", "Raise that limit"),
}


@contextmanager
def explaining(
    action: str | None = None,
    instead: str = "name another path",
    within: PathLike | None = None,
    failure: type[HeadraceError] = InputError,
    remark: str = "",
) -> Iterator[None]:
    """Explains a failure of the file system as "Cannot ACTION: why. What to do, or INSTEAD."

    With `within`, it passes on the failures of paths that are known to lie elsewhere.
    """
    try:
        yield
    except HeadraceError:
        raise
    except Exception as error:
        code, path = _code_of(error), _path_of(error)
        if code not in _CAUSES or not (path or action):
            raise
        if path and within and not path.absolute().is_relative_to(Path(within).absolute()):
            raise
        cause, step = _CAUSES[code]
        cause = cause.format_map(_parts_of(path or Path(within or ".")))
        sentences = f"Cannot {action or f'use {path}'}: {cause}.", remark, f"{step}, or {instead}."
        raise failure(" ".join(filter(None, sentences))) from None


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """A private one. A failure that names no path, such as a full disk, is taken for its own."""
    try:
        made = TemporaryDirectory(prefix="headrace-")
    except FileNotFoundError as error:  # none of the usual places can be written in
        raise InputError(
            f"{error.strerror}. Set TMPDIR to a folder that can be written in."
        ) from None
    with made as folder, explaining(f"write in {folder}", "set TMPDIR to another place", folder):
        yield Path(folder)


def exists(path: PathLike) -> bool:
    """Unlike `Path.exists`, it raises if it cannot tell, as behind a folder that is closed to us."""
    try:
        os.stat(path)
    except FileNotFoundError:
        return False
    return True


def need_access(path: PathLike, mode: int) -> None:
    """Raises what the system would. For a path that another process or library is to open."""
    if exists(path) and not os.access(path, mode, effective_ids=True):
        is_read_only = mode & os.W_OK and os.statvfs(path).f_flag & os.ST_RDONLY
        code = errno.EROFS if is_read_only else errno.EACCES
        raise OSError(code, os.strerror(code), os.fspath(path))


def need_readable(source: str) -> None:
    """For a file, a folder or a glob, since looking for files passes over what is closed to us."""
    fixed = re.split(r"[^/]*[*?\[]", source)[0]
    with explaining(f"read {source}", "name another source"):
        need_access(fixed, os.R_OK | (os.X_OK if os.path.isdir(fixed) else 0))


def refuse_closed_folder(error: OSError) -> None:
    """For `os.walk`, which would leave the folder's files out with no word."""
    if isinstance(error, PermissionError) and not error.filename.endswith("/lost+found"):
        with explaining(f"read {error.filename}", "move it out of the source"):
            raise error


def need_writable_folder(path: PathLike) -> None:
    """Raises unless files could be made in this folder, which need not exist yet."""
    whole = Path(path).absolute()
    folder = next(part for part in (whole, *whole.parents) if exists(part))
    exists(f"{folder}/")  # which raises for a file
    need_access(folder, os.W_OK | os.X_OK)


def _code_of(error: Exception) -> int | None:
    # Libraries' subclasses, such as that of `ssl`, have numbers of their own.
    if isinstance(error, OSError) and error.errno and type(error).__module__ == "builtins":
        return error.errno
    # Polars passes on the system's number only in its words.
    said = re.search(r"\(os error (\d+)\)", str(error))
    return int(said[1]) if said else None


def _path_of(error: Exception) -> Path | None:
    name = getattr(error, "filename2", None) or getattr(error, "filename", None)
    return Path(os.fsdecode(name)) if isinstance(name, str | bytes | os.PathLike) else None


def _parts_of(path: Path) -> dict[str, Path]:
    parts = [path, *path.absolute().parents]
    place = next(place for place, part in enumerate(parts) if os.path.lexists(part))
    return {"known": parts[place], "next": parts[max(0, place - 1)]}
