"""`headrace deploy`: the pipelines, on the user's own Prefect server and work pool."""

import asyncio
import json

from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings

from ..core.errors import InputError, choices
from ..core.secrets import refers_to_this_process
from .deployments import deployments_of, keep_pauses
from .pipelines import Project
from .schedules import set_aside_bad_schedules
from .server.connection import own_server
from .server.process import QUIET


def deploy(project: Project, work_pool: str) -> list[str]:
    """Returns the deployments' names."""
    if not get_current_settings().api.url:
        raise InputError(
            "Prefect is not set up for a server. Set PREFECT_API_URL, or use `headrace serve`."
        )
    asyncio.run(set_aside_bad_schedules(project))
    for problem in project.problems.values():
        raise InputError(problem)
    deployments = [each for each in deployments_of(project) if each.name in project.pipelines]
    if not deployments:
        raise InputError(
            "There are no pipelines to deploy. Add a [pipelines.NAME] table to headrace.toml."
        )
    for each in deployments:
        each.parameters |= project.pipelines[each.name].portable
        if refers_to_this_process(json.dumps(each.parameters)):
            raise InputError(
                f'"{each.name}" has a password, token or notify URL written out, which would not reach '
                "a worker. Write it as ${NAME}, and set NAME in the worker's environment."
            )
    with own_server() as client:
        pools = [pool.name for pool in client.read_work_pools()]
        if work_pool not in pools:
            raise InputError(
                f'There is no work pool "{work_pool}". {choices(work_pool, pools, "work pools")}'
            )
        for each in deployments:
            try:
                keep_pauses(each, client.read_deployment_by_name(f"{each.flow_name}/{each.name}"))
            except ObjectNotFound:
                each.paused = False
            each.job_variables = {"env": QUIET}
            each.apply(work_pool_name=work_pool)
    return [f"{each.flow_name}/{each.name}" for each in deployments]
