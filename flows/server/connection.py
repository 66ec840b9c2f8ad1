"""Chooses the Prefect server for a run that is started by a call."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...core.errors import HeadraceError
from ...core.secrets import shown
from ...core.telemetry import untracked
from ...storage.workspace import Workspace
from . import private as private_server
from .prefect_internals import drain_workers
from .process import secret_file, served_address

with untracked():
    from prefect.client.orchestration import SyncPrefectClient
    from prefect.context import FlowRunContext, SyncClientContext, TaskRunContext
    from prefect.settings import get_current_settings, temporary_settings


@contextmanager
def connected(workspace: Workspace) -> Iterator[None]:
    """The user's own server, if Prefect has one; else the project's; else a private one."""
    if FlowRunContext.get() or TaskRunContext.get():
        yield
    elif get_current_settings().api.url:
        with own_server():
            yield
    elif address := served_address(workspace):
        with _using(address, secret_file(workspace).read_text()):
            yield
    else:
        server = private_server.borrow(workspace)
        try:
            with _using(server.address, server.secret):
                yield
        finally:
            private_server.give_back(workspace)


@contextmanager
def own_server() -> Iterator[SyncPrefectClient]:
    """A client that is known to work, which Prefect uses too: each new one loads certificates."""
    context = SyncClientContext.get() or SyncClientContext()
    with context.client as client:
        if error := client.api_healthcheck():
            url = shown(get_current_settings().api.url)
            raise HeadraceError(
                f"Prefect is set up to use {url}, which does not answer ({type(error).__name__}). "
                "Start that server, or unset PREFECT_API_URL."
            )
        with context:
            yield client


@contextmanager
def _using(address: str, secret: str) -> Iterator[None]:
    settings: dict[Any, Any] = {
        "api.url": f"{address}/api",
        "api.auth_string": secret,
        "cloud.enable_orchestration_telemetry": False,
        "telemetry.enable_resource_metrics": False,
    }
    with temporary_settings(settings, restore_defaults=["api.key"]):
        try:
            yield
        finally:
            drain_workers()  # the server may be about to stop
