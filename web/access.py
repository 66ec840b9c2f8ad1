"""The scoring API's token, which opens nothing else."""

import os
import shlex
from typing import NamedTuple

from ..storage.secret_files import generated_secret
from ..storage.workspace import Workspace

VARIABLE = "HEADRACE_API_TOKEN"


class Token(NamedTuple):
    text: str
    # How a shell would get it, so that instructions need not show it.
    in_shell: str


def api_token(workspace: Workspace) -> Token:
    if given := os.environ.get(VARIABLE, "").strip():
        return Token(given, f"${VARIABLE}")
    path = generated_secret(workspace, "api", "token")
    return Token(path.read_text().strip(), f"$(cat {shlex.quote(str(path))})")


def instructions(address: str, token: Token) -> str:
    return f"""To score rows, as {address}/docs describes:

    curl {address}/models/NAME/invocations \\
      -H "Authorization: Bearer {token.in_shell}" \\
      -H "Content-Type: text/csv" --data-binary @rows.csv"""
