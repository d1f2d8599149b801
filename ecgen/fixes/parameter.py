"""Setting or dropping any parameter."""

import keyword
import math
import re
from typing import Any, Optional

from ecgen.easyconfig.edits import is_same_value
from ecgen.easyconfig.expressions import Unknown, parts_of
from ecgen.easyconfig.parameter_names import REQUIRED
from ecgen.easyconfig.typed_values import read_literal
from ecgen.errors import EcgenError
from ecgen.fixes.base import Fix, Label
from ecgen.kb.schema import Claim, Name
from ecgen.results import Change
from ecgen.workspace.revision import Revision

_MAX_CHARACTERS = 100_000  # of a value as typed
_IN_TOML = (str, int, float, list, dict)
_IN_EASYCONFIGS = (*_IN_TOML, tuple, type(None))


def split_setting(spelling: str) -> tuple[str, str]:
    """Return the name and the text of the value in what follows --parameter."""
    setting = re.fullmatch(r"\s*([A-Za-z_][A-Za-z0-9_]*)(?: += *|=)(.*)", spelling, re.S)
    if not setting:
        raise EcgenError(f"{spelling!r} is not of the form NAME=VALUE")
    if len(setting[2]) > _MAX_CHARACTERS:
        raise EcgenError(f"the value of {setting[1]} passes the limit of {_MAX_CHARACTERS:,} characters")
    return setting[1], setting[2]


class SetParameter(Fix, tag="parameter", frozen=True):
    """Sets a parameter. `replaces` is the value that causes the problem; any other is the maintainer's own choice."""

    name: Name
    value: Any
    replaces: Any = None

    def __post_init__(self) -> None:
        if keyword.iskeyword(self.name):
            raise ValueError(f"{self.name} is a keyword of Python, not a parameter")
        if not _is_made_of(self.value, _IN_EASYCONFIGS):
            raise ValueError(f"{self.name} can hold only strings, finite numbers, booleans, lists, tuples and dicts")

    @property
    def label(self) -> Label:
        return Label("parameter", _spell_setting(self.name, self.value))

    def is_in(self, revision: Revision) -> bool:
        values, key = revision.easyconfig.values, revision.easyconfig.key_of(self.name)
        return key in values and is_same_value(values[key], self.value)

    def apply(self, revision: Revision, why: Change) -> bool:
        revision.draft.set_parameter(self.name, self.value)
        return True

    def remove(self, revision: Revision) -> bool:
        if not _is_set(self.name, revision):
            return False
        if self.name in REQUIRED:
            raise revision.easyconfig.refusal(f"EasyBuild demands {self.name}, so it cannot be removed", self.name)
        revision.draft.remove_parameter(self.name)
        return True

    def was_in(self, removed_code: str, revision: Revision) -> bool:
        return not _is_set(self.name, revision) and bool(re.search(f"(?m)^{self.name} *=", removed_code))

    def overrides(self, revision: Revision) -> Optional[tuple[str, str]]:
        values, key = revision.easyconfig.values, revision.easyconfig.key_of(self.name)
        if key not in values or is_same_value(values[key], self.replaces):
            return None
        return _spell_setting(self.name, values[key]), self.label.value.partition("=")[2]

    def stored(self, revision: Revision) -> tuple[Fix, dict[str, bytes]]:
        has_names = all(isinstance(key, str) for part in parts_of(self.value) if isinstance(part, dict) for key in part)
        if not _is_made_of(self.value, _IN_TOML) or not has_names:
            raise EcgenError(f"{self.name} cannot be learnt: TOML has no tuples, no None, and only strings as keys")
        old = revision.draft.original.values.get(revision.draft.original.key_of(self.name))
        is_replaced = _is_made_of(old, _IN_TOML) and not is_same_value(old, self.value)
        return SetParameter(self.name, self.value, old if is_replaced else None), {}

    def claim(self) -> Claim:
        return Claim(self.name, "value", repr(self.value), "parameter")


class DropParameter(Fix, tag="drop-parameter", frozen=True):
    """Leaves the parameter at EasyBuild's default."""

    name: Name

    def __post_init__(self) -> None:
        if self.name in REQUIRED:
            raise ValueError(f"EasyBuild demands {self.name}")

    @property
    def label(self) -> Label:
        return Label("dropped-parameter", self.name)

    def is_in(self, revision: Revision) -> bool:
        return not _is_set(self.name, revision)

    def apply(self, revision: Revision, why: Change) -> bool:
        return SetParameter(self.name, None).remove(revision)

    def was_in(self, removed_code: str, revision: Revision) -> bool:
        return False


def _is_set(name: str, revision: Revision) -> bool:
    return revision.easyconfig.key_of(name) in revision.easyconfig.values


def _is_made_of(value: object, types: tuple[type, ...]) -> bool:
    parts = list(parts_of(value))
    is_finite = all(math.isfinite(part) for part in parts if isinstance(part, float))
    return is_finite and all(isinstance(part, types) for part in parts)


def _spell_setting(name: str, value: object) -> str:
    """Return the setting as it would be typed after --parameter."""
    if any(isinstance(part, Unknown) for part in parts_of(value)):
        return name
    return f"{name}={value}" if is_same_value(read_literal(str(value)), value) else f"{name}={value!r}"
