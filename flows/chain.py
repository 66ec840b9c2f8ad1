"""The chain, written once, as a flow whose parameters are a kind's settings."""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, cast

from pydantic import Field

from ..core.own_process import SERVED
from ..core.telemetry import untracked
from ..core.types import Json
from ..models.kinds import Kind, pipeline_kinds
from ..models.settings import RunSettings
from ..storage.workspace import Workspace, locate_store
from ..tasks.announcing import announce_failure
from ..tasks.chain import STEPS
from ..tasks.notifying import need_variables
from .server.connection import connected
from .server.lending import borrow

with untracked():
    from prefect import Flow
    from prefect.runtime import flow_run


class ChainFlow(Flow[..., Json]):
    """A flow that, when called, checks its settings and finds a Prefect server by itself."""

    def __call__(self, source: Any = None, **options: Any) -> Any:  # type: ignore[override]
        kind: Kind = self.fn.kind  # type: ignore[attr-defined]
        prefect_options = {k: options.pop(k) for k in ("return_state", "wait_for") if k in options}
        workspace = Workspace(locate_store(options.get("store")))
        # Parameters go to Prefect's database, so they hold neither rows nor secrets.
        with workspace.explaining(), _as_address(source, workspace) as address:
            settings = kind.settings.parse(
                options | ({} if source is None else {"source": address})
            )
            with untracked(), connected(workspace):
                parameters = settings.model_dump(exclude_unset=True)
                return super().__call__(**parameters, **prefect_options)

    def with_options(self, **options: Any) -> ChainFlow:
        """Prefect's copy is a plain flow, which would record passwords among its parameters."""
        copy = super().with_options(**options)
        copy.__class__ = ChainFlow
        return cast(ChainFlow, copy)


@contextmanager
def _as_address(source: Any, workspace: Workspace) -> Iterator[Any]:
    """A data frame or array stands in a file for as long as the run takes."""
    if source is None or isinstance(source, str) or hasattr(source, "__fspath__"):
        yield source
        return
    from ..sources.formats.frames import to_frame

    with TemporaryDirectory(dir=workspace.folder("frames")) as folder:
        to_frame(source).write_parquet(path := Path(folder, "dataframe.parquet"), compression="lz4")
        yield path


def chain_flow(kind_name: str, steps: Callable[[Any], Json] = STEPS.run) -> ChainFlow:
    kind = pipeline_kinds()[kind_name]

    def learn(*values: Any, **named: Any) -> Json:
        parameters = signature.bind(*values, **named).arguments
        _borrowed = borrow(parameters)
        settings = kind.settings.parse(parameters)
        if SERVED in os.environ:
            kind.preload()
        try:
            need_variables(settings.notify)
            return steps(settings)
        except Exception as error:
            for note in announce_failure(settings, str(error)):
                error.add_note(note)
            raise

    def on_crash(flow: Any, flow_run: Any, state: Any) -> None:
        announce_failure(kind.settings.parse(flow_run.parameters), str(state.message))

    def run_name() -> str:
        return str(kind.settings.parse(flow_run.parameters).model_name)

    signature = _signature(kind.settings)
    learn.__dict__.update(kind=kind, __signature__=signature)
    learn.__name__ = learn.__qualname__ = kind.flow
    learn.__module__, learn.__doc__ = str(__package__), kind.purpose
    with untracked():
        # The settings model validates, and words its complaints better.
        return ChainFlow(
            learn,
            flow_run_name=run_name,
            on_crashed=[on_crash],
            validate_parameters=False,
            persist_result=False,
        )


def _signature(settings: type[RunSettings]) -> inspect.Signature:
    """Prefect makes its form from a function's signature, so give it one parameter a setting."""
    parameters: list[inspect.Parameter] = []
    for name in settings.in_order_of_use():
        field = settings.model_fields[name]
        annotation: Any = field.annotation
        default = inspect.Parameter.empty if field.is_required() else field.default
        limits = field.metadata
        if annotation == str | None:  # a plain box, where the form would offer a choice of types
            annotation, default, limits = str, "", []
        parameters.append(
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY
                if parameters
                else inspect.Parameter.POSITIONAL_OR_KEYWORD,
                default=default,
                annotation=Annotated[annotation, *limits, Field(description=field.description)],
            )
        )
    return inspect.Signature(parameters)
