"""Quicker imports, for a process that is ours alone."""

import atexit
import gc

# In the environment of the runs that `headrace serve` starts.
SERVED = "HEADRACE_SERVED"


def collect_less() -> None:
    """Most runs are mostly imports, which make no garbage; nor need any be collected at exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
