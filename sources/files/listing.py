"""Which files a path, glob or folder stands for."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from ...core.errors import InputError, choices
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


def list_files(source: str, format: Format | None) -> list[File]:
    path = os.path.abspath(os.path.expanduser(source))
    if os.path.isfile(path):
        return [File(path, path, format == "documents")]
    if os.path.isdir(path):
        return choose_files((File(found, found) for found in _walk(path)), format, picky=True)
    if re.search(r"[*?\[]", source):
        found = (match for match in glob.iglob(path, recursive=True) if os.path.isfile(match))
        return choose_files((File(match, match) for match in found), format, picky=False)
    if os.path.exists(path):
        raise InputError(f"{source} is a pipe or a device. Save its rows to a file, and give that.")
    folder, name = os.path.split(path)
    hint = choices(name, os.listdir(folder), "files beside it") if os.path.isdir(folder) else ""
    raise InputError(f"There is no file or folder {source}. {hint}".strip())


def choose_files(files: Iterable[File], format: Format | None, picky: bool) -> list[File]:
    """The data among a folder's files, in natural order: its tables, or else its documents.

    A glob has already said which names it wants, so it is not `picky` about their endings.
    """
    found = [file for file in files if not _UNFINISHED.search(file.label.rpartition("/")[2])]
    found.sort(key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.label))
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
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "_"))]
        yield from (f"{parent}/{name}" for name in names)
