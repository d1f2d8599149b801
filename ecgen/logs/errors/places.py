"""What the place of an exception tells, where its words tell nothing."""

from __future__ import annotations

import re

from ecgen.logs.errors.message import Explanation
from ecgen.results import CauseKind

_PACKAGE = re.compile(r"(?:site|dist)-packages/(?P<name>[A-Za-z_]\w{0,60})(?P<rest>[/.].*)", re.ASCII)
# The software itself, and what runs its tests or raises on their behalf.
_NOT_TO_BLAME = ("torch", "functorch", "torchgen", "caffe2", "hypothesis", "expecttest", "parameterized", "mock")
_RUNNERS = ("pytest", "_pytest", "pluggy", "xdist", "xmlrunner", "execnet")
_OF_THE_TEST = ("AssertionError", "Failed", "assert ")


def explain_place(error: str, where: str | None) -> Explanation | None:
    """A test passes upstream with the versions that it pins. So a package that raises is most likely another."""
    package = _PACKAGE.search(where or "")
    if package is None or error.startswith(_OF_THE_TEST):
        return None
    name = package["name"]
    if name in _NOT_TO_BLAME or package["rest"].startswith(("/testing/", "/outcomes.py", "/python_api.py")):
        return None
    if "/.local/lib/python" in package.string:
        summary = f"The error is raised in a copy of {name} in ~/.local, which hides the one from the modules"
        return Explanation(CauseKind.SETTING, summary, "Set `PYTHONNOUSERSITE=1`", None, "raised-in-user-package")
    if name in _RUNNERS or name.startswith("pytest_"):
        summary = f"The error is raised in {name}, which runs the tests"
        advice = "Use the versions of pytest and its plugins that the software pins"
        return Explanation(CauseKind.RUNNER, summary, advice, None, "raised-in-runner")
    summary = f"The error is raised in {name}, most likely since its version is not the one that the code expects"
    advice = f"Compare the version of {name} with the one that the software pins. Use that, or a patch for this one"
    return Explanation(CauseKind.DEPENDENCY, summary, advice, None, "raised-in-dependency")
