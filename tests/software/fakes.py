"""Small suites that run without PyTorch, and the edits that ecgen makes in them."""

import os
import subprocess
import sys
from types import SimpleNamespace

from ecgen.cures import tolerance
from ecgen.cures.search import Attempt
from ecgen.diagnosis.model import Cause
from ecgen.fixes.base import Materials
from ecgen.logs.model import Failure
from ecgen.patches.apply import PatchedSource
from ecgen.patches.source import Folder
from ecgen.results import CauseKind, Effect
from ecgen.software import KNOWN
from ecgen.trials.model import Ending
from tests.helpers import apply_patches, source_tree, write

COMPARISON = """
class Dtype:
    is_complex = False

    def __init__(self, value):
        self.is_floating_point = isinstance(value, float)


def get_tolerances(*inputs, rtol, atol, id=()):
    if atol is not None:
        return rtol, atol
    return (1e-6, 1e-5) if inputs[0].is_floating_point else (0, 0)


def assert_close(actual, expected, rtol=None, atol=None):
    rtol, atol = get_tolerances(Dtype(actual), Dtype(expected), rtol=rtol, atol=atol)
    off = abs(actual - expected)
    assert off <= atol + rtol * abs(expected), (
        f"Scalars are not close!\\n\\nAbsolute difference: {off} (up to {atol} allowed)\\n"
        f"Relative difference: {off / abs(expected)} (up to {rtol} allowed)"
    )
"""
TORCH = {"torch/__init__.py": "", "torch/testing/__init__.py": "", "torch/testing/_comparison.py": COMPARISON}


def install_torch(monkeypatch):
    for path, text in TORCH.items():
        write(f"site/{path}", text)
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("site"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def suites(**texts):
    return source_tree({f"test/{name}.py": text for name, text in texts.items()} | TORCH)


def reader(source):
    return KNOWN.tests(PatchedSource(Folder(source, KNOWN.layout)))


def find_tolerance(bench, tests, case, first_trial):
    """The tolerance that the search proposes, with each of its trials on this bench."""

    def try_once(fix):
        trial = bench.patched(fix.for_trial(Materials(None, tests, None)).patch).run(case)
        return Attempt(Effect.PASSES if trial.ending is Ending.PASSED else Effect.FAILS, trial)

    cause = Cause("near", CauseKind.TEST, "", failures=(Failure(*case),))
    search = SimpleNamespace(test=case, cause=cause, tests=tests, first_trial=first_trial, try_once=try_once)
    return next(tolerance.find(search)).fix


def apply(source, diff):
    apply_patches(source, write("edit.patch", diff))


def outcomes(source, suite):
    """What pytest makes of each case that does not pass."""
    command = [sys.executable, "-m", "pytest", "-v", "--tb=line", "-p", "no:cacheprovider", f"{suite}.py"]
    variables = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=source / "test", env=variables, capture_output=True, text=True)
    rows = [line.split() for line in done.stdout.splitlines() if line.startswith(f"{suite}.py::")]
    assert rows, done.stdout
    return {row[0].partition("::")[2]: row[1] for row in rows if row[1] != "PASSED"}
