"""Any password reaches its server, and nothing else."""

import gc
import importlib.util
import os
import pickle
import random
import string
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import sqlalchemy as sa
from click import UsageError

from headrace.cli.main import cli
from headrace.core import vault
from headrace.core.errors import HeadraceError, InputError
from headrace.core.secrets import as_written, conceal, reveal, shown
from headrace.flows.pipelines import read_project
from headrace.flows.server.process import Server
from headrace.models import load
from headrace.models.kinds import KINDS
from headrace.storage import Store
from headrace.storage.workspace import Workspace, locate_store
from headrace.tasks import notifying
from support import customers, in_ci_only, logins, need, write
from support.logins import login_server
from support.servers import mock_server

# Each password has this after every sign, so any piece of one that gets out is found.
MARK = "zq9"
SIGNS = [*string.punctuation, *"/@:?#/@", " ", "é", "ж", "::", "//", "%40"]


def passwords(count, written_out=False):
    """One that is written out in a URL has no %40, which means "@" there."""
    chance = random.Random(count)
    signs = SIGNS[:-1] if written_out else SIGNS
    made = [f"p@{MARK}", f"12/{MARK}", f"/{MARK}", f"{MARK}@{MARK}/{MARK}", f"{MARK}@/{MARK}#"]
    while len(made) < count:
        pieces = [sign + MARK for sign in chance.choices(signs, k=chance.randint(1, 4))]
        start, end = chance.choice(["", "12", MARK]), chance.choice(["", *signs])
        made.append(start + "".join(pieces) + end)
    return made


def stored():
    return b"".join(
        bytes(path) + (path.read_bytes() if path.is_file() else b"") for path in Path().rglob("*")
    ).decode("latin-1")


@pytest.mark.parametrize(
    "form",
    [
        "https://ann:{}@files.example.org/t.csv",
        "https://ann:{}@files.example.org:8443/a@2/t.csv?by=bob@example.org",
        "HTTP://ann@example.org:{}@[::1]:80/t.csv",
        "https://ann:{}@nas/t.csv",
        "https://ann:{}@h2o.example.org",
        "ftp://ann:{}@10.0.0.1/in/*.csv",
        "smb://group;ann:{}@nas/share/t.csv",
        "zip://*.csv::sftp://ann:{}@nas:22/t.zip",
        "postgresql://ann:{}@db/shop",
        "postgresql+psycopg://ann@server:{}@db:5432/shop?application_name=a@b",
        "postgres://ann:{}@/shop?host=/run",
        "mssql+pyodbc://ann:{}@dsn",
    ],
)
def test_no_piece_of_a_password_is_left_in_an_address(form):
    for password in passwords(150):
        hidden = conceal(address := form.format(password))
        assert MARK not in hidden, address
        assert (as_written(hidden), conceal(hidden)) == (address, hidden)


@pytest.mark.parametrize(
    ("address", "as_shown"),
    [
        ("https://example.org:8443/pkg@2/t.csv", None),
        ("http://localhost:8000/bob@example.org/t.csv", None),
        ("http://nas:9000/in/bob@home.csv", None),
        ("http://nas:9000/t.csv?by=bob@example.org", "http://nas:9000/t.csv?by=***2cfc1ae5"),
        ("abfs://box@account.example.org/t.csv", None),
        ("sqlite:///a:b@c.db", None),
        ("https://ann:pw@example.org/a@b.org/t.csv", "https://ann:***@example.org/a@b.org/t.csv"),
        ("https://t0ken@nas/t.csv", "https://***@nas/t.csv"),
        ("postgresql://db/shop?password=a#b", "postgresql://db/shop?password=***"),
        # Stores hold these names, so they must stay as they are.
        (
            "http://nas/t?day=3&x&y=&sig=a",
            "http://nas/t?day=***e031094f&***2d711642&***e41a1433&sig=***",
        ),
    ],
)
def test_the_rest_of_an_address_stays(address, as_shown):
    assert shown(address) == (as_shown or address)
    assert reveal(conceal(address)) == address


