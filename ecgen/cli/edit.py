"""The commands that end in a branch: update, add and bump."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ecgen.cli.options import FILE_NAME, PATH, Parsed, context_from, editing
from ecgen.errors import EcgenError
from ecgen.suites import CaseId
from ecgen.target import Toolchain, parse_arch, parse_cuda, parse_version

if TYPE_CHECKING:
    from ecgen.plan import Plan
    from ecgen.planning.context import Context

_ARCH = Parsed("ARCH", parse_arch)
_easyconfigs = click.argument("easyconfigs", metavar="EC...", nargs=-1, required=True, type=FILE_NAME)
_accept = click.option("--accept", metavar="ID|all", multiple=True, help="Apply this suggestion too. Repeatable.")


def _run(
    arguments: tuple[str, ...], options: dict[str, Any], make_plans: Callable[[Context, list[Path]], Sequence[Plan]]
) -> bool:
    """Plan, deliver and report. True if anything changes."""
    from ecgen.cli.outcome import print_outcome
    from ecgen.pipeline import Delivery, deliver, exclusive

    delivery = Delivery(
        options["dry_run"] or options.get("check", False), options["repo"], options["branch"], options["no_branch"]
    )
    if delivery.branch is not None and (delivery.no_branch or not delivery.branch):
        raise EcgenError("--branch needs a name, and cannot go with --no-branch")
    context = context_from(options)
    paths = context.locator.easyconfigs(arguments, "PyTorch", delivery.repo)
    folders = [Path() if context.locator.is_installed(path) else path.resolve().parent for path in paths]
    with exclusive([delivery.repo] if delivery.repo else folders, delivery):
        outcome = deliver(make_plans(context, paths), context, delivery)
    print_outcome(outcome, delivery.dry_run, options["as_json"], options.get("verbose", False))
    return any(result.writes for result in outcome.results)


@click.command()
@_easyconfigs
@click.option(
    "--log", "logs", metavar="FILE", multiple=True, type=FILE_NAME, help="Fix what failed in this build. Repeatable."
)
@click.option("--arch", "archs", multiple=True, type=_ARCH, help="Leave out fixes for other architectures. Repeatable.")
@click.option("--only", metavar="ID", multiple=True, help="Make no change but this one. Repeatable.")
@click.option("--skip", metavar="ID", multiple=True, help="Leave this change out. Repeatable.")
@_accept
@click.option("--check", is_flag=True, help="Write nothing, and exit with 1 if something would change.")
@editing
def update(easyconfigs: tuple[str, ...], **options: Any) -> int:
    """Give easyconfigs the known fixes that they lack.

    EC is a path, a folder, or a file name that eb would find.

    \b
    Examples:
      ecgen update PyTorch-2.0.1-foss-2022a.eb
      ecgen update PyTorch-2.6.0-foss-2024a.eb --log build.log --source pytorch-v2.6.0.tar.gz
    """
    from ecgen.planning.placing import read_all
    from ecgen.planning.selection import Selection
    from ecgen.planning.update import plan_updates

    def make_plans(context: Context, paths: list[Path]) -> list[Plan]:
        files = read_all(paths, context.locator, options["repo"])
        selection = Selection(options["only"], options["skip"], options["accept"], options["archs"])
        if not options["logs"]:
            return plan_updates(context, files, selection)
        from ecgen.logs.reading import read_runs

        return plan_updates(context, files, selection, read_runs(options["logs"]))

    return int(_run(easyconfigs, options, make_plans) and options["check"])


@click.command()
@_easyconfigs
@click.option(
    "--patch", "patches", metavar="FILE", multiple=True, type=FILE_NAME, help="A patch, for any software. Repeatable."
)
@click.option("--exclude", "exclusions", metavar="SUITE", multiple=True, help="A suite to exclude. Repeatable.")
@click.option(
    "--skip-test",
    "skips",
    multiple=True,
    type=Parsed("SUITE::CLASS::CASE", CaseId.parse),
    help="One case to skip. Repeatable.",
)
@click.option("--env", metavar="NAME=VALUE", multiple=True, help="A variable for the tests. Repeatable.")
@click.option("--build-env", metavar="NAME=VALUE", multiple=True, help="A variable for the build. Repeatable.")
@click.option(
    "--arch", "archs", multiple=True, type=_ARCH, help="Exclude or skip on this architecture only. Repeatable."
)
@click.option("--reason", metavar="TEXT", help="Why, for the comment and the commit.")
@click.option("--learn", is_flag=True, help="Save the fix in the first --knowledge folder too.")
@editing
def add(easyconfigs: tuple[str, ...], **options: Any) -> None:
    """Add a fix that you name.

    \b
    Examples:
      ecgen add PyTorch-2.1.2-foss-2023a.eb --exclude test_linalg --arch ppc64le --reason 'Wrong results with VSX'
      ecgen add zlib-1.3.1.eb --patch zlib-1.3.1_fix-configure.patch
    """
    from ecgen.planning.add import Wishes, parse_variable, plan_additions
    from ecgen.planning.placing import read_all

    variables = [
        parse_variable(text, step) for step, key in (("test", "env"), ("build", "build_env")) for text in options[key]
    ]
    archs = list(dict.fromkeys(options["archs"]))
    wishes = Wishes(
        options["patches"],
        options["exclusions"],
        options["skips"],
        variables,
        archs,
        options["reason"],
        options["learn"],
    )
    _run(
        easyconfigs,
        options,
        lambda context, paths: plan_additions(context, read_all(paths, context.locator, options["repo"]), wishes),
    )


@click.command()
@click.argument("easyconfig", metavar="EC", type=FILE_NAME)
@click.option("--version", type=Parsed("V", parse_version), help="The new PyTorch version.")
@click.option("--toolchain", type=Parsed("NAME/VERSION", Toolchain.parse), help="The new toolchain.")
@click.option("--cuda", metavar="V|none", type=Parsed("V", parse_cuda), help="The new CUDA version, or none.")
@click.option(
    "--old-source", metavar="PATH", type=PATH, help="The old version's source, to tell what each patch meant."
)
@_accept
@click.option("--verbose", is_flag=True, help="List every patch, and show the hunk of every conflict.")
@editing
def bump(easyconfig: str, **options: Any) -> None:
    """Carry an easyconfig to a new PyTorch, toolchain or CUDA version.

    \b
    Examples:
      ecgen bump PyTorch-2.6.0-foss-2024a.eb --version 2.7.1 --source pytorch-v2.7.1.tar.gz
      ecgen bump PyTorch-2.1.2-foss-2023a.eb --toolchain foss/2023b --cuda 12.4.0
    """
    from ecgen.planning.bump import Bump, plan_bump
    from ecgen.planning.selection import Selection

    def make_plans(context: Context, paths: list[Path]) -> list[Plan]:
        if len(paths) > 1:
            raise EcgenError("holds several easyconfigs; name the one to start from", easyconfig)
        wanted = Bump(options["version"], options["toolchain"], options["cuda"], options["old_source"])
        return [plan_bump(context, paths[0], wanted, options["repo"], Selection(accept=options["accept"]))]

    _run((easyconfig,), options, make_plans)
