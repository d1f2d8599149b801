"""Arguments in, text or JSON out. No decision is made here, and a command loads only what it needs."""

from __future__ import annotations

import io
import os
import signal
import sys
from collections.abc import Sequence

import click

from ecgen import __version__, progress
from ecgen.cli import check, edit, hook, kb, patch, triage
from ecgen.cli.terminal import ProgressBars, ProgressLines, print_json, say
from ecgen.errors import EcgenError, plain_errors
from ecgen.results import Result

COMMANDS_BY_TASK = {
    "My build failed": ("triage", "rerun"),
    "Fix an easyconfig": ("update", "add", "remove", "sync", "check"),
    "Move to a new version": ("bump",),
    "Mend a patch": ("patch",),
    "Run it at a site": ("hook", "kb"),
}


class _GroupWithHeadings(click.Group):
    """A group whose help has a heading for each task."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(len(name) for names in COMMANDS_BY_TASK.values() for name in names)
        for task, names in COMMANDS_BY_TASK.items():
            rows = [(name.ljust(width), self.commands[name].get_short_help_str(limit=100)) for name in names]
            with formatter.section(task):
                formatter.write_dl(rows)


class _Refusal(Result, frozen=True):
    """The answer of any command that exits with 2."""

    error: dict[str, object]


@click.group(cls=_GroupWithHeadings, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="ecgen", message="%(prog)s %(version)s")
def ecgen() -> None:
    """Say why an EasyBuild build failed, and put the fix on a git branch. ecgen knows PyTorch best.

    \b
    Examples:
      ecgen triage easybuild-PyTorch-2.6.0.log
      ecgen update PyTorch-2.0.1-foss-2022a.eb

    Exit codes: 0 done; 1 a check found something; 2 bad input or a refusal, with nothing written.
    """


for command in (
    triage.triage,
    triage.rerun,
    edit.update,
    edit.add,
    edit.remove,
    edit.sync,
    check.check,
    edit.bump,
    patch.patch,
    hook.hook,
    hook.hook_event,
    kb.kb,
):
    ecgen.add_command(command)


def main(arguments: Sequence[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # A batch system's notice gets the same clean-up as Ctrl-C.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    progress.display.set(ProgressBars() if sys.stderr.isatty() else ProgressLines())
    try:
        with plain_errors():
            return int(ecgen.main(list(arguments) or ["--help"], prog_name="ecgen", standalone_mode=False) or 0)
    except click.Abort:
        say("ecgen: interrupted", err=True)
        return 130
    except click.ClickException as problem:
        context = getattr(problem, "ctx", None)
        error = EcgenError(problem.format_message() + (f" See `{context.command_path} --help`." if context else ""))
    except EcgenError as problem:
        error = problem
    except Exception as problem:
        if os.environ.get("ECGEN_DEBUG"):
            raise
        error = EcgenError(
            f"internal error, {type(problem).__name__}: {problem}. Run with ECGEN_DEBUG=1 and report the output"
        )
    if "--json" in arguments:
        print_json(_Refusal({"path": error.path, "line": error.line, "message": error.message}))
    say(f"ecgen: {error}", err=True)
    return 2
