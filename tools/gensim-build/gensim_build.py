"""A build backend that makes gensim's wheel from two of gensim's own files.

The C files in its source archive come from a Cython too old for Python 3.14, and cannot be made
again, since `fastss.pyx` is missing. Its wheel for 3.13 holds newer ones, which do compile.
"""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import zipfile
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from setuptools import build_meta

_VERSION = "4.4.0"
_SOURCE_SHA256 = "a3f5b626da5518e79a479140361c663089fe7998df8ba52d56e1ded71ac5bdf5"
_WHEEL_SHA256 = "9033b18920b7774e68eafacdbd87252ffa29382ec465ddb88bd036e00fc86365"
# Only its C files are used, so this one wheel serves every platform.
_WHEEL = ("--only-binary=:all:", "--python-version=3.13", "--platform=manylinux_2_28_x86_64")
_SOURCE = ("--no-binary=gensim", "--no-build-isolation")


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, str | list[str] | None] | None = None,
    metadata_directory: str | None = None,
) -> str:
    _need_compiler()
    target = os.path.abspath(wheel_directory)
    with TemporaryDirectory() as folder, chdir(folder):
        with tarfile.open(_download(_SOURCE_SHA256, _SOURCE)) as source:
            source.extractall()
        with (
            zipfile.ZipFile(_download(_WHEEL_SHA256, _WHEEL)) as wheel,
            chdir(f"gensim-{_VERSION}"),
        ):
            wheel.extractall(members=[n for n in wheel.namelist() if n.endswith((".c", ".cpp"))])
            return build_meta.build_wheel(target, config_settings)


def _need_compiler() -> None:
    """Compiles a line, because macOS has a `c++` even when it has no compiler."""
    compiler = shlex.split(os.environ.get("CXX") or sysconfig.get_config_var("CXX"))
    trial = [*compiler, "-I", sysconfig.get_path("include"), "-fsyntax-only", "-xc++", "-"]
    if (
        not shutil.which(compiler[0])
        or subprocess.run(trial, input=b"#include <Python.h>", capture_output=True).returncode
    ):
        sys.exit(
            "gensim cannot be built without a C++ compiler and Python's headers, so leave "
            "./tools/gensim-build out of the command: you lose only --engine gensim, --method hdp "
            "and the export of topic models."
        )


def _download(sha256: str, options: tuple[str, ...]) -> Path:
    """By pip, which knows the user's index, and refuses a file that has another hash."""
    Path("wanted.txt").write_text(f"gensim=={_VERSION} --hash=sha256:{sha256}")
    download = [sys.executable, "-m", "pip", "download", "--no-deps", "--requirement=wanted.txt"]
    if subprocess.run([*download, f"--dest={sha256}", *options]).returncode:
        sys.exit(f"gensim {_VERSION} could not be downloaded. pip gives the reason above.")
    (file,) = Path(sha256).iterdir()
    return file
