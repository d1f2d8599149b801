"""Small ways to write a log and read it back."""

import json

from ecgen.logs.inputs import read_runs
from tests.helpers import DATA, write
from tests.support import ROOT

EC = "PyTorch-2.1.2-foss-2023a.eb"
FILLER_LINES = 15_000
FILLER = "g++ -O2 -Werror=format -c some/long/path/to/a/file.cpp -o some/long/path/to/a/file.o\n" * FILLER_LINES
STAMP = "== 2025-03-01 10:00:00,000 easyblock.py:100 "
ERROR = "ERROR EasyBuild encountered an error: "
CONSOLE_ENDS = "== FAILED: Installation ended unsuccessfully: "
REPORTS = sorted((DATA / "reports").glob("*.log"))
RUNS = sorted((DATA / "runs").iterdir())
# Other people's documents, which are not part of this repository.
WHOLE = sorted((ROOT.parent / "shared" / "reports" / "full").glob("*.log"))
PASSING = "".join(f"test_ok.py::TestOk::test_number_{number} PASSED [0.1s] [ 50%]\n" for number in range(20_000))
LOGS = [*REPORTS, *(run / "run_test.log" for run in RUNS)]


def runs_of(text):
    return read_runs([str(write("a.log", text))])


def run_of(text):
    (run,) = runs_of(text)
    return run


def stamped(*lines):
    """EasyBuild's log: a line that begins with a level gets its time and place."""
    return "".join(f"{STAMP * line.startswith(('INFO', 'DEBUG', 'WARNING', 'ERROR E'))}{line}\n" for line in lines)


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


def texts(lines):
    return [line.text for line in lines]


def found_in(*inputs):
    runs = read_runs(list(map(str, inputs)))
    failures = [failure for run in runs for failure in run.failures]
    return {
        "easyconfig": runs[0].easyconfig,
        "arch": runs[0].host.arch,
        "suites": sorted({failure.suite for failure in failures} - {None}),
        "cases": sorted({failure.case for failure in failures} - {None}),
        "signals": {failure.suite: failure.signal for failure in failures if failure.signal},
        "ids": sorted(str(failure) for failure in failures if failure.case),
        "reports": len(runs),
        "failed_reports": sum(run.outcome == "failed" for run in runs),
    }


def answer_of(log):
    answer = json.loads(
        (log.with_name("expected.json") if log.name == "run_test.log" else log.with_suffix(".json")).read_text()
    )
    return {key: sorted(value) if isinstance(value, list) else value for key, value in answer.items()}


def assert_answer(found, answer, keys=None):
    keys = keys or found.keys() & answer.keys()
    assert {key: found[key] for key in keys} == {key: answer[key] for key in keys}


def sample_id(path):
    return path.parent.name if path.name == "run_test.log" else path.stem
