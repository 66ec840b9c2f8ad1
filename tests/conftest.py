import importlib.util
import os

import pytest

from headrace.engine import storing
from headrace.engine.steps import Steps
from headrace.models.kinds import KINDS
from support import need
from support.servers import postgresql


@pytest.fixture(scope="session", autouse=True)
def clean_environment(tmp_path_factory):
    """The tests touch none of the user's stores, caches or Prefect servers."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [n for n in os.environ if n.startswith("PREFECT_") or n == "HEADRACE_STORE"]:
            patch.delenv(name)
        patch.setenv("PREFECT_HOME", str(home / "prefect"))
        patch.setenv("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
        patch.setenv("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "120")
        patch.setenv("DO_NOT_TRACK", "1")
        yield


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def new_database():
    with postgresql() as make:
        yield make


@pytest.fixture(params=["sqlite", "postgresql"])
def either_store(request, monkeypatch):
    """Runs a test once with each as the default store."""
    if request.param == "postgresql":
        monkeypatch.setenv("HEADRACE_STORE", request.getfixturevalue("new_database")())


@pytest.fixture(scope="session")
def gensim():
    need(importlib.util.find_spec("gensim"), "gensim")
    return importlib.import_module("gensim")


@pytest.fixture
def learn(monkeypatch):
    """Runs the chain in this process, without Prefect. Charts, which are slow, are left out."""
    monkeypatch.setattr(storing, "artifact_text", lambda history: "")

    def run(kind, source, name="model", **options):
        return Steps().run(KINDS[kind].settings.parse({"source": source, "name": name, **options}))

    return run


@pytest.fixture
def classify(learn):
    """`learn` for the table of `support.customers`."""
    return lambda source, **options: learn("classify", source, **{"label": "plan", **options})
