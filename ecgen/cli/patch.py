"""The commands that edit a patch."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ecgen.cli.edit import report
from ecgen.cli.options import FILE_NAME, PATH, common, delivery, extension, old_source, source
from ecgen.cli.terminal import print_json, say
from ecgen.publish.message import display_path
from ecgen.results import OpenResult
from ecgen.text import one_line, plural


@click.group(no_args_is_help=False)
def patch() -> None:
    """Mend a patch, or make a new one, in your editor.

    \b
    Example:
      ecgen patch open PyTorch-2.6.0-foss-2024a.eb work --patch PyTorch-2.6.0_allow-sympy-1.13.3.patch
      ecgen patch save work
    """


@patch.command("open")
@click.argument("easyconfig", metavar="EC", type=FILE_NAME)
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--patch", metavar="FILE", type=FILE_NAME, help="The patch to edit. It need not be listed yet.")
@extension
@source
@old_source
@common
def open_(easyconfig: str, folder: Path, as_json: bool, **options: Any) -> None:
    """Put the source into DIR under git, with the patches applied.

    The patch that you name is left uncommitted, with conflict markers where it does not fit.

    \b
    Examples:
      ecgen patch open PyTorch-2.6.0-foss-2024a.eb work --source pytorch-v2.6.0.tar.gz
      ecgen patch open PyTorch-2.7.1-foss-2024a.eb work --patch PyTorch-2.6.0_show-test-duration.patch
    """
    from ecgen.commands.patch.open import open_patch

    result = open_patch(easyconfig, folder, **options)
    if as_json:
        print_json(result)
    else:
        _print_opened(result)


def _print_opened(result: OpenResult) -> None:
    folder = Path(result.folder)
    say(f"{display_path(folder)}: the source, with {plural(len(result.applied), 'patch')} committed", bold=True)
    if result.patch:
        say(f"  {result.patch} is left uncommitted")
    for marker in result.conflicts:
        say(f"  conflict at {display_path(folder / marker.path)}:{marker.line}", "red")
    for warning in result.warnings:
        say(f"  ! {one_line(warning)}", "yellow")
    say("Mend each conflict and delete its markers, then:" if result.conflicts else "Edit the files, then:")
    say(f"  {result.next[0]}", "cyan")


@patch.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--name", metavar="SLUG", help="Save it as a new patch, NAME-VERSION_SLUG.patch.")
@click.option("--reason", metavar="TEXT", help="Why, for the commit, and for a patch that has no description.")
@delivery
@common
def save(folder: Path, as_json: bool, **options: Any) -> None:
    """Write the changes in DIR back as a patch, with its checksums.

    \b
    Examples:
      ecgen patch save work
      ecgen patch save work --name fix-test_ops-on-arm --reason 'Arm rounds the other way'
    """
    from ecgen.commands.patch.save import save_patch

    report(save_patch(folder, **options), options, as_json)