def test_an_address_with_two_readings_is_neither_shown_nor_used(monkeypatch):
    with pytest.raises(InputError, match=r"ends the login of https://ann:\*\*\*@example.org/t"):
        reveal(conceal("https://ann:pw@nas/bob@example.org/t.csv"))
    monkeypatch.setenv("P", "pw")
    assert urlsplit(reveal("https://ann:${P}@nas/bob@example.org/t.csv")).hostname == "nas"


def test_a_variable_is_escaped_as_its_place_needs(monkeypatch):
    for password in passwords(100):
        monkeypatch.setenv("P", password)
        url = sa.make_url(reveal(conceal("postgresql://${P}:a${P}@db/shop?password=${P}&x=1")))
        assert (url.username, url.password, url.host) == (password, f"a{password}", "db")
        assert url.query == {"password": password, "x": "1"}
    values = {"LOGIN": "ann:p@:", "AT": "nas:81/a/b", "ALL": "a=1&b=2", "SIG": "a%2Fb+c&d"}
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    url = urlsplit(reveal(conceal("https://${LOGIN}@${AT}/t.csv?${ALL}&sig=${SIG}")))
    assert (url.netloc, url.path) == ("ann:p%40%3A@nas:81", "/a/b/t.csv")
    assert parse_qs(url.query) == {"a": ["1"], "b": ["2"], "sig": ["a/b+c&d"]}


