"""`headrace serve`: the server, the UI, and a runner for the deployments."""

import asyncio
import os
import shlex
import signal
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ...core.own_process import SERVED
from ...core.secrets import reveal
from ...core.types import Json
from ...storage.workspace import Workspace, is_shared
from ...web.access import Token, api_token, instructions
from ..pipelines import read_project
from .lending import LENDER, lending
from .process import QUIET, Server, announcing, secret_file


def serve(project_file: Path, store: str | None, port: int, say: Callable[[str], None]) -> None:
    """Runs until interrupted. It takes over this process's Prefect settings, so call it first."""
    project = read_project(project_file, store)
    workspace = Workspace(project.store)
    token = api_token(workspace)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with announcing(workspace) as announcement, lending() as lender:
        server = Server(workspace, port, is_private=False)
        try:
            _point_runs_at(server, lender)
            from .supervisor import Supervisor

            server.wait_until_ready(_for_scoring(project.store, token))
            announcement.write_text(server.address)
            asyncio.run(
                Supervisor(server, project_file, store, say).run(
                    project, partial(_greeting, server, token)
                )
            )
        finally:
            server.stop()


def _point_runs_at(server: Server, lender: str) -> None:
    """Through the environment, which each run's process inherits."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    os.environ.clear()
    os.environ.update(
        kept | QUIET | {SERVED: "1", LENDER: lender},
        PREFECT_HOME=str(server.home),
        PREFECT_API_URL=f"{server.address}/api",
        PREFECT_API_AUTH_STRING=server.secret,
    )


def _for_scoring(store: str, token: Token) -> Json:
    """The server's process has none of our environment, where a store's login may be."""
    names = ("PG", "HEADRACE_THREADS", "NUMBA_CACHE_DIR", "NLTK_DATA")
    needed = {name: value for name, value in os.environ.items() if name.startswith(names)}
    revealed = reveal(store) if is_shared(store) else store
    return {"store": revealed, "token": token.text, "environment": needed}


def _greeting(server: Server, token: Token, deployments: list[str]) -> str:
    listed = "".join(f"\n    {name}" for name in deployments)
    return f"""Open the Prefect UI, already logged in:

    {server.address}/enter#token={server.secret}

Deployments:{listed}

To start a run from another terminal:

    export PREFECT_API_URL={server.address}/api DO_NOT_TRACK=1
    export PREFECT_API_AUTH_STRING="$(cat {shlex.quote(str(secret_file(server.workspace)))})"
    prefect deployment run {shlex.quote(deployments[0])}

{instructions(server.address, token)}

Stop with Ctrl-C."""
