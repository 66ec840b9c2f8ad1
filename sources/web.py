"""HTTP through requests, with the patience that servers ask for."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any
from urllib.parse import unquote_to_bytes

import requests
import urllib3
from urllib3.util import Retry

from ..core.errors import HeadraceError, InputError, SourceUnavailableError
from ..core.secrets import identity, reveal
from ..core.urls import split_url

TIMEOUT = (10.0, 60.0)
LONGEST_WAIT = 300.0
_BUSY_TRIES = 6
_FAILED_TRIES = 3
# Wikimedia asks for at least this when it names no time.
_FIRST_BUSY_WAIT = 5.0


class BusyError(HeadraceError):
    """The server asked us to come back later."""

    def __init__(self, message: str, response: requests.Response) -> None:
        super().__init__(message)
        try:
            self.wait: float | None = Retry().parse_retry_after(response.headers["Retry-After"])
        except KeyError, urllib3.exceptions.InvalidHeader:
            self.wait = None


def new_session(contact: str | None = None) -> requests.Session:
    session = requests.Session()
    operator = f" ({contact})" if contact else ""
    library = session.headers["User-Agent"]
    session.headers["User-Agent"] = f"headrace-bot/{version('headrace')}{operator} {library!s}"
    return session


@contextmanager
def get(session: requests.Session, address: str, **options: Any) -> Iterator[requests.Response]:
    """One streamed request. Failures, also while reading, name the address without its secrets."""
    shown = identity(address)
    url = split_url(reveal(address))
    if url.login:
        # As bytes, since requests takes a password in a URL for Latin-1, and fails on any other.
        user, _, password = url.login.partition(":")
        options["auth"] = unquote_to_bytes(user), unquote_to_bytes(password)
    try:
        with session.get(
            url.start + url.rest, stream=True, **{"timeout": TIMEOUT, **options}
        ) as reply:
            said = f"{shown} answered {reply.status_code} {reply.reason}"
            if reply.status_code in (429, 503):
                raise BusyError(said, reply)
            if reply.status_code >= 500 or reply.status_code == 408:
                raise SourceUnavailableError(f"{said}. Try again later.")
            if reply.status_code >= 400 and reply.status_code != 416:
                raise InputError(f"{said}. Check the address and any password.")
            yield reply
    except requests.RequestException as error:
        if isinstance(error, ValueError) and not isinstance(error, requests.JSONDecodeError):
            raise InputError(f"{shown} is not a valid address.") from None
        raise _unreachable(shown, error) from None
    except urllib3.exceptions.HTTPError as error:
        raise _unreachable(shown, error) from None


def _unreachable(shown: str, error: Exception) -> SourceUnavailableError:
    # The libraries' own messages quote the address, secrets and all.
    return SourceUnavailableError(
        f"No proper answer from {shown} ({type(error).__name__}). Check the address and the "
        "network, and run again."
    )


def persist[Answer](attempt: Callable[[], Answer]) -> Answer:
    """Try again after a failure, or after the wait that a busy server names."""
    busy = failed = 0
    while True:
        try:
            return attempt()
        except BusyError as error:
            wait = _FIRST_BUSY_WAIT * 2**busy if error.wait is None else error.wait
            busy += 1
            if busy == _BUSY_TRIES or wait > LONGEST_WAIT:
                # Not SourceUnavailableError, whose quick retry would defy the server.
                raise HeadraceError(
                    f"{error}, and asks for {wait:.0f} s. Run again later."
                ) from None
        except SourceUnavailableError:
            failed += 1
            if failed == _FAILED_TRIES:
                raise
            wait = 0.5 * failed
        time.sleep(wait)
