"""Everything that leans on Prefect's server and background workers, which are not public.

Each function imports its own part, since the server's takes seconds and most processes need none.
"""

from starlette.types import ASGIApp


def server_app(is_private: bool) -> ASGIApp:
    """A private server runs none of Prefect's services, and has no UI."""
    from prefect.server.api.server import create_app

    return create_app(ephemeral=is_private)


async def vacuum() -> None:
    """What the server's vacuum service would delete by now."""
    from prefect.server.database import provide_database_interface
    from prefect.server.services import db_vacuum

    for delete in (
        db_vacuum.vacuum_old_flow_runs,
        db_vacuum.vacuum_old_events,
        db_vacuum.vacuum_stale_artifact_collections,
    ):
        await delete(db=provide_database_interface())


def drain_workers() -> None:
    """Wait until task states and logs, which travel in the background, have been sent."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    EventsWorker.drain_all()
    APILogWorker.drain_all()


async def can_schedule(cron: str, timezone: str | None = None) -> bool:
    """Whether the scheduler finds a next time. The client's own check passes 30 February."""
    from prefect.server.schemas.schedules import CronSchedule

    try:
        return bool(await CronSchedule(cron=cron, timezone=timezone).get_dates(1))
    except ValueError:
        return False
