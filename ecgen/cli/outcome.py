"""Reports what update, add or bump did."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from typing import Any

from ecgen.cli.terminal import print_diff, print_json, say
from ecgen.pipeline import Outcome, Result
from ecgen.plan import Change, PatchVerdict
from ecgen.publish.handoff import shown
from ecgen.publish.message import verdict_counts
from ecgen.text import listing, one_line, plural

_ROOM_FOR_HUNKS = 24  # lines
_LONG_COMMAND = 600  # characters


def print_outcome(outcome: Outcome, is_dry_run: bool, as_json: bool, is_verbose: bool) -> None:
    if as_json:
        entries = [_document(result) for result in outcome.results]
        print_json(
            {"easyconfigs": entries, "branch": outcome.branch, "commit": outcome.commit, "next": list(outcome.commands)}
        )
        return
    plans = [result.plan for result in outcome.results]
    quiet = [
        result for result in outcome.results if not (result.writes or result.plan.suggestions or result.plan.warnings)
    ]
    for result in outcome.results:
        if result not in quiet:
            _print_result(result, is_dry_run, is_verbose, outcome.commit is not None)
    if quiet:
        which = shown(quiet[0].plan.place.origin) if len(quiet) == 1 else plural(len(quiet), "easyconfig")
        say(f"{which}: nothing to change")
    if any(plan.suggestions for plan in plans):
        is_done = plans[0].verdicts is not None and not is_dry_run
        again = shlex.join(["ecgen", "update", shown(plans[0].place.path)]) if is_done else "the same command"
        say(f"To apply a suggestion, run {again} with --accept ID or --accept all.")
    for path in dict.fromkeys(path for plan in plans for path, _ in plan.lessons):
        say(f"{'Would learn' if is_dry_run else 'Learnt'}: {shown(path)}")
    if is_dry_run and any(result.writes for result in outcome.results):
        say("Nothing was written.")
    if outcome.branch:
        say(f"Committed {str(outcome.commit)[:10]} on branch {outcome.branch}", bold=True)
    if outcome.note:
        say(outcome.note)
    if outcome.commands:
        new, update = outcome.commands
        if len(update) > _LONG_COMMAND:
            update = re.sub(r"(?<=PR_NUMBER ).*?(?= --pr-commit-msg)", "THE_SAME_FILES", update)
        for heading, command in (("Open the pull request:", new), ("Or add to one that is open:", update)):
            say(heading)
            say(f"  {command}", "cyan")


def _document(result: Result) -> dict[str, Any]:
    plan = result.plan
    is_there = bool(result.writes) or plan.place.before is not None
    document = {
        "path": str(plan.place.path if is_there else plan.place.origin),
        "changes": [change._asdict() for change in plan.changes],
        "suggestions": [change._asdict() for change in plan.suggestions],
        "warnings": list(plan.warnings),
    }
    if plan.verdicts is not None:
        document["patches"] = [verdict._asdict() for verdict in plan.verdicts]
    return document


def _print_result(result: Result, is_dry_run: bool, is_verbose: bool, is_committed: bool) -> None:
    plan = result.plan
    name = shown(plan.place.path if result.writes else plan.place.origin)
    is_bump = plan.verdicts is not None
    if result.writes and (is_dry_run or not is_bump):
        before = plan.place.origin.read_bytes() if is_bump else plan.place.before or plan.base
        print_diff(name, before, result.writes[-1].after)
        say()
    say(
        name
        + (
            f", from {plan.place.origin.name}"
            if is_bump
            else ""
            if result.writes or plan.suggestions
            else ": nothing to change"
        ),
        bold=True,
    )
    if plan.verdicts is not None:
        more = "--verbose shows" if is_dry_run else "The commit message has" if is_committed else ""
        _print_verdicts(plan.verdicts, is_verbose, more)
    if is_bump and not is_verbose:
        _print_briefly("+", plan.changes, "green")
        _print_briefly("?", plan.suggestions, "cyan")
    else:
        for change in plan.changes:
            say(f"  + {_line(change)}", "green")
        for change in plan.suggestions:
            say(f"  ? {_line(change)}", "cyan")
    for warning in plan.warnings:
        say(f"  ! {one_line(warning)}", "yellow")
    say()


def _line(change: Change) -> str:
    """A reason that comes from no entry is worth little without the siblings that decided."""
    is_curated = change.id != change.plain_id
    siblings = [text.removeprefix("PyTorch-").replace(" PyTorch-", " ") for text in change.evidence if ".eb" in text]
    having = [text.partition(".eb")[0] for text in siblings if not text.startswith("but not in ")]
    lacking = [
        text.removeprefix("but not in ").partition(".eb")[0] for text in siblings if text.startswith("but not in ")
    ]
    decided = f"in {listing(having, 2)}" + (f"; not in {listing(lacking, 2)}" if lacking else "")
    note = shlex.quote(change.id) if is_curated else decided if having else ""
    label = str(change) if is_curated else shlex.quote(change.id) + (f" on {change.arch}" if change.arch else "")
    return one_line(f"{label}: {change.reason}" + (f" [{note}]" if note else ""))


def _print_briefly(sign: str, changes: Sequence[Change], colour: str) -> None:
    for kind in dict.fromkeys(change.kind for change in changes):
        same = [change for change in changes if change.kind == kind]
        names = [change.id if sign == "?" else change.value for change in same]
        say(
            f"  {sign} {_line(same[0])}" if len(same) == 1 else f"  {sign} {kind} ({len(same)}): {listing(names, 2)}",
            colour,
        )


def _print_verdicts(verdicts: Sequence[PatchVerdict], is_verbose: bool, more: str) -> None:
    """`more` says where else the hunks can be seen. If nowhere, they are printed however long they are."""
    say(f"  patches: {verdict_counts(verdicts)}")
    conflicts = [verdict for verdict in verdicts if verdict.verdict == "conflict"]
    has_room = (
        is_verbose or not more or sum(len(verdict.excerpt.splitlines()) for verdict in conflicts) <= _ROOM_FOR_HUNKS
    )
    for verdict in verdicts if is_verbose else conflicts:
        say(
            f"  {verdict.verdict} {verdict.name}" + (f": {one_line(verdict.detail)}" if verdict.detail else ""),
            "red" if verdict in conflicts else None,
        )
        for line in verdict.excerpt.splitlines() if has_room else ():
            say(f"      {line}")
    if not has_room:
        say(f"  {more} each failing hunk, and what is there now.")
