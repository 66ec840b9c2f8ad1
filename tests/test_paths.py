"""A path that cannot be read or written gives one message: the place, the cause and the next step."""

import ctypes
import os
import stat
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from headrace.cli.main import main
from headrace.core.errors import HeadraceError
from headrace.core.jit import kernel
from headrace.flows.server.private import stop_private_servers
from support import customers, need, write

FOLDER = ".headrace/headrace.db.d"


@contextmanager
def bound_by_permissions():
    """Root sets aside, for this thread, the two capabilities by which it ignores them."""
    if os.geteuid():
        yield
        return
    need(sys.platform == "linux", "Linux, or a user who is not root")
    system = ctypes.CDLL(None)
    header, sets = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert system.capget(header, sets) == 0
    effective, sets[0] = sets[0], sets[0] & ~0b110
    assert system.capset(header, sets) == 0
    try:
        yield
    finally:
        sets[0] = effective
        system.capset(header, sets)


@pytest.fixture
def run(learn, monkeypatch, capsys):
    """Runs a command beside the model "m" and some awkward paths, and returns its error."""
    learn("pca", write("a.csv", customers(40)), "m")
    for name in ("closed/a.csv", "mixed/a.csv", "mixed/closed/a.csv", "fixed/a.csv"):
        write(name, customers(40))
    Path("loop").symlink_to("loop")
    modes = {"closed": 0, "mixed/closed": 0, "fixed": 0o500}
    monkeypatch.setattr("headrace.cli.main.collect_less", lambda: None)
    monkeypatch.setattr(os, "environ", os.environ.copy())  # a command takes the process for its own

    def command(line, read_only=()):
        modes.update(dict.fromkeys(read_only, 0o500))
        for path, mode in modes.items():
            os.chmod(path, mode)
        monkeypatch.setattr(sys, "argv", ["headrace", *line.split()])
        with bound_by_permissions(), pytest.raises(SystemExit) as stopped:
            main()
        message = capsys.readouterr().err.replace(f"{Path.cwd()}/", "")
        assert bool(stopped.value.code) == bool(message)
        return message

    yield command
    stop_private_servers()
    for path in modes:
        os.chmod(path, 0o700)


def test_each_path_that_a_command_takes(run):
    in_the_way, denied = "a.csv is a file, not a folder", "permission is denied for"
    for line, place, cause, step in [
        ("report m -o a.csv/r.html", "write a.csv/r.html", in_the_way, "--output"),
        ("report m -o fixed/r.html", "write fixed/r.html", f"{denied} fixed", "--output"),
        ("report m -o no/such/r.html", "write no/such/r.html", "there is no no", "--output"),
        ("report m --output=", "write .", ". is a folder, not a file", "--output"),
        ("export m -o a.csv/e", "make a.csv/e", in_the_way, "--output"),
        ("export m -o fixed", "write fixed/arrays.npz", f"{denied} fixed", "--output"),
        ("predict m a.csv -o closed/p.csv", "write closed/p.csv", f"{denied} closed", "--output"),
        ("predict m closed/x/a.csv", "read closed/x/a.csv", f"{denied} closed", "source"),
        ("predict m closed/*.csv", "read closed/*.csv", f"{denied} closed", "source"),
        ("predict m mixed -o p.csv", "read mixed/closed", f"{denied} mixed/closed", "source"),
        ("backup fixed/new/b.db", "write fixed/new/b.db", f"{denied} fixed", "another file"),
        ("backup a.csv/b.db", "write a.csv/b.db", in_the_way, "another file"),
        ("run --file closed/h.toml", "read closed/h.toml", f"{denied} closed", "--file"),
        ("list --store closed/s.db", "use the store closed/s.db", f"{denied} closed", "--store"),
        ("list --store loop", "use the store loop", "loop is a link that leads back", "--store"),
        ("pca a.csv --store a.csv/s.db", "use the store a.csv/s.db", in_the_way, "--store"),
        ("pca a.csv --store fixed/s.db", "write in fixed/s.db.d", f"{denied} fixed", "--store"),
    ]:
        message = run(line)
        assert message.startswith(f"Error: Cannot {place}: {cause}"), line
        assert message.endswith(f"{step}.\n"), line


def test_a_read_only_store_can_be_read_and_says_why_it_cannot_learn(run):
    everything = [".headrace/headrace.db", FOLDER, *Path(FOLDER).rglob("*")]
    assert run("predict m a.csv -o p.csv", everything) == ""
    assert "denied for .headrace/headrace.db. Nothing was changed" in run("pin m 1")
    for line in ("pca a.csv", "serve --port 0", "delete m --yes", "rollback m 1", "demo"):
        assert run(line).startswith(f"Error: Cannot write in {FOLDER}: permission is denied"), line
    assert "denied for .headrace. " in run("pin m 1", [".headrace"])


@pytest.mark.parametrize("pattern", ["scratch", "downloads", "locks/*"])
def test_a_read_only_working_file_stops_a_run_from_python(learn, pattern):
    learn("pca", write("a.csv", customers(40)))
    for path in Path(FOLDER).glob(pattern):
        path.chmod(0o500)
    with bound_by_permissions(), pytest.raises(HeadraceError) as caught:
        learn("pca", "a.csv")
    assert f"denied for {Path(FOLDER, pattern.rstrip('*')).absolute()}" in str(caught.value)


def test_a_pipe_is_written_to_and_not_replaced(run):
    os.mkfifo("p.csv")
    with open(os.open("p.csv", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        assert run("predict m a.csv -o p.csv") == ""
        assert len(pipe.readlines()) == 41 and stat.S_ISFIFO(os.stat("p.csv").st_mode)


def test_a_kernel_with_no_place_for_its_cache_still_runs():
    assert kernel(eval("lambda x: x + 1"))(1) == 2
