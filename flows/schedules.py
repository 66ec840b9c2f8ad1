"""Prefect's verdict on a project's schedules.

It is apart from reading the file, which comes before Prefect may be imported.
"""

from .pipelines import Pipeline, Project
from .server.prefect_internals import can_schedule


async def set_aside_bad_schedules(project: Project) -> None:
    for pipeline in list(project.pipelines.values()):
        if problem := await _problem(pipeline):
            project.set_aside(pipeline.name, problem)


async def _problem(pipeline: Pipeline) -> str | None:
    cron, timezone = pipeline.cron, pipeline.timezone
    if cron is not None and not await can_schedule(cron):
        return (
            f'"{cron}" will not do for cron: Prefect finds no time in it. Give five fields, such as '
            '"0 6 * * *", or a name, such as "@daily".'
        )
    if timezone is not None and not await can_schedule("@daily", timezone):
        return f'"{timezone}" will not do for timezone: expected a name such as "Europe/Paris".'
    return None
