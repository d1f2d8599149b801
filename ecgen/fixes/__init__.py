"""One module for each kind of fix."""

from __future__ import annotations

from ecgen.fixes.base import Fix
from ecgen.fixes.dependency import DropDependency, SetDependency
from ecgen.fixes.exclusion import Exclusions
from ecgen.fixes.parameter import DropParameter, SetParameter
from ecgen.fixes.patch import KnownPatch
from ecgen.fixes.set_flag import SetFlag
from ecgen.fixes.skip_test import SkipTests
from ecgen.fixes.tolerance import Tolerances
from ecgen.fixes.variable import Variable

# Those that knowledge can hold. What is observed in an easyconfig is applied in this order.
KINDS: list[type[Fix]] = [
    KnownPatch,
    SetFlag,
    Tolerances,
    SkipTests,
    Exclusions,
    Variable,
    SetDependency,
    DropDependency,
    SetParameter,
    DropParameter,
]
