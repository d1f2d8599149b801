"""Reports what triage found: as text or Markdown."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ecgen.cli.terminal import print_table, say
from ecgen.resources import render
from ecgen.results import Failure, Outcome, Run, TriageResult
from ecgen.text import listing, markdown, one_line, plural

_HEADINGS = ("Host", "Architecture", "CPU", "GPU", "Outcome", "Failures")
_COLOURS = {"new": "red", "known": "green", "already-fixed": "yellow", "resources": "yellow"}
_CASES_SHOWN = 5


class _Group(NamedTuple):
    """The failures of one suite that have the same verdict and the same fix."""

    verdict: str
    suite: str
    cases: list[str]
    reason: str
    link: str
    fix: str


def _title(run: Run) -> str:
    where = ", ".join(filter(None, (run.host, run.arch, run.cpu_target, *run.gpus)))
    return f"{run.easyconfig or run.log}{f' on {where}' if where else ''}: {run.outcome or 'outcome not known'}"


def _best_fix(failure: Failure) -> str:
    if not failure.fixes:
        return ""
    best = failure.fixes[0]
    if best.kind == "skip-test":
        return "a patch that skips just these cases" + (f" on {best.arch}" if best.arch else "")
    return str(best)


def _groups(run: Run, is_verbose: bool) -> list[_Group]:
    groups: dict[tuple[str, ...], _Group] = {}
    for it in run.failures:
        link = next((text for text in it.evidence if "://" in text), "")
        group = _Group(it.verdict, it.suite or "(suite not named)", [], it.reason or "", link, _best_fix(it))
        name = "::".join(filter(None, (it.class_, it.case))) + (f" ({it.signal})" if it.signal else "")
        groups.setdefault((group.verdict, group.suite, group.fix), group).cases.extend(filter(None, [name.strip()]))
    for group in groups.values():
        if not is_verbose and len(group.cases) > _CASES_SHOWN + 1:
            group.cases[_CASES_SHOWN:] = [f"and {len(group.cases) - _CASES_SHOWN} more; --verbose lists them"]
    return list(groups.values())


def _host_table(runs: Sequence[Run]) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
    rows = []
    for run in runs:
        suites = listing(dict.fromkeys(it.suite or it.case or "" for it in run.failures))
        outcome = (run.outcome or "?") + (" (test failures ignored)" if run.ignores_failures else "")
        machine = (run.host or run.log, run.arch or "?", run.cpu_target or run.cpu or "?", ", ".join(run.gpus))
        rows.append((run.easyconfig or "?", *machine, outcome, suites))
    if len({run.easyconfig for run in runs} - {None}) > 1:
        return ("Easyconfig", *_HEADINGS), list(rows)
    return _HEADINGS, [row[1:] for row in rows]


def _overview(result: TriageResult) -> tuple[list[Run], list[str]]:
    """The builds that have more to say than their row, and what holds for the lot."""
    if len(result.runs) == 1:
        return list(result.runs), []
    silent = [run for run in result.runs if not run.failures and run.outcome is Outcome.FAILED and run.gist]
    lines = [f"What the failures share: {result.shared}"] if result.shared else []
    if silent:
        count = plural(len(silent), "failed build")
        lines.append(f"No test is named for {count}. The log behind each gist would tell more")
    telling = [run for run in result.runs if run.failures or (run.notes and run.outcome is not Outcome.SUCCESS)]
    return [run for run in telling if run not in silent], lines


def as_text(result: TriageResult, is_verbose: bool, logs: Sequence[str], easyconfig: str | None) -> None:
    runs = result.runs
    detailed, lines = _overview(result)
    if len(runs) > 1:
        print_table(*_host_table(runs))
        say()
    for line in lines:
        say(one_line(line), bold=True)
    for run in detailed:
        say(("\n" if len(runs) > 1 else "") + one_line(_title(run)), bold=True)
        for note in run.notes:
            say(f"  {one_line(note)}")
        for group in _groups(run, is_verbose):
            say(f"  {group.verdict}: {group.suite}", _COLOURS.get(group.verdict))
            why = group.reason and f"why: {group.reason} {group.link}"
            for detail in filter(None, [*group.cases, why, group.fix and f"fix: {group.fix}"]):
                say(f"      {one_line(detail)}")
    fixable = [(run, failure) for run in runs for failure in run.failures if failure.fixes]
    if fixable:
        counts = Counter(failure.verdict for run in runs for failure in run.failures)
        name = easyconfig or next((run.easyconfig for run, _ in fixable if run.easyconfig), "EASYCONFIG")
        needs_source = any(failure.fixes[0].kind == "skip-test" for _, failure in fixable)
        command = shlex.join(["ecgen", "update", name, *(word for log in logs for word in ("--log", log))])
        say(f"\n{', '.join(f'{count} {verdict}' for verdict, count in counts.items())}. Next:")
        say(f"  {one_line(command)}{' --source TARBALL' if needs_source else ''}", "cyan")


def _code(text: str) -> str:
    """A name, in a form that can be copied from the comment."""
    return f"`{text}`" if re.fullmatch(r"[\w/.:= ()-]+", text, re.ASCII) else markdown(text)


def as_markdown(result: TriageResult, is_verbose: bool) -> None:
    detailed, lines = _overview(result)
    headings, rows = _host_table(result.runs)
    has_hosts = len(result.runs) > 1 or result.runs[0].host
    sections = [(_title(run), run.notes, _groups(run, is_verbose)) for run in detailed]
    link = re.compile(r"https://[\w./#?=&%~+-]+", re.ASCII).fullmatch
    text = render(
        "triage.md.j2",
        headings=headings,
        rows=rows if has_hosts else [],
        lines=lines,
        sections=sections,
        text=markdown,
        code=_code,
        is_link=link,
    )
    say(text.strip())
