"""The options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])
PATH = click.Path(path_type=Path, readable=False)
FILE_NAME = click.Path(readable=False, allow_dash=True)


def _stacked(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def repeatable(flag: str, metavar: str, text: str, kind: click.Path | None = None) -> Callable[[F], F]:
    return click.option(flag, metavar=metavar, multiple=True, type=kind, help=f"{text} Repeatable.")


common = _stacked(
    click.option("--json", "as_json", is_flag=True, help="Print one JSON document and nothing else."),
    repeatable("--knowledge", "DIR", "Add a site's knowledge.", PATH),
    click.option("--no-builtin-knowledge", is_flag=True, help="Leave out the knowledge that ships with ecgen."),
    click.option("--robot-paths", metavar="A:B", help="Where easyconfigs and patches are, in place of eb's setting."),
)
source = click.option("--source", metavar="PATH", type=PATH, help="The source, a folder or tarball.")
old_source = click.option(
    "--old-source", metavar="PATH", type=PATH, help="The old version's source, to tell what each patch meant."
)
packages = repeatable("--packages", "DIR", "Other versions of Python packages to try, from `pip download`.", PATH)
extension = click.option("--extension", metavar="NAME", help="Work on this entry of exts_list or components.")
refs = repeatable("--refs", "PATTERN", "Learn from these refs of the checkout too, such as 'origin/pr/*'.")
dry_run = click.option("--dry-run", is_flag=True, help="Show the diff, and write nothing.")
diagnosing = _stacked(
    click.option("--this-machine", is_flag=True, help="Take this machine for the host that a log does not name."),
    click.option("--markdown", is_flag=True, help="Print it ready to paste in the pull request."),
    click.option("--verbose", is_flag=True, help="Show every cause in full, with all its failures and fixes."),
    common,
)
delivery = _stacked(
    dry_run,
    click.option("--repo", metavar="DIR", type=PATH, help="Put the result in this checkout, created if missing."),
    click.option("--branch", metavar="NAME", help="Name a new branch, or the current one to stay on it."),
    click.option("--no-branch", is_flag=True, help="Edit the files, and leave git alone."),
)
editing = _stacked(source, delivery, common)
