"""Runs the deployments, and follows changes to the project file."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from prefect.client.orchestration import PrefectClient, get_client
from prefect.exceptions import PrefectHTTPStatusError
from prefect.runner import Runner

from ...core.errors import HeadraceError, InputError
from ...tasks.notifying import problems_with
from ..pipelines import Pipeline, Project, read_project
from ..schedules import set_aside_bad_schedules
from .housekeeping import apply_project, crash_orphans, thin_late_runs
from .process import Server

_POLL_SECONDS = 2


class Supervisor:
    def __init__(
        self, server: Server, project_file: Path, store: str | None, say: Callable[[str], None]
    ) -> None:
        self._server, self._file, self._store, self._say = server, project_file, store, say
        self._text = self._read_file()
        # What is deployed, which keeps alive the secrets that its runs will borrow.
        self._deployed: dict[str, Pipeline] = {}
        self._project: Project | None = None
        # Pausing on the way out would look, next time, like the user's own pause.
        self._runner = Runner(
            pause_on_shutdown=False, query_seconds=_POLL_SECONDS, prefetch_seconds=0
        )

    async def run(self, project: Project, greet: Callable[[list[str]], str]) -> None:
        async with get_client() as client:
            await crash_orphans(client, self._server.workspace)
            await thin_late_runs(client)
            self._say(greet(await self._apply(client, project)))
            running = asyncio.create_task(self._runner.start())
            try:
                while not (await asyncio.wait([running], timeout=_POLL_SECONDS))[0]:
                    await self._look_around(client)
            finally:
                if self._runner.started and not self._runner.stopping:
                    await self._runner.astop()
                await running

    async def _look_around(self, client: PrefectClient) -> None:
        if not self._server.is_running:
            raise HeadraceError(
                f"The Prefect server stopped. See {self._server.home / 'server.log'}."
            )
        try:
            await thin_late_runs(client)
            if (text := self._read_file()) != self._text:
                self._text = text
                names = await self._apply(client, read_project(self._file, self._store))
                self._say(f"{self._file} changed. Deployments: {', '.join(names)}")
        except (InputError, PrefectHTTPStatusError) as error:
            self._say(f"{error} The pipelines go on as they were.")

    async def _apply(self, client: PrefectClient, project: Project) -> list[str]:
        await set_aside_bad_schedules(project)
        for problem in project.problems.values():
            self._say(problem)
        for name, pipeline in project.pipelines.items():
            for problem in problems_with(pipeline.settings.notify):
                self._say(f"{self._file}: [pipelines.{name}]: {problem}")
        before, self._deployed = self._deployed, self._deployed | project.pipelines
        self._project = project
        names = await apply_project(client, self._runner, project)
        last_good = {name: before[name] for name in before.keys() & project.problems.keys()}
        self._deployed = last_good | project.pipelines
        return names

    def _read_file(self) -> bytes | None:
        with suppress(OSError):  # reading the project says what is wrong
            return self._file.read_bytes()
        return None
