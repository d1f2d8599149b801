"""The `ecgen` program."""

from __future__ import annotations

import gc
import os
import sys
from contextlib import suppress


def run() -> None:
    # A run is short and makes few cycles. Collecting them, and taking the interpreter down, would be a fifth of it.
    gc.set_threshold(200_000, 50, 50)
    try:
        from ecgen.cli import main

        status = main(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    if sys.gettrace() or sys.getprofile() or sys.argv[0].endswith(".py"):  # somebody may be waiting for the exit hooks
        sys.exit(status)
    os._exit(status)


if __name__ == "__main__":
    run()
