"""The `ecgen` program."""

import gc
import sys


def run() -> None:
    # By default, much of a short run goes to searching the imported modules for garbage.
    gc.set_threshold(20_000, 1, 1)
    try:
        from ecgen.cli import main  # here, so that an early Ctrl-C shows no traceback

        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # which spares one more search on the way out


if __name__ == "__main__":
    run()
