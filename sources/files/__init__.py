"""Which files a source stands for, and which of their bytes a run must read."""
