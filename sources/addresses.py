"""What kind of source an address names."""

import os
import re
from typing import Literal
from urllib.parse import urlsplit

from ..core.secrets import identity
from ..core.urls import is_database

type SourceType = Literal["files", "dataset", "http", "fsspec", "sql", "api", "stream"]

DATASETS = ("20newsgroups", "20newsgroups-test", "census1990")
_WIKIMEDIA = re.compile(
    r"(?:[\w-]+\.)*(?:wik(?:ipedia|imedia|idata|tionary|ibooks|inews|iquote|isource|iversity"
    r"|ivoyage|ifunctions)|mediawiki)\.org"
)


def is_wikimedia(address: str) -> bool:
    return bool(_WIKIMEDIA.fullmatch(urlsplit(identity(address)).hostname or ""))


def full_address(source: str) -> str:
    """Spell out a Wikimedia wiki that is given by its host alone, such as de.wikipedia.org."""
    host = source.removeprefix("https://").rstrip("/")
    if not _WIKIMEDIA.fullmatch(host) or os.path.exists(source):
        return source
    path = "v2/stream/recentchange" if host == "stream.wikimedia.org" else "w/api.php"
    return f"https://{host}/{path}"


def source_type(source: str) -> SourceType:
    scheme, found, rest = source.partition("://")
    if not found:
        return "dataset" if source in DATASETS and not os.path.exists(source) else "files"
    if scheme.lower() not in ("http", "https"):
        return "sql" if is_database(source) else "fsspec"
    path = rest.partition("?")[0]
    if path.endswith("/api.php"):
        return "api"
    return "stream" if "/v2/stream/" in path or path.endswith("/recentchange") else "http"


def is_feed(source: str) -> bool:
    return source_type(source) in ("api", "stream")


def anchored(source: str, folder: str) -> str:
    """The source with a relative path made absolute, as seen from `folder`."""
    if source.startswith("sqlite:///"):
        return "sqlite:///" + os.path.join(folder, source.removeprefix("sqlite:///"))
    if source_type(full_address(source)) != "files" or source.startswith("${"):
        return source
    return os.path.normpath(os.path.join(folder, os.path.expanduser(source)))


def steady_name(path: str) -> str:
    """A data frame stands in a new file each time, and is one source all the same."""
    return "dataframe" if re.search(r"\.d/frames/[^/]+/dataframe\.parquet$", path) else path


def source_name(source: str) -> str:
    """A short name: a file's stem, a glob's folder or a wiki's host."""
    address = identity(source).partition("?")[0].rstrip("/")
    if is_feed(source):
        return (urlsplit(address).hostname or "wiki").removesuffix(".org")
    for part in reversed(address.rpartition("@")[2].split("/")):
        if stem := re.split(r"[.*?\[]", part)[0].strip("-_ "):
            return stem
    return "data"
