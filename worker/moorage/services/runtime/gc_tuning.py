"""Setting Python up for a process that holds a large state and must answer promptly."""

import gc
import sys


def tune_gc() -> None:
    # Threads read files and checkpoints. The event loop must get its turns meanwhile.
    sys.setswitchinterval(0.001)
    # By default, every batch would set off collections, and the full ones stop everything while
    # they visit each VM. Little of what we make has cycles.
    gc.set_threshold(20_000, 20, 50)
