"""The `ecgen` program."""

import sys


def run() -> None:
    try:
        from ecgen.cli import main  # here, so that an early Ctrl-C shows no traceback

        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    run()
