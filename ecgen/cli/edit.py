"""The commands that end in a branch (update, add, remove, sync and bump), and the report of what they did."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

import ecgen
from ecgen.cli.options import FILE_NAME, PATH, editing, extension, old_source, refs, repeatable
from ecgen.cli.terminal import print_diff, print_json, say
from ecgen.publish.message import display_path, proof_of, verdict_counts, with_globs
from ecgen.results import BumpedEasyconfig, CarriedPatch, Change, EditedEasyconfig, EditResult, PatchVerdict
from ecgen.text import listing, one_line, plural, shell_command

_easyconfigs = click.argument("easyconfigs", metavar="EC...", nargs=-1, required=True, type=FILE_NAME)
_accept = repeatable("--accept", "ID|all", "Apply this suggestion too.")
_reason = click.option("--reason", metavar="TEXT", help="Why, for the commit, and for any comment that is written.")
_ROOM_FOR_HUNKS = 24  # lines
_ROOM_FOR_VERDICTS = 6
_ROOM_FOR_SUGGESTIONS = 3  # of one kind
_HEADINGS = {  # of the commands that come next, by a word in each
    "--new-pr": "Open the pull request:",
    "--update-pr": "Add to a pull request that is open:",
    "push": "Open the pull request, or push alone to add to one that is open:",
    "merge": "First take in what upstream has changed:",
}


@click.command()
@_easyconfigs
@repeatable("--log", "LOG", "Fix what failed in this build.", FILE_NAME)
@repeatable("--newer", "PATH", "A later release, to say what it has changed for the failures of --log.", PATH)
@repeatable("--arch", "ARCH", "Leave out the fixes for other architectures.")
@repeatable("--only", "ID", "Make no change but this one.")
@repeatable("--skip", "ID", "Leave this change out.")
@_accept
@click.option("--learn", is_flag=True, help="Accept what rerun has proved, and save it in the first --knowledge.")
@click.option("--check", is_flag=True, help="Write nothing, and exit with 1 if something would change.")
@refs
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
@_easyconfigs
@click.option("--from", "from_", metavar="EC|COMMITS", type=FILE_NAME, help="The changed file, a commit or a range.")
@click.option(
    "--base", metavar="EC|DIR", type=FILE_NAME, help="That easyconfig before the change, or an EasyBuild that has it."
)
@_accept
@editing
def sync(easyconfigs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Make the change of one easyconfig in others.

    With neither --from nor --base, a copy that ecgen made takes what upstream has changed since.

    \b
    Examples:
      ecgen sync PyTorch-2.9.1-foss-2025b.eb --from HEAD
      ecgen sync zlib-1.3.1.eb --from new/zlib-1.3.eb --base old/zlib-1.3.eb
      ecgen sync site/
      ecgen sync site/ --base /apps/EasyBuild/5.1.2
    """
    report(ecgen.sync(easyconfigs, **options), options, as_json)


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
@refs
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


def report(result: EditResult, options: Mapping[str, Any], as_json: bool, is_verbose: bool = False) -> None:
    if as_json:
        print_json(result)
        return
    is_dry_run = options["dry_run"] or options.get("check", False)
    needy = sorted(filter(_needs_something, result.easyconfigs), key=lambda edited: not edited.changes)
    if needy and len(result.easyconfigs) > 1:
        _print_overview(needy, len(result.easyconfigs))
    for edited in needy:
        if isinstance(edited, BumpedEasyconfig):
            _print_bumped(edited, is_dry_run, is_verbose, is_committed=bool(result.commit))
        else:
            _print_edited(edited)
    if rest := [edited for edited in result.easyconfigs if not _needs_something(edited)]:
        say(one_line(_count_the_rest(rest)), "yellow" if any(edited.warnings for edited in rest) else None)
    if any(edited.suggestions for edited in result.easyconfigs):
        _print_how_to_accept(result.easyconfigs[0], is_dry_run)
    for path in result.learnt:
        say(f"{'Would learn' if is_dry_run else 'Learnt'}: {display_path(Path(path))}")
    if any(edited.changes for edited in result.easyconfigs):
        _print_hand_over(result, is_dry_run, options["no_branch"])


