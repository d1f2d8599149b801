"""`ecgen check`."""

from __future__ import annotations

from typing import Any

import click

import ecgen
from ecgen.cli.options import FILE_NAME, common, source
from ecgen.cli.terminal import print_diff, print_json, say
from ecgen.results import CheckResult, Severity
from ecgen.text import one_line, plural

_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow"}


@click.command()
@click.argument("easyconfigs", metavar="EC...", nargs=-1, required=True, type=FILE_NAME)
@click.option("--fix", is_flag=True, help="Mend, in place, what has only one right answer.")
@source
@common
def check(easyconfigs: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Find the mistakes that would cost a build. Exits with 1 on an error.

    With --source it also tries the patches, and knows the names of the suites.

    \b
    Examples:
      ecgen check easybuild/easyconfigs/p/PyTorch
      ecgen check PyTorch-2.6.0-foss-2024a.eb --source pytorch-v2.6.0.tar.gz --fix
    """
    result = ecgen.check(easyconfigs, **options)
    return report(result, plural(result.checked, "easyconfig"), as_json)


def report(result: CheckResult, what: str, as_json: bool) -> int:
    """Returns the exit code."""
    errors = sum(finding.severity is Severity.ERROR for finding in result.findings)
    if as_json:
        print_json(result)
        return int(errors > 0)
    print_diff(result.diff)
    for finding in result.fixed:
        say(f"{finding.path}: mended {finding.code}: {one_line(finding.message)}", "green")
    for finding in result.findings:
        place = f"{finding.path}:{finding.line}" if finding.line else finding.path
        say(one_line(f"{place}: {finding.severity} {finding.code}: {finding.message}"), _COLOURS[finding.severity])
    say(f"Checked {what}: {plural(errors, 'error')}, {plural(len(result.findings) - errors, 'warning')}")
    return int(errors > 0)
