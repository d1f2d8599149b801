"""Prints what triage found, as text or as Markdown."""

from __future__ import annotations

import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ecgen.cli.terminal import print_table, say
from ecgen.cli.triage_view import Detail, view_of
from ecgen.resources import render
from ecgen.results import Step, TriageResult
from ecgen.text import markdown, one_line, wrap

_LABEL = 9  # columns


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
            for detail in block.details:
                _print_detail(detail)
        for at, line in enumerate(section.rest):
            say(("" if at else "\n") + one_line(line))
    for at, command in enumerate(_next_commands(result, logs, options)):
        say(("" if at else "\nNext:\n") + f"  {one_line(command)}", "cyan")


def _print_detail(detail: Detail) -> None:
    # In a pipe nothing is wrapped, so that grep finds whole sentences.
    width = shutil.get_terminal_size().columns - _LABEL - 1
    is_prose = detail.label in ("cause", "help", "note") and sys.stdout.isatty()
    label = f"{detail.label}:" if detail.label else "|"
    for line in wrap(detail.text, max(width, 40)) if is_prose else [one_line(detail.text)]:
        say(f"{label:>{_LABEL}} {line}", "cyan" if detail.label == "run" else None)
        label = ""


def _next_commands(result: TriageResult, logs: Sequence[str], options: Mapping[str, Any]) -> Iterator[str]:
    given = str(options["easyconfig"] or "")
    tested = [run for run in result.runs if run.causes and run.failures and run.step in (None, Step.TEST)]
    if tested and "-" not in logs and (run := tested[0]).source:
        words = ["ecgen", "rerun", *logs, "--source", run.source, *(["--easyconfig", given] if given else [])]
        yield shlex.join([*words, "--shell", run.shell] if run.shell else [*words, "--python", "PYTHON"])
    fixable = [run for run in result.runs if any(it.fixes for it in run.causes) or any(it.fixes for it in run.failures)]
    if fixable:
        words = ["ecgen", "update", given or fixable[0].easyconfig or "EASYCONFIG"]
        words += [word for log in logs for word in ("--log", log)]
        skips = any(it.fixes[0].kind == "skip-test" for run in fixable for it in run.failures if it.fixes)
        if options["source"] or skips:
            words += ["--source", str(options["source"] or "SOURCE_TARBALL")]
        yield shlex.join(words)


def _code(text: str) -> str:
    """A code span that nothing in the text can end."""
    text = one_line(text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _prose(text: str) -> str:
    """What ecgen's advice has in backticks stays code, and a plain link stays a link."""
    if re.fullmatch(r"https://[\w./#?=&%~+-]+", text, re.ASCII):
        return text
    pieces = re.split(r"(?<!`)`([^`]+)`(?!`)", text)
    return "".join(_code(piece) if at % 2 else _with_its_blanks(piece) for at, piece in enumerate(pieces))


def _with_its_blanks(text: str) -> str:
    before, after = " " * text[:1].isspace(), " " * text[-1:].isspace()
    return f"{before}{markdown(text)}{after}" if text.strip() else " " * bool(text)


def as_markdown(result: TriageResult, is_verbose: bool) -> None:
    view = view_of(result, is_verbose)
    has_hosts = len(result.runs) > 1 or bool(result.runs[0].host)
    say(render("triage.md.j2", view=view, has_hosts=has_hosts, text=markdown, code=_code, prose=_prose).strip())
