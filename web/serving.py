"""`headrace api`: the scoring API alone, with no Prefect."""

import gc
import ipaddress
import socket
from collections.abc import Callable

import uvicorn

from ..core.errors import InputError
from ..core.secrets import shown
from ..storage import Store
from .access import api_token, instructions
from .api import scoring_app


def serve_api(store: str | None, host: str, port: int, say: Callable[[str], None]) -> None:
    """Runs until interrupted."""
    opened = Store(store, create=False)
    token = api_token(opened.workspace)
    try:
        family, _, _, _, place = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(place, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f'Cannot listen on "{shown(host)}", port {port}: {reason}. Pass another --host or --port.'
        ) from None
    # Replies are small, and would each wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    bound, port = listener.getsockname()[:2]
    config = uvicorn.Config(
        scoring_app(opened.location, token.text),
        log_level="warning",
        access_log=False,
        ws="none",
        timeout_graceful_shutdown=10,
    )
    address = f"http://{f'[{bound}]' if ':' in bound else bound}:{port}"
    say(f"Listening on {address}. Models: {', '.join(opened.names()) or 'none yet'}.\n")
    if not ipaddress.ip_address(bound).is_loopback:
        say("Other machines can connect, over plain HTTP. Put a proxy with TLS in front.\n")
    say(f"{instructions(address, token)}\n\nStop with Ctrl-C.")
    gc.freeze()
    with listener:
        uvicorn.Server(config).run([listener])
