"""The rules of `ecgen check`, one module each. docs/rules.md has a row for every one."""

from ecgen.rules.listing import RULES
from ecgen.rules.running import UNREADABLE, faults

__all__ = ["RULES", "UNREADABLE", "faults"]
