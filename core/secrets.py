"""Keeps passwords and tokens in addresses out of everything that is shown or stored.

An address travels in a concealed form, which refers to its secrets as ${NAME}. They are filled in
from the environment only at the moment of connecting.
"""

import os
import re
from hashlib import sha256
from urllib.parse import unquote
from uuid import uuid4

from .errors import InputError

_REFERENCE = re.compile(r"\$\{(\w+)\}")
# Greedy up to the last "@" before the path, as passwords often hold an unescaped one.
_WEB_LOGIN = re.compile(r"(?<=://)(?P<user>[^/:@]*:)?(?P<secret>[^/]+)(?=@)")
# A database password may hold an unescaped "/" too.
_DATABASE_LOGIN = re.compile(r"(?<=://)(?P<user>[^/:@]*:)(?P<secret>[^?]+|[^@]+)(?=@)")
_PARAMETER = re.compile(r"(?<=[?&;])(?P<user>[^=&;#]+=)?(?P<secret>[^&;#]+)")
# Parameters that say who is asking, and not what is asked for.
_CREDENTIAL = re.compile(r"(?i)token|key|sig|secret|pass|pwd|auth|credential|expires|^x-")
_OWN_REFERENCE = re.compile(r"\$\{HEADRACE_SECRET_([0-9a-f]+)_\w+\}")


def hide(secret: str, meaning: str = "0") -> str:
    """A reference to the secret, which is put in this process's environment."""
    if _REFERENCE.fullmatch(secret):
        return secret
    name = f"HEADRACE_SECRET_{meaning}_{uuid4().hex[:12]}"
    os.environ[name] = reveal(secret)
    return f"${{{name}}}"


def conceal(address: str) -> str:
    """Move the address's password and query values to this process's environment.

    Any query value may be a token, so all are treated as one.
    """
    if "://" not in address:
        return address

    def refer(match: re.Match[str], is_credential: bool) -> str:
        meaning = "0" if is_credential else sha256(match[0].encode()).hexdigest()[:8]
        return (match["user"] or "") + hide(match["secret"], meaning)

    login = _WEB_LOGIN if address.lower().startswith(("http", "ftp")) else _DATABASE_LOGIN
    base, mark, query = login.sub(lambda m: refer(m, True), address, count=1).partition("?")
    return base + _PARAMETER.sub(
        lambda m: refer(m, bool(_CREDENTIAL.search(m["user"] or ""))), mark + query
    )


def identity(address: str) -> str:
    """What a concealed address points to. It holds across processes and changes of password."""
    return _OWN_REFERENCE.sub(lambda m: "***" if m[1] == "0" else f"***{m[1]}", address)


def refers_to_this_process(text: str) -> bool:
    """Whether it holds a reference that only this process and its children can fill in."""
    return bool(_OWN_REFERENCE.search(text))


def reveal(address: str) -> str:
    """The address with each ${NAME} filled in from the environment."""

    def look_up(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(
                f"{identity(address)} needs the environment variable {match[1]}, which is not "
                "set. Set it where the run starts."
            )
        return os.environ[match[1]]

    return _REFERENCE.sub(look_up, address)


def scrub(text: str, address: str) -> str:
    """A library's message with the secrets of a concealed address taken out."""
    for name in _REFERENCE.findall(address):
        secret = os.environ.get(name, "")
        for spelling in {secret, unquote(secret)} - {""}:
            text = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "***", text)
    return text
