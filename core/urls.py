"""Where a URL's login ends, when its password may hold an unescaped "/", "?", "#" or "@".

Each library cuts such a URL in a place of its own. So it is cut here, once, and the libraries get
only escaped logins.
"""

import re
from typing import NamedTuple

VARIABLE = re.compile(r"\$\{(\w+)\}")

_DATABASES = ("sqlite", "postgres", "mysql", "mariadb", "mssql", "oracle", "duckdb", "snowflake")
# fsspec chains URLs: zip://*.csv::ftp://host/exports.zip
_CHAIN = re.compile(r"(::)(?=[a-z][\w+]*://)")
_PORT = r":(?:\d{1,5}|\$\{\w+\})"
_ONE_HOST = rf"(?:\[[\w:.%]+\]|(?:[\w.%+-]|\$\{{\w+\}})+)(?:{_PORT})?"
_HOST = re.compile(rf"(?:{_ONE_HOST}(?:,{_ONE_HOST})*|{_PORT})?(?=[/?#]|\Z)")
# What a user's name and the start of a password are unlikely to look like.
_FULL_HOST = re.compile(
    r"(?i)(?:localhost|\[.*\]|[\d.]{7,}|.*\$\{\w+\}|.+\.[a-z]{2,})(?::(?:2[12]|8\d|\d{3,}|\$.*))?"
)
# What does not follow the "@" of a mail address or a version in a path.
_ONLY_A_HOST = re.compile(rf"localhost|\[.*\]|\d+(?:\.\d+){{3}}|.*{_PORT}")
_FILE_NAME = re.compile(r"(?i)\.([ct]sv|\w*jsonl?|parquet|xls\w?|txt|npy|gz|bz2|xz|zst|zip)$")
_QUERY_VALUE = re.compile(r"(?s)(?P<path>/[^?]*)?\?[\w.%-]+=.*")


class Url(NamedTuple):
    """`start` ends with "://". `is_unclear` says that `login` may really be a host and a path."""

    start: str
    login: str | None
    rest: str
    is_unclear: bool = False

    def __str__(self) -> str:
        return self.start + ("" if self.login is None else f"{self.login}@") + self.rest


def is_database(address: str) -> bool:
    scheme, found, _ = address.partition("://")
    return bool(found) and (scheme.lower().startswith(_DATABASES) or "+" in scheme)


def split_chain(address: str) -> list[Url]:
    """Joined again, the parts give the address. Other text is a part with only a `rest`."""
    return [split_url(link) for link in _CHAIN.split(address)]


def split_url(address: str, by_the_standard: bool = False) -> Url:
    scheme, mark, text = address.partition("://")
    if not mark:
        return Url("", None, address)
    standard = re.split("[/?#]", text)[0].rfind("@")
    end, is_unclear = (
        (standard, False) if by_the_standard else _login_end(text, standard, is_database(address))
    )
    return Url(scheme + mark, text[:end] if end >= 0 else None, text[end + 1 :], is_unclear)


def _login_end(text: str, standard: int, of_database: bool) -> tuple[int, bool]:
    """The place of the "@" before the host, or -1, and whether another place would do as well."""
    user = re.match(r"[^/?#:\[]*:", text)
    if not user or VARIABLE.fullmatch(text, user.end(), max(standard, 0)):
        return standard, False
    signs = [sign.start() for sign in re.finditer("@", text) if sign.start() > standard]
    hosts = {
        place: host[0]
        for place in (standard, *signs)
        if (host := _HOST.match(text, place + 1)) and (host[0] or of_database)
    }
    if not hosts:
        return text.rfind("@"), False
    end, *rivals = hosts
    is_unclear = False
    for rival in rivals:
        in_query = _QUERY_VALUE.fullmatch(text, end + 1 + len(hosts[end]), rival)
        has_path = text.startswith("/", rival + 1 + len(hosts[rival]))
        is_sure = bool(_ONLY_A_HOST.fullmatch(hosts[rival]))
        is_full = bool(_FULL_HOST.fullmatch(hosts[rival]))
        if of_database and not in_query:  # a database's name holds no "@"
            end, is_unclear = rival, False
        elif _FULL_HOST.fullmatch(hosts[end]):
            break
        elif in_query:
            # A query's value may end in a mail address, but seldom has a path after it.
            if sum([has_path, is_sure or is_full, not in_query["path"]]) >= 2:
                end, is_unclear = rival, True
        elif is_sure or has_path or (is_full and not _FILE_NAME.search(hosts[rival])):
            end, is_unclear = rival, not is_sure
    return end, is_unclear
