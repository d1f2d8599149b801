"""`ecgen hook`, and the hidden command that its file calls."""

from __future__ import annotations

import io
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from typing import Any

import click

from ecgen.cli import triage_report
from ecgen.cli.options import PATH, common, packages, repeatable
from ecgen.cli.terminal import print_json
from ecgen.results import TriageResult


@click.command()
@click.option("--apply", is_flag=True, help="Put the sure fixes for the machine into each build.")
@click.option("--rerun", is_flag=True, help="Run failed tests again, and try fixes, while the build still exists.")
@repeatable("--newer", "PATH", "A later release, in which --rerun looks for cures.", PATH)
@packages
@click.option("--chain", metavar="FILE", type=PATH, help="The site's own hooks, which keep running.")
@click.option("--reports", metavar="DIR", type=PATH, help="Save each diagnosis here, and not beside the log.")
@common
def hook(as_json: bool, **options: Any) -> None:
    """Print a file for `eb --hooks`, which checks before compiling and explains a failure.

    \b
    Examples:
      ecgen hook > hooks.py
      eb --hooks=hooks.py PyTorch-2.6.0-foss-2024a.eb
      ecgen hook --apply --chain /apps/site_hooks.py --reports /apps/reports > /apps/hooks.py
    """
    from ecgen.commands.hook import hook

    result = hook(**options)
    if as_json:
        print_json(result)
    else:
        click.echo(result.hooks, nl=False)


@click.command("hook-event", hidden=True)
def hook_event() -> None:
    """Answer a hooks file, which describes the build on standard input."""
    from ecgen.commands.hook import Build
    from ecgen.commands.hook.events import Views, answer

    print_json(answer(Build.parse(sys.stdin.buffer.read()), Views(render_text, triage_report.render_markdown)))


def render_text(result: TriageResult, logs: Sequence[str], options: Mapping[str, Any]) -> str:
    with redirect_stdout(io.StringIO()) as text:
        triage_report.as_text(result, False, logs, options)
    return text.getvalue()
