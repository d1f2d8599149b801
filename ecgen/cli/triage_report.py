"""Prints what triage found, as text or as Markdown."""

from __future__ import annotations

import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from ecgen.cli.terminal import print_table, say
from ecgen.redaction import redact_fields
from ecgen.resources import render
from ecgen.results import (
    Cause,
    CauseKind,
    Change,
    Effect,
    Failure,
    Outcome,
    Reproduction,
    Run,
    Step,
    TriageResult,
    Trial,
    TrialResult,
    Verdict,
)
from ecgen.text import group_by, listing, markdown, one_line, plural, printable, shell_command, wrap
from ecgen.when import describe_limits

_HEADINGS = ("Host", "Architecture", "CPU", "GPU", "Outcome", "Failures")
_SCREEN = 32  # lines for the causes that are shown in full, of all builds together
_WIDTH = 110
_IN_BRIEF = 6
_FIXES = 2
_LONGEST_ERROR = 300
_LONGEST_LINE = 200
_LONGEST_NOTE = 1000  # of a trial, which may end in a command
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
    by_machine: list[tuple[str, ...]]  # the table of failures, with its headings first


def view_of(result: TriageResult, is_verbose: bool) -> View:
    runs = list(result.runs)
    remarks = [f"What the failures share: {result.shared}"] if result.shared else []
    if len(runs) > 1:
        silent = [run for run in runs if run.gist and run.outcome is Outcome.FAILED and not run.causes]
        if silent:
            count = plural(len(silent), "failed build")
            remarks.append(f"No test is named for {count}. The log behind each gist would tell more")
        runs = [run for run in runs if run not in silent and (run.failures or run.outcome is not Outcome.SUCCESS)]
    sections = [_section(run, is_verbose, _SCREEN // len(runs)) for run in runs]
    return View(*_table(result.runs), remarks, sections, _table_by_machine(result.runs, is_verbose))


def _table_by_machine(runs: Sequence[Run], is_verbose: bool) -> list[tuple[str, ...]]:
    """Tabulate what each test did on each machine, if they were several or Slurm's. Those that differ come first."""
    failures: dict[str, Failure] = {}
    for failure in (failure for run in runs for failure in run.failures if failure.machines):
        failures.setdefault(_name(failure), failure)
    machines = [machine for failure in failures.values() for machine in failure.machines]
    columns = list(dict.fromkeys((machine.slurm, str(machine)) for machine in machines))
    if len(columns) < 2 and all(slurm is None for slurm, _ in columns):
        return []
    rows = []
    for name, failure in failures.items():
        cells = {(machine.slurm, str(machine)): _cell(machine.trial) for machine in failure.machines}
        rows.append((name, *(cells.get(column, "") for column in columns), " and ".join(failure.when)))
    rows.sort(key=lambda row: (set(row[1:-1]) <= {"", TrialResult.NOT_RUN}, len(set(row[1:-1])) == 1))
    if len(rows) > _SCREEN and not is_verbose:
        rows[_SCREEN:] = [(f"{len(rows) - _SCREEN:,} more, which --verbose shows", *[""] * (len(columns) + 1))]
    return [("Test", *(title for _, title in columns), "Fails when"), *rows]


def _cell(trial: Trial) -> str:
    if trial.reproduction is Reproduction.OTHER:
        return "another error"
    return f"flaky, {trial.failed} of {trial.runs}" if trial.result is TrialResult.FLAKY else trial.result


def _table(runs: Sequence[Run]) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
    rows: list[tuple[str, ...]] = []
    for run in runs:
        suites = listing(dict.fromkeys(failure.suite or failure.case or "" for failure in run.failures))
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
    failures = group_by(run.failures, lambda failure: failure.cause)
    numbered = list(enumerate(run.causes, 1))
    blocks: list[Block] = []
    for number, cause in numbered:
        block = _block(number, cause, failures.get(cause.id, []), is_verbose)
        if blocks and not is_verbose:
            given_help = {detail for above in blocks for detail in above.details if detail.label == "help"}
            block = block._replace(details=[detail for detail in block.details if detail not in given_help])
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
        facts.append(f"{cause.fixes[0].kind} {_name_effect(cause.fixes[0])}")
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
    first = next((failure for failure in failures if failure.error), None)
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
    already_fixed = [failure for failure in failures if failure.verdict is Verdict.ALREADY_FIXED]
    if already_fixed:
        details.append(Detail("note", already_fixed[0].reason or ""))
    fixes = _fixes(cause.fixes, is_verbose)
    if not trials and _wants_a_tolerance(cause):
        fixes.insert(0, "a wider tolerance for each case, once `ecgen rerun` has measured it")
    for fix in fixes if is_verbose else fixes[:_FIXES]:
        details.append(Detail("cure" if fix.startswith("[proved") else "fix", fix))
    if not is_verbose and (more := sum(fix.startswith(("[proved", "[skips here")) for fix in fixes[_FIXES:])):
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
        alike = [(failure, failure.trial) for failure in failures if failure.trial and failure.trial.result is result]
        if is_verbose:
            yield from (f"{_name(failure)}: {_trial(trial)}" for failure, trial in alike)
        elif len(alike) == len(failures) == 1:
            yield _cut(_trial(alike[0][1]), _LONGEST_NOTE)
        elif alike:
            names = listing((failure.case or str(failure.suite) for failure, _ in alike), 1)
            yield _cut(f"{names}: {_trial(alike[0][1])}", _LONGEST_NOTE)


def _trial(trial: Trial) -> str:
    counts = f", {trial.failed} of {plural(trial.runs, 'run')} failed" if trial.runs else ""
    return f"{trial.result}{counts}" + (f"; {trial.note}" if trial.note else "")


def _fixes(fixes: Sequence[Change], is_verbose: bool) -> list[str]:
    """The skips of several cases are one line."""
    return [_with_proof(name, alike, is_verbose) for name, alike in group_by(fixes, _fix_name).items()]


def _fix_name(fix: Change) -> str:
    if fix.kind == "skip-test":
        return f"a patch that skips just what fails{describe_limits(fix.arch, fix.when)}"
    if fix.kind == "backport":
        return ". ".join([f"{fix}. {fix.reason}", *fix.evidence])
    if fix.kind == "tolerance":
        return f"tolerance{describe_limits(fix.arch, fix.when)}. {fix.reason}"
    if fix.found_by and not fix.kind.endswith("dependency"):
        return f"{fix}. {fix.reason}"
    name = f"{fix} from {fix.ref}" if fix.ref else str(fix)
    if fix.applies is not None:
        return f"{name}, which {'applies' if fix.applies else 'does not apply'} to the source"
    return name


def _name_effect(fix: Change) -> str:
    """Say what a fix did in the trials. A skip is never called a cure."""
    if fix.proved is None:
        return "not proved"
    if not fix.proved:
        return "another error" if fix.effect is Effect.OTHER_ERROR else "no cure"
    if fix.effect is not Effect.SKIPPED and fix.kind != "skip-test":
        return "proved"
    return "skips here" if fix.when or fix.arch else "hides"


def _with_proof(name: str, fixes: Sequence[Change], is_verbose: bool) -> str:
    best, proved = fixes[0], sum(bool(fix.proved) for fix in fixes)
    if 0 < proved < len(fixes):
        return f"[{_name_effect(best)} for {proved} of {len(fixes)}] {name}"
    if proved:
        return f"[{_name_effect(best)}] {name}" + (f" ({best.proof})" if is_verbose else "")
    if best.proof:
        return f"[{_name_effect(best)}] {name}: {_cut(best.proof, _LONGEST_ERROR)}"
    return name


_LABEL = 9  # columns
_IDS_IN_A_COMMAND = 20
_NAMES_IN_MARKDOWN = 200
_LONGEST_COMMENT = 65_000  # characters; GitHub takes 65,536


def as_text(result: TriageResult, is_verbose: bool, logs: Sequence[str], options: Mapping[str, Any]) -> None:
    view = view_of(result, is_verbose)
    if len(view.rows) > 1:
        print_table(view.headings, view.rows)
    for remark in view.remarks:
        say(f"\n{one_line(remark)}", bold=True)
    for section in view.sections:
        say(("\n" if len(view.rows) > 1 else "") + one_line(section.title), bold=True)
        for note in section.notes:
            say(one_line(note))
        for block in section.blocks:
            say(f"\n{block.title}: {block.error}", "red", bold=True)
            for line in block.excerpt:
                say(line)
            for detail in block.details:
                _print_detail(detail)
        for position, line in enumerate(section.rest):
            say(("" if position else "\n") + one_line(line))
    if view.by_machine:
        say()
        print_table(view.by_machine[0], view.by_machine[1:])
    for position, command in enumerate(_next_commands(result, logs, options)):
        say(("" if position else "\nNext:\n") + f"  {command}", "cyan")


def _print_detail(detail: Detail) -> None:
    # In a pipe nothing is wrapped, so that grep finds whole sentences.
    width = shutil.get_terminal_size().columns - _LABEL - 1
    is_prose = detail.label in ("cause", "help", "note", "fix", "cure") and sys.stdout.isatty()
    label = f"{detail.label}:" if detail.label else "|"
    for line in wrap(detail.text, max(width, 40)) if is_prose else [_with_blanks_kept(detail.text)]:
        say(f"{label:>{_LABEL}} {line}", "cyan" if detail.label == "run" else None)
        label = ""


def _with_blanks_kept(text: str) -> str:
    """Put a text on one line, and leave each run of blanks, which may be part of a name in a command."""
    return printable(re.sub(r"[\n\t]", " ", text).strip())


def _next_commands(result: TriageResult, logs: Sequence[str], options: Mapping[str, Any]) -> Iterator[str]:
    """`logs` is empty after a rerun that saved nothing."""
    tested = [run for run in result.runs if run.causes and (run.failures or run.causes[0].rerun)]
    tested = [run for run in tested if run.step in (None, Step.TEST)]
    if tested and "-" not in logs and tested[0].source and not any(test.trial for test in tested[0].failures):
        yield _rerun_command(tested[0], logs, options)
    accepting = (run for run in result.runs if run.accept)
    fixable = group_by(accepting, lambda run: str(options.get("easyconfig") or run.easyconfig or "EASYCONFIG"))
    if fixable and not logs:
        yield "the same command with --output rerun.json, which `ecgen update --log` takes"
        return
    for easyconfig, runs in fixable.items():
        yield from _update_command(easyconfig, runs, logs, options)


def _rerun_command(run: Run, logs: Sequence[str], options: Mapping[str, Any]) -> str:
    words = ["ecgen", "rerun", *logs, "--source", str(run.source)]
    words += ["--shell", run.shell] if run.shell else ["--python", "PYTHON"]
    if options.get("easyconfig"):
        words += ["--easyconfig", str(options["easyconfig"])]
    return shell_command([*words, "--output", "rerun.json", *_knowledge_options(options)])


def _update_command(
    easyconfig: str, runs: Sequence[Run], logs: Sequence[str], options: Mapping[str, Any]
) -> Iterator[str]:
    """Give the command that makes the best fixes, below a warning if all that it can do is to give up tests."""
    ids = dict.fromkeys(id_ for run in runs for id_ in run.accept)
    fixes = [fix for run in runs for cause in run.causes for fix in cause.fixes if fix.id in ids]
    fixes += [fix for run in runs for failure in run.failures for fix in failure.fixes if fix.id in ids]
    if all((fix.kind in ("skip-test", "exclusion") and not fix.when) or _name_effect(fix) == "hides" for fix in fixes):
        yield "# If nothing cures what fails, this gives it up:"
    words = ["ecgen", "update", easyconfig]
    words += [word for log in logs for word in ("--log", "LOG_FILE" if log == "-" else log)]
    everything = (
        "all-and-skips" if any(fix.kind == "skip-test" and not (fix.when or fix.arch) for fix in fixes) else "all"
    )
    words += [word for id_ in (ids if len(ids) <= _IDS_IN_A_COMMAND else [everything]) for word in ("--accept", id_)]
    # After a rerun, --source is the build's folder, and the tarball is in EasyBuild's source path.
    is_rerun = "shell" in options
    if options.get("source") and not (is_rerun and options["shell"]):
        words += ["--source", str(options["source"])]
    elif not is_rerun and any(fix.kind in ("skip-test", "tolerance") for fix in fixes):
        words += ["--source", "SOURCE_TARBALL"]
    yield shell_command([*words, *_knowledge_options(options)])


def _knowledge_options(options: Mapping[str, Any]) -> list[str]:
    """The next command has to know what this one knew."""
    words = [word for site in options["knowledge"] for word in ("--knowledge", str(site))]
    words += [word for pattern in options.get("refs", ()) for word in ("--refs", pattern)]
    if options["no_builtin_knowledge"]:
        words.append("--no-builtin-knowledge")
    if options["robot_paths"] is not None:
        words += ["--robot-paths", options["robot_paths"]]
    return words


def _code(text: str) -> str:
    """A code span that nothing in the text can end."""
    text = _with_blanks_kept(text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _prose(text: str) -> str:
    """What ecgen's advice has in backticks stays code, and a plain link stays a link."""
    if re.fullmatch(r"https://[\w./#?=&%~+-]+", text, re.ASCII):
        return text
    pieces = re.split(r"(?<!`)`([^`]+)`(?!`)", text)
    return "".join(_code(piece) if position % 2 else _with_its_blanks(piece) for position, piece in enumerate(pieces))


def _with_its_blanks(text: str) -> str:
    before, after = " " * text[:1].isspace(), " " * text[-1:].isspace()
    return f"{before}{markdown(text)}{after}" if text.strip() else " " * bool(text)


def as_markdown(result: TriageResult, is_verbose: bool) -> None:
    say(render_markdown(result, is_verbose))


def render_markdown(result: TriageResult, is_verbose: bool = False) -> str:
    """Render a comment for a pull request: redacted, and no longer than GitHub allows."""
    result = redact_fields(result)
    view = view_of(result, is_verbose)
    has_hosts = len(result.runs) > 1 or bool(result.runs[0].host)
    failures = [failure for run in result.runs for failure in run.failures]
    names = list(dict.fromkeys("::".join(filter(None, (test.suite, test.class_, test.case))) for test in failures))
    values = {"view": view, "has_hosts": has_hosts, "names": names, "most": _NAMES_IN_MARKDOWN}
    return _fit_comment(render("triage.md.j2", **values, text=markdown, code=_code, prose=_prose).strip())


def _fit_comment(text: str) -> str:
    """Cut a text that is too long after a paragraph, or else after a line, and say so."""
    if len(text) <= _LONGEST_COMMENT:
        return text
    text = re.sub(r"(?m)^([^`\n]{2000}[^`\n,]*), [^`\n]*$", r"\1 and more", text)  # a list of all failed tests
    if len(text) <= _LONGEST_COMMENT:
        return text
    kept = text[:_LONGEST_COMMENT]
    paragraphs = kept.rpartition("\n\n")[0]
    kept = paragraphs if len(paragraphs) > _LONGEST_COMMENT // 2 else kept.rpartition("\n")[0]
    rest = plural(text.count("\n", len(kept)), "more line")
    closing = "\n\n</details>" * (kept.count("\n<details>") - kept.count("\n</details>"))
    return f"{kept}{closing}\n\nA comment has no room for {rest}. Without `--markdown`, ecgen prints all."
