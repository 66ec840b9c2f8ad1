"""The one private server that a process keeps for its runs."""

import atexit
import os
import threading
from pathlib import Path

from ...storage.workspace import Workspace
from .process import Server, served_address

_lock = threading.RLock()
_servers: dict[Path, Server] = {}
_users: dict[Path, int] = {}


def private_server(workspace: Workspace) -> Server:
    """The store's private server, which may still be starting. Idle ones of other stores stop."""
    with _lock:
        for other, server in list(_servers.items()):
            if not server.is_running or (other != workspace.root and not _users.get(other)):
                _servers.pop(other).stop()
        if workspace.root not in _servers:
            _servers[workspace.root] = Server(workspace)
        return _servers[workspace.root]


def borrow(workspace: Workspace) -> Server:
    with _lock:
        server = private_server(workspace)
        server.wait_until_ready()
        _users[workspace.root] = _users.get(workspace.root, 0) + 1
        return server


def give_back(workspace: Workspace) -> None:
    with _lock:
        _users[workspace.root] -= 1


def start_early(workspace: Workspace) -> None:
    """Let the server do its imports while this process does its own, if it may be needed."""
    if not os.environ.get("PREFECT_API_URL") and not served_address(workspace):
        private_server(workspace)


@atexit.register
def stop_private_servers() -> None:
    with _lock:
        while _servers:
            _servers.popitem()[1].stop()
