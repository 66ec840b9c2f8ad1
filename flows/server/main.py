"""The server process: Prefect's app behind our guard, on a socket that the parent made.

It imports first and then waits for a line on standard input, so a parent can start it before
knowing that it is needed. It stops when that input closes, which it does however the parent dies.
"""

import gc
import json
import os
import socket
import sys
import threading
import time
from pathlib import Path

from .prefect_internals import server_app, vacuum


async def _prune_daily(marker: Path) -> None:
    """A private server runs none of Prefect's services, so it does their vacuuming itself."""
    if marker.exists() and marker.stat().st_mtime > time.time() - 86_400:
        return
    marker.touch()
    await vacuum()


def main(descriptor: int, start_lock: str, is_private: bool) -> None:
    gc.disable()
    import uvicorn
    from filelock import FileLock

    from ...storage.workspace import locate_store
    from ...web.beside import WithScoring
    from .guard import Guard

    app = server_app(is_private)
    gc.freeze()
    gc.enable()
    if not (line := sys.stdin.readline()):
        return
    if scoring := json.loads(line):
        os.environ.update(scoring["environment"])
        app = WithScoring(app, locate_store(scoring["store"]), scoring["token"])
    lock = FileLock(start_lock)

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            # Two servers that migrate one database at once trip over each other.
            with lock:
                await super().startup(sockets)
            if self.started:
                os.write(ready, b"ready\n")

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            if is_private:
                await _prune_daily(Path("pruned"))
            await super().shutdown(sockets)

    def stop_with_parent() -> None:
        sys.stdin.read()
        server.should_exit = True

    config = uvicorn.Config(
        Guard(app), log_config=None, access_log=False, timeout_graceful_shutdown=1
    )
    server = Server(config)
    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    ready = os.dup(1)
    os.dup2(2, 1)
    main(int(sys.argv[1]), sys.argv[2], sys.argv[3] == "private")
    sys.stderr.flush()
    os._exit(0)  # tearing down Prefect's modules takes a second, and saves nothing