USES = {
    "http": (logins.http, "http://ann:{}@{}/t.csv", "source"),
    "wiki": (logins.http, "http://ann:{}@{}/w/api.php", "source"),
    "ftp": (logins.ftp, "ftp://ann:{}@{}/t.csv", "source"),
    "chain": (logins.ftp, "zip://*.csv::ftp://ann:{}@{}/t.zip", "source"),
    "table": (logins.postgresql, "postgresql://ann:{}@{}/shop", "source"),
    "store": (logins.postgresql, "postgresql://ann:{}@{}/shop", "store"),
    "mail": (logins.smtp, "mailto://ann:{}@{}?from=ann@example.org", "notify"),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("way", ["written out", "variable", "whole variable"])
def test_any_password_reaches_its_server_and_no_output(learn, monkeypatch, capfd, caplog, use, way):
    talk, form, setting = USES[use]
    need(talk is not logins.postgresql or importlib.util.find_spec("psycopg"), "psycopg")
    caplog.set_level("INFO")
    said = []
    with login_server(talk) as (host, received):
        for password in passwords(9, written_out=way != "variable"):
            if use == "mail" and not password.isascii():  # which smtplib cannot send
                continue
            address = form.format("${P}" if way == "variable" else password, host)
            monkeypatch.setenv("P", password if way == "variable" else address)
            address = "${P}" if way == "whole variable" else address
            received.clear()
            if setting == "notify":
                said += notifying.send([address], "title", "body")
            else:
                options = {"source": "t.csv", "table": "t" if use == "table" else None}
                with pytest.raises(HeadraceError) as caught:
                    learn("edits", **options | {setting: address}, name=None)
                said.append(str(caught.value))
            assert set(received) == {password}, said[-1]
    assert MARK not in "".join([*said, *capfd.readouterr(), caplog.text, stored()])


@in_ci_only
def test_a_model_is_learned_and_used_with_no_trace_of_its_password(learn):
    rows = customers(60).write_csv()
    with mock_server(lambda request: (200, {}, rows * ("t.csv" in request.path))) as (address, _):
        address = address.replace("//", f"//ann:{MARK}/{MARK}@")
        result = learn("pca", f"{address}/t.csv?token={MARK}", name=None, notify=address)
        with pytest.raises(InputError, match="no rows") as caught:
            list(load("pca-t").predict_source(f"{address}/empty.csv?token={MARK}"))
    assert result["rows_learned"] == 60
    assert MARK not in f"{result} {caught.value} {Store().history('pca-t')} {stored()}"


@pytest.mark.parametrize(
    "command", ["list {}", "report --output {}", "export m --output={}", "run --file {}", "{}"]
)
def test_a_url_in_the_wrong_place_is_not_quoted(monkeypatch, command):
    words = command.format(f"postgresql://ann:{MARK}\\'@db/shop").split()
    monkeypatch.setattr("sys.argv", ["headrace", *words])
    with pytest.raises(UsageError) as caught:
        cli(words, standalone_mode=False)
    message = caught.value.format_message()
    assert "ann:***@db" in message and MARK not in message


def test_a_secret_lasts_as_long_as_its_settings_and_is_in_no_copy_that_travels():
    def is_kept():
        gc.collect()
        return any("sh0rt-lived" in secret.text for secret in vault._secrets.values())

    url = "postgresql://ann:sh0rt-lived@db/shop"
    settings = KINDS["pca"].settings.parse({"source": url, "store": url, "notify": url})
    pickled = pickle.dumps(settings)
    assert "sh0rt-lived" not in f"{os.environ} {pickled} {settings}"
    settings = type(settings).parse(settings.model_dump(mode="json"))
    assert is_kept() and reveal(settings.source) == reveal(settings.store) == url
    del settings
    assert not is_kept()
    with pytest.raises(InputError, match="given to another process"):
        reveal(pickle.loads(pickled).source)


def test_the_prefect_server_is_given_none_of_the_users_variables(monkeypatch):
    need(Path("/proc").exists(), "/proc")
    monkeypatch.setenv("MAIL_PASSWORD", MARK)
    server = Server(Workspace(locate_store(None)))
    try:
        environment = Path(f"/proc/{server._process.pid}/environ").read_text()
    finally:
        server.stop()
    assert "PREFECT_HOME" in environment and MARK not in environment


def test_variables_are_left_for_a_worker_to_fill_in(monkeypatch):
    monkeypatch.setenv("SHOP", f"postgresql://ann:{MARK}@db/shop")
    mail = "mailtos://ann:${MAIL_PASSWORD}@example.org?to=bob@example.org"
    text = f"""store = "${{SHOP}}"
        pipelines.a = {{kind = "pca", source = "${{SHOP}}", notify = "{mail}"}}
        pipelines.b = {{kind = "pca", source = "t.csv", notify = "mailtos://${{ME}}:pw@example.org"}}"""
    a, b = read_project(write("headrace.toml", text), None).pipelines.values()
    assert (a.portable, a.settings.store) == ({"source": "${SHOP}", "notify": [mail]}, "${SHOP}")
    assert b.portable == {}


@pytest.mark.parametrize(
    ("talk", "form"),
    [(logins.smtp, "mailto://ann:pw@{}?from=a@example.org"), (logins.http, "json://ann:pw@{}?a=1")],
)
def test_a_password_goes_to_another_machine_in_the_clear_only_if_the_url_says_so(
    monkeypatch, talk, form
):
    monkeypatch.setattr(notifying, "is_this_machine", lambda host: False)
    with login_server(talk) as (host, received):
        (note,) = notifying.send([form.format(host)], "title", "body")
        assert received == [] and "s://, or add ?mode=insecure" in note
        notifying.send([form.format(host) + "&mode=insecure"], "title", "body")
        assert set(received) == {"pw"}


def test_a_recipient_is_not_taken_for_the_mail_server():
    service, _ = notifying._service("mailtos://ann:pw@mail/bob@example.org?from=a@example.org", "")
    assert (service.smtp_host, service.password) == ("mail", "pw")


def test_which_notify_urls_are_refused(monkeypatch):
    monkeypatch.setenv("BOT", "123456789:abcdefg_hijklmnop")
    monkeypatch.setenv("TWO", "json://ann:pw@[::1]/a, json://ann:pw@localhost/b")
    fine = [
        "tgram://${BOT}/@channel",
        "tgram://123456789:abcdefg_hijklmnop/@channel",
        f"twilio://AC{'a' * 32}:{'b' * 32}@15551230000/15551230001",
        "jsons://ann:pw@example.org",
        "json://example.org",
        "ntfy://ann:pw@example.org/topic?mode=insecure",
        "${TWO}",
    ]
    refused = ["ntfy://ann:pw@example.org/topic", "nosuch://t0ken", "json://a:${UNSET}@nas/t0ken"]
    problems = notifying.problems_with(fine + refused)
    assert [problem.split()[2] for problem in problems] == ["8", "9", "10"]
    assert "no TLS" in problems[0] and "UNSET" in problems[2] and "t0ken" not in str(problems)
