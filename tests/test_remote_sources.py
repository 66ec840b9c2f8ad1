"""URLs and named data sets."""

import hashlib
import io
import json
import tarfile
from pathlib import Path

import fsspec
import pytest

from headrace.core.errors import HeadraceError, InputError
from headrace.core.secrets import conceal, identity
from headrace.sources import web
from headrace.sources.files import datasets
from support import customers
from support.servers import mock_server

TABLE = customers(400)


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(web.time, "sleep", lambda seconds: None)


class File:
    """Answers as a file server does, but breaks off once after `cut` bytes."""

    def __init__(self, content, cut=None):
        self.content, self.cut, self.sent = content, cut, []

    def __call__(self, request):
        tag = f'"{hashlib.md5(self.content).hexdigest()}"'
        if request.headers.get("If-None-Match") == tag:
            return 304, {}, b""
        start = int(request.headers["Range"][6:-1]) if request.headers.get("If-Range") == tag else 0
        headers = {"ETag": tag, "Content-Length": str(len(self.content) - start)}
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(self.content) - 1}/{len(self.content)}"
        body, self.cut = self.content[start : self.cut], None
        self.sent.append(len(body))
        return 206 if start else 200, headers, body


def test_a_url_is_resumed_and_not_downloaded_again_until_it_changes(classify):
    file = File(first := TABLE[:300].write_csv().encode(), cut=5000)
    with mock_server(file) as (address, _):
        assert classify(f"{address}/t.csv")["rows_learned"] == 300
        assert classify(f"{address}/t.csv")["rows_learned"] == 0
        assert file.sent == [5000, len(first) - 5000]
        file.content = TABLE.write_csv().encode()
        assert classify(f"{address}/t.csv")["rows_learned"] == 100


@pytest.mark.parametrize("status", [404, 500, 429])
def test_failures_never_quote_a_secret(classify, status):
    with (
        mock_server(lambda _: (status, {}, "")) as (address, _),
        pytest.raises(HeadraceError) as caught,
    ):
        classify(address.replace("//", "//ann:hunter2@") + "/t.csv?sig=tok3n")
    assert str(status) in str(caught.value)
    assert "hunter2" not in str(caught.value) and "tok3n" not in str(caught.value)


def test_a_source_keeps_its_identity_when_only_its_credentials_change():
    one, rotated, other = (
        identity(conceal(f"https://ann:{secret}@host/t.csv?sheet={sheet}&token={secret}"))
        for secret, sheet in (("a", 1), ("b", 1), ("a", 2))
    )
    assert one == rotated != other


def test_an_fsspec_folder(classify):
    system = fsspec.filesystem("memory")
    system.pipe("/exports/1.csv", TABLE[:100].write_csv().encode())
    assert classify("memory://exports")["rows_learned"] == 100
    system.pipe("/exports/2.csv", TABLE[100:].write_csv().encode())
    assert classify("memory://exports/*.csv")["rows_learned"] == 300
    with pytest.raises(InputError, match="Cannot read nosuch://"):
        classify("nosuch://bucket/t.csv")


def test_named_sets_download_once(learn, monkeypatch, tmp_path):
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
        for path in [
            f"{s}/{g}/{n}" for s in ("train", "test") for g in "ab" for n in range(len(s))
        ]:
            member = tarfile.TarInfo(f"20news-bydate-{path}")
            member.size = len(text := f"caf\xe9 post about {path}".encode("latin-1"))
            tar.addfile(member, io.BytesIO(text))
    census = "caseid,dAge,iSex\r\n" + "".join(f"{10000 + n},{n % 7},{n % 2}\r\n" for n in range(30))
    files = {"/news": File(archive.getvalue()), "/census": File(census.encode())}
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with mock_server(lambda request: files[request.path](request)) as (address, _):
        monkeypatch.setattr(datasets, "NEWSGROUPS_URL", f"{address}/news")
        monkeypatch.setattr(datasets, "CENSUS_URL", f"{address}/census")
        with pytest.raises(HeadraceError, match="checksum"):
            learn("classify", "20newsgroups", label="group")
        monkeypatch.setattr(
            datasets, "NEWSGROUPS_SHA256", hashlib.sha256(archive.getvalue()).hexdigest()
        )
        assert learn("classify", "20newsgroups", label="group")["rows_learned"] == 10
        assert learn("classify", "20newsgroups-test", label="group")["rows_learned"] == 8
        assert (
            learn("classify", "census1990", "census", label="iSex")["model"]["columns"]["id"]
            == "caseid"
        )
    assert learn("classify", "census1990", "offline", label="iSex")["rows_learned"] == 30
    first = Path("cache/headrace/20newsgroups.jsonl").read_text().split("\n")[0]
    assert json.loads(first) == {"id": "a/0", "group": "a", "text": "café post about train/a/0"}
