"""Keeps easyconfigs building. docs/python.md describes the names in `__all__`; all else is private."""

from importlib import import_module
from typing import TYPE_CHECKING

from ecgen.errors import EcgenError

__version__ = "0.1.0"

__all__ = [
    "BumpResult",
    "BumpedEasyconfig",
    "CarriedPatch",
    "Cause",
    "CauseKind",
    "Change",
    "CheckResult",
    "EcgenError",
    "EditResult",
    "EditedEasyconfig",
    "ExcerptLine",
    "Failure",
    "Finding",
    "Machine",
    "Outcome",
    "PatchVerdict",
    "Prerequisite",
    "Reproduction",
    "RerunResult",
    "Run",
    "Severity",
    "Step",
    "TriageResult",
    "Trial",
    "TrialResult",
    "Verdict",
    "__version__",
    "add",
    "bump",
    "check",
    "remove",
    "rerun",
    "sync",
    "triage",
    "update",
]

if TYPE_CHECKING:
    from ecgen.commands.add import add
    from ecgen.commands.bump import bump
    from ecgen.commands.check import check
    from ecgen.commands.remove import remove
    from ecgen.commands.rerun import rerun
    from ecgen.commands.sync import sync
    from ecgen.commands.triage import triage
    from ecgen.commands.update import update
    from ecgen.results import (
        BumpedEasyconfig,
        BumpResult,
        CarriedPatch,
        Cause,
        CauseKind,
        Change,
        CheckResult,
        EditedEasyconfig,
        EditResult,
        ExcerptLine,
        Failure,
        Finding,
        Machine,
        Outcome,
        PatchVerdict,
        Prerequisite,
        Reproduction,
        RerunResult,
        Run,
        Severity,
        Step,
        TriageResult,
        Trial,
        TrialResult,
        Verdict,
    )
else:

    def __getattr__(name: str) -> object:
        """Each name is loaded when it is first used, so that `import ecgen` is quick."""
        if name not in __all__:
            raise AttributeError(f"module 'ecgen' has no attribute {name!r}")
        if name[0].isupper():
            return getattr(import_module("ecgen.results"), name)
        from ecgen.commands.options import with_checked_arguments

        function = globals()[name] = with_checked_arguments(getattr(import_module(f"ecgen.commands.{name}"), name))
        return function

    def __dir__() -> list[str]:
        return __all__
