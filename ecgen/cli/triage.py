"""`ecgen triage`."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import click
import msgspec

import ecgen
from ecgen.cli import triage_report
from ecgen.cli.options import FILE_NAME, PATH, diagnosing, packages, refs, repeatable
from ecgen.cli.terminal import print_json, say
from ecgen.errors import EcgenError
from ecgen.results import RerunResult


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=FILE_NAME)
@click.option("--easyconfig", metavar="EC", type=FILE_NAME, help="The file that was built.")
@click.option("--source", metavar="PATH", type=PATH, help="The source, a folder or tarball, to try patches on.")
@click.option("--since", metavar="LOG", multiple=True, type=FILE_NAME, help="An earlier build to compare. Repeatable.")
@refs
@click.option("--newer", metavar="PATH", multiple=True, type=PATH, help="A later release, to compare. Repeatable.")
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


class _Troubled(RerunResult, frozen=True):
    """Each answer with exit code 2 has an error. This one also has the trials that were done."""

    error: object = None


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=FILE_NAME)
@click.option("--source", metavar="DIR", type=PATH, required=True, help="The source, a folder, which has the tests.")
@click.option("--shell", metavar="CMD_SH", type=PATH, help="EasyBuild's cmd.sh for the failed test command.")
@click.option("--python", metavar="PATH", type=PATH, help="Or an interpreter that has the package. Default: python.")
@click.option("--easyconfig", metavar="EC", type=FILE_NAME, help="The file that was built.")
@click.option("--newer", metavar="PATH", type=PATH, multiple=True, help="A later release. Repeatable.")
@packages
@repeatable("--slurm", "OPTIONS", "Run the trials on this kind of node, such as '--partition=gpu --gpus=1'.")
@click.option("--times", metavar="N", default=3, show_default=True, help="How often each case runs, also with a fix.")
@click.option("--timeout", metavar="SECONDS", default=900.0, help="For one run of one case.  [default: 900]")
@click.option("--jobs", metavar="N", type=int, help="How many trials at a time, for each --slurm. Default: up to 4.")
@click.option("--sample", metavar="N", type=int, help="How many failures of each cause. Default: 5 of over 50 in all.")
@click.option("--output", metavar="FILE", type=PATH, help="Also save the JSON, for `update --log`.")
@refs
@diagnosing
def rerun(logs: tuple[str, ...], as_json: bool, markdown: bool, verbose: bool, **options: Any) -> int:
    """Run the failed tests again, each alone, and prove fixes on them.

    `ecgen triage LOG` prints the full command. The trials run on a scratch copy, and Ctrl-C keeps what is done.

    \b
    Examples:
      ecgen rerun build.log --source /build/pytorch-v2.6.0 --shell /tmp/eb-x/cmd.sh --output rerun.json
      ecgen rerun build.log --source pytorch-v2.6.0 --python venv/bin/python --times 10
      ecgen rerun build.log --source pytorch-v2.6.0 --slurm=--partition=cpu --slurm='--partition=gpu --gpus=1'
    """
    if as_json and markdown:
        raise EcgenError("--json and --markdown cannot go together")
    from ecgen.publish.atomic import uninterrupted

    result = ecgen.rerun(logs, **options)
    with suppress(KeyboardInterrupt), uninterrupted():
        if as_json and result.problem:
            error = {"path": None, "line": None, "message": result.problem}
            print_json(_Troubled(**msgspec.structs.asdict(result), error=error))
        elif as_json:
            print_json(result)
        elif markdown:
            triage_report.as_markdown(result, verbose)
        else:
            triage_report.as_text(result, verbose, [result.saved_as] if result.saved_as else [], options)
    if result.earlier_saved_as:
        earlier = f"the earlier one, with trials that this lacks, in {result.earlier_saved_as}"
        say(f"ecgen: this result is in {result.saved_as}, and {earlier}", err=True)
    if result.problem:
        say(f"ecgen: {result.problem}", err=True)
        return 2
    return 130 if result.interrupted else 0
