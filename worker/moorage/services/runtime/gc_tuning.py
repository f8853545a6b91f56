"""Setting Python up for a process that holds a large state and must answer promptly."""

import gc
import sys


def tune_gc() -> None:
    # Switch threads often, so that the event loop runs while a thread reads a large file.
    sys.setswitchinterval(0.0003)
    # With the default thresholds every batch triggers collections, and a full one pauses the
    # process while it visits each VM. Few of our objects have reference cycles. The middle
    # generation stays small, or collecting it would take 30 ms while a large fleet is read.
    gc.set_threshold(5_000, 2, 2_000)
