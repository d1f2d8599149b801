"""Reads what GNU patch prints."""

from __future__ import annotations

import re

from ecgen.patches.patch import header_names

_NO_FILE = re.compile(
    r"(?ms)^can't find file to patch.*?^(?:No file to patch\.  )?Skipping patch\.\n(?:\d+ out of [^\n]*\n)?"
)
_PATCHING = re.compile(r"patching (?:file|symbolic link) (.*)")
_REMARK = re.compile(
    r"Hunk #\d+ (succeeded|merged|NOT MERGED|already applied)"
    r"|\((Stripping trailing|Patch is indented)|patch unexpectedly ends in middle|$"
)
_FAILED = re.compile(r"Hunk #\d+ FAILED at \d+(?: \(different line endings\))?")


def has_fuzz(output: str) -> bool:
    return bool(re.search(r"(?m)^Hunk #\d+ succeeded at \d+ with fuzz", output))


def files_not_found(output: str) -> list[str]:
    """For each diff whose file patch did not find, the name in its last header. Empty if it has none."""
    quoted = (re.findall(r"(?m)^\|(.*)", section) for section in _NO_FILE.findall(output))
    return [next(reversed(header_names("\n".join(lines))), "") for lines in quoted]


def complaint(output: str) -> str | None:
    """The first thing that went wrong, other than a file that was not found."""
    path, lines = "", _NO_FILE.sub("", output).split("\n")
    for at, line in enumerate(lines):
        if found := _PATCHING.match(line):
            path = f"{found[1]}: "
        elif line.startswith("Reversed (or previously applied)"):
            return f"{path}it is applied already"
        elif line.startswith("The next patch"):
            return " ".join(lines[at : at + 2]).replace("The next patch", "it").partition("!")[0]
        elif _FAILED.match(line):
            of_this_file = _PATCHING.split("\n".join(lines[at:]))[0]
            return path + ", ".join(_FAILED.findall(of_this_file))
        elif not _REMARK.match(line):
            return path + line.strip()[:200]
    return None
