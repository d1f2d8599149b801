"""`--env`, `--dependency` and `--parameter`: what each means for one easyconfig, and what to warn of."""

from __future__ import annotations

import re

from ecgen.decide.proposal import Proposal
from ecgen.easyconfig.dependencies import BOTH_LISTS
from ecgen.easyconfig.folders import letter_of
from ecgen.easyconfig.names import likely_meant
from ecgen.easyconfig.order import is_helper
from ecgen.easyconfig.typed_values import read_value
from ecgen.errors import EcgenError
from ecgen.fixes.dependency import SetDependency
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
    known |= {each.name for kind in BOTH_LISTS for each in revision.easyconfig.dependencies(kind)}
    if asked.name in known:
        return None
    for name in sorted(known, key=lambda name: (-len(name), name)):
        if asked.version is None and (found := re.fullmatch(rf"(?i){re.escape(name)}-([0-9].*)", asked.name)):
            return f"{name}/{found[1]}"
        if name.lower() == asked.name.lower():
            return name
    return None


def for_parameter(name: str, text: str, revision: Revision) -> Proposal:
    values = revision.easyconfig.values
    if is_helper(name):
        cause = f"{name} is a variable of the file's own; name the parameter that gets its value"
        raise EcgenError(cause, revision.place.origin)
    if meant := likely_meant(name, values):
        revision.warnings.append(f"{name} is no parameter that ecgen knows; did you mean {meant}?")
    try:
        parameter = SetParameter(name, read_value(name, text, values))
    except ValueError as error:
        raise EcgenError(str(error), revision.place.origin) from error
    replaced = parameter.overrides(revision)
    return Proposal(parameter, f"Was {replaced[0]:.100}" if replaced else "Set by the maintainer")
