"""A deployment for each pipeline, and one for each kind to start from the UI's form."""

from datetime import timedelta
from typing import Any

from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron, Interval
from prefect.types.entrypoint import EntrypointType

from ..models.kinds import KINDS
from . import definitions
from .pipelines import Pipeline, Project

AD_HOC = "ad-hoc"
TAG = "headrace"


def deployments_of(project: Project) -> list[RunnerDeployment]:
    ad_hoc = [_deployment(kind, AD_HOC, {"store": project.store}) for kind in KINDS]
    return [*map(_scheduled, project.pipelines.values()), *ad_hoc]


def _scheduled(pipeline: Pipeline) -> RunnerDeployment:
    schedule = None
    if pipeline.every:
        schedule = Interval(timedelta(seconds=pipeline.every), timezone=pipeline.timezone)
    elif pipeline.cron:
        schedule = Cron(pipeline.cron, timezone=pipeline.timezone)
    parameters = pipeline.settings.model_dump(mode="json", exclude_unset=True)
    return _deployment(pipeline.settings.kind, pipeline.name, parameters, schedule=schedule)


def _deployment(kind: str, name: str, parameters: dict[str, Any], **more: Any) -> RunnerDeployment:
    return RunnerDeployment.from_flow(
        getattr(definitions, KINDS[kind].flow),
        name,
        parameters=parameters,
        tags=[TAG],
        entrypoint_type=EntrypointType.MODULE_PATH,
        **more,
    )
