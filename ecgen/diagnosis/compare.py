"""Compares a build with earlier ones, with those of other hosts, with this machine and with upstream's next one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from textwrap import shorten
from typing import NamedTuple

from ecgen.diagnosis.model import Diagnosed
from ecgen.easyconfig.edits import is_same_value
from ecgen.easyconfig.entries import BOTH_LISTS
from ecgen.easyconfig.expressions import Unknown, parts_of
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.parameter_names import is_helper
from ecgen.logs.model import Failure, Run
from ecgen.results import Outcome, Step
from ecgen.software import KNOWN
from ecgen.software.base import Software
from ecgen.target import Host, Target, gpu_model
from ecgen.text import group_by, listing, natural
from ecgen.workspace.revision import Revision
from ecgen.workspace.siblings import age_of
from ecgen.workspace.suppliers import read_easyconfigs

_ORDER = list(Step)
_LEAST_CONTRAST = 0.3
_PARAMETERS_IN_FULL = 3
_NOT_HOW_IT_IS_BUILT = {"name", "version", "toolchain", "homepage", "description", "moduleclass", "checksums", "crates"}
_NOT_HOW_IT_IS_BUILT |= {"patches", "exts_list", "components", "docurls", "citing", *BOTH_LISTS}


class _Failures:
    """The failures of some runs, by as much of their id as the logs give."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.all = list({failure.id: failure for run in runs for failure in run.failures}.values())
        self._suites = {failure.suite for failure in self.all}
        self._without_case = {failure.suite for failure in self.all if not failure.case}
        self._by_case = group_by(self.all, lambda failure: failure.case)

    def has(self, failure: Failure) -> bool | None:
        """Tell whether a failure is among them. None if its suite is, but with no word on which case."""
        if not failure.case:
            return failure.suite in self._suites
        if any(failure.id.matches(other.id) for other in self._by_case.get(failure.case, ())):
            return True
        return None if failure.suite in self._without_case else False


class Earlier:
    """The builds that --since names."""

    def __init__(self, builds: Sequence[Diagnosed]) -> None:
        self._builds = builds
        self._failures = _Failures([build.run for build in builds])

    def is_new(self, failure: Failure) -> bool | None:
        had = self._failures.has(failure)
        return None if had is None else not had

    def cured(self, run: Run) -> list[str]:
        """List only what this build shows to be cured. A test that it did not get to is not."""
        cured = []
        for build in self._builds:
            if build.step and build.run.step and _got_past(run, build.run.step):
                cured.append(f"the {build.run.step} step: {build.step.summary}")
        now = _Failures([run])
        # A run that failed with no word on any test may not have run one.
        ran_all = _got_past(run, Step.TEST) or (run.outcome is Outcome.FAILED and bool(run.failures))
        if run.skips_tests or (run.ignores_failures and not run.failures):
            ran_all = False
        for failure in self._failures.all:
            has_run = (ran_all and failure.suite not in run.uncounted) or failure.suite in run.passed_suites
            if has_run and now.has(failure) is False:
                cured.append(str(failure))
        return list(dict.fromkeys(cured))


def _got_past(run: Run, step: Step) -> bool:
    if run.outcome is Outcome.SUCCESS:
        return True
    return run.step is not None and _ORDER.index(run.step) > _ORDER.index(step)


def only_archs(runs: Sequence[Run]) -> dict[str | None, str]:
    """Give the architecture of each suite that fails on just one, if another was seen to do better."""
    passing = {run.host.arch for run in runs if run.passed_its_tests} - {None}
    if not passing:
        return {}
    failing: dict[str | None, set[str | None]] = {}
    for run in runs:
        for failure in run.failures:
            failing.setdefault(failure.suite, set()).add(run.host.arch)
    return {suite: archs.pop() or "" for suite, archs in failing.items() if len(archs) == 1 and passing - archs}


class _Split(NamedTuple):
    """The builds that have a trait, and the others, each as whether it failed."""

    trait: str
    having: list[bool]
    others: list[bool]

    @property
    def contrast(self) -> float:
        """How much more often those with the trait failed. None of it counts unless they are most that did."""
        if not self.others or sum(self.having) <= sum(self.others):
            return 0
        return sum(self.having) / len(self.having) - sum(self.others) / len(self.others)

    def __str__(self) -> str:
        here, elsewhere = (f"{sum(builds)} of {len(builds)}" for builds in (self.having, self.others))
        return f"{here} builds failed on {self.trait}, and {elsewhere} elsewhere"


def shared_trait(runs: Sequence[Run]) -> str | None:
    """Describe the trait that most of the failed builds have, and that best sets them apart from the others."""
    tested = [run for run in runs if run.outcome and not run.skips_tests]
    judged = [(_traits(run), run.outcome is Outcome.FAILED) for run in tested if _traits(run)]
    splits = []
    for trait in dict.fromkeys(trait for traits, has_failed in judged if has_failed for trait in traits):
        having = [has_failed for traits, has_failed in judged if trait in traits]
        others = [has_failed for traits, has_failed in judged if trait not in traits]
        splits.append(_Split(trait, having, others))
    best = max(splits, key=lambda split: split.contrast, default=None)
    return str(best) if best and best.contrast > _LEAST_CONTRAST else None


