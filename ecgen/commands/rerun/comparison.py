"""Tells whether a trial failed as the build did."""

from __future__ import annotations

from ecgen.diagnosis.group import is_telling, signature
from ecgen.logs.model import Failure
from ecgen.logs.tracebacks import read_trace
from ecgen.results import Reproduction
from ecgen.trials.model import Ending, Trial

_CUT_OFF = "..."  # pytest's summary has only as much of an error as fits its line
_SAME_SIGNALS = {"SIGIOT": "SIGABRT"}


def with_error_of(trial: Trial, failure: Failure) -> Failure:
    """Return the same test with the error of a trial, which is read as that of a log would be."""
    test = Failure(failure.suite, failure.cls, failure.case, trial.signal)
    if trial.is_hang:
        return test._replace(timed_out=True)
    explained = read_trace(trial.text, lambda _: 0, takes_last=trial.ending is not Ending.FAILED).explains(test)
    return explained if explained.error or explained.signal else explained._replace(error=trial.message)


def compare(logged: Failure, trial: Trial) -> Reproduction:
    now = with_error_of(trial, logged)
    if logged.timed_out and now.timed_out:
        return Reproduction.SAME
    if logged.signal:
        return Reproduction.SAME if _is_same_crash(logged, now) else Reproduction.OTHER
    if not logged.error:
        return Reproduction.OTHER if logged.timed_out else Reproduction.UNKNOWN
    if _is_same_error(logged.error, now.error or ""):
        is_only_a_type = logged.error.endswith(_CUT_OFF) and not logged.error.removesuffix(_CUT_OFF).partition(" ")[2]
        return Reproduction.UNKNOWN if is_only_a_type else Reproduction.SAME
    # The log may have only an exception that wraps the real one, such as "Caused by sample input".
    is_in_chain = any(_is_same_error(logged.error, line.removeprefix("E ")) for line in trial.text.splitlines())
    return Reproduction.UNKNOWN if is_in_chain and not is_telling(logged.error) else Reproduction.OTHER


def _is_same_crash(logged: Failure, now: Failure) -> bool:
    """Whether two crashes agree. Any uncaught C++ exception ends in SIGABRT, so its message counts too."""
    if len({_SAME_SIGNALS.get(name or "", name) for name in (logged.signal, now.signal)}) > 1:
        return False
    if logged.error and now.error and logged.error.startswith("what():"):
        return _is_same_error(logged.error, now.error)
    return True


def _is_same_error(logged: str, now: str) -> bool:
    # Before 3.12, Python adds its guess only to an exception that nothing has caught.
    logged, now = (_shorten_type(error.partition(". Did you mean")[0]) for error in (logged, now))
    if not logged.endswith(_CUT_OFF):
        return signature(logged) == signature(now)
    beginning = logged.removesuffix(_CUT_OFF)
    return now.startswith(beginning) or signature(now).startswith(signature(beginning))


def _shorten_type(error: str) -> str:
    """Return an error without its module, or the type of a failed `assert`, which pytest may leave out."""
    kind, colon, message = error.strip().partition(": ")
    if kind == "AssertionError" and message.startswith("assert "):
        return message
    return kind.rpartition(".")[2] + colon + message if colon and " " not in kind else error.strip()
