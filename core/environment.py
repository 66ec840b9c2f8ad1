"""The environment for a server that we start, which has no use for the user's secrets."""

import os
import re

# Any other variable may hold a password, so these are named and the rest are left out.
_NEEDED = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LANGUAGE|TZ|TZDIR|TMPDIR|VIRTUAL_ENV|CONDA_PREFIX"
    r"|(LC|LD|DYLD|XDG|SSL_CERT)_\w+|PYTHON[A-Z_]+|JAVA_HOME|(_JAVA|JAVA_TOOL|JDK_JAVA)_OPTIONS"
)
_PROXY = re.compile(r"(?i)(https?|all|no)_proxy|REQUESTS_CA_BUNDLE")


def bare_environment(with_proxies: bool = False) -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if _NEEDED.fullmatch(name) or (with_proxies and _PROXY.fullmatch(name))
    }
