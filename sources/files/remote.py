"""Local copies of remote files, fetched again only when they change."""

import json
import re
from hashlib import sha256
from pathlib import Path
from urllib.parse import unquote, urlsplit

import requests

from ...core.errors import InputError, SourceUnavailableError
from ...core.progress import report_progress
from ...core.secrets import identity, reveal, scrub
from ...core.types import Json
from ...core.urls import split_chain
from ..limits import MEBIBYTE, check_expansion
from ..options import Format
from ..web import get, new_session, persist
from .listing import File, choose_files


def fetch_url(address: str, cache: Path) -> File:
    copy = _copy_of(identity(address), cache)
    with new_session() as session:
        persist(lambda: _download(session, address, copy))
    # The label ends in the path, so that the file's ending tells its format.
    base, _, query = identity(address).partition("?")
    name = Path(urlsplit(base).path).name
    return File(f"{base}?{query}/{name}" if query else base, str(copy))


def _copy_of(label: str, cache: Path) -> Path:
    cache.mkdir(exist_ok=True)
    return cache / sha256(label.encode()).hexdigest()[:32]


def _download(session: requests.Session, address: str, copy: Path) -> None:
    part, facts = copy.with_suffix(".part"), copy.with_suffix(".json")
    known = json.loads(facts.read_text()) if facts.exists() else {}
    tag, date = known.get("ETag"), known.get("Last-Modified")
    validator = tag if tag and not tag.startswith("W/") else date
    headers: dict[str, str | None] = {"Accept-Encoding": "identity"}  # ranges count bytes as sent
    have = part.stat().st_size if part.exists() and validator else 0
    if have:
        headers |= {"Range": f"bytes={have}-", "If-Range": validator}
    elif copy.exists() and not part.exists():
        headers |= {"If-None-Match": tag, "If-Modified-Since": date}
    with get(session, address, headers=headers) as reply:
        if reply.status_code == 304:
            return
        resumed = reply.headers.get("Content-Range", "").startswith(f"bytes {have}-")
        if reply.status_code != 200 and not (reply.status_code == 206 and resumed):
            part.write_bytes(b"")
            raise SourceUnavailableError(f"{identity(address)} could not be resumed. Run again.")
        with part.open("ab" if resumed else "wb") as target:
            facts.write_text(json.dumps(_validators(reply)))
            length = reply.headers.get("Content-Length", "")
            total = target.tell() + int(length) if length.isdecimal() else None
            for block in iter(lambda: reply.raw.read1(MEBIBYTE, decode_content=True), b""):
                target.write(block)
                check_expansion(identity(address), have + reply.raw.tell(), target.tell())
                report_progress("Downloading", target.tell(), total)
    part.replace(copy)


def _validators(reply: requests.Response) -> dict[str, str | None]:
    found = {name: reply.headers.get(name) for name in ("ETag", "Last-Modified")}
    if found["Last-Modified"] == reply.headers.get("Date"):
        # The file may change again within this second, and keep its date.
        found["Last-Modified"] = None
    return found


def _for_fsspec(address: str) -> tuple[str, Json]:
    """fsspec does not decode a login, so one that needs escapes goes beside the URL."""
    urls: list[str] = []
    options: Json = {}
    for url in split_chain(reveal(address, decodes=False)):
        if url.login and not url.start.startswith("http"):
            user, colon, password = map(unquote, url.login.partition(":"))
            login = {"username": user, "password": password}
            beside = {k: v for k, v in login.items() if re.search(r"[^\w.~@-]", v, re.ASCII)}
            user, password = ("" if key in beside else login[key] for key in login)
            url = url._replace(login=user + colon + password)
            options |= {url.start.removesuffix("://"): beside} if beside else {}
        urls.append(str(url))
    return "".join(urls), options


def fetch_with_fsspec(address: str, format: Format | None, cache: Path) -> list[File]:
    """A file, folder or glob at any address that fsspec knows, such as s3://bucket/exports/."""
    import fsspec

    shown = identity(address)
    url, options = _for_fsspec(address)
    try:
        # A cached file system would keep its password and its connection for good.
        system, path = fsspec.core.url_to_fs(url, skip_instance_cache=True, **options)
        system.invalidate_cache()
        is_glob = bool(re.search(r"[*?\[]", path))
        root = shown.partition("://")[0] + "://"
        if is_glob or system.isdir(path):
            found = system.glob(path, detail=True) if is_glob else system.find(path, detail=True)
            listed = (File(root + name, name) for name in found if found[name]["type"] == "file")
            files = choose_files(listed, format, picky=not is_glob)
        else:
            files = [File(shown, path, format == "documents")]
        copies = []
        for done, file in enumerate(files):
            report_progress("Downloading", done, len(files))
            copy = _copy_of(shown + file.label, cache)
            facts, key = copy.with_suffix(".key"), str(system.ukey(file.path))
            if not (copy.exists() and facts.exists() and facts.read_text() == key):
                facts.unlink(missing_ok=True)
                system.get_file(file.path, str(copy))
                facts.write_text(key)
            copies.append(file._replace(path=str(copy)))
    except (ImportError, ValueError, FileNotFoundError, PermissionError) as error:
        reason = scrub(f"{type(error).__name__}: {error}", address)
        raise InputError(f"Cannot read {shown} ({reason}). Check the address.") from None
    except Exception as error:  # each file system has errors of its own
        reason = scrub(f"{type(error).__name__}: {error}", address)
        raise SourceUnavailableError(f"Cannot read {shown} ({reason}). Run again.") from None
    return copies
