"""What we use of libraries beyond their public API. A failure here names what has moved."""

import asyncio
import importlib.util
import inspect
import multiprocessing
import pkgutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from numba.extending import intrinsic

from headrace.core.jit import array_data, helper
from headrace.core.processes import scriptless_method
from headrace.flows.server.prefect_internals import can_schedule
from headrace.models.h2o.internals import client_restored, jar_path
from support import need, python


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("prefect.server.api.server:create_app", ["ephemeral"]),
        ("prefect.server.database:provide_database_interface", []),
        ("prefect.server.services.db_vacuum:vacuum_old_flow_runs", ["db"]),
        ("prefect.server.services.db_vacuum:vacuum_old_events", ["db"]),
        ("prefect.server.services.db_vacuum:vacuum_stale_artifact_collections", ["db"]),
        ("prefect.events.worker:EventsWorker.drain_all", []),
        ("prefect.logging.handlers:APILogWorker.drain_all", []),
        ("nltk.corpus.reader.wordnet:WordNetCorpusReader._morphy", ["self", "form", "pos"]),
        ("nltk.corpus.reader.wordnet:WordNetCorpusReader._scan_satellites", ["self"]),
        ("nltk.corpus.reader.wordnet:WordNetCorpusReader.map_wn", ["self", "version"]),
        ("gensim.models:LdaModel.sync_state", ["self"]),
        ("gensim.models:HdpModel.update_chunk", ["self", "chunk"]),
        ("gensim.models:HdpModel.update_expectations", ["self"]),
    ],
)
def test_the_function_takes_these_arguments(name, arguments):
    need(importlib.util.find_spec(library := name.partition(".")[0]), library)
    inspect.signature(pkgutil.resolve_name(name)).bind(**dict.fromkeys(arguments))


def test_prefects_cron_schedule_get_dates():
    assert asyncio.run(can_schedule("0 6 * * *")) and not asyncio.run(can_schedule("0 6 30 2 *"))


def test_nltks_wordnet_filemap():
    files = pkgutil.resolve_name("nltk.corpus.reader.wordnet:WordNetCorpusReader._FILEMAP")
    assert files.items() >= {("a", "adj"), ("v", "verb")}


def test_nltk_imports_and_stems_without_scikit_learn_which_still_imports_afterwards():
    code = """
import sys
from headrace.models.encoders.text.nltk_internals import import_nltk_lightly
import_nltk_lightly()
print(sys.modules["nltk"].SnowballStemmer("english").stem("cables"))
print(*{"sklearn", "scipy.stats"} & sys.modules.keys())
import sklearn.cluster
"""
    assert python(code) == "cabl\n\n"


@pytest.mark.parametrize(
    ("model", "names"),
    [
        ("LdaModel", "num_updates"),
        ("LdaModel.state", "sstats numdocs"),
        ("HdpModel", "m_D m_lambda m_lambda_sum m_varphi_ss m_var_sticks m_gamma m_updatect m_r"),
    ],
)
def test_gensims_state(gensim, model, names):
    kind, _, part = model.partition(".")
    found = pkgutil.resolve_name(f"gensim.models:{kind}")(None, id2word={0: "a", 1: "b"})
    assert set(names.split()) - set(vars(getattr(found, part) if part else found)) == set()


def test_numbas_nrt_option_turns_reference_counts_off():
    assert helper(lambda array: array[1:][0])(np.arange(3)) == 1
    with pytest.raises(Exception, match="NRT"):
        helper(lambda: np.zeros(1).sum())()


def test_numbas_make_array():
    @intrinsic
    def first(typing, array):
        return array.dtype(array), lambda c, b, s, a: b.load(array_data(c, b, array, a[0]))

    assert helper(lambda array: first(array))(np.array([7.0, 8.0])) == 7


def test_joblibs_loky_start_method():
    process = multiprocessing.get_context(scriptless_method()).Process(target=time.sleep, args=[60])
    assert type(process).__name__ == "LokyProcess"
    process.start()
    process.kill()
    process.join()
    assert process.exitcode == -signal.SIGKILL


def test_h2os_jar_h2oconn_and_progress_bar():
    need(importlib.util.find_spec("h2o"), "the h2o extra")
    import h2o

    assert Path(jar_path()).is_file()
    with client_restored():
        h2o.no_progress()
        h2o.h2o.h2oconn = "ours"
        assert h2o.connection() == "ours" and not h2o.job.H2OJob.__PROGRESS_BAR__
    assert h2o.connection() is None and h2o.job.H2OJob.__PROGRESS_BAR__
