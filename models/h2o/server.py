"""An H2O of one node, for one run: on loopback, behind a password, and looking for no peers."""

import os
import secrets
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...core.environment import bare_environment
from ...core.errors import HeadraceError, InputError
from ...core.threads import thread_count
from .internals import jar_path

_START_SECONDS = 120
# Java goes when the pipe closes, which it does however this process ends.
_WATCHDOG = 'exec 3<&0; "$@" & java=$!; (read -r _ <&3; kill -9 $java) & wait $java'


@contextmanager
def local_h2o(folder: Path) -> Iterator[str]:
    """Yields its address, with the login. Its files go in `folder`, which must be private."""
    home = os.environ.get("JAVA_HOME")
    java = (home and shutil.which("java", path=Path(home, "bin"))) or shutil.which("java")
    if not java:
        raise InputError(
            "--engine h2o needs Java, and there is none on the PATH or in JAVA_HOME. Install it (on "
            "Debian, default-jre-headless), or name a running cluster with --h2o."
        )
    password = secrets.token_hex(24)
    (folder / "login").write_text(f"headrace: {password}\n")
    (folder / "peers").touch()  # with a list of peers, even an empty one, it sends no multicast
    command = [
        *(java, "-XX:MaxRAMPercentage=50", "-XX:+UseParallelGC", f"-Djava.io.tmpdir={folder}"),
        *("-Dsys.ai.h2o.telemetry.disabled=true", "-Dsys.ai.h2o.ext.core.toggle.XGBoost=false"),
        *("-jar", jar_path(), "-allow_unsupported_java"),
        *("-ip", "127.0.0.1", "-web_ip", "127.0.0.1", "-flatfile", "peers", "-disable_flow"),
        *("-name", f"headrace-{secrets.token_hex(8)}", "-nthreads", str(thread_count())),
        *("-hash_login", "-login_conf", "login", "-notify_local", "address"),
        *("-ice_root", str(folder), "-flow_dir", str(folder)),
    ]
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "sh", *command],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            cwd=folder,
            env=bare_environment() | {"DO_NOT_TRACK": "1"},
        ) as process,
    ):
        deadline, announced = time.monotonic() + _START_SECONDS, folder / "address"
        while not (announced.exists() and (address := announced.read_text().strip())):
            if process.poll() is not None or time.monotonic() > deadline:
                said = " ".join((folder / "log").read_text(errors="replace").splitlines()[-3:])
                raise HeadraceError(f"H2O did not start with {java}. It last said: {said}")
            time.sleep(0.05)
        yield f"http://headrace:{password}@{address}"
