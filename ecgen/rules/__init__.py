"""The rules of `ecgen check`, one module each. docs/rules.md has a row for every one."""

from ecgen.rules.runner import RULES, UNREADABLE, faults

__all__ = ["RULES", "UNREADABLE", "faults"]
