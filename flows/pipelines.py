"""The pipelines of headrace.toml."""

import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from ..core.durations import seconds_in
from ..core.errors import InputError, choices
from ..core.paths import exists, explaining
from ..core.secrets import as_written, has_written_credentials
from ..core.types import Json
from ..core.urls import VARIABLE
from ..models.kinds import pipeline_kinds
from ..models.settings import RunSettings
from ..sources.addresses import anchored
from ..storage.workspace import DEFAULT_STORE, locate_store

_KEYS = {"pipelines", "store", "notify"}


@dataclass(frozen=True)
class Pipeline:
    name: str
    settings: RunSettings
    every: float | None = None
    cron: str | None = None
    timezone: str | None = None
    after: str | None = None
    # Settings as they were written with ${NAME}, for a worker to fill in from its own environment.
    portable: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Project:
    """The pipelines that are in order, and for each of the others, what is wrong."""

    file: Path
    store: str
    pipelines: dict[str, Pipeline]
    problems: dict[str, str]

    def followers(self, name: str) -> list[str]:
        return [each.name for each in self.pipelines.values() if each.after == name]

    def follows_every_run(self, name: str) -> bool:
        """Rows may need a score though the model has had nothing to learn."""
        linked = (self.pipelines.get(each or "") for each in (name, self.pipelines[name].after))
        return any(each and each.settings.kind == "predict" for each in linked)

    def set_aside(self, name: str, problem: object) -> None:
        self.pipelines.pop(name, None)
        self.problems[name] = f"{self.file}: [pipelines.{name}]: {problem}"


def read_project(path: Path, store: str | None) -> Project:
    """A file that does not exist is a project with no pipelines."""
    try:
        with explaining(f"read {path}", "name another --file"):
            document = tomllib.loads(path.read_text("utf-8-sig")) if exists(path) else {}
    except (tomllib.TOMLDecodeError, UnicodeError, OSError) as error:
        raise InputError(f"{path}: {error}.") from None
    for key in document.keys() - _KEYS:
        raise InputError(f'{path}: unknown key "{key}". {choices(key, sorted(_KEYS), "keys")}')
    tables = document.get("pipelines", {})
    if not isinstance(tables, dict):
        raise InputError(f"{path}: write each pipeline as a table, [pipelines.NAME].")
    folder = str(path.parent.absolute())
    default = anchored(str(document.get("store", DEFAULT_STORE)), folder)
    project = Project(path, locate_store(store, default), {}, {})
    named = store or os.environ.get("HEADRACE_STORE") or default
    shared = {
        "store": named if VARIABLE.match(named) else project.store,
        "notify": document.get("notify", []),
    }
    for name, table in tables.items():
        try:
            project.pipelines[name] = _pipeline(name, table, folder, shared)
        except InputError as error:
            project.set_aside(name, error)
    for name in list(project.pipelines):
        if problem := _order_problem(name, tables):
            project.set_aside(name, problem)
    return project


def _order_problem(name: str, tables: Json) -> str | None:
    step, passed = name, {name}
    while isinstance(tables[step], dict) and (step := tables[step].get("after")):
        if str(step) not in tables:
            hint = choices(str(step), tables, "pipelines")
            return (
                f'"after" names "{step}", which is no pipeline. {hint}'
                if len(passed) == 1
                else None
            )
        if step in passed:
            return '"after" leads round in a circle.'
        passed.add(step)
    return None


def _pipeline(name: str, table: Json, folder: str, shared: Json) -> Pipeline:
    if not isinstance(table, dict) or "kind" not in table:
        raise InputError('The key "kind" is required.')
    values = {key.replace("-", "_"): value for key, value in table.items()}
    kinds, wanted = pipeline_kinds(), str(values.pop("kind"))
    if (kind := kinds.get(wanted)) is None:
        raise InputError(f'There is no kind of model "{wanted}". {choices(wanted, kinds, "kinds")}')
    every, cron, timezone, after = (
        values.pop(key, None) for key in ("every", "cron", "timezone", "after")
    )
    for key in ("source", "store", "output"):
        if isinstance(values.get(key), str):
            values[key] = anchored(values[key], folder)
    settings = kind.settings.parse({"name": name} | shared | values)
    kind.settings.parse(values | {"name": name})  # the name also names a deployment
    if every is not None and cron is not None:
        raise InputError('Give either "every" or "cron".')
    try:
        seconds = None if every is None else seconds_in(str(every))
    except ValueError as error:
        raise InputError(f'"{every}" will not do for every: {error.args[0]}.') from None
    portable = _portable(settings, shared | values)
    return Pipeline(name, settings, seconds, cron, timezone, after, portable)


def _portable(settings: RunSettings, written: Json) -> Json:
    notify = list(map(as_written, settings.notify))
    are_safe = [VARIABLE.search(url) and not has_written_credentials(url) for url in notify]
    portable: Json = {"notify": notify} if notify and all(are_safe) else {}
    for key in ("source", "output"):
        if VARIABLE.fullmatch(written.get(key, "")):
            portable[key] = written[key]
    return portable
