"""Hands a served run the secrets that its own parameters refer to, and no others.

Prefect's runner gives every run the same environment, so they go through a private socket.
"""

import json
import os
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ...core.paths import temporary_folder
from ...core.types import Json
from ...core.vault import REFERENCE, Holder, keep_as, look_up

LENDER = "HEADRACE_LENDER"


class _Lender(socketserver.StreamRequestHandler):
    timeout = 10

    def handle(self) -> None:
        wanted = self.rfile.readline().decode().split()
        found = {each: text for each in wanted if (text := look_up(each)) is not None}
        self.wfile.write(json.dumps(found).encode())


@contextmanager
def lending() -> Iterator[str]:
    """Yields the socket's path, for LENDER. The store's folder may be too deep to hold one."""
    with (
        temporary_folder() as folder,
        socketserver.UnixStreamServer(path := f"{folder}/lender", _Lender) as server,
    ):
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield path
        finally:
            server.shutdown()


def borrow(parameters: Json) -> list[Holder]:
    """The secrets last for as long as the result, or settings that are made meanwhile."""
    references = (match[0] for match in REFERENCE.finditer(json.dumps(parameters, default=str)))
    wanted = [each for each in references if look_up(each) is None]
    if wanted and LENDER in os.environ:
        # With no lender, the run says which address lacks its secret.
        with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
            connection.connect(os.environ[LENDER])
            connection.sendall(" ".join(wanted).encode() + b"\n")
            with connection.makefile("rb") as reply:
                return [keep_as(*found) for found in json.load(reply).items()]
    return []
