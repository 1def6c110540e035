"""Tests wait for conditions, never for a fixed time."""

import os
import time

FULL = os.environ.get("FULL_TESTS") == "1"


def until(condition, seconds=120, what=None):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Waited {seconds} s for {what or condition}"
        time.sleep(0.05)
    return value
