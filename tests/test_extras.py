"""What works without the libraries that only some users install, and what is said otherwise."""

import shlex
import sys
from pathlib import Path

import pytest

from headrace.core.errors import InputError
from headrace.models import load
from headrace.reports.export import export_model
from headrace.storage import Store
from support import THEMES, customers, in_ci_only, python, real_data, tickets, write


@pytest.fixture
def uninstall(monkeypatch):
    return lambda: monkeypatch.setattr("headrace.core.extras.find_spec", lambda module: None)


def requirement_in(error):
    *command, requirement = shlex.split(str(error.value).partition("Install it with: ")[2])
    assert command == [sys.executable, "-m", "pip", "install"]
    return requirement


@pytest.mark.parametrize(
    ("extra", "options"),
    [
        ("dask", {"dask": "local"}),
        ("h2o", {"engine": "h2o"}),
        ("postgres", {"store": "postgresql://127.0.0.1:9/x"}),
    ],
)
def test_a_missing_extra_gives_the_install_command(learn, uninstall, extra, options):
    uninstall()
    with pytest.raises(InputError) as error:
        learn("pca", write("t.csv", customers(99)), **options)
    assert requirement_in(error) == f"headrace[{extra}]"


@pytest.mark.parametrize("options", [{"engine": "gensim"}, {"method": "hdp"}])
def test_a_run_that_needs_gensim_stops_before_any_work(learn, uninstall, options):
    uninstall()
    with pytest.raises(InputError, match="needs gensim") as error:
        learn("topics", write("t.csv", tickets(99)), **options)
    assert Path(requirement_in(error), "gensim_build.py").is_file()
    assert not Path(".headrace").exists()


def test_an_export_that_needs_gensim_writes_nothing(learn, uninstall):
    learn("topics", write("t.csv", tickets(99)), topics=3)
    uninstall()
    for export in (load("model").export, lambda: export_model(Store(), "model", None, Path("out"))):
        with pytest.raises(InputError, match="needs gensim"):
            export()
    assert not Path("out").exists()


@pytest.mark.parametrize("recipe", ["default", "classic"])
@in_ci_only
def test_topics_learn_and_gensims_own_models_predict_without_gensim(learn, gensim, recipe):
    data = {"NLTK_DATA": str(real_data("nltk_data"))} if recipe == "classic" else {}
    # The classic recipe keeps only words that are neither rare nor common.
    themes = {word: [word] for words in THEMES.values() for word in words}
    write("t.csv", tickets(999, themes=themes))
    learn("topics", "t.csv", name="theirs", topics=3, engine="gensim")
    code = f"""
import sys
sys.modules["gensim"] = None
from headrace.models import load
from headrace.models.kinds import KINDS
from headrace.engine.steps import Steps
values = {{"source": "t.csv", "name": "ours", "topics": 3, "recipe": "{recipe}"}}
print(Steps().run(KINDS["topics"].settings.parse(values))["rows_learned"])
print(*(len(load(name).predict({{"body": ["Café invoice"]}})) for name in ("ours", "theirs")))
"""
    assert python(code, **data) == "999\n1 1\n"
