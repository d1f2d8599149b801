"""The commands that turn the result into a pull request."""

from __future__ import annotations

import glob
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from ecgen.redaction import redact
from ecgen.text import listing, one_line

_PLAIN_PATCH = re.compile(r"[\w./+-]+\.patch", re.ASCII)


def shown(path: Path) -> str:
    """A path as the user would type it."""
    relative = os.path.relpath(path)
    if relative.startswith(".."):
        return str(path)
    return f"./{relative}" if relative.startswith("-") else relative


def eb_commands(files: Mapping[Path, bool], subjects: Sequence[str]) -> list[str]:
    """`files` says of each file whether it is new."""
    easyconfigs = sorted(path for path in files if path.suffix == ".eb")
    paths = shlex.join(map(shown, easyconfigs + sorted(path for path in files if path.suffix == ".patch")))
    subjects = list(map(redact, subjects))
    whole = "; ".join(dict.fromkeys(subjects))
    if len(subjects) > 1 and len(whole) > 150:
        whole = f"update {listing(path.name for path in easyconfigs)}"
    # eb demands a message if an easyconfig changed, and rejects one if all are new.
    message = "" if all(files[path] for path in easyconfigs) else f" --pr-commit-msg {shlex.quote(one_line(whole))}"
    return [
        f"eb --new-pr {paths}{message}",
        f"eb --update-pr PR_NUMBER {paths} --pr-commit-msg {shlex.quote(one_line(subjects[-1]))}",
    ]


def with_globs(command: str) -> str:
    """For the screen. A pattern stands for many patches if it matches just those."""
    patches = [word for word in shlex.split(command) if _PLAIN_PATCH.fullmatch(word)]
    for cut in ("[^/]*$", "(?<=_)[^/]*$"):  # all of a folder, or else those of one version
        for pattern in dict.fromkeys(re.sub(cut, "*.patch", path, count=1) for path in patches):
            matches = glob.glob(pattern)
            if len(matches) > 2 and set(matches) <= set(patches):
                command = command.replace(f" {matches[0]}", f" {pattern}", 1)
                for path in matches[1:]:
                    command = command.replace(f" {path}", "", 1)
                patches = [path for path in patches if path not in matches]
    return command


def way_back(own: str | None, branch: str) -> list[str]:
    """What to tell a user whose own branch was left for a new one."""
    if own is None:
        return []
    merge = f"{shlex.join(['git', 'switch', own])} && {shlex.join(['git', 'merge', '--ff-only', branch])}"
    return [f"this left your branch {own}. To stay on it, pass --branch {shlex.quote(own)}; to get there now: {merge}"]
