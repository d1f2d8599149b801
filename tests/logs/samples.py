"""Small ways to write a log and read it back."""

from ecgen.logs.inputs import read_runs
from tests.helpers import write

EC = "PyTorch-2.1.2-foss-2023a.eb"
FILLER_LINES = 15_000
FILLER = "g++ -O2 -Werror=format -c some/long/path/to/a/file.cpp -o some/long/path/to/a/file.o\n" * FILLER_LINES


def runs_of(text):
    return read_runs([str(write("a.log", text))])


def run_of(text):
    (run,) = runs_of(text)
    return run


def stamped(*lines):
    """EasyBuild's log: a line that begins with a level gets its time and place."""
    stamp = "== 2025-03-01 10:00:00,000 easyblock.py:100 "
    return "".join(f"{stamp * line.startswith(('INFO', 'WARNING', 'ERROR E'))}{line}\n" for line in lines)


def own_log(*lines, name="PyTorch"):
    values = f"arch='x86_64', name='{name}', toolchain_name='foss', toolchain_version='2023a', version='2.1.2'"
    return stamped(
        f"INFO Init completed for application name {name} version 2.1.2", f"INFO Template values: {values}", *lines
    )


def printed(run):
    return "\n".join(line.text for line in run.output + run.message)


def xml(*cases, at="2025-03-01T10:00:00", host="node1"):
    """Each case is its name, and what stands in its element."""
    rows = "".join(f'<testcase classname="A" name="{name}">{inner}</testcase>\n' for name, inner in cases)
    return f'<?xml version="1.0"?>\n<testsuite timestamp="{at}" hostname="{host}">\n{rows}</testsuite>\n'
