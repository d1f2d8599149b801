"""Where the tests run again: the source and the interpreter that the user names."""

from __future__ import annotations

import re
from pathlib import Path

from ecgen.commands.parallel import usable_cores
from ecgen.cures.backport.releases import Release
from ecgen.errors import EcgenError
from ecgen.logs.model import Run
from ecgen.patches.apply import PatchedSource
from ecgen.patches.diff import Patch
from ecgen.patches.source import Folder
from ecgen.software import KNOWN
from ecgen.text import listing
from ecgen.trials.bench import Bench, open_bench
from ecgen.trials.environment import Environment
from ecgen.trials.model import NotTriable
from ecgen.trials.packages import Installer
from ecgen.workspace.revision import Revision
from ecgen.workspace.series import read_series


class Testbed:
    """The source and the interpreter. A path in a log is never used in place of either."""

    def __init__(self, source: Path, python: Path | None, shell: Path | None, built: Revision | None) -> None:
        if not source.exists():
            raise EcgenError("no such folder; the next eb clears the folder of a failed build", source)
        self.source = PatchedSource(Folder(source, KNOWN.layout))
        self.tests = KNOWN.tests(self.source)
        self.notes: list[str] = []
        self.caveat = ""  # for a proof that was not made on the failed build itself
        self.newer: list[Release] = []
        self.packages: list[Path] = []  # folders with other versions of Python packages
        self.installer = Installer()
        self.runner = self.tests.runner()
        self._python, self._shell, self._built = python, shell, built

    def objection(self, run: Run) -> str | None:
        """Return why the tests of this build cannot run here, if they cannot."""
        if run.software not in (None, KNOWN.name):
            return f"ecgen can run the tests of {KNOWN.name} only"
        if run.target.version and not self.source.source.is_of_series(run.target.version):
            return self.source.source.mismatch(run.target.version)
        return None

    def open_bench(self) -> Bench:
        environment = self._probe_environment()
        self._add_notes(environment)
        bench = open_bench(self.runner, environment)
        if bench.caveat:
            self.notes.append(bench.caveat)
        return bench.patched(*self._apply_missing_patches(environment))

    def _probe_environment(self) -> Environment:
        if self._shell:
            return Environment.of_shell(self._shell, self.runner.package)
        try:
            environment = Environment.of_python(self._python or "python", self.runner.package)
        except EcgenError as error:
            if self._python:
                raise
            raise EcgenError(f"{error}. Pass the build's cmd.sh as --shell, or an interpreter as --python") from error
        stated = self._built.easyconfig.environment("test") if self._built else {}
        plain = {name: value for name, value in stated.items() if not re.search(r"[$`]|%\(", value)}
        if len(plain) < len(stated):
            self.notes.append(f"The trials did without {listing(sorted(stated.keys() - plain))}, which only eb can set")
        defaults = self.runner.default_variables(usable_cores())
        return environment._replace(variables={**defaults, **environment.variables, **plain})

    def _add_notes(self, environment: Environment) -> None:
        package, version = self.runner.package, re.match(r"[0-9.]*[0-9]", environment.version)
        if not self._shell:
            self.notes.append(f"The trials used the {package} in {environment.site}")
            self.caveat = f" on an installed {package} {environment.version}".rstrip()
        if version and (mismatch := self.source.source.mismatch(version[0])):
            self.notes.append(f"The tests may not suit the {package} that ran them: {mismatch}")
        if environment.not_repeated:
            self.notes.append(f"The build also ran {listing(environment.not_repeated)}, and the trials did not")

    def _apply_missing_patches(self, environment: Environment) -> list[bytes]:
        """Apply and return the easyconfig's patches that the source lacks, as a freshly unpacked one does."""
        if self._built is None or self._shell:
            return []
        applied: dict[str, bytes] = {}
        not_applied = []
        for spec, patch in read_series(self._built.easyconfig, self._built.finder):
            if not self._lacks_patch(patch):
                continue
            try:
                self.runner.changes([*applied.values(), patch.content], environment.site)
            except NotTriable:
                not_applied.append(spec.name)
                continue
            applied[spec.name] = patch.content
            self.source.apply(patch)
        if applied:
            self.notes.append(f"The source lacks {listing(applied, 2)}, which the trials applied to their copy")
        if not_applied:
            self.notes.append(f"The source lacks {listing(not_applied, 2)}, which the trials could not apply")
        self.tests = KNOWN.tests(self.source)
        return list(applied.values())

    def _lacks_patch(self, patch: Patch) -> bool:
        if self.source.attempt(patch).problem:
            return False
        return self.source.attempt(patch, options="--reverse --force").problem is not None
