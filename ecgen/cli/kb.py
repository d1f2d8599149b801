"""`ecgen kb`."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ecgen.cli.check import report
from ecgen.cli.options import PATH, common
from ecgen.cli.terminal import print_json, print_table, say
from ecgen.text import listing, one_line, plural

if TYPE_CHECKING:
    from ecgen.commands.kb import Answer


@click.group(no_args_is_help=False)
def kb() -> None:
    """Look into the knowledge base, and keep it.

    \b
    Example:
      ecgen kb query --pytorch 2.1.2 --arch aarch64
    """


@kb.command()
@click.option("--pytorch", "version", metavar="V", help="Only for this version, or those that begin so.")
@click.option("--toolchain", metavar="NAME/VERSION", help="Only for this toolchain, such as foss/2023a.")
@click.option("--cuda", metavar="V|none", help="Only for this CUDA version, or none.")
@click.option("--arch", metavar="ARCH", help="Leave out the fixes for other architectures.")
@click.option("--test", metavar="NAME", help="Only for this suite or case.")
@common
def query(as_json: bool, **options: Any) -> None:
    """List what fails on a target, why, and the fix.

    \b
    Examples:
      ecgen kb query --pytorch 2.1.2 --toolchain foss/2023a --cuda none
      ecgen kb query --test test_native_mha
    """
    from ecgen.commands import kb

    result = kb.query(**options)
    if as_json:
        print_json(result)
    elif answers := result.entries:
        print_table(("Id", "What fails", "Why", "Fix", "Evidence"), map(_row, answers), has_lines=True)
        say(f"{len(answers)} known. `ecgen kb show ID` has the whole of one.")
    else:
        say("Nothing is known about that.")


def _row(answer: Answer) -> tuple[str, ...]:
    fixes = [str(fix) for fix in answer.fixes[:3]] or [answer.advice or "tolerated"]
    if ":" in answer.id:
        fixes = [answer.fixes[0].kind]  # the id of an observed fix says the rest
    where = ", ".join(_conditions(answer, ("arch", "cpu_target", "gpu")))
    why = f"{answer.reason} ({where})" if where else answer.reason
    return (
        shlex.quote(answer.id),
        listing(answer.tests),
        one_line(why),
        "\n".join(map(one_line, fixes)),
        listing(answer.evidence, 1),
    )


def _conditions(answer: Answer, keys: Sequence[str] = ()) -> list[str]:
    values = {key: value if isinstance(value, str) else " or ".join(value) for key, value in answer.when.items()}
    return [f"{key} {value}" for key, value in values.items() if not keys or key in keys]


@kb.command()
@click.argument("wanted", metavar="ID")
@common
def show(wanted: str, as_json: bool, **options: Any) -> None:
    """Show one entry, or one observed fix.

    \b
    Example:
      ecgen kb show inductor-opinfo-unexpected-success
    """
    from ecgen.commands import kb

    result = kb.show(wanted, **options)
    if as_json:
        print_json(result)
        return
    for answer in result.entries:
        say(answer.id, bold=True)
        fixes = [str(fix) for fix in answer.fixes]
        if answer.tolerated and not fixes:
            fixes = ["none: it is tolerated"]
        fields = {
            "why": [answer.reason],
            "when": [", ".join(_conditions(answer)) or "always"],
            "tests": answer.tests,
            "fix": fixes,
            "advice": [answer.advice] if answer.advice else [],
            "evidence": answer.evidence,
        }
        for name, values in fields.items():
            for position, value in enumerate(values):
                say(f"  {'' if position else name:<9}{one_line(value)}")


@kb.command("import")
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=PATH)
@click.option("--output", metavar="DIR", required=True, type=PATH, help="Where the observed layer is, or goes.")
@click.option("--release", metavar="V", help="The EasyBuild release, if the folder does not tell.")
@common
def import_(folders: tuple[Path, ...], output: Path, as_json: bool, **options: Any) -> None:
    """Write the facts of easyconfigs into an observed layer.

    \b
    Example:
      ecgen kb import easybuild_easyconfigs-5.4.1 --output knowledge/observed
    """
    from ecgen.commands import kb

    result = kb.import_(folders, output, **options)
    if as_json:
        print_json(result)
    else:
        say(f"Read {plural(result.versions, 'version')}, and wrote {plural(len(result.written), 'file')} to {output}")


@kb.command()
@common
def lint(as_json: bool, **options: Any) -> int:
    """Check knowledge files. Exits with 1 on an error.

    \b
    Example:
      ecgen kb lint --knowledge site-knowledge
    """
    from ecgen.commands import kb

    return report(kb.lint(**options), "the knowledge", as_json)
