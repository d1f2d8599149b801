"""All output goes through here, so that no text from a file or a log can drive the terminal."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click
import msgspec

from ecgen.files import MB
from ecgen.progress import Progress
from ecgen.results import Result
from ecgen.text import one_line, printable

if TYPE_CHECKING:
    from rich.console import Console

_PROGRESS_FROM = 1 * MB
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def _uses_colour() -> bool:
    return not os.environ.get("NO_COLOR") and (bool(os.environ.get("FORCE_COLOR")) or sys.stdout.isatty())


def say(text: str = "", colour: str | None = None, bold: bool = False, err: bool = False) -> None:
    text = printable(text)
    styled = (colour or bold) and _uses_colour()
    click.echo(click.style(text, fg=colour, bold=bold or None) if styled else text, err=err, color=bool(styled))


def print_json(result: Result) -> None:
    """Print the result as ASCII, which holds any file name and no escape sequence."""
    json.dump({"schema": result.schema} | msgspec.to_builtins(result), sys.stdout, indent=2)
    click.echo()


def print_diff(diff: str) -> None:
    for line in diff.split("\n")[:-1]:
        is_heading = line.startswith(("--- ", "+++ "))
        say(line, None if is_heading else _DIFF_COLOURS.get(line[:1]), bold=is_heading)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], has_lines: bool = False) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, leading=int(has_lines))
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text("\n".join(map(one_line, cell.split("\n")))) for cell in row))
    # In a pipe nothing is wrapped, so that grep finds whole names.
    console = Console(width=None if sys.stdout.isatty() else 1000, color_system="auto" if _uses_colour() else None)
    with console.capture() as capture:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in capture.get().splitlines()))


class ProgressBars(Progress):
    """Bars on standard error, for a person who watches."""

    @contextmanager
    def reading(self, path: Path) -> Iterator[IO[bytes]]:
        size = path.stat().st_size
        with super().reading(path) as stream:
            if size < _PROGRESS_FROM:
                yield stream
                return
            from rich.markup import escape
            from rich.progress import wrap_file

            description = escape(f"Reading {one_line(path.name)}")
            with wrap_file(stream, size, description=description, console=_stderr(), transient=True) as wrapped:  # type: ignore[arg-type]
                yield wrapped

    @contextmanager
    def counting(self, description: str, total: int) -> Iterator[Callable[[], None]]:
        from rich.progress import BarColumn, MofNCompleteColumn, TimeElapsedColumn
        from rich.progress import Progress as Bars

        columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        with Bars(*columns, console=_stderr(), transient=True) as self._bars:
            task = self._bars.add_task(description, total=total)
            yield lambda: self._bars.advance(task)

    @contextmanager
    def showing(self, activity: str) -> Iterator[None]:
        from rich.markup import escape

        task = self._bars.add_task(escape(f"  {one_line(activity)}"), total=1)
        try:
            yield
        finally:
            self._bars.remove_task(task)


def _stderr() -> Console:
    from rich.console import Console

    return Console(stderr=True, color_system=None if os.environ.get("NO_COLOR") else "auto")
