"""Where the tests run again: the source and the interpreter that the user names, on one machine."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from threading import Event
from typing import NamedTuple, Protocol

from ecgen.commands.parallel import usable_cores
from ecgen.diagnosis.machines import this_machine
from ecgen.errors import EcgenError
from ecgen.fixes.base import TrialChange
from ecgen.patches.apply import PatchedSource
from ecgen.patches.diff import Patch
from ecgen.patches.source import Folder
from ecgen.software import KNOWN
from ecgen.suites import CaseId
from ecgen.target import Host
from ecgen.text import listing
from ecgen.trials.bench import Bench, open_bench
from ecgen.trials.environment import Environment
from ecgen.trials.model import NotTriable, SuiteTrial, Trial
from ecgen.trials.packages import Installer


class Setup(NamedTuple):
    """What the trials are to use, on any machine. A path in a log never takes the place of one of these."""

    source: Path
    python: Path | None
    shell: Path | None
    packages: Sequence[Path]  # folders with other versions of Python packages
    timeout: float
    variables: Mapping[str, str]  # that the easyconfig sets for its tests
    patches: Mapping[str, bytes]  # of the easyconfig, by name


class Survey(NamedTuple):
    """What a machine has made of the setup."""

    host: Host
    environment: Environment
    patches: Sequence[bytes]  # that the source lacks, and each trial applies to its copy
    notes: Sequence[str]
    caveat: str  # for a proof that was not made on the failed build itself


class Order(NamedTuple):
    """One trial to make."""

    test: CaseId
    change: TrialChange = TrialChange()
    traceback: str = ""  # of the failure, which shows the files that are in use
    most_cases: int | None = None  # of a suite


class Testbed(Protocol):
    """Makes trials on one machine, for several threads."""

    slurm: str | None  # the options that ask for its nodes

    def open(self) -> Survey: ...

    def run_case(self, order: Order) -> Trial: ...

    def run_suite(self, order: Order) -> SuiteTrial: ...

    def stop(self) -> None:
        """End the trials of all threads. Each raises Stopped."""

    def close(self) -> None:
        """Leave nothing behind, once no thread uses it."""


class LocalTestbed:
    """The testbed on the machine that runs this process."""

    slurm: str | None = None

    def __init__(self, setup: Setup, stopped: Event) -> None:
        self._setup = setup
        self._installer = Installer()
        self._notes: list[str] = []
        self._stopped = stopped

    def open(self) -> Survey:
        self._source = PatchedSource(Folder(self._setup.source, KNOWN.layout))
        self._runner = KNOWN.tests(self._source).runner()
        environment = self._probe_environment()
        self._add_notes(environment)
        bench = open_bench(self._runner, environment, self._stopped)
        if bench.caveat:
            self._notes.append(bench.caveat)
        patches = self._apply_missing_patches(environment)
        self._bench = bench.patched(*patches)
        caveat = "" if self._setup.shell else f" on an installed {self._runner.package} {environment.version}".rstrip()
        return Survey(this_machine(), environment, patches, self._notes, caveat)

    def run_case(self, order: Order) -> Trial:
        return self._changed_bench(order).run(order.test, self._setup.timeout)

    def run_suite(self, order: Order) -> SuiteTrial:
        return self._changed_bench(order).run_suite(order.test.suite, self._setup.timeout, order.most_cases)

    def stop(self) -> None:
        self._stopped.set()

    def close(self) -> None:
        self._installer.close()

    def _changed_bench(self, order: Order) -> Bench:
        bench = self._bench.with_variables(dict(order.change.variables))
        if order.change.patch:
            bench = bench.patched(order.change.patch, traceback=order.traceback)
        if order.change.package:
            bench = bench.with_package(self._installer.install(order.change.package, bench))
        return bench

    def _probe_environment(self) -> Environment:
        setup, package = self._setup, self._runner.package
        if setup.shell:
            return Environment.of_shell(setup.shell, package, self._stopped)
        try:
            environment = Environment.of_python(setup.python or "python", package, self._stopped)
        except EcgenError as error:
            if setup.python:
                raise
            raise EcgenError(f"{error}. Pass the build's cmd.sh as --shell, or an interpreter as --python") from error
        plain = {name: value for name, value in setup.variables.items() if not re.search(r"[$`]|%\(", value)}
        if left_out := sorted(setup.variables.keys() - plain):
            self._notes.append(f"The trials did without {listing(left_out)}, which only eb can set")
        defaults = self._runner.default_variables(usable_cores())
        return environment._replace(variables={**defaults, **environment.variables, **plain})

    def _add_notes(self, environment: Environment) -> None:
        package, version = self._runner.package, re.match(r"[0-9.]*[0-9]", environment.version)
        if not self._setup.shell:
            self._notes.append(f"The trials used the {package} in {environment.site}")
        if version and (mismatch := self._source.source.mismatch(version[0])):
            self._notes.append(f"The tests may not suit the {package} that ran them: {mismatch}")
        if environment.not_repeated:
            self._notes.append(f"The build also ran {listing(environment.not_repeated)}, and the trials did not")

    def _apply_missing_patches(self, environment: Environment) -> list[bytes]:
        """Apply and return the easyconfig's patches that the source lacks, as a freshly unpacked one does."""
        applied: dict[str, bytes] = {}
        not_applied = []
        for name, content in self._setup.patches.items():
            patch = Patch.parse(content)
            if not self._lacks_patch(patch):
                continue
            try:
                self._runner.changes([*applied.values(), content], environment.site)
            except NotTriable:
                not_applied.append(name)
                continue
            applied[name] = content
            self._source.apply(patch)
        if applied:
            self._notes.append(f"The source lacks {listing(applied, 2)}, which the trials applied to their copy")
        if not_applied:
            self._notes.append(f"The source lacks {listing(not_applied, 2)}, which the trials could not apply")
        return list(applied.values())

    def _lacks_patch(self, patch: Patch) -> bool:
        if self._source.attempt(patch).problem:
            return False
        return self._source.attempt(patch, options="--reverse --force").problem is not None