def _needs_something(edited: EditedEasyconfig) -> bool:
    """Whether there is more to say of it than that the command is not for it. A patch that fails on it is more."""
    has_news = any(not text.startswith("left ") or "does not apply" in text for text in edited.warnings)
    return bool(edited.changes or edited.suggestions or has_news or isinstance(edited, BumpedEasyconfig))


def _print_overview(needy: Sequence[EditedEasyconfig], total: int) -> None:
    say(f"{len(needy)} of {total} easyconfigs {'needs' if len(needy) == 1 else 'need'} something:", bold=True)
    for edited in needy:
        counts = zip((edited.changes, edited.suggestions, edited.warnings), ("change", "suggestion", "warning"))
        summary = ", ".join(plural(len(items), noun) for items, noun in counts if items)
        say(f"  {display_path(Path(edited.path))}: {summary}")
    say()


def _count_the_rest(rest: Sequence[EditedEasyconfig]) -> str:
    """Return one line for the easyconfigs that need nothing, with each reason once."""
    if len(rest) == 1:
        return f"{display_path(Path(rest[0].origin))}: {'; '.join(rest[0].warnings) or 'nothing to change'}"
    by_reason: dict[str, list[str]] = {}
    for edited in rest:
        for warning in edited.warnings:
            by_reason.setdefault(warning.partition(", and this ")[0], []).append(Path(edited.origin).name)
    reasons = (f"{reason} ({names[0] if len(names) == 1 else len(names)})" for reason, names in by_reason.items())
    return "; ".join([f"{plural(len(rest), 'easyconfig')}: nothing to change", *reasons])


def _print_how_to_mend(path: str, conflicts: Sequence[CarriedPatch]) -> None:
    name = conflicts[0].name if len(conflicts) == 1 else "NAME"
    say(f"To do without a patch: {shell_command(['ecgen', 'remove', path, '--patch', name])}")
    say("To mend a conflict in your editor:" if len(conflicts) == 1 else "To mend the conflicts, one after another:")
    for patch in conflicts:
        say(f"  {patch.command}", "cyan")


def _print_how_to_accept(first: EditedEasyconfig, is_dry_run: bool) -> None:
    """Say how to take the suggestions. A bump cannot be run again, and `update` does not read the source."""
    if is_dry_run or not isinstance(first, BumpedEasyconfig):
        say("To apply a suggestion, run the same command with --accept ID or --accept all.")
        return
    path = display_path(Path(first.path))
    if any(not change.kind.endswith("dependency") for change in first.suggestions):
        say(f"To apply a suggestion, run {shell_command(['ecgen', 'update', path])} with --accept ID or --accept all.")
    for command, prefix in (("add", ""), ("remove", "dropped-")):
        options = []
        for change in first.suggestions:
            if change.kind in (f"{prefix}dependency", f"{prefix}build-dependency"):
                options += [f"--{change.kind.removeprefix(prefix)}", change.value]
        if options:
            say(f"To {command} those dependencies: {shell_command(['ecgen', command, path, *options])}")


def _print_hand_over(result: EditResult, is_dry_run: bool, no_branch: bool) -> None:
    if is_dry_run:
        say("Nothing was written.")
        return
    if result.commit:
        say(f"Committed {result.commit[:10]} on branch {result.branch}", bold=True)
    elif not no_branch:
        say("Made no branch: this is not a git checkout.")
    paths = [display_path(Path(edited.path)) for edited in result.easyconfigs if edited.changes]
    first = result.easyconfigs[0]
    if isinstance(first, BumpedEasyconfig) and (conflicts := [patch for patch in first.patches if patch.command]):
        _print_how_to_mend(paths[0], conflicts)  # each of those ends with the commands for the pull request
        return
    if result.next:
        say(f"Before a pull request, run {shell_command(['ecgen', 'check', '--contrib', *paths])}")
    for command in result.next:
        say(next(_HEADINGS[word] for word in shlex.split(command) if word in _HEADINGS))
        say(f"  {with_globs(command)}", "cyan")


def _print_edited(edited: EditedEasyconfig) -> None:
    if edited.changes:
        print_diff(edited.diff + "\n")
    name = display_path(Path(edited.path if edited.changes else edited.origin))
    say(name if edited.changes or edited.suggestions else f"{name}: nothing to change", bold=True)
    _print_changes(edited, is_brief=False)


