"""`ecgen check`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import click

import ecgen
from ecgen.cli.options import FILE_NAME, common, dry_run, source
from ecgen.cli.terminal import print_diff, print_json, say
from ecgen.errors import EcgenError
from ecgen.results import CheckResult, Finding, Severity, Word
from ecgen.text import one_line, plural

_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


class Format(Word):
    """How findings are printed."""

    TEXT = "text"
    GITHUB = "github"


@click.command()
@click.argument("easyconfigs", metavar="EC...", nargs=-1, required=True, type=FILE_NAME)
@click.option("--fix", is_flag=True, help="Mend, in place, what has only one right answer.")
@click.option("--contrib", is_flag=True, help="Also find what upstream's tests would reject in a pull request.")
@click.option(
    "--format",
    "style",
    metavar="text|github",
    type=click.Choice([style.value for style in Format]),
    default=Format.TEXT.value,
    help="With github, each finding is an annotation of GitHub Actions.",
)
@source
@dry_run
@common
def check(easyconfigs: tuple[str, ...], style: str, as_json: bool, **options: Any) -> int:
    """Find the mistakes that would cost a build. Exits with 1 on an error.

    A folder means all the easyconfigs below it. With --source it also tries the patches, and knows the names of the
    suites.

    \b
    Examples:
      ecgen check easybuild/easyconfigs --format github
      ecgen check --contrib --fix PyTorch-2.6.0-foss-2024a.eb
      ecgen check PyTorch-2.6.0-foss-2024a.eb --source pytorch-v2.6.0.tar.gz --fix
    """
    if as_json and style != Format.TEXT:
        raise EcgenError(f"--json and --format {style} cannot go together")
    result = ecgen.check(easyconfigs, **options)
    status = report(result, plural(result.checked, "easyconfig"), as_json, Format(style))
    if options["contrib"] and not as_json:
        say("Not checked: whether an http:// URL works with https://, and what only running the easyblock shows")
    return status


def report(result: CheckResult, what: str, as_json: bool, style: Format = Format.TEXT) -> int:
    """Print the findings, and return the exit code."""
    errors = sum(finding.severity is Severity.ERROR for finding in result.findings)
    if as_json:
        print_json(result)
        return int(errors > 0)
    if style is Format.GITHUB:
        _print_annotations(result)
    else:
        _print_text(result)
    counts = f"{plural(errors, 'error')}, {plural(len(result.findings) - errors, 'warning')}"
    say(f"Checked {what}: {counts}{_describe_untried(result)}")
    return int(errors > 0)


def _print_text(result: CheckResult) -> None:
    print_diff(result.diff)
    for finding in result.fixed:
        say(one_line(f"{finding.path}: mended {finding.code}: {finding.message}"), "green")
    for finding in result.findings:
        place = f"{finding.path}:{finding.line}" if finding.line else finding.path
        say(one_line(f"{place}: {finding.severity} {finding.code}: {finding.message}"), _COLOURS[finding.severity])


def _print_annotations(result: CheckResult) -> None:
    """No diff is shown, since the runner would take some lines of a file for its own commands."""
    for finding in result.fixed:
        say(_annotation("notice", finding, f"mended: {finding.message}"))
    for finding in result.findings:
        say(_annotation(finding.severity, finding, finding.message))


def _annotation(level: str, finding: Finding, message: str) -> str:
    properties = {"file": _path_in_repository(finding.path), "line": finding.line, "title": finding.code}
    listed = ",".join(f"{name}={str(value).translate(_IN_PROPERTY)}" for name, value in properties.items() if value)
    return f"::{level} {listed}::{message.translate(_IN_MESSAGE)}"


def _path_in_repository(path: str) -> str:
    """GitHub shows an annotation beside the line only if the path counts from the top of the repository."""
    top = Path(os.environ.get("GITHUB_WORKSPACE") or Path.cwd())
    absolute = Path(os.path.abspath(path))
    return str(absolute.relative_to(top)) if absolute.is_relative_to(top) else path


def _describe_untried(result: CheckResult) -> str:
    if not result.without_source:
        return ""
    where = "" if result.without_source == result.checked else f" in {result.without_source} of them"
    return f". Without a source, patches and suite names were not tried{where}"
