"""Keeps passwords and tokens in addresses out of everything that is shown or stored.

An address travels in a concealed form. Its secrets are the user's variables, ${NAME}, or references
to the vault, and are filled in only at the moment of connecting.
"""

import os
import re
from collections.abc import Callable
from hashlib import sha256
from urllib.parse import quote, unquote

from .errors import InputError
from .urls import VARIABLE, Url, split_chain
from .vault import REFERENCE, Holder, keep, look_up

# A name, its value, and what follows a "#", which in a password is more of the value.
_PARAMETER = re.compile(r"(?<=[?&;])([^=&;#]+=(?=[^&;]))?([^&;#]*)(#[^&;]*)?")
# Parameters that say who is asking, and not what is asked for.
_CREDENTIAL = re.compile(r"(?i)token|key|sig|secret|pass|pwd|auth|credential|expires|^x-")
_PASSWORD = re.compile(r"(?i)pass|pwd")
_STRAY_PERCENT = re.compile(r"%(?![0-9a-fA-F]{2})")


def hide(secret: str) -> str:
    """A reference to the whole text, which is kept for as long as the result is."""
    return Holder(secret) if VARIABLE.fullmatch(secret) else keep(secret)


def conceal(address: str) -> str:
    """The address with references for its password and query values, any of which may be a token.

    They are kept for as long as the result is, and not for text that is made from it.
    """
    held: list[Holder] = []

    def refer(secret: str, meaning: str = "0") -> str:
        if not secret or VARIABLE.fullmatch(secret):
            return secret
        held.append(keep(secret, meaning))
        return held[-1]

    def parameter(match: re.Match[str]) -> str:
        name, value, fragment = match.groups("")
        if _CREDENTIAL.search(name):
            return name + refer(value + fragment)
        digest = sha256((name + value).encode(errors="surrogatepass")).hexdigest()
        return name + refer(value, digest[:8]) + _PARAMETER.sub(parameter, fragment)

    def concealed(url: Url) -> str:
        if not url.start:
            return url.rest
        if url.login:
            user, colon, password = url.login.partition(":")
            # On the web, a login with no password is a token.
            is_web = url.start.strip().lower().startswith(("http", "ftp"))
            is_all_secret = is_web and (not colon or "@" in user)
            login = refer(url.login) if is_all_secret else user + colon + refer(password)
            url = url._replace(login=login)
        path, mark, query = url.rest.partition("?")
        return str(url._replace(rest=path + _PARAMETER.sub(parameter, mark + query)))

    return Holder("".join(map(concealed, split_chain(address))))


def identity(address: str) -> str:
    """What a concealed address points to. It holds across processes and changes of password."""
    return REFERENCE.sub(lambda m: "***" if m[1] == "0" else f"***{m[1]}", address)


def shown(text: object) -> str:
    """Anything that a user gave, as a message may quote it."""
    return identity(conceal(str(text)))


def refers_to_this_process(text: str) -> bool:
    """Whether it holds a reference that only this process can fill in."""
    return bool(REFERENCE.search(text))


def has_written_credentials(address: str) -> bool:
    """Whether a password or a token parameter is written out, and not given as ${NAME}."""
    return "0" in REFERENCE.findall(conceal(address))


def unwrap(address: str, label: str | None = None) -> str:
    """What a variable at the start stands for, which must be seen to know what the address is."""
    start = VARIABLE.match(address)
    return _value(start[0], label or address) + address[start.end() :] if start else address


def as_written(address: str) -> str:
    """The address as it was before it was concealed or hidden."""
    return REFERENCE.sub(lambda reference: _value(reference[0], address), address)


def reveal(address: str, decodes: bool = True) -> str:
    """The address to connect to, with its login escaped.

    `decodes` says whether a login that is written out has %40 for "@", as most libraries take it.
    """
    urls = split_chain(unwrap(as_written(address)))
    if any(url.is_unclear for url in urls):
        raise InputError(
            f'Cannot tell which "@" ends the login of {shown(address)}. Give the password as '
            '${NAME}, or write each "@" of the path as %40.'
        )
    return "".join(filled(url, address, decodes) for url in urls)


def filled(url: Url, label: str, decodes: bool = True) -> str:
    """The URL with each variable filled in as its place needs. `label` names it in an error."""

    def fill(text: str, escape: Callable[[str], str] = str) -> str:
        return VARIABLE.sub(lambda variable: escape(_value(variable[0], label)), text)

    def login_part(text: str) -> str:
        pieces = re.split(r"(\$\{\w+\})", text)  # every second one is a variable
        return "".join(
            fill(piece, _escape) if place % 2 else _escape(piece, keeps_escapes=decodes)
            for place, piece in enumerate(pieces)
        )

    def parameter(match: re.Match[str]) -> str:
        name, value, fragment = match.groups("")
        if not name:  # a variable here holds whole parameters
            return fill(match[0])
        # A signature comes escaped, as copied from a URL. A password is as it is typed.
        keeps_escapes = not _PASSWORD.search(name)
        return fill(name) + fill(value + fragment, lambda text: _escape(text, keeps_escapes))

    login = url.login
    if login is not None and ":" in login:
        login = ":".join(map(login_part, login.split(":", 1)))
    elif login is not None:  # a variable here may hold "user:password"
        login = login_part(login).replace("%3A", ":", 1)
    path, mark, query = url.rest.partition("?")
    return str(Url(url.start, login, fill(path) + _PARAMETER.sub(parameter, mark + query)))


def scrub(text: str, *addresses: str | None) -> str:
    """A library's message with the secrets of concealed addresses taken out."""
    secrets, unread = set[str](), [address for address in addresses if address]
    while unread:
        for variable in VARIABLE.finditer(unread.pop()):
            if (secret := _find(variable[0])) and secret not in secrets:
                secrets.add(secret)
                unread.append(conceal(secret))  # it may be a whole URL
    plain = secrets | set(map(unquote, secrets))
    spellings = plain | set(map(_escape, plain)) | {repr(secret)[1:-1] for secret in plain}
    for spelling in sorted(spellings, key=len, reverse=True):
        # A short one, such as the 3 of day=3, may be part of other words by chance.
        edge = r"\w" if len(spelling) < 6 else r"(?!)"
        text = re.sub(rf"(?<!{edge}){re.escape(spelling)}(?!{edge})", "***", text)
    return text


def _escape(text: str, keeps_escapes: bool = False) -> str:
    if keeps_escapes:
        text = _STRAY_PERCENT.sub("%25", text)
    return quote(text, "%" if keeps_escapes else "", errors="surrogateescape")


def _find(variable: str) -> str | None:
    return look_up(variable) if REFERENCE.fullmatch(variable) else os.environ.get(variable[2:-1])


def _value(variable: str, address: str) -> str:
    if (value := _find(variable)) is not None:
        return value
    if REFERENCE.fullmatch(variable):
        raise InputError(
            f"The secret of {shown(address)} was given to another process. Start the run again, or "
            "write the secret as ${NAME}, and set NAME where the run starts."
        )
    raise InputError(
        f"{shown(address)} needs the environment variable {variable[2:-1]}, which is not set. Set "
        "it where the run starts."
    )
