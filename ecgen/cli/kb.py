"""`ecgen kb`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ecgen.cli.check import report
from ecgen.cli.options import PATH, Parsed, common, context_from
from ecgen.cli.terminal import print_json, print_table, say
from ecgen.target import Target, Toolchain, parse_arch, parse_cuda, parse_version
from ecgen.text import listing, one_line, plural

if TYPE_CHECKING:
    from ecgen.kb.query import Answer


@click.group(no_args_is_help=False)
def kb() -> None:
    """Look into the knowledge base, and keep it.

    \b
    Example:
      ecgen kb query --pytorch 2.1.2 --arch aarch64
    """


@kb.command()
@click.option("--pytorch", type=Parsed("V", parse_version), help="A version, or its beginning.")
@click.option("--toolchain", type=Parsed("NAME/VERSION", Toolchain.parse), help="Such as foss/2023a.")
@click.option("--cuda", metavar="V|none", type=Parsed("V", parse_cuda), help="A version, or none.")
@click.option("--arch", type=Parsed("ARCH", parse_arch), help="Such as x86_64, aarch64 or ppc64le.")
@click.option("--test", metavar="NAME", help="A suite or a case.")
@common
def query(toolchain: Toolchain | None, **options: Any) -> None:
    """List what fails on a target, why, and the fix.

    \b
    Examples:
      ecgen kb query --pytorch 2.1.2 --toolchain foss/2023a --cuda none
      ecgen kb query --test test_native_mha
    """
    from ecgen.kb import query

    target = Target(options["pytorch"], toolchain, toolchain and toolchain.gcc, None, options["cuda"])
    answers = query.query(context_from(options).knowledge, target, options["arch"], options["test"])
    if options["as_json"]:
        _print_entries(answers)
    elif answers:
        print_table(("Id", "What fails", "Why", "Fix", "Evidence"), map(_row, answers), has_lines=True)
        say(f"{len(answers)} known. `ecgen kb show ID` has the whole of one.")
    else:
        say("Nothing is known about that.")


def _row(answer: Answer) -> tuple[str, ...]:
    fixes = [str(fix) for fix in answer.fixes[:3]] or [answer.advice or "tolerated"]
    is_curated = ":" not in answer.id
    where = ", ".join(_conditions(answer, ("arch", "cpu_target", "gpu")))
    why = f"{answer.reason} ({where})" if where else answer.reason
    return (
        answer.id if is_curated else "observed",
        listing(answer.tests),
        one_line(why),
        "\n".join(map(one_line, fixes)),
        listing(answer.evidence, 1),
    )


def _conditions(answer: Answer, keys: Sequence[str] = ()) -> list[str]:
    values = {key: value if isinstance(value, str) else " or ".join(value) for key, value in answer.when.items()}
    return [f"{key} {value}" for key, value in values.items() if not keys or key in keys]


def _print_entries(answers: Sequence[Answer]) -> None:
    print_json(
        {"entries": [answer._asdict() | {"fixes": [fix._asdict() for fix in answer.fixes]} for answer in answers]}
    )


@kb.command()
@click.argument("wanted", metavar="ID")
@common
def show(wanted: str, **options: Any) -> None:
    """Show one entry, or one observed fix.

    \b
    Example:
      ecgen kb show inductor-opinfo-unexpected-success
    """
    from ecgen.kb import query

    answers = query.show(context_from(options).knowledge, wanted)
    if options["as_json"]:
        _print_entries(answers)
        return
    for answer in answers:
        say(answer.id, bold=True)
        fields = {
            "why": [answer.reason],
            "when": [", ".join(_conditions(answer)) or "always"],
            "tests": answer.tests,
            "fix": [str(fix) for fix in answer.fixes] or ["none: it is tolerated"] * answer.tolerated,
            "advice": [answer.advice] if answer.advice else [],
            "evidence": answer.evidence,
        }
        for name, values in fields.items():
            for at, value in enumerate(values):
                say(f"  {'' if at else name:<9}{one_line(value)}")


@kb.command("import")
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=PATH)
@click.option("--output", metavar="DIR", required=True, type=PATH, help="Where the observed layer is, or goes.")
@click.option("--release", type=Parsed("V", parse_version), help="The EasyBuild release, if the folder does not tell.")
@common
def import_(folders: tuple[Path, ...], output: Path, release: str | None, **options: Any) -> None:
    """Write the facts of PyTorch easyconfigs into an observed layer.

    \b
    Example:
      ecgen kb import easybuild_easyconfigs-5.4.1 --output knowledge/observed
    """
    from ecgen.kb.importing import import_folders
    from ecgen.publish.writing import Write, content_of, written

    files = import_folders(folders, output, release, context_from(options).locator)
    writes = [
        Write(path, before, content) for path, content in files.items() if (before := content_of(path)) != content
    ]
    with written(writes):
        if options["as_json"]:
            print_json({"written": [str(write.path) for write in writes]})
        else:
            say(f"Read {plural(len(files), 'PyTorch version')}, and wrote {plural(len(writes), 'file')} to {output}")


@kb.command()
@common
def lint(**options: Any) -> int:
    """Check knowledge files. Exits with 1 on an error.

    \b
    Example:
      ecgen kb lint --knowledge site-knowledge
    """
    from ecgen.kb.lint import lint

    return report(lint(context_from(options).knowledge), "the knowledge", options["as_json"])
