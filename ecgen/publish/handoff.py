"""Paths and commands as the user would type them."""

from __future__ import annotations

import glob
import os
import re
import shlex
from pathlib import Path

from ecgen.publish.history import enclosing_checkout
from ecgen.text import shell_command

_PLAIN_PATCH = re.compile(r"[\w./+-]+\.patch", re.ASCII)


def shown(path: Path) -> str:
    """A path as the user would type it."""
    relative = os.path.relpath(path)
    if relative.startswith(".."):
        return str(path)
    return f"./{relative}" if relative.startswith(("-", ":")) else relative  # eb deletes a :FILE


def git_command(checkout: Path, *words: str) -> str:
    """A command of git's for that checkout, wherever the user is."""
    place = [] if enclosing_checkout(Path()) == checkout else ["-C", shown(checkout)]
    return shell_command(["git", *place, *words])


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


def way_back(checkout: Path, own: str | None, branch: str) -> list[str]:
    """What to tell a user whose own branch was left for a new one."""
    if own is None:
        return []
    merge = f"{git_command(checkout, 'checkout', own, '--')} && {git_command(checkout, 'merge', '--ff-only', branch)}"
    return [f"this left your branch {own}. To stay on it, pass --branch {shlex.quote(own)}; to get there now: {merge}"]
