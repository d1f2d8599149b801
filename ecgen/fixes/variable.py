"""An environment variable for the tests or for the build."""

import re
from collections.abc import Iterable
from typing import Literal, Optional

from ecgen.easyconfig.step_command import VARIABLE_NAME
from ecgen.errors import EcgenError
from ecgen.fixes.base import Fix, Label, Materials, TrialChange, require_own_easyblock
from ecgen.kb.schema import Choice, Claim, Line, Name, Observation, as_list
from ecgen.results import Change
from ecgen.workspace.revision import Revision


class Variable(Fix, tag="env", frozen=True):
    """Sets a variable. `replaces` has the values that cause the problem; any other is the maintainer's own choice."""

    name: Name
    value: Line
    step: Literal["test", "build"] = "test"
    replaces: Choice = None

    @classmethod
    def parse(cls, spelling: str, step: Literal["test", "build"]) -> "Variable":
        match = re.fullmatch(f"({VARIABLE_NAME})=(.*)", spelling, re.S)
        if not match:
            raise EcgenError(f"{spelling!r} is not of the form NAME=VALUE")
        if not match[2].isprintable():
            cause = "has a line break or another control character, which a command line cannot hold"
            raise EcgenError(f"the value of {match[1]} {cause}")
        return cls(match[1], match[2], step)

    @classmethod
    def observed_in(cls, observation: Observation) -> Iterable[Fix]:
        yield from (cls(name, value, "test") for name, value in observation.environment.items())
        yield from (cls(name, value, "build") for name, value in observation.build_environment.items())

    @property
    def label(self) -> Label:
        return Label("env", f"{self.name}={self.value}", scope=self.step)

    def present_value(self, revision: Revision) -> Optional[str]:
        return revision.easyconfig.environment(self.step).get(self.name)

    def is_in(self, revision: Revision) -> bool:
        return revision.easyconfig.command(self.step).plain_environment.get(self.name) == self.value

    def apply(self, revision: Revision, why: Change) -> bool:
        require_own_easyblock(revision, "where a variable goes")
        revision.draft.set_variable(self.step, self.name, self.value)
        return True

    def remove(self, revision: Revision) -> bool:
        return revision.draft.remove_variable(self.step, self.name)

    def for_trial(self, materials: Materials) -> TrialChange:
        if self.step != "test" or "%(" in self.value:
            return super().for_trial(materials)
        return TrialChange(variables=((self.name, self.value),))

    def was_in(self, removed_code: str, revision: Revision) -> bool:
        return self.present_value(revision) is None and bool(re.search(rf"\b{self.name}=", removed_code))

    def suits(self, revision: Revision) -> bool:
        return revision.software.has_own_easyblock(revision.easyconfig)

    def overrides(self, revision: Revision) -> Optional[tuple[str, str]]:
        present = self.present_value(revision)
        if present is None or present in as_list(self.replaces):
            return None
        return f"{self.name}={present}", self.value

    def claim(self) -> Claim:
        return Claim(self.name, "value", self.value, self.step)

    def contradiction(self) -> Optional[tuple[str, str]]:
        if self.value in as_list(self.replaces):
            return "fixes.replaces", f"{self.label.value} is both the cause and the fix"
        return None
