"""What a person is shown of a triage, on the terminal and in Markdown alike."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from ecgen.results import Cause, CauseKind, Change, Failure, Outcome, Run, TriageResult, Trial, TrialResult, Verdict
from ecgen.text import listing, one_line, plural, printable

_HEADINGS = ("Host", "Architecture", "CPU", "GPU", "Outcome", "Failures")
_SCREEN = 32  # lines for the causes that are shown in full, of all builds together
_WIDTH = 110
_IN_BRIEF = 6
_FIXES = 2
_LONGEST_ERROR = 300
_LONGEST_LINE = 200
_LONG_PATH = re.compile(r"(?<![\w./-])(?:/[\w.+-]{1,80}){4,30}(?=(?:/[\w.+-]{1,80}){4})")  # all but its last four parts
_AROUND_ERROR = 3  # lines of an excerpt on each side, if the cause is known


class Detail(NamedTuple):
    """One line below an error."""

    label: str
    text: str
    is_code: bool = False


class Block(NamedTuple):
    """One cause, as rustc shows an error."""

    title: str
    error: str
    excerpt: list[str]
    details: list[Detail]


class Section(NamedTuple):
    """One build."""

    title: str
    notes: list[str]
    blocks: list[Block]
    rest: list[str]  # the causes that there is no room for, and what it takes to pass


class View(NamedTuple):
    """A table of the builds, what holds for them all, and those that have more to say than their row."""

    headings: tuple[str, ...]
    rows: list[tuple[str, ...]]
    remarks: list[str]
    sections: list[Section]


def view_of(result: TriageResult, is_verbose: bool) -> View:
    runs = list(result.runs)
    remarks = [f"What the failures share: {result.shared}"] if result.shared else []
    if len(runs) > 1:
        silent = [run for run in runs if run.gist and run.outcome is Outcome.FAILED and not run.causes]
        if silent:
            count = plural(len(silent), "failed build")
            remarks.append(f"No test is named for {count}. The log behind each gist would tell more")
        runs = [run for run in runs if run not in silent and (run.failures or run.outcome is not Outcome.SUCCESS)]
    return View(*_table(result.runs), remarks, [_section(run, is_verbose, _SCREEN // len(runs)) for run in runs])


def _table(runs: Sequence[Run]) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
    rows: list[tuple[str, ...]] = []
    for run in runs:
        suites = listing(dict.fromkeys(it.suite or it.case or "" for it in run.failures))
        outcome = (run.outcome or "?") + (" (test failures ignored)" if run.ignores_failures else "")
        machine = (run.host or run.log, run.arch or "?", run.cpu_target or run.cpu or "?", ", ".join(run.gpus))
        rows.append((run.easyconfig or "?", *machine, outcome, suites or (f"{run.step} step" if run.step else "")))
    if len({run.easyconfig for run in runs} - {None}) > 1:
        return ("Easyconfig", *_HEADINGS), rows
    return _HEADINGS, [row[1:] for row in rows]


def _title(run: Run) -> str:
    title = run.easyconfig or run.log
    if where := ", ".join(filter(None, (run.host, run.arch, run.cpu_target, *run.gpus))):
        title += f" on {where}"
    if run.outcome is Outcome.FAILED and run.step:
        return f"{title}: failed in the {run.step} step"
    if run.outcome is None and run.step:
        return f"{title}: in the {run.step} step, outcome not known"
    return f"{title}: {run.outcome or 'outcome not known'}"


def _section(run: Run, is_verbose: bool, room: int) -> Section:
    failures: dict[str | None, list[Failure]] = {}
    for failure in run.failures:
        failures.setdefault(failure.cause, []).append(failure)
    numbered = list(enumerate(run.causes, 1))
    blocks: list[Block] = []
    for number, cause in numbered:
        block = _block(number, cause, failures.get(cause.id, []), is_verbose)
        if blocks and not is_verbose:
            told = {detail for above in blocks for detail in above.details if detail.label == "help"}
            block = block._replace(details=[detail for detail in block.details if detail not in told])
        room -= _height(block)
        if blocks and room < 0 and not is_verbose:
            break
        blocks.append(block)
    full = len(blocks)
    rest = [_in_brief(number, cause, failures.get(cause.id, [])) for number, cause in numbered[full : full + _IN_BRIEF]]
    if len(run.causes) > full:
        rest.append(f"That is {len(run.causes):,} causes. --verbose shows each in full")
    if passed := failures.get(None):
        rest.append(_failures(passed, is_verbose))
        rest += [f"Alone: {line}" for line in _trials(passed, is_verbose)]
    return Section(_title(run), list(run.notes), blocks, [*rest, *_conclusions(run, is_verbose)])


def _height(block: Block) -> int:
    texts = (block.error, *block.excerpt, *(detail.text for detail in block.details))
    return 1 + sum(1 + len(text) // _WIDTH for text in texts)


def _in_brief(number: int, cause: Cause, failures: Sequence[Failure]) -> str:
    counts = Counter(failure.trial.result for failure in failures if failure.trial)
    if not cause.failures:
        return f"{number}. [{cause.kind}] {_cut(cause.summary, 90)}"
    facts = [plural(cause.failures, "failure"), *(f"{count} {result}" for result, count in counts.items())]
    if cause.fixes and cause.fixes[0].proved:
        facts.append(f"{cause.fixes[0].kind} proved")
    return f"{number}. [{cause.kind}] {', '.join(facts)}: {_cut(cause.error or cause.summary, 90)}"


def _conclusions(run: Run, is_verbose: bool) -> Iterator[str]:
    if run.to_pass and run.failures:
        numbers = [str(number) for number, cause in enumerate(run.causes, 1) if cause.id in run.to_pass]
        if len(numbers) < len(run.causes):
            yield f"To pass, it is enough to cure {listing(numbers, 10)}. The rest fit within max_failed_tests"
        elif len(numbers) > 1:
            yield "To pass, every one of these has to be cured"
    if run.cured is not None:
        new = [_name(failure) for failure in run.failures if failure.is_new]
        for label, names in (("New since then", new), ("Cured since then", run.cured)):
            yield f"{label}: {listing(names, len(names) if is_verbose else 3) or 'nothing'}"


def _block(number: int, cause: Cause, failures: Sequence[Failure], is_verbose: bool) -> Block:
    first = next((it for it in failures if it.error), None)
    excerpt = _format_excerpt(cause, is_verbose) if is_verbose or not first else []
    details = [] if excerpt else [Detail("", _cut(line, _LONGEST_LINE), True) for line in _more_of(first, cause)]
    places = []
    if cause.line and cause.log:
        places.append(f"line {cause.line}" if cause.log == "-" else f"{cause.log}:{cause.line}")
    if first and first.where:
        places.append(f"raised at {'/'.join(PurePath(first.where).parts[-3:])}")
    if places:
        details.append(Detail("at", ", ".join(places)))
    if failures:
        details.append(Detail("tests", _failures(failures, is_verbose)))
    trials = [Detail("alone", line) for line in _trials(failures, is_verbose)]
    details += [*trials, Detail("cause", cause.summary)]
    if cause.advice:
        details.append(Detail("help", cause.advice))
    details += [Detail("note", it.reason or "") for it in failures if it.verdict is Verdict.ALREADY_FIXED][:1]
    fixes = _fixes(cause.fixes, is_verbose)
    if not trials and _wants_a_tolerance(cause):
        fixes.insert(0, "a wider tolerance for each case, once `ecgen rerun` has measured it")
    details += [Detail("fix", fix) for fix in (fixes if is_verbose else fixes[:_FIXES])]
    if not is_verbose and (more := sum(fix.startswith("[proved") for fix in fixes[_FIXES:])):
        details.append(Detail("fix", f"{more} more proved, which --verbose shows"))
    details += [Detail("see", link) for link in cause.evidence if "://" in link][:1]
    if cause.rerun and (is_verbose or not trials):
        details.append(Detail("run", cause.rerun, True))
    error = _cut(cause.error or "(not in this text)", _LONGEST_ERROR)
    return Block(f"{number}. error[{cause.kind}]", error, excerpt, details)


def _format_excerpt(cause: Cause, is_verbose: bool) -> list[str]:
    """Number the lines around an error, and mark its own. An error that is not known gets them all."""
    lines = cause.excerpt
    place = next((place for place, line in enumerate(lines) if line.line == cause.line), 0)
    if not is_verbose and cause.kind is not CauseKind.UNKNOWN:
        lines = lines[max(0, place - _AROUND_ERROR) : place + _AROUND_ERROR + 1]
    if len(lines) < 2:
        return []
    texts = (printable(_LONG_PATH.sub("...", line.text).expandtabs().rstrip()) for line in lines)
    return [
        f"{'>' if line is cause.excerpt[place] else ' '}{line.line:>7} | {_shorten(text, _LONGEST_LINE)}"
        for line, text in zip(lines, texts)
    ]


def _wants_a_tolerance(cause: Cause) -> bool:
    """Only a trial finds one, so all that a log gives for a near miss may be a skip."""
    return cause.id.startswith("tolerance-") and {fix.kind for fix in cause.fixes} == {"skip-test"}


def _more_of(failure: Failure | None, cause: Cause) -> list[str]:
    """The lines of a failure that say what the error does not, such as the size of a difference."""
    lines = [failure.error or "", *failure.details] if failure else []
    telling = (line for line in lines if re.search(r"(?i)difference|error|could not|cannot|expected", line))
    return [line for line in telling if line.strip() != cause.error][:2]


def _cut(text: str, most: int) -> str:
    return _shorten(one_line(text), most)


def _shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def _name(failure: Failure) -> str:
    name = "::".join(filter(None, (failure.suite, failure.class_, failure.case)))
    return f"{name} ({failure.signal})" if failure.signal else name


def _failures(failures: Sequence[Failure], is_verbose: bool) -> str:
    """Such as `3 new: test_a::A::test_b and 2 more`."""
    verdicts = Counter(failure.verdict for failure in failures)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
    suites = {failure.suite for failure in failures}
    if len(suites) > 1:
        counts += f", in {len(suites)} suites"
    most = 1 if any(failure.case for failure in failures) else 3
    return f"{counts}: {listing(map(_name, failures), len(failures) if is_verbose else most)}"


def _trials(failures: Sequence[Failure], is_verbose: bool) -> Iterator[str]:
    """One line for each result, with the tests that had it."""
    for result in TrialResult:
        alike = [(it, it.trial) for it in failures if it.trial and it.trial.result is result]
        if is_verbose:
            yield from (f"{_name(failure)}: {_trial(trial)}" for failure, trial in alike)
        elif len(alike) == len(failures) == 1:
            yield _cut(_trial(alike[0][1]), _LONGEST_ERROR)
        elif alike:
            names = listing((failure.case or str(failure.suite) for failure, _ in alike), 1)
            yield _cut(f"{names}: {_trial(alike[0][1])}", _LONGEST_ERROR)


def _trial(trial: Trial) -> str:
    counts = f", {trial.failed} of {plural(trial.runs, 'run')} failed" if trial.runs else ""
    return f"{trial.result}{counts}" + (f"; {trial.note}" if trial.note else "")


def _fixes(fixes: Sequence[Change], is_verbose: bool) -> list[str]:
    """The skips of several cases are one line."""
    alike: dict[str, list[Change]] = {}
    for fix in fixes:
        alike.setdefault(_fix_name(fix), []).append(fix)
    return [_with_proof(name, same, is_verbose) for name, same in alike.items()]


def _fix_name(fix: Change) -> str:
    if fix.kind == "skip-test":
        return "a patch that skips just what fails" + (f" on {fix.arch}" if fix.arch else "")
    if fix.kind == "tolerance":
        return f"tolerance. {fix.reason}"
    if fix.applies is not None:
        return f"{fix}, which {'applies' if fix.applies else 'does not apply'} to the source"
    return str(fix)


def _with_proof(name: str, fixes: Sequence[Change], is_verbose: bool) -> str:
    best, proved = fixes[0], sum(bool(fix.proved) for fix in fixes)
    if 0 < proved < len(fixes):
        return f"[proved for {proved} of {len(fixes)}] {name}"
    if proved:
        return f"[proved] {name}" + (f" ({best.proof})" if is_verbose else "")
    if best.proof:
        return f"[{'not proved' if best.proved is None else 'no cure'}] {name}: {_cut(best.proof, _LONGEST_ERROR)}"
    return name
