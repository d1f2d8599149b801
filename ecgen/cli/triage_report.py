"""Prints what triage found, as text or as Markdown."""

from __future__ import annotations

import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ecgen.cli.terminal import print_table, say
from ecgen.cli.triage_view import Detail, view_of
from ecgen.redaction import redact_fields
from ecgen.resources import render
from ecgen.results import Change, Run, Step, TriageResult
from ecgen.text import markdown, one_line, plural, printable, shell_command, wrap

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
    for position, command in enumerate(_next_commands(result, logs, options)):
        say(("" if position else "\nNext:\n") + f"  {command}", "cyan")


def _print_detail(detail: Detail) -> None:
    # In a pipe nothing is wrapped, so that grep finds whole sentences.
    width = shutil.get_terminal_size().columns - _LABEL - 1
    is_prose = detail.label in ("cause", "help", "note", "fix") and sys.stdout.isatty()
    label = f"{detail.label}:" if detail.label else "|"
    for line in wrap(detail.text, max(width, 40)) if is_prose else [_with_blanks_kept(detail.text)]:
        say(f"{label:>{_LABEL}} {line}", "cyan" if detail.label == "run" else None)
        label = ""


def _with_blanks_kept(text: str) -> str:
    """Put a text on one line, and leave each run of blanks, which may be part of a name in a command."""
    return printable(re.sub(r"[\n\t]", " ", text).strip())


def _next_commands(result: TriageResult, logs: Sequence[str], options: Mapping[str, Any]) -> Iterator[str]:
    """`logs` is empty after a rerun that saved nothing."""
    tested = [run for run in result.runs if run.causes and run.failures and run.step in (None, Step.TEST)]
    if tested and "-" not in logs and tested[0].source and not tested[0].failures[0].trial:
        yield _rerun_command(tested[0], logs, options)
    fixable: dict[str, list[Run]] = {}
    for run in (run for run in result.runs if run.accept):
        fixable.setdefault(str(options.get("easyconfig") or run.easyconfig or "EASYCONFIG"), []).append(run)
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
    return shell_command([*words, "--output", "rerun.json", *_knowledge(options)])


def _update_command(
    easyconfig: str, runs: Sequence[Run], logs: Sequence[str], options: Mapping[str, Any]
) -> Iterator[str]:
    """Give the command that makes the best fixes, below a warning if all that it can do is to give up tests."""
    ids = dict.fromkeys(id_ for run in runs for id_ in run.accept)
    fixes = [fix for run in runs for fix in _fixes_of(run) if fix.id in ids]
    if all(fix.kind in ("skip-test", "exclusion") and not fix.proved for fix in fixes):
        yield "# If nothing cures what fails, this gives it up:"
    words = ["ecgen", "update", easyconfig]
    words += [word for log in logs for word in ("--log", "LOG_FILE" if log == "-" else log)]
    words += [word for id_ in (ids if len(ids) <= _IDS_IN_A_COMMAND else ["all"]) for word in ("--accept", id_)]
    # After a rerun, --source is the build's folder, and the tarball is in EasyBuild's source path.
    is_rerun = "shell" in options
    if options.get("source") and not (is_rerun and options["shell"]):
        words += ["--source", str(options["source"])]
    elif not is_rerun and any(fix.kind in ("skip-test", "tolerance") for fix in fixes):
        words += ["--source", "SOURCE_TARBALL"]
    yield shell_command([*words, *_knowledge(options)])


def _fixes_of(run: Run) -> Iterator[Change]:
    yield from (fix for cause in run.causes for fix in cause.fixes)
    yield from (fix for failure in run.failures for fix in failure.fixes)


def _knowledge(options: Mapping[str, Any]) -> list[str]:
    """The next command has to know what this one knew."""
    words = [word for site in options["knowledge"] for word in ("--knowledge", str(site))]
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
