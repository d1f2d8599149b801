"""The commands that end in a branch: update, add, remove and bump."""

from __future__ import annotations

from typing import Any

import click

import ecgen
from ecgen.cli.edit_report import report
from ecgen.cli.options import FILE_NAME, PATH, editing, extension, old_source, repeatable

_easyconfigs = click.argument("easyconfigs", metavar="EC...", nargs=-1, required=True, type=FILE_NAME)
_accept = repeatable("--accept", "ID|all", "Apply this suggestion too.")
_reason = click.option("--reason", metavar="TEXT", help="Why, for the commit, and for any comment that is written.")


@click.command()
@_easyconfigs
@repeatable("--log", "LOG", "Fix what failed in this build.", FILE_NAME)
@repeatable("--newer", "PATH", "A later release, to say what it has changed for the failures of --log.", PATH)
@repeatable("--arch", "ARCH", "Leave out the fixes for other architectures.")
@repeatable("--only", "ID", "Make no change but this one.")
@repeatable("--skip", "ID", "Leave this change out.")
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
    return int(options["check"] and any(edited.changes for edited in result.easyconfigs))


@click.command()
@_easyconfigs
@repeatable("--patch", "FILE", "A patch, new or changed.", FILE_NAME)
@repeatable("--backport", "COMMIT", "A commit of --newer, to make a patch of.")
@click.option("--newer", metavar="PATH", type=PATH, help="A git clone of the software, which has the commit.")
@repeatable("--exclude", "SUITE", "A suite to exclude.")
@repeatable("--skip-test", "SUITE::CLASS::CASE", "One case to skip.")
@repeatable("--tolerance", "SUITE::CLASS::CASE", "One case to give a wider tolerance.")
@click.option("--atol", metavar="X", type=float, help="The absolute difference that --tolerance allows.")
@click.option("--rtol", metavar="Y", type=float, help="The relative difference that --tolerance allows.")
@repeatable("--env", "NAME=VALUE", "A variable for the tests.")
@repeatable("--build-env", "NAME=VALUE", "A variable for the build.")
@repeatable("--dependency", "NAME[/VERSION]", "A dependency, new or changed.")
@repeatable("--build-dependency", "NAME[/VERSION]", "A build dependency, new or changed.")
@repeatable("--parameter", "NAME=VALUE", "A parameter. VALUE is a Python literal, or else a string.")
@extension
@repeatable("--arch", "ARCH", "Limit --exclude, --skip-test and --tolerance to this architecture.")
@repeatable("--when", "CONDITION", "Limit --skip-test and --tolerance, as with no-mkl, gpu=H100 or 'numpy>=2.3'.")
@_reason
@click.option("--learn", is_flag=True, help="Save the fix in the first --knowledge folder too.")
@editing
def add(easyconfigs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Add a fix that you name.

    In a folder, a patch goes to the easyconfigs that it is for. A changed patch is rehashed in all that list it.

    \b
    Examples:
      ecgen add PyTorch-2.1.2-foss-2023a.eb --exclude test_linalg --arch ppc64le --reason 'Wrong results with VSX'
      ecgen add zlib-1.3.1.eb --patch zlib-1.3.1_fix-configure.patch
      ecgen add PyTorch-2.6.0-foss-2024a.eb --build-dependency pytest-xdist --parameter max_failed_tests=20
    """
    report(ecgen.add(easyconfigs, **options), options, as_json)


@click.command()
@_easyconfigs
@repeatable("--patch", "NAME", "A patch. Its file goes too if nothing else lists it.")
@repeatable("--exclude", "SUITE", "A suite to exclude no longer.")
@repeatable("--env", "NAME", "A variable for the tests.")
@repeatable("--build-env", "NAME", "A variable for the build.")
@repeatable("--dependency", "NAME", "A dependency.")
@repeatable("--build-dependency", "NAME", "A build dependency.")
@repeatable("--parameter", "NAME", "A parameter.")
@extension
@repeatable("--arch", "ARCH", "Limit --exclude to this architecture.")
@_reason
@editing
def remove(easyconfigs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Take out what `add` puts in, with its comment and checksum.

    `update` does not bring it back.

    \b
    Examples:
      ecgen remove PyTorch-2.6.0-foss-2024a.eb --build-dependency pytest-shard --exclude doctests
      ecgen remove SciPy-bundle-2024.05-gfbf-2024a.eb --extension scipy --patch scipy-1.11.1_disable-tests.patch
    """
    report(ecgen.remove(easyconfigs, **options), options, as_json)


@click.command()
@click.argument("easyconfig", metavar="EC", type=FILE_NAME)
@click.option("--version", metavar="V", help="The new version.")
@click.option("--toolchain", metavar="NAME/VERSION", help="The new toolchain, such as foss/2023a, or system.")
@click.option("--cuda", metavar="V|none", help="The new CUDA version, or none.")
@extension
@old_source
@repeatable("--replace", "OLD=NEW", "The new commit, tag or date of a download that is pinned to one.")
@_accept
@click.option("--verbose", is_flag=True, help="Show every patch and change in full, with the hunks of conflicts.")
@editing
def bump(easyconfig: str, as_json: bool, verbose: bool, **options: Any) -> None:
    """Carry an easyconfig to a new version, toolchain or CUDA.

    \b
    Examples:
      ecgen bump PyTorch-2.6.0-foss-2024a.eb --version 2.7.1 --source pytorch-v2.7.1.tar.gz
      ecgen bump PyTorch-2.1.2-foss-2023a.eb --toolchain foss/2023b --cuda 12.4.0
      ecgen bump SciPy-bundle-2023.11-gfbf-2023b.eb --extension numpy --version 1.26.4 --source numpy-1.26.4.tar.gz
    """
    report(ecgen.bump(easyconfig, **options), options, as_json, verbose)
