"""Replays upstream's changes to PyTorch easyconfigs with `add` and `remove`, and lets EasyBuild's parser compare.

A step is one file from a release to the next, or from an easyconfig to the next of its PyTorch version.
"""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import ecgen
from benchmarks.harness import fresh, report
from benchmarks.releases import unpacked
from ecgen.easyconfig.parameter_names import is_helper
from tests.support import EASYCONFIGS, SOURCE_BUILDS, parsed

RELEASES = ("4.7.2", "4.8.2", "4.9.0", "4.9.4", "5.0.0", "5.1.2", "5.2.1", "5.3.0", "5.4.0")
_DEPENDENCIES = {"dependencies": "dependency", "builddependencies": "build_dependency"}
_LISTS = ("patches", "checksums", "excluded_tests", *_DEPENDENCIES)  # these have options of their own
Values = dict[str, Any]


class Step(NamedTuple):
    old: Path
    new: Path
    robot_path: Path


def run(scratch: Path) -> None:
    for kind, steps in (("between releases", _release_steps(scratch)), ("between siblings", _sibling_steps())):
        faults = {step: _replay(step, fresh(scratch)) for step in steps if _values(step.old) != _values(step.new)}
        made = sum(fault is None for fault in faults.values())
        report(f"steps {kind} made", f"{made} of {len(faults)}", made >= 0.93 * len(faults), "93%")
        for step, fault in faults.items():
            if fault:
                report(f"  {step.old.name} to {step.new.name}", fault)


def _release_steps(scratch: Path) -> Iterator[Step]:
    trees = [*(unpacked(release, scratch) for release in RELEASES), EASYCONFIGS]
    for older, newer in zip(trees, trees[1:]):
        for old in sorted(older.glob("p/PyTorch/*.eb")):
            if (new := newer / old.relative_to(older)).exists():
                yield Step(old, new, newer)


def _sibling_steps() -> Iterator[Step]:
    for _, group in groupby(SOURCE_BUILDS, key=lambda path: path.name.split("-")[1]):
        paths = list(group)
        for one, other in zip(paths, paths[1:]):
            yield from (Step(one, other, EASYCONFIGS), Step(other, one, EASYCONFIGS))


def _values(path: Path) -> Values:
    """As EasyBuild reads them, with each list as what it holds: in which order and spelling is up to the editor."""
    values = {name: value for name, value in parsed(path).items() if not is_helper(name)}
    values["patches"] = {_filled_in(_first(each), values) for each in values.get("patches", ())}
    values["checksums"] = {checksum for each in values.get("checksums", ()) for checksum in _sums(each)}
    exclusions = values.get("excluded_tests", {})
    values["excluded_tests"] = {(arch, suite.strip()) for arch in exclusions for suite in exclusions[arch]}
    for parameter in _DEPENDENCIES:
        values[parameter] = {entry[0]: _dependency(entry, values) for entry in values.get(parameter, ())}
    return values


def _first(entry: Any) -> str:
    return entry if isinstance(entry, str) else entry[0]


def _filled_in(text: str, values: Values) -> str:
    return text.replace("%(name)s", values["name"]).replace("%(version)s", values["version"])


def _sums(entry: Any) -> list[str]:
    if isinstance(entry, dict):
        entry = list(entry.values())
    if isinstance(entry, (list, tuple)):
        return [checksum for each in entry for checksum in _sums(each)]
    return [entry] if entry else []


def _dependency(entry: tuple[Any, ...], values: Values) -> tuple[str, str, bool]:
    """Its version, its suffix, and whether it has no toolchain."""
    _, version, suffix, toolchain = (*entry, "", None)[:4] if len(entry) == 2 else (*entry, None)[:4]
    return version, suffix, toolchain in (True, {"name": "system", "version": "system"})


def _replay(step: Step, folder: Path) -> str | None:
    """What went wrong, if anything."""
    path = Path(shutil.copy(step.old, folder))
    options = {"no_branch": True, "robot_paths": step.robot_path, "no_builtin_knowledge": True}
    old, new = _values(step.old), _values(step.new)
    try:
        for command, arguments in (*_removals(old, new), *_additions(old, new, step.new)):
            if any(value for option, value in arguments.items() if option != "arch"):
                command([path], **arguments, **options)
    except ecgen.EcgenError as error:
        return f"refused: {error.message}"
    made = _values(path)
    differing = [name for name in sorted({*made, *new}) if made.get(name, ...) != new.get(name, ...)]
    return f"differs in {', '.join(differing)}" if differing else None


def _removals(old: Values, new: Values) -> Iterator[tuple[Any, Values]]:
    arguments = {option: old[name].keys() - new[name].keys() for name, option in _DEPENDENCIES.items()}
    yield ecgen.remove, arguments | {"patch": old["patches"] - new["patches"], "parameter": old.keys() - new.keys()}
    for arch, suite in sorted(old["excluded_tests"] - new["excluded_tests"]):
        yield ecgen.remove, {"exclude": suite, "arch": arch or ()}


def _additions(old: Values, new: Values, goal: Path) -> Iterator[tuple[Any, Values]]:
    changed = [name for name in new if name not in _LISTS and old.get(name, ...) != new[name]]
    arguments = {"parameter": [f"{name}={new[name]!r}" for name in changed]}
    for parameter, option in _DEPENDENCIES.items():
        others = {name: entry for name, entry in new[parameter].items() if old[parameter].get(name) != entry}
        arguments[option] = [f"{name}/{version}" for name, (version, *_) in others.items()]
    yield ecgen.add, arguments
    # All of them, since a patch may have changed under its name.
    names = (_filled_in(_first(entry), new) for entry in parsed(goal).get("patches", ()))
    yield ecgen.add, {"patch": [goal.with_name(name) for name in names]}
    for arch, suite in sorted(new["excluded_tests"] - old["excluded_tests"]):
        yield ecgen.add, {"exclude": suite, "arch": arch or ()}
