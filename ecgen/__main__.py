"""The `ecgen` program."""

import gc
import sys
from contextlib import AbstractContextManager, nullcontext

from ecgen import second_process

_EDITING = ("update", "add", "remove", "bump")


def run() -> None:
    # A run is short and makes few cycles. Looking for them, also at its end, would be a fifth of it.
    gc.set_threshold(200_000, 50, 50)
    arguments = sys.argv[1:]
    try:
        with _second_process(arguments):
            from ecgen.cli import main

            status = main(arguments)
    except KeyboardInterrupt:
        status = 130
    gc.freeze()
    sys.exit(status)


def _second_process(arguments: list[str]) -> AbstractContextManager[None]:
    command = arguments[0] if arguments else None
    if command in _EDITING:
        return second_process.started("ecgen.easyconfig.cst.editor")  # importing libcst takes as long as all the rest
    if command == "triage":
        return second_process.started()  # it has work only if a log is big
    return nullcontext()


if __name__ == "__main__":
    run()
