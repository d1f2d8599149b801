"""`--env`, `--dependency` and `--parameter`: what each means for one easyconfig, and what to warn of."""

from __future__ import annotations

import re

from ecgen.decide.proposal import Proposal
from ecgen.easyconfig.folders import letter_of
from ecgen.easyconfig.names import likely_meant
from ecgen.easyconfig.order import is_helper
from ecgen.errors import EcgenError
from ecgen.fixes.dependency import FOR_BUILDING, FOR_RUNNING, SetDependency
from ecgen.fixes.parameter import SetParameter
from ecgen.fixes.variable import Variable
from ecgen.text import listing
from ecgen.workspace.revision import Revision


def for_variable(variable: Variable, revision: Revision) -> Proposal:
    old = variable.present_value(revision)
    if old not in (None, variable.value):
        revision.warnings.append(f"{variable.name} was {old}, and is now {variable.value} as you asked")
        variable = Variable(variable.name, variable.value, variable.step, replaces=old or None)
    return Proposal(variable, f"Set for the {variable.step} step")


def for_dependency(asked: SetDependency, revision: Revision) -> Proposal:
    """With the version that the robot path has."""
    if asked.name == revision.easyconfig.name:
        raise EcgenError(f"builds {asked.name}, so it cannot depend on it", revision.place.origin)
    present, found = asked.present(revision), asked.offer(revision)
    reason = "Needed for the build" if asked.build else "Needed to run"
    if present:
        reason = f"Was {present.version}"
    if found is None and not present and (meant := _meant(asked, revision)):
        raise EcgenError(f"{asked.absence(revision)}; did you mean {meant}?", revision.place.origin)
    if found is None and asked.version is None:
        raise EcgenError(f"{asked.absence(revision)}; name a version, as in {asked.name}/1.0", revision.place.origin)
    if found is None:
        return Proposal(asked, reason)
    if found.others:
        revision.warnings.append(f"{asked.name} {found.dependency.version} is preferred to {listing(found.others)}")
    pinned = SetDependency(asked.name, asked.version or found.dependency.version, asked.build)
    return Proposal(pinned, reason, (found.file,))


def _meant(asked: SetDependency, revision: Revision) -> str | None:
    """The dependency that was typed in other capitals, or with a hyphen before its version."""
    letters = (root / letter_of(asked.name) for root in revision.workspace.locator.robot_paths)
    known = {folder.name for letter in letters for folder in letter.glob("*")}
    known |= {each.name for kind in (FOR_RUNNING, FOR_BUILDING) for each in revision.easyconfig.dependencies(kind)}
    if asked.name in known:
        return None
    for name in sorted(known, key=lambda name: (-len(name), name)):
        if asked.version is None and (found := re.fullmatch(rf"(?i){re.escape(name)}-([0-9].*)", asked.name)):
            return f"{name}/{found[1]}"
        if name.lower() == asked.name.lower():
            return name
    return None


def for_parameter(parameter: SetParameter, revision: Revision) -> Proposal:
    name, value, values = parameter.name, parameter.value, revision.easyconfig.values
    if is_helper(name):
        cause = f"{name} is a variable of the file's own; name the parameter that gets its value"
        raise EcgenError(cause, revision.place.origin)
    if meant := likely_meant(name, values):
        revision.warnings.append(f"{name} is no parameter that ecgen knows; did you mean {meant}?")
    if isinstance(values.get(name), str) and type(value) in (int, float):
        revision.warnings.append(f"{name} was a string, and is now the number {value}; quote it to keep a string")
    if isinstance(values.get(name), (list, dict)) and isinstance(value, str):
        revision.warnings.append(f"{name} was a {type(values[name]).__name__}, and is now a string")
    elif isinstance(value, str) and value.startswith(("[", "{")) and value.endswith(("]", "}")):
        revision.warnings.append(f"the value of {name} is no Python literal, so it is taken as a string")
    elif isinstance(value, str) and value.lower() in ("true", "false", "none"):
        revision.warnings.append(f"{name} is now the string {value!r}; Python's own word is {value.capitalize()}")
    replaced = parameter.overrides(revision)
    return Proposal(parameter, f"Was {replaced[0]:.100}" if replaced else "Set by the maintainer")