def _traits(run: Run) -> list[str]:
    """List what sets the host apart, the broadest first."""
    host = run.host
    gpus = map(gpu_model, host.gpus or ())
    return [trait for trait in (host.arch, host.cpu_target or host.cpu, *gpus) if trait]


def on_host(run: Run, host: Host) -> Run:
    """Add what the log does not say of its host. A log of another machine gets nothing of this one."""
    logged = run.host
    if logged.name not in (None, host.name) or logged.arch not in (None, host.arch):
        return run._replace(notes=[*run.notes, "--this-machine is not used: the log is of another machine"])
    return run._replace(host=logged.filled_from(host))


def name_other_build(run: Run, revision: Revision) -> str | None:
    """Say what a run is of, if that is not this easyconfig's software and version."""
    name, version = revision.easyconfig.name, revision.easyconfig.version
    software = run.software or name
    logged = run.target.version or Target.from_file_name(run.easyconfig or "", software).version
    if software.lower() != name.lower() or (run.failures and not revision.software.has_knowledge):
        return f"{run.software or KNOWN.name}, not {revision.easyconfig.file_name}"
    return None if logged in (None, version) else f"{name} {logged}, not {version}"


def describe_newer(revision: Revision, step: Step | None, is_exact: bool) -> str | None:
    """Say what upstream's next easyconfig does differently. Unless `is_exact`, only the dependencies are known."""
    own = revision.easyconfig
    others = [other for other in read_easyconfigs(revision.generation.files_of(own.name)) if other.name == own.name]
    later = [other for other in others if _age(other) > _age(own) or other.path.name == own.path.name]
    later.sort(key=lambda other: (("CUDA" in other.path.name) != ("CUDA" in own.path.name), _age(other)))
    for other in later:
        is_newer = other.path.name != own.path.name
        differences = _compare_dependencies(own, other) if is_exact or _dependency_names(own) else []
        if is_exact:
            differences += [*_compare_contents(own, other), *_compare_parameters(own, other, step)]
        elif is_newer:
            differences += _describe_extra("applies", [patch.name for patch in other.patches])
        if is_newer:
            otherwise = "builds it in the same way" if is_exact else "may do better; --easyconfig compares the two"
            return f"Upstream's newer {other.path.name} {'; '.join(differences) or otherwise}"
        if differences:
            return f"Upstream's own {other.path.name} {'; '.join(differences)}"
    return None


def _age(easyconfig: Easyconfig) -> tuple[object, ...]:
    toolchain = easyconfig.toolchain
    return natural(easyconfig.version), age_of(Target(toolchain=toolchain, gcc=toolchain.gcc))


def _dependency_names(easyconfig: Easyconfig) -> list[str]:
    return [entry.name for parameter in BOTH_LISTS for entry in easyconfig.dependencies(parameter)]


def _compare_dependencies(old: Easyconfig, new: Easyconfig) -> list[str]:
    before, after = _dependency_names(old), _dependency_names(new)
    return _describe_extra("also depends on", after, before) + _describe_extra("does without", before, after)


def _compare_contents(old: Easyconfig, new: Easyconfig) -> Iterator[str]:
    subject_of = Software(old.name).subject_of
    subjects = {subject_of(patch.name) for patch in old.patches}
    patches = [patch.name for patch in new.patches if subject_of(patch.name) not in subjects]
    yield from _describe_extra("applies", patches)
    old_parts, new_parts = ([part.name for part in easyconfig.parts] for easyconfig in (old, new))
    yield from _describe_extra("also installs", new_parts, old_parts)
    yield from _describe_extra("does not install", old_parts, new_parts)


def _compare_parameters(old: Easyconfig, new: Easyconfig, step: Step | None) -> Iterator[str]:
    names = [name for name in new.values | old.values if name not in _NOT_HOW_IT_IS_BUILT and not is_helper(name)]
    changed = [name for name in names if not is_same_value(old.values.get(name), new.values.get(name))]
    # Those of the failed step come first, as configopts does for configure.
    word = "source" if step is Step.FETCH else str(step)[:5]
    changed.sort(key=lambda name: name != "easyblock" and word not in name)
    for name in changed[:_PARAMETERS_IN_FULL]:
        if name not in new.values:
            yield f"has no {name}"
        elif any(isinstance(part, Unknown) for part in parts_of(new.values[name])):
            yield f"differs in {name}"
        else:
            yield f"sets {name} = {shorten(repr(new.values[name]), 120)}"
    yield from _describe_extra("differs in", changed[_PARAMETERS_IN_FULL:])


def _describe_extra(verb: str, names: Sequence[str], others: Sequence[str] = ()) -> list[str]:
    """List a clause about the names that are not among the others, if there are any."""
    extra = [name for name in dict.fromkeys(names) if name not in others]
    return [f"{verb} {listing(extra, 5)}"] if extra else []
