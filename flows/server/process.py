"""Starting, finding and stopping a store's own Prefect server. This does not import Prefect."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ...core.environment import bare_environment
from ...core.errors import HeadraceError, InputError
from ...core.paths import need_access
from ...core.types import Json
from ...storage.secret_files import generated_secret
from ...storage.workspace import Workspace

QUIET = {
    "DO_NOT_TRACK": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}


def secret_file(workspace: Workspace) -> Path:
    """The file that holds the API's "user:password", made on first use."""
    return generated_secret(workspace, "prefect", "secret", "headrace:")


class Server:
    """A server process on loopback. A private one has no UI and no scheduler."""

    def __init__(self, workspace: Workspace, port: int = 0, is_private: bool = True) -> None:
        self.workspace = workspace
        self.home = workspace.folder("prefect")
        with workspace.explaining():
            self.secret = secret_file(workspace).read_text()
            # The server itself could complain only to its log.
            need_access(self.home / "prefect.db", os.R_OK | os.W_OK)
        self._is_ready = False
        try:
            listener = socket.create_server(("127.0.0.1", port), backlog=512)
        except OSError as error:
            raise InputError(
                f"Cannot listen on port {port} ({os.strerror(error.errno or 0)}). Pass another --port."
            ) from None
        # Replies are small, and would each wait 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._log = self.home / ("private.log" if is_private else "server.log")
        lock = workspace.folder("locks") / "prefect"
        arguments = [str(listener.fileno()), str(lock), "private" if is_private else "full"]
        with listener, self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.main", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                pass_fds=[listener.fileno()],
                env=self._environment(is_private),
                cwd=self.home,  # away from any .env or prefect.toml of the user's
                start_new_session=True,  # Ctrl-C must reach the runs first
            )

    def _environment(self, is_private: bool) -> dict[str, str]:
        settings = {
            "PREFECT_HOME": str(self.home),
            "PREFECT_SERVER_API_AUTH_STRING": self.secret,
            "PREFECT_API_AUTH_STRING": self.secret,
            "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": self.address,
            "PREFECT_SERVER_UI_API_URL": "/api",
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(self.home / "ui"),
            "PREFECT_SERVER_EVENTS_RETENTION_PERIOD": "P2D",
            "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
            "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": str(7 * 86_400),
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": str(not is_private),
        }
        # The served one runs the user's automations, which may call out.
        return bare_environment(with_proxies=not is_private) | QUIET | settings

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None and self.home.exists()

    def wait_until_ready(self, scoring: Json | None = None) -> None:
        """`scoring` has the secrets of the scoring API, which stay out of the environment."""
        assert self._process.stdin and self._process.stdout
        if not self._is_ready:
            with suppress(BrokenPipeError):
                os.write(self._process.stdin.fileno(), json.dumps(scoring).encode() + b"\n")
            if not self._process.stdout.readline():
                raise HeadraceError(f"The Prefect server did not start. See {self._log}.")
            self._is_ready = True

    def stop(self) -> None:
        if not self._is_ready:
            self._process.kill()
        try:
            self._process.communicate(timeout=15)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.communicate()


@contextmanager
def announcing(workspace: Workspace) -> Iterator[Path]:
    """Claim to be the store's one served server. Write its address to the file that is lent."""
    lock = FileLock(workspace.folder("locks") / "serve", timeout=1)
    announcement = workspace.folder("prefect") / "address"
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"`headrace serve` is already running for this store, at {served_address(workspace)}."
        ) from None
    try:
        announcement.unlink(missing_ok=True)
        yield announcement
    finally:
        announcement.unlink(missing_ok=True)
        lock.release()


def served_address(workspace: Workspace) -> str | None:
    """Where `headrace serve` answers. The lock tells, since a stranger may hold a stale port."""
    try:
        address = (workspace.root / "prefect" / "address").read_text()
        with FileLock(workspace.folder("locks") / "serve", timeout=0):
            return None
    except FileNotFoundError:
        return None
    except Timeout:
        return address or None
