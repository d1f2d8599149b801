"""The `ecgen` program."""

import gc
import sys
from contextlib import nullcontext

from ecgen.easyconfig import second_process

_EDITING = ("update", "add", "remove", "bump")


def run() -> None:
    # A run is short and makes few cycles. Looking for them, also at its end, would be a fifth of it.
    gc.set_threshold(200_000, 50, 50)
    arguments = sys.argv[1:]
    may_edit = bool(arguments) and arguments[0] in _EDITING
    try:
        with second_process.started() if may_edit else nullcontext():
            from ecgen.cli import main

            status = main(arguments)
    except KeyboardInterrupt:
        status = 130
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    run()
