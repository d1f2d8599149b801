"""`ecgen triage`."""

from __future__ import annotations

from typing import Any

import click

import ecgen
from ecgen.cli import triage_report
from ecgen.cli.options import FILE_NAME, PATH, diagnosing
from ecgen.cli.terminal import print_json
from ecgen.errors import EcgenError


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=FILE_NAME)
@click.option("--easyconfig", metavar="EC", type=FILE_NAME, help="The file that was built.")
@click.option("--source", metavar="PATH", type=PATH, help="The source, a folder or tarball, to try patches on.")
@click.option("--since", metavar="LOG", multiple=True, type=FILE_NAME, help="An earlier build to compare. Repeatable.")
@diagnosing
def triage(logs: tuple[str, ...], as_json: bool, markdown: bool, verbose: bool, **options: Any) -> None:
    """Say why a build failed, at any step, and what to do.

    LOG is a log, also compressed; pasted output; a test report or a whole thread; XML reports; a folder of these;
    or - for standard input.

    \b
    Examples:
      ecgen triage easybuild-PyTorch-2.6.0.log.gz --easyconfig PyTorch-2.6.0-foss-2024a.eb
      gh pr view 19066 --comments | ecgen triage - --markdown
    """
    if as_json and markdown:
        raise EcgenError("--json and --markdown cannot go together")
    result = ecgen.triage(logs, **options)
    if as_json:
        print_json(result)
    elif markdown:
        triage_report.as_markdown(result, verbose)
    else:
        triage_report.as_text(result, verbose, logs, options)
