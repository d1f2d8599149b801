"""All output goes through here, so that no text from a file or a log can drive the terminal."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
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
    from rich.progress import Progress as Bars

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
    pieces = json.JSONEncoder(indent=2, default=_as_dict).iterencode({"schema": result.schema} | _as_dict(result))
    while text := "".join(islice(pieces, 10_000)):  # a big result has millions, and the output may be unbuffered
        sys.stdout.write(text)
    click.echo()


def _as_dict(struct: msgspec.Struct) -> dict[str, object]:
    return dict(zip(struct.__struct_encode_fields__, msgspec.structs.astuple(struct)))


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


class ProgressLines(Progress):
    """Only the news, for a standard error that goes to a file."""

    def tell(self, news: str) -> None:
        say(f"ecgen: {one_line(news)}", err=True)


class ProgressBars(ProgressLines):
    """Bars on standard error, for a person who watches."""

    _bars: Bars | None = None

    def tell(self, news: str) -> None:
        if self._bars:
            self._bars.console.out(f"ecgen: {one_line(news)}", highlight=False)
        else:
            super().tell(news)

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
        from rich.markup import escape

        with self._opened_bars() as bars:
            task = bars.add_task(escape(description), total=total)
            try:
                yield lambda: bars.advance(task)
            finally:
                bars.remove_task(task)

    @contextmanager
    def showing(self, activity: str) -> Iterator[None]:
        with self.counting(f"  {one_line(activity)}", 1):
            yield

    @contextmanager
    def _opened_bars(self) -> Iterator[Bars]:
        """Open the bars, unless other work has. A terminal has room for one set of them."""
        from rich.progress import BarColumn, MofNCompleteColumn, TimeElapsedColumn
        from rich.progress import Progress as Bars

        if self._bars:
            yield self._bars
            return
        columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        try:
            with Bars(*columns, console=_stderr(), transient=True) as self._bars:
                yield self._bars
        finally:
            self._bars = None


def _stderr() -> Console:
    from rich.console import Console

    return Console(stderr=True, color_system=None if os.environ.get("NO_COLOR") else "auto")
