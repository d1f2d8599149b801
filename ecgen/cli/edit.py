"""The commands that end in a branch: update, add and bump."""

from __future__ import annotations

from typing import Any

import click

import ecgen
from ecgen.cli.edit_report import report
from ecgen.cli.options import FILE_NAME, PATH, editing

_easyconfigs = click.argument("easyconfigs", metavar="EC...", nargs=-1, required=True, type=FILE_NAME)
_accept = click.option("--accept", metavar="ID|all", multiple=True, help="Apply this suggestion too. Repeatable.")


@click.command()
@_easyconfigs
@click.option("--log", metavar="FILE", multiple=True, type=FILE_NAME, help="Fix what failed in this build. Repeatable.")
@click.option("--arch", multiple=True, metavar="ARCH", help="Leave out fixes for other architectures. Repeatable.")
@click.option("--only", metavar="ID", multiple=True, help="Make no change but this one. Repeatable.")
@click.option("--skip", metavar="ID", multiple=True, help="Leave this change out. Repeatable.")
@_accept
@click.option("--check", is_flag=True, help="Write nothing, and exit with 1 if something would change.")
@editing
def update(easyconfigs: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Give easyconfigs the known fixes that they lack.

    EC is a path, a folder, or a file name that eb would find.

    \b
    Examples:
      ecgen update PyTorch-2.0.1-foss-2022a.eb
      ecgen update PyTorch-2.6.0-foss-2024a.eb --log build.log --source pytorch-v2.6.0.tar.gz
    """
    result = ecgen.update(easyconfigs, **options)
    report(result, options, as_json)
    return int(options["check"] and any(each.changes for each in result.easyconfigs))


@click.command()
@_easyconfigs
@click.option("--patch", metavar="FILE", multiple=True, type=FILE_NAME, help="A patch, for any software. Repeatable.")
@click.option("--exclude", metavar="SUITE", multiple=True, help="A suite to exclude. Repeatable.")
@click.option("--skip-test", multiple=True, metavar="SUITE::CLASS::CASE", help="One case to skip. Repeatable.")
@click.option("--env", metavar="NAME=VALUE", multiple=True, help="A variable for the tests. Repeatable.")
@click.option("--build-env", metavar="NAME=VALUE", multiple=True, help="A variable for the build. Repeatable.")
@click.option("--arch", multiple=True, metavar="ARCH", help="Exclude or skip on this architecture only. Repeatable.")
@click.option("--reason", metavar="TEXT", help="Why, for the comment and the commit.")
@click.option("--learn", is_flag=True, help="Save the fix in the first --knowledge folder too.")
@editing
def add(easyconfigs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Add a fix that you name.

    \b
    Examples:
      ecgen add PyTorch-2.1.2-foss-2023a.eb --exclude test_linalg --arch ppc64le --reason 'Wrong results with VSX'
      ecgen add zlib-1.3.1.eb --patch zlib-1.3.1_fix-configure.patch
    """
    report(ecgen.add(easyconfigs, **options), options, as_json)


@click.command()
@click.argument("easyconfig", metavar="EC", type=FILE_NAME)
@click.option("--version", metavar="V", help="The new version.")
@click.option("--toolchain", metavar="NAME/VERSION", help="The new toolchain.")
@click.option("--cuda", metavar="V|none", help="The new CUDA version, or none.")
@click.option(
    "--old-source", metavar="PATH", type=PATH, help="The old version's source, to tell what each patch meant."
)
@_accept
@click.option("--verbose", is_flag=True, help="List every patch, and show the hunk of every conflict.")
@editing
def bump(easyconfig: str, as_json: bool, verbose: bool, **options: Any) -> None:
    """Carry an easyconfig to a new version, toolchain or CUDA.

    \b
    Examples:
      ecgen bump PyTorch-2.6.0-foss-2024a.eb --version 2.7.1 --source pytorch-v2.7.1.tar.gz
      ecgen bump PyTorch-2.1.2-foss-2023a.eb --toolchain foss/2023b --cuda 12.4.0
    """
    report(ecgen.bump(easyconfig, **options), options, as_json, verbose)
