"""Makes one run of all the files that one build left: its logs, its commands' output and its test reports."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import NamedTuple

from ecgen.logs.build import Build
from ecgen.logs.model import PYTORCH, Failure, Run
from ecgen.logs.names import SUITE
from ecgen.logs.xml_reports import Reports
from ecgen.results import Outcome, Step
from ecgen.target import Host, Target

_OWN_LOG = re.compile(r"(easybuild-.+-\d{8}\.\d{6}(?:\.[A-Za-z]{5})?)(?:\.log|_test_report)")
_COMMANDS = "run-shell-cmd-output"


class Account(NamedTuple):
    """What one file tells of one build."""

    path: Path
    run: Run
    log_name: str | None = None  # of the build's own log, as this text gives it
    started: str | None = None
    is_named: bool = True  # by the user, and not just found in a folder

    @property
    def own_name(self) -> str | None:
        """The name that EasyBuild gave to the log of this one build, if this is that log or its test report."""
        found = _OWN_LOG.match(self.path.name)
        return found and found[1]


def blank_run(origin: str) -> Run:
    return Build().run(origin, Target())


def reports_folder(report: Path) -> Path:
    """The folder above `test-reports`, or above what is usually in it."""
    for names in (("test-reports",), ("python-pytest", "python-unittest")):
        if above := next((folder for folder in report.parents if folder.name in names), None):
            return above.parent
    folder = report.parent
    while folder.name.startswith("dist-") or re.fullmatch(SUITE, folder.name.replace(".", "/")):
        folder = folder.parent
    return folder


def joined(accounts: list[Account], reports: dict[Path, Reports]) -> list[Run]:
    parts: dict[Path, list[Run]] = {}  # of the tests alone, by the folder that they were found in
    for folder, found in reports.items():
        failures = found.failures()
        run = blank_run(str(folder / "test-reports"))._replace(failures=failures, notes=found.notes, software=PYTORCH)
        parts[folder] = [run._replace(tests_began=True, step=Step.TEST if failures else None)]
    logs, commands = [], []
    for account in accounts:
        if "test-reports" in account.path.parts and account.path.suffix == ".log" and not account.is_named:
            parts.setdefault(reports_folder(account.path), []).append(account.run._replace(outcome=None, running=None))
        elif _COMMANDS in account.path.parts:
            commands.append(account)
        else:
            logs.append(account)
    builds = _one_for_each_build(logs)
    for account in commands:
        _add_command(builds, account)
    for folder, runs in parts.items():
        _add_tests(builds, folder, runs, is_only=len(parts) == 1)
    return [account.run for account in builds]


# Several logs of one build


def _one_for_each_build(accounts: list[Account]) -> list[Account]:
    own_names = {account.own_name for account in accounts}
    builds: list[Account] = []
    files: list[set[Path]] = []  # that each of them was made of
    by_key: dict[Hashable, list[int]] = {}
    for account in accounts:
        keys = list(_keys(account, own_names))
        candidates = (at for key in keys for at in by_key.get(key, ()) if account.path not in files[at])
        at = next((at for at in candidates if _may_be_one(builds[at], account)), len(builds))
        if at == len(builds):
            builds.append(account)
            files.append(set())
        else:
            best, other = sorted((builds[at], account), key=_worth, reverse=True)
            builds[at] = best._replace(run=_completed(best.run, other.run))
        files[at].add(account.path)
        for key in keys:
            by_key.setdefault(key, []).append(at)
    return _without_dependencies(builds)


def _keys(account: Account, own_names: set[str | None]) -> Iterator[Hashable]:
    """Files that share one of these may be of one build."""
    name = account.own_name or account.log_name
    if name and name in own_names:
        yield name
    if home := _home(account.path):
        yield home
    if account.started:  # a copy
        yield account.path.parent, account.started, tuple(failure[:3] for failure in account.run.failures)


def _home(path: Path) -> Path | None:
    """The temporary folder of one call of `eb`, or the folder that it leaves in an installation."""
    path = path.absolute()
    if _COMMANDS in path.parts:
        return Path(*path.parts[: path.parts.index(_COMMANDS)])
    folder = path.parent
    is_home = folder.name.startswith("eb-") or folder.name == "easybuild" or (folder / _COMMANDS).is_dir()
    return folder if is_home and path.name.startswith("easybuild-") else None


def _may_be_one(one: Account, other: Account) -> bool:
    def facts(account: Account) -> tuple[object, ...]:
        run = account.run
        return (
            account.own_name,
            run.easyconfig,
            run.software,
            run.outcome,
            run.host.arch,
            run.host.name and run.host.name.partition(".")[0],
        )

    return all(mine is None or theirs is None or mine == theirs for mine, theirs in zip(facts(one), facts(other)))


def _worth(account: Account) -> tuple[bool, int, int]:
    is_own_log = bool(account.own_name) and ".log" in account.path.name
    return is_own_log, len(account.run.failures), len(account.run.output)


def _without_dependencies(builds: list[Account]) -> list[Account]:
    """A folder may also hold the logs of other software that was built well."""
    kept = [it for it in builds if it.is_named or _is_pytorch(it.run) or it.run.outcome is not Outcome.SUCCESS]
    return kept or builds


def _is_pytorch(run: Run) -> bool:
    return run.software in (None, PYTORCH)


def _completed(run: Run, other: Run) -> Run:
    """The run, with what another file adds. Its output stays its own, whose lines are numbered in its origin."""
    known = {
        field: value
        for field, value in run._asdict().items()
        if value not in (None, False) or (value == 0 and value is not False)
    }
    whole = other._replace(**known)
    has_passed = whole.outcome is Outcome.SUCCESS
    return _with_tests(whole, other)._replace(
        target=Target._make(mine or theirs for mine, theirs in zip(run.target, other.target)),
        host=Host._make(theirs if mine is None else mine for mine, theirs in zip(run.host, other.host)),
        step=None if has_passed else whole.step,
        output=[] if has_passed else run.output,
        running=None if whole.outcome else whole.running,
    )


# The output of commands, and test reports


def _add_command(builds: list[Account], command: Account) -> None:
    """While a command runs, its output is in no log yet."""
    home, told = _home(command.path), command.run
    owners = [at for at, account in enumerate(builds) if _home(account.path) == home]
    if not owners:
        builds.append(command)
        return
    testers = [at for at in owners if _is_pytorch(builds[at].run)]
    if not testers:
        return
    at = next(
        (at for at in testers if Path(builds[at].run.shell or "").parent.name == command.path.parent.name), testers[-1]
    )
    run = builds[at].run
    is_the_test_command = (
        Path(run.shell).parent.name == command.path.parent.name if run.shell else _is_of_the_runner(told)
    )
    if is_the_test_command:
        running = None if run.outcome else told.running or run.running
        builds[at] = builds[at]._replace(run=_with_tests(run, told)._replace(running=running))


def _is_of_the_runner(run: Run) -> bool:
    """The tests of a dependency fail in the same words, but nothing calls their suites passed or failed."""
    return _is_pytorch(run) and bool(run.running or run.passed_suites or (run.failures and run.outcome))


def _add_tests(builds: list[Account], folder: Path, parts: list[Run], is_only: bool) -> None:
    logs = [at for at, account in enumerate(builds) if _is_pytorch(account.run) and account.path.name != "test-reports"]
    near = [at for at in logs if builds[at].path.parent in (folder, folder.parent)]
    candidates = [at for at in near if builds[at].path.parent == folder] or near or (logs if is_only else [])
    if len(candidates) != 1:
        candidates = [len(builds)]
        builds.append(Account(folder / "test-reports", blank_run(str(folder / "test-reports"))))
    at = candidates[0]
    failures = [failure for part in parts for failure in part.failures]
    tests = parts[0]._replace(failures=failures, notes=[note for part in parts for note in part.notes])
    builds[at] = builds[at]._replace(run=_with_tests(builds[at].run, tests))


def _with_tests(run: Run, other: Run) -> Run:
    failures = _united(run.failures, other.failures)
    is_tested = bool(failures) and run.outcome is not Outcome.SUCCESS
    return run._replace(
        failures=failures,
        software=run.software or other.software,
        step=run.step or (Step.TEST if is_tested else None),
        uncounted=list(dict.fromkeys(run.uncounted + other.uncounted)),
        tests_began=run.tests_began or other.tests_began,
        passed_suites=(run.passed_suites | other.passed_suites) - {failure.suite for failure in failures},
        notes=list(dict.fromkeys(run.notes + other.notes)),
    )


def _united(known: list[Failure], more: list[Failure]) -> list[Failure]:
    """Each failure once, under the fullest of its ids, and in the order of the suites."""
    found: dict[tuple[str | None, str | None, str | None], Failure] = {}
    fuller: dict[tuple[str | None, str | None, str | None], tuple[str | None, str | None, str | None]] = {}
    everything = [*known, *more]
    for failure in sorted(everything, key=lambda it: (it.case is None, it.suite is None, it.cls is None)):
        suite, cls, case = key = failure[:3]
        same = fuller.get(key)
        if same and (case or not failure.signal or not found[same].case or found[same].signal):
            found[same] = _filled(found[same], failure) if case or not found[same].case else found[same]
            continue
        found[key] = failure
        for part in (key, (None, cls, case), (suite, None, case), (None, None, case), (suite, None, None)):
            fuller.setdefault(part, key)
        if failure.signal:
            fuller[suite, None, None] = key
    order = {suite: at for at, suite in enumerate(dict.fromkeys(failure.suite for failure in everything))}
    return sorted(found.values(), key=lambda failure: order[failure.suite])


def _filled(failure: Failure, other: Failure) -> Failure:
    """An error comes with its own line, place and file."""
    is_better = (bool(other.error), bool(other.where)) > (bool(failure.error), bool(failure.where))
    best, rest = (other, failure) if is_better else (failure, other)
    return best._replace(
        suite=failure.suite,
        cls=failure.cls,
        signal=failure.signal or other.signal,
        command=best.command or rest.command,
        details=best.details or rest.details,
        timed_out=failure.timed_out or other.timed_out,
    )
