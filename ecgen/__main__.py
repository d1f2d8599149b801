"""The `ecgen` program."""

import gc
import sys


def run() -> None:
    # A run is short and makes few cycles. Looking for them, also at its end, would be a fifth of it.
    gc.set_threshold(200_000, 50, 50)
    try:
        from ecgen.cli import main

        status = main(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    run()
