"""Public data sets that are known by name and downloaded on first use."""

import hashlib
import json
import os
import tarfile
from pathlib import Path

from filelock import FileLock

from ...core.errors import SourceUnavailableError
from .listing import File
from .remote import fetch_url

# The "bydate" archive and checksum that scikit-learn uses.
NEWSGROUPS_URL = "https://ndownloader.figshare.com/files/5975967"
NEWSGROUPS_SHA256 = "8f1b2514ca22a5ade8fbb9cfa5727df95fa587f4c87b786e15c759fa66d95610"
CENSUS_URL = (
    "https://archive.ics.uci.edu/ml/machine-learning-databases/census1990-mld/USCensus1990.data.txt"
)


def cache_folder() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "headrace"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def fetch_dataset(name: str) -> File:
    cache = cache_folder()
    target = cache / (f"{name}.csv" if name == "census1990" else f"{name}.jsonl")
    with FileLock(cache / "lock"):
        if not target.exists() and name == "census1990":
            Path(fetch_url(CENSUS_URL, cache).path).replace(target)
        elif not target.exists():
            split = "test" if name.endswith("-test") else "train"
            _unpack_newsgroups(Path(fetch_url(NEWSGROUPS_URL, cache).path), split, target)
    return File(str(target), str(target))


def _unpack_newsgroups(archive: Path, split: str, target: Path) -> None:
    if hashlib.sha256(archive.read_bytes()).hexdigest() != NEWSGROUPS_SHA256:
        archive.unlink()
        raise SourceUnavailableError(f"{NEWSGROUPS_URL} did not match its checksum. Run again.")
    posts = []
    with tarfile.open(archive) as members:
        for member in members:
            folder, _, path = member.name.partition("/")
            if folder == f"20news-bydate-{split}" and (post := members.extractfile(member)):
                text = post.read().decode("latin-1")
                posts.append({"id": path, "group": path.partition("/")[0], "text": text})
    posts.sort(key=lambda post: post["id"])
    part = target.with_suffix(".part")
    part.write_text("".join(json.dumps(post) + "\n" for post in posts))
    part.replace(target)
