"""Secrets in this process's memory. Each lasts for as long as an address refers to it."""

import os
import re
from hashlib import blake2b
from typing import Any, Self
from weakref import WeakValueDictionary

# A reference reads like a variable, and is in no environment. `meaning` is 0 for a credential.
REFERENCE = re.compile(r"\$\{HEADRACE_SECRET_(?P<meaning>[0-9a-f]+)_\w+\}")

_KEY = os.urandom(32)


class _Secret:
    def __init__(self, text: str) -> None:
        self.text = text


_secrets: WeakValueDictionary[str, _Secret] = WeakValueDictionary()


class Holder(str):
    """Text that keeps alive the secrets that it refers to. A pickled copy goes without them."""

    _held: list[_Secret]

    def __new__(cls, text: str) -> Self:
        holder = super().__new__(cls, text)
        found = (_secrets.get(reference[0]) for reference in REFERENCE.finditer(text))
        holder._held = [secret for secret in found if secret]
        return holder

    def __reduce__(self) -> tuple[Any, ...]:
        return Holder, (str(self),)


def keep(text: str, meaning: str = "0") -> Holder:
    """A reference to the text. It is the same each time in this process, and tells nothing."""
    digest = blake2b(text.encode(errors="surrogatepass"), key=_KEY, digest_size=16).hexdigest()
    return keep_as(f"${{HEADRACE_SECRET_{meaning}_{digest}}}", text)


def keep_as(reference: str, text: str) -> Holder:
    _alive = _secrets.setdefault(reference, _Secret(text))
    return Holder(reference)


def look_up(reference: str) -> str | None:
    secret = _secrets.get(reference)
    return secret.text if secret else None
