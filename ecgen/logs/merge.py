"""Makes one run of all the files that one build left: its logs, its commands' output and its test reports."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import NamedTuple

from ecgen.logs.build import Build
from ecgen.logs.formats.junit import Reports
from ecgen.logs.merging import completed, with_tests
from ecgen.logs.model import PYTORCH, Run
from ecgen.logs.names import SUITE
from ecgen.results import Outcome, Step
from ecgen.target import Target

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
            builds[at] = best._replace(run=completed(best.run, other.run))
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
    return all(mine is None or theirs is None or mine == theirs for mine, theirs in zip(_facts(one), _facts(other)))


def _facts(account: Account) -> tuple[object, ...]:
    run = account.run
    short_host_name = run.host.name and run.host.name.partition(".")[0]
    return account.own_name, run.easyconfig, run.software, run.outcome, run.host.arch, short_host_name


def _worth(account: Account) -> tuple[bool, int, int]:
    is_own_log = bool(account.own_name) and ".log" in account.path.name
    return is_own_log, len(account.run.failures), len(account.run.output)


def _without_dependencies(builds: list[Account]) -> list[Account]:
    """A folder may also hold the logs of other software that was built well."""
    kept = [it for it in builds if it.is_named or _is_pytorch(it.run) or it.run.outcome is not Outcome.SUCCESS]
    return kept or builds


def _is_pytorch(run: Run) -> bool:
    return run.software in (None, PYTORCH)


# The output of commands, and test reports


def _add_command(builds: list[Account], command: Account) -> None:
    """While a command runs, its output is in no log yet."""
    home, told = _home(command.path), command.run
    owners = [at for at, account in enumerate(builds) if _home(account.path) == home]
    if not owners:
        builds.append(command)
        return
    for at in reversed(owners):
        run = builds[at].run
        if _is_pytorch(run) and _is_the_test_command(command, run):
            running = None if run.outcome else told.running or run.running
            builds[at] = builds[at]._replace(run=with_tests(run, told)._replace(running=running))
            return


def _is_the_test_command(command: Account, run: Run) -> bool:
    if run.shell:
        return Path(run.shell).parent.name == command.path.parent.name
    # The tests of a dependency fail in the same words, but nothing calls their suites passed or failed.
    told = command.run
    return _is_pytorch(told) and bool(told.running or told.passed_suites or (told.failures and told.outcome))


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
    builds[at] = builds[at]._replace(run=with_tests(builds[at].run, tests))
