"""The commands that turn the result into a pull request."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from ecgen.text import listing, one_line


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
    whole = "; ".join(dict.fromkeys(subjects))
    if len(subjects) > 1 and len(whole) > 150:
        whole = f"update {listing(path.name for path in easyconfigs)}"
    # eb demands a message if an easyconfig changed, and rejects one if all are new.
    message = "" if all(files[path] for path in easyconfigs) else f" --pr-commit-msg {shlex.quote(one_line(whole))}"
    return [
        f"eb --new-pr {paths}{message}",
        f"eb --update-pr PR_NUMBER {paths} --pr-commit-msg {shlex.quote(one_line(subjects[-1]))}",
    ]


def way_back(own: str | None, branch: str) -> list[str]:
    """What to tell a user whose own branch was left for a new one."""
    if own is None:
        return []
    merge = f"{shlex.join(['git', 'switch', own])} && {shlex.join(['git', 'merge', '--ff-only', branch])}"
    return [f"this left your branch {own}. To stay on it, pass --branch {shlex.quote(own)}; to get there now: {merge}"]