def _print_bumped(bumped: BumpedEasyconfig, is_dry_run: bool, is_verbose: bool, is_committed: bool) -> None:
    if is_dry_run:
        print_diff(bumped.diff + "\n")
    path, origin = Path(bumped.path), Path(bumped.origin).name
    say(display_path(path) if path.name == origin else f"{display_path(path)}, from {origin}", bold=True)
    say(f"  patches: {verdict_counts(bumped.patches)}")
    conflicts = [patch for patch in bumped.patches if patch.verdict is PatchVerdict.CONFLICT]
    is_long = sum(len(patch.excerpt.splitlines()) for patch in conflicts) > _ROOM_FOR_HUNKS
    # Hunks that could be seen nowhere else are printed however long they are.
    hides_hunks = is_long and not is_verbose and (is_dry_run or is_committed)
    for patch in bumped.patches if is_verbose else _patches_to_name(bumped.patches):
        detail = f": {one_line(patch.detail)}" if patch.detail else ""
        say(f"  {patch.verdict} {patch.name}{detail}", "red" if patch in conflicts else None)
        for line in () if hides_hunks else patch.excerpt.splitlines():
            say(f"      {line}")
    if hides_hunks:
        where = "--verbose shows" if is_dry_run else "The commit message has"
        say(f"  {where} each failing hunk, and what is there now.")
    _print_changes(bumped, is_brief=not is_verbose)
    if bumped.prerequisites:
        say("Make these first, in this order:")
        for step in bumped.prerequisites:
            if step.ref:
                say("  " + one_line(f"# {step.ref} has {step.file} already"), "cyan")
            say("  " + (step.command or one_line(f"# {step.file} has to be written anew")), "cyan")
        say()


def _patches_to_name(patches: Sequence[CarriedPatch]) -> list[CarriedPatch]:
    """Pick all the patches that are ported or dropped if they are few, and else the conflicts."""
    changed = [patch for patch in patches if patch.verdict not in (PatchVerdict.KEPT, PatchVerdict.UNVERIFIED)]
    if len(changed) <= _ROOM_FOR_VERDICTS:
        return changed
    return [patch for patch in changed if patch.verdict is PatchVerdict.CONFLICT]


def _print_changes(edited: EditedEasyconfig, is_brief: bool) -> None:
    for sign, changes, colour in (("+", edited.changes, "green"), ("?", edited.suggestions, "cyan")):
        for line in _summarise_by_kind(changes, by_id=sign == "?") if is_brief else map(_describe_with_proof, changes):
            say(f"  {sign} {line}", colour)
    for warning in edited.warnings:
        say(f"  ! {one_line(warning)}", "yellow")
    say()


def _summarise_by_kind(changes: Sequence[Change], by_id: bool) -> list[str]:
    lines: list[str] = []
    for kind in dict.fromkeys(change.kind for change in changes):
        same = [change for change in changes if change.kind == kind]
        names = [change.id if by_id else change.value for change in same]
        # A suggestion is worth little without its evidence.
        if len(same) == 1 or (by_id and (kind.endswith("dependency") or len(same) <= _ROOM_FOR_SUGGESTIONS)):
            lines += map(_describe_with_proof, same)
        else:
            lines.append(f"{kind} ({len(same)}): {listing(names, 2)}")
    return lines


def _describe_with_proof(change: Change) -> str:
    return _describe(change) + ("" if change.proved is None else f"\n    {one_line(proof_of(change))}")


def _describe(change: Change) -> str:
    """Describe a change by its reason, with the siblings that decided if it comes from no entry."""
    if change.id != f"{change.kind}:{change.value}":
        return one_line(f"{change}: {change.reason} [{shlex.quote(change.id)}]")
    label = shlex.quote(change.id) + (f" on {change.arch}" if change.arch else "")
    label += f" for {change.extension}" if change.extension else ""
    votes = {"in": change.found_in, "not in": change.not_in}
    sides = [f"{side} {_abbreviate_files(files)}" for side, files in votes.items() if files]
    return one_line(f"{label}: {change.reason}" + (f" [{'; '.join(sides)}]" if sides else ""))


def _abbreviate_files(files: Sequence[str]) -> str:
    return listing((file.partition("-")[2].removesuffix(".eb") for file in files), 2)
