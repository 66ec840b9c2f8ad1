"""A deployment for each pipeline, and one for each kind to start from the UI's form."""

from datetime import UTC, datetime, timedelta
from typing import Any

from prefect.client.schemas.responses import DeploymentResponse
from prefect.deployments.runner import RunnerDeployment
from prefect.events import DeploymentEventTrigger
from prefect.schedules import Cron, Interval
from prefect.types.entrypoint import EntrypointType

from ..models.kinds import pipeline_kinds
from ..tasks.events import DELIVERED, HELD, LIVE, UNCHANGED, resource_of
from . import definitions
from .pipelines import Pipeline, Project

AD_HOC = "ad-hoc"
TAG = "headrace"
# Intervals count from a fixed moment, so that a restart does not put the next run off.
_ANCHOR = datetime(2024, 1, 1, tzinfo=UTC)


def deployments_of(project: Project) -> list[RunnerDeployment]:
    ad_hoc = [_deployment(kind, AD_HOC, {"store": project.store}) for kind in pipeline_kinds()]
    return [*(_scheduled(pipeline, project) for pipeline in project.pipelines.values()), *ad_hoc]


def keep_pauses(deployment: RunnerDeployment, before: DeploymentResponse) -> None:
    """What the user paused stays paused."""
    deployment.paused = before.paused
    for schedule in deployment.schedules or ():
        schedule.active = all(each.active for each in before.schedules)


def _scheduled(pipeline: Pipeline, project: Project) -> RunnerDeployment:
    # One at work and one waiting its turn. More would only keep other pipelines from running.
    more: dict[str, Any] = {"concurrency_limit": 2}
    if pipeline.every:
        every = timedelta(seconds=pipeline.every)
        more["schedule"] = Interval(every, anchor_date=_ANCHOR, timezone=pipeline.timezone or "UTC")
    elif pipeline.cron:
        more["schedule"] = Cron(pipeline.cron, timezone=pipeline.timezone)
    if pipeline.after:
        leader = project.pipelines.get(pipeline.after)
        model = leader.settings.model_name if leader else pipeline.after
        others = {HELD, UNCHANGED, DELIVERED} if project.follows_every_run(pipeline.name) else ()
        more["triggers"] = [
            DeploymentEventTrigger(expect={LIVE, *others}, match=resource_of(model))
        ]
    parameters = pipeline.settings.model_dump(mode="json", exclude_unset=True)
    return _deployment(pipeline.settings.kind, pipeline.name, parameters, **more)


def _deployment(kind: str, name: str, parameters: dict[str, Any], **more: Any) -> RunnerDeployment:
    return RunnerDeployment.from_flow(
        getattr(definitions, pipeline_kinds()[kind].flow),
        name,
        parameters=parameters,
        tags=[TAG],
        entrypoint_type=EntrypointType.MODULE_PATH,
        **more,
    )
