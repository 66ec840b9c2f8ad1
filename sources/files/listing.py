"""Which files a path, glob or folder stands for."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from ...core.errors import InputError, choices
from ...core.paths import need_readable, refuse_closed_folder
from ..addresses import steady_name
from ..options import Format

COMPRESSIONS = ("gz", "bz2", "xz", "zst")
_FORMATS: dict[str, Format] = {
    **dict.fromkeys(["csv", "tsv", "tab", "psv"], "csv"),
    **dict.fromkeys(["jsonl", "ndjson"], "jsonl"),
    **dict.fromkeys(["parquet", "pq"], "parquet"),
    **dict.fromkeys(["xlsx", "xlsm", "xls", "ods"], "xlsx"),
    "json": "json",
    "sse": "sse",
    "npy": "npy",
}
_DOCUMENT_ENDINGS = {"", "txt", "text", "md", "rst", "eml", "htm", "html"}
_UNFINISHED = re.compile(r"^[._~]|(?:~|\.(?:tmp|part|partial|crdownload|crc))$")
# What exporters write beside the data, to describe it.
_MANIFEST = re.compile(
    r"(?i)[/._-](manifest|meta(data)?|schema|datapackage|dataset_info)([._-][^/]*)?\.json$"
)
_ROTATED = re.compile(rf"(.*\.[A-Za-z]\w*)[.-](\d[\d_-]*)(?:\.(?:{'|'.join(COMPRESSIONS)}))?")


class File(NamedTuple):
    """`label` names the file in messages and in the position; `path` is where its bytes are."""

    label: str
    path: str
    is_document: bool = False


@lru_cache(maxsize=1 << 14)
def ending(name: str) -> str:
    """What a name says of its contents, past compression and rotation: a.csv.2.gz gives "csv"."""
    _, *parts = name.rpartition("/")[2].lower().split(".")
    telling = [p for p in parts if p not in COMPRESSIONS and not re.fullmatch(r"[\d_-]+", p)]
    return re.sub(r"-\d+$", "", telling[-1]) if telling else ""


def named_format(name: str) -> Format | None:
    return _FORMATS.get(ending(name))


def rotated_from(name: str) -> str | None:
    """The log that a name such as a.csv.2.gz or a.csv-20260131 was rotated from."""
    return match[1] if (match := _ROTATED.fullmatch(name)) else None


def order_of(label: str) -> tuple[str, bool, int, str]:
    """Oldest first: by name, with 2 before 10, and a rotated log before the one that followed it."""
    match = _ROTATED.fullmatch(label)
    name, suffix = match.groups() if match else (label, "")
    # A count of rotations rises with age, and a date falls.
    age = int(suffix) if suffix.isdecimal() and len(suffix) < 4 else 0
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), not match, -age, suffix


def list_files(source: str, format: Format | None) -> list[File]:
    path = os.path.abspath(os.path.expanduser(source))
    need_readable(path)
    if os.path.isfile(path):
        return [File(steady_name(path), path, format == "documents")]
    if os.path.isdir(path):
        return choose_files((File(found, found) for found in _walk(path)), format, picky=True)
    if re.search(r"[*?\[]", source):
        _check_readable(path)
        found = (match for match in glob.iglob(path, recursive=True) if os.path.isfile(match))
        return choose_files((File(match, match) for match in found), format, picky=False)
    if os.path.exists(path):
        raise InputError(f"{source} is a pipe or a device. Save its rows to a file, and give that.")
    folder, name = os.path.split(path)
    hint = choices(name, os.listdir(folder), "files beside it") if os.path.isdir(folder) else ""
    raise InputError(f"There is no file or folder {source}. {hint}".strip())


def choose_files(files: Iterable[File], format: Format | None, picky: bool) -> list[File]:
    """The data among a folder's files, oldest first: its tables, or else its documents.

    A glob has already said which names it wants, so it is not `picky` about their endings.
    """
    found = [file for file in files if not _UNFINISHED.search(file.label.rpartition("/")[2])]
    found = [file for file in found if not _MANIFEST.search(file.label)] or found
    found.sort(key=lambda file: order_of(file.label))
    endings = [ending(file.label) for file in found]
    tables = [f for f, end in zip(found, endings, strict=True) if end in _FORMATS or end == "zip"]
    if format not in (None, "documents"):
        return tables if picky and tables else found
    if tables and format is None:
        return tables if picky else found
    texts = [f for f, end in zip(found, endings, strict=True) if end in _DOCUMENT_ENDINGS]
    if format is None and not texts:
        return [] if picky else found
    return [file._replace(is_document=True) for file in (texts if format is None else found)]


def _walk(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder, onerror=refuse_closed_folder):
        folders[:] = [name for name in folders if not name.startswith((".", "_"))]
        yield from (f"{parent}/{name}" for name in names)


def _check_readable(pattern: str) -> None:
    """`glob` passes in silence over a folder that it cannot list."""
    parent, name = os.path.split(pattern)
    if re.search(r"[*?\[]", pattern):
        _check_readable(parent)
        for folder in glob.iglob(pattern if name == "**" else parent, recursive=True):
            if os.path.isdir(folder) and not os.path.basename(folder).startswith("_"):
                try:
                    os.scandir(folder).close()
                except OSError as error:
                    refuse_closed_folder(error)
