"""Reports what triage found: as text, JSON or Markdown."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from ecgen.cli.terminal import print_json, print_table, say
from ecgen.diagnosis.hosts import shared_trait
from ecgen.diagnosis.verdicts import Diagnosis
from ecgen.logs.model import Run
from ecgen.resources import render
from ecgen.text import listing, markdown, one_line, plural

_HEADINGS = ("Host", "Architecture", "CPU", "GPU", "Outcome", "Failures")
_COLOURS = {"new": "red", "known": "green", "already-fixed": "yellow", "resources": "yellow"}
_CASES_SHOWN = 5


class Build(NamedTuple):
    run: Run
    diagnoses: list[Diagnosis]
    notes: list[str]

    @property
    def title(self) -> str:
        run = self.run
        where = ", ".join(filter(None, (run.host.name, run.host.arch, run.host.cpu_target, *(run.host.gpus or ()))))
        return f"{run.easyconfig or run.origin}{f' on {where}' if where else ''}: {run.outcome or 'outcome not known'}"


class _Group(NamedTuple):
    """The failures of one suite that have the same verdict and the same fix."""

    verdict: str
    suite: str
    cases: list[str]
    reason: str
    link: str
    fix: str


def _groups(build: Build, is_verbose: bool) -> list[_Group]:
    groups: dict[tuple[str, ...], _Group] = {}
    for diagnosis in build.diagnoses:
        failure, best = diagnosis.failure, next(iter(diagnosis.fixes), None)
        on = f" on {best.arch}" if best and best.arch else ""
        fix = (
            ""
            if best is None
            else f"a patch that skips just these cases{on}"
            if best.kind == "skip-test"
            else str(best)
        )
        link = next((text for text in diagnosis.evidence if "://" in text), "")
        group = _Group(diagnosis.verdict, failure.suite or "(suite not named)", [], diagnosis.reason, link, fix)
        name = "::".join(filter(None, (failure.cls, failure.case))) + (f" ({failure.signal})" if failure.signal else "")
        groups.setdefault((group.verdict, group.suite, fix), group).cases.extend(filter(None, [name.strip()]))
    for group in groups.values():
        if not is_verbose and len(group.cases) > _CASES_SHOWN + 1:
            group.cases[_CASES_SHOWN:] = [f"and {len(group.cases) - _CASES_SHOWN} more; --verbose lists them"]
    return list(groups.values())


def _host_table(builds: Sequence[Build]) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
    has_several = len({build.run.easyconfig for build in builds} - {None}) > 1
    rows: list[tuple[str, ...]] = []
    for run, _, _ in builds:
        host = run.host
        suites = listing(dict.fromkeys(failure.suite or str(failure) for failure in run.failures))
        outcome = (run.outcome or "?") + (" (test failures ignored)" if "ignored" in run.facts else "")
        row = (
            host.name or run.origin,
            host.arch or "?",
            host.cpu_target or host.cpu or "?",
            ", ".join(host.gpus or ()),
            outcome,
            suites,
        )
        rows.append((run.easyconfig or "?", *row) if has_several else row)
    return ("Easyconfig", *_HEADINGS) if has_several else _HEADINGS, rows


def _overview(builds: Sequence[Build]) -> tuple[list[Build], list[str]]:
    """The builds that have more to say than their row, and what holds for the lot."""
    if len(builds) == 1:
        return list(builds), []
    silent = [
        build
        for build in builds
        if not build.diagnoses and build.run.outcome == "failed" and set(build.run.facts) == {"gist"}
    ]
    trait = shared_trait([build.run for build in builds])
    lines = [f"What the failures share: {trait}"] if trait else []
    if silent:
        lines.append(
            f"No test is named for {plural(len(silent), 'failed build')}. The log behind each gist would tell more"
        )
    return [
        build
        for build in builds
        if build not in silent and (build.diagnoses or (build.notes and build.run.outcome != "success"))
    ], lines


def as_text(builds: Sequence[Build], is_verbose: bool, logs: Sequence[str], easyconfig: str | None) -> None:
    detailed, lines = _overview(builds)
    if len(builds) > 1:
        print_table(*_host_table(builds))
        say()
    for line in lines:
        say(one_line(line), bold=True)
    for build in detailed:
        say(("\n" if len(builds) > 1 else "") + one_line(build.title), bold=True)
        for note in build.notes:
            say(f"  {one_line(note)}")
        for group in _groups(build, is_verbose):
            say(f"  {group.verdict}: {group.suite}", _COLOURS.get(group.verdict))
            details = [
                *group.cases,
                group.reason and f"why: {group.reason} {group.link}",
                group.fix and f"fix: {group.fix}",
            ]
            for detail in filter(None, details):
                say(f"      {one_line(detail)}")
    fixable = [(build.run, diagnosis) for build in builds for diagnosis in build.diagnoses if diagnosis.fixes]
    if fixable:
        counts = Counter(diagnosis.verdict for build in builds for diagnosis in build.diagnoses)
        name = easyconfig or next((run.easyconfig for run, _ in fixable if run.easyconfig), "EASYCONFIG")
        needs_source = any(diagnosis.fixes[0].kind == "skip-test" for _, diagnosis in fixable)
        command = shlex.join(["ecgen", "update", name, *(word for log in logs for word in ("--log", log))])
        say(f"\n{', '.join(f'{count} {verdict}' for verdict, count in counts.items())}. Next:")
        say(f"  {one_line(command)}{' --source PYTORCH_TARBALL' if needs_source else ''}", "cyan")


def _code(text: str) -> str:
    """A name, in a form that can be copied from the comment."""
    return f"`{text}`" if re.fullmatch(r"[\w/.:= ()-]+", text, re.ASCII) else markdown(text)


def as_markdown(builds: Sequence[Build], is_verbose: bool) -> None:
    detailed, lines = _overview(builds)
    headings, rows = _host_table(builds)
    has_hosts = len(builds) > 1 or builds[0].run.host.name
    sections = [(build.title, build.notes, _groups(build, is_verbose)) for build in detailed]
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


def as_json(builds: Sequence[Build]) -> None:
    print_json({"runs": list(map(_run_document, builds)), "shared": shared_trait([build.run for build in builds])})


def _run_document(build: Build) -> dict[str, Any]:
    run, host = build.run, build.run.host
    failures = [
        {
            "suite": diagnosis.failure.suite,
            "class": diagnosis.failure.cls,
            "case": diagnosis.failure.case,
            "signal": diagnosis.failure.signal,
            "verdict": diagnosis.verdict,
            "fixes": [change._asdict() for change in diagnosis.fixes],
            "reason": diagnosis.reason or None,
            "evidence": diagnosis.evidence,
        }
        for diagnosis in build.diagnoses
    ]
    machine = {
        "host": host.name,
        "arch": host.arch,
        "cpu": host.cpu,
        "cpu_target": host.cpu_target,
        "gpus": host.gpus or (),
    }
    return {"easyconfig": run.easyconfig, **machine, "outcome": run.outcome, "notes": build.notes, "failures": failures}
