"""`ecgen check`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click
import msgspec

from ecgen.cli.options import FILE_NAME, common, context_from, source
from ecgen.cli.terminal import print_diff, print_json, say
from ecgen.results import Finding
from ecgen.text import one_line, plural


@click.command()
@click.argument("easyconfigs", metavar="EC...", nargs=-1, required=True, type=FILE_NAME)
@click.option("--fix", is_flag=True, help="Mend, in place, what has only one right answer.")
@source
@common
def check(easyconfigs: tuple[str, ...], **options: Any) -> int:
    """Find the mistakes that would cost a build. Exits with 1 on an error.

    With --source it also tries the patches, and knows the names of the suites.

    \b
    Examples:
      ecgen check easybuild/easyconfigs/p/PyTorch
      ecgen check PyTorch-2.6.0-foss-2024a.eb --source pytorch-v2.6.0.tar.gz --fix
    """
    from ecgen.planning.mend import check_all

    context = context_from(options)
    paths = context.locator.easyconfigs(easyconfigs, "PyTorch")
    if options["fix"]:
        from ecgen.pipeline import mend_in_place

        results = mend_in_place(paths, context, options["dry_run"])
    else:
        results = check_all(paths, context, mend=False)
    mended = [finding for result in results for finding in result.mended]
    # In a dry run, what would be mended is still there.
    findings = [finding for result in results for finding in result.findings] + (mended if options["dry_run"] else [])
    if not options["as_json"]:
        for result in (result for result in results if result.mended):
            print_diff(str(result.path), result.before, result.after)
        for finding in [] if options["dry_run"] else mended:
            say(f"{finding.path}: mended {finding.code}: {one_line(finding.message)}", "green")
    return report(findings, plural(len(paths), "easyconfig"), options["as_json"], [] if options["dry_run"] else mended)


def report(findings: Sequence[Finding], what: str, as_json: bool, mended: Sequence[Finding] = ()) -> int:
    errors = sum(finding.severity == "error" for finding in findings)
    if as_json:
        print_json(
            {
                "findings": [msgspec.to_builtins(finding) for finding in findings],
                "fixed": [msgspec.to_builtins(finding) for finding in mended],
            }
        )
    else:
        for path, line, code, severity, message in map(msgspec.structs.astuple, findings):
            say(
                one_line(f"{path}{f':{line}' if line else ''}: {severity} {code}: {message}"),
                "red" if severity == "error" else "yellow",
            )
        say(f"Checked {what}: {plural(errors, 'error')}, {plural(len(findings) - errors, 'warning')}")
    return int(errors > 0)
