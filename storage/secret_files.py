"""The secrets that a store's servers ask for, each in a file that only its owner can read."""

import secrets
from pathlib import Path

from filelock import FileLock

from .workspace import Workspace


def generated_secret(workspace: Workspace, folder: str, name: str, prefix: str = "") -> Path:
    """It is made on first use."""
    path = workspace.folder(folder) / name
    with workspace.explaining(), FileLock(workspace.folder("locks") / "secret"):
        if not path.exists() or not path.stat().st_size:
            path.touch(mode=0o600)
            path.write_text(prefix + secrets.token_hex(24))
    return path
