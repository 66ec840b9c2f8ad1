"""Keeps the served Prefect database in step with the project, and with what is really running."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from filelock import FileLock, Timeout
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.filters import DeploymentFilter, FlowFilter, FlowRunFilter
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.states import Crashed

from ...core.secrets import identity, refers_to_this_process
from ...core.types import Json
from ...models.kinds import pipeline_kinds
from ...storage.workspace import Workspace
from ..deployments import TAG, deployments_of, keep_pauses
from ..pipelines import Project

_OUR_FLOWS = FlowFilter.model_validate(
    {"name": {"any_": [kind.flow.replace("_", "-") for kind in pipeline_kinds().values()]}}
)


async def apply_project(client: PrefectClient, runner: Runner, project: Project) -> list[str]:
    """Register its deployments, and delete those of pipelines that are gone. Returns their names.

    What the user paused stays paused. A pipeline with a mistake keeps its last good deployment.
    """
    ours = DeploymentFilter.model_validate({"tags": {"all_": [TAG]}})
    existing = {
        (d.entrypoint, d.name): d for d in await client.read_deployments(deployment_filter=ours)
    }
    names = []
    for deployment in deployments_of(project):
        if before := existing.pop((deployment.entrypoint, deployment.name), None):
            keep_pauses(deployment, before)
            if not deployment.triggers:
                await client.delete_resource_owned_automations(f"prefect.deployment.{before.id}")
        await _renew_secrets(
            client, await runner.aadd_deployment(deployment), deployment.parameters
        )
        names.append(f"{deployment.flow_name}/{deployment.name}")
    for stale in existing.values():
        if stale.name not in project.problems:
            await client.delete_deployment(stale.id)
    return names


async def _renew_secrets(client: PrefectClient, deployment_id: UUID, parameters: Json) -> None:
    """A run that waits may refer to the secrets of an earlier `serve`, or to a changed password."""
    if not refers_to_this_process(json.dumps(parameters)):
        return
    waiting = {
        "state": {"type": {"any_": ["SCHEDULED"]}},
        "deployment_id": {"any_": [deployment_id]},
    }
    for run in await _runs(client, **waiting):
        renewed = {
            key: value
            for key, value in parameters.items()
            if identity(json.dumps(value)) == identity(json.dumps(run.parameters.get(key)))
        }
        with suppress(ObjectNotFound):
            await client.update_flow_run(run.id, parameters=run.parameters | renewed)


async def crash_orphans(client: PrefectClient, workspace: Workspace) -> None:
    """End the runs that a killed process left open, which also frees their concurrency slots."""
    for run in await _runs(client, state={"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}):
        try:
            # A run is named after its model, whose lock it holds for as long as it lives.
            with FileLock(workspace.lock_of(run.name), timeout=0):
                state: Any = Crashed(message="Its process was gone when `headrace serve` started.")
                await client.set_flow_run_state(run.id, state, force=True)
        except Timeout:
            continue


async def thin_late_runs(client: PrefectClient) -> None:
    """Of a schedule's overdue runs, keep the last. One run learns all that is new."""
    overdue = {
        "state": {"type": {"any_": ["SCHEDULED"]}},
        "expected_start_time": {"before_": datetime.now(UTC)},
    }
    while True:
        runs = sorted(
            (run for run in await _runs(client, **overdue) if run.auto_scheduled),
            key=lambda run: run.expected_start_time,
        )
        last = {run.deployment_id: run.id for run in runs}
        if len(last) == len(runs):
            return
        for run in runs:
            if run.id != last[run.deployment_id]:
                with suppress(ObjectNotFound):
                    await client.delete_flow_run(run.id)


async def _runs(client: PrefectClient, **conditions: Any) -> list[Any]:
    return await client.read_flow_runs(
        flow_filter=_OUR_FLOWS, flow_run_filter=FlowRunFilter.model_validate(conditions)
    )
