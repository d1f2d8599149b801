"""What upstream looks for in the text of the file: its style, a name that is set twice, and outdated words."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ecgen.easyconfig.model import Easyconfig
from ecgen.rules.contrib.upstream import Upstream
from ecgen.rules.inputs import Fault, error
from ecgen.text import MAX_COLUMNS

# The way in which eb sets pycodestyle up turns on E121, E123, E126, E226 and E704, which are off by default.
# W299 is a check that eb adds, if it has run in the same process.
_IGNORED = ("E24", "E741", "W299", "W503", "W504")
_PROSE = ("description", "examples", "citing")
_ASSIGNMENT = re.compile(r"(\w+)\s*=")
_OUTDATED = {
    r"\$root": "does not work in a Lua module; use %(installdir)s",
    r"github\.com/hpcugent/easybuild|hpcugent\.github\.(com|io)/easybuild": "has moved to easybuilders",
}


def list_lines(easyconfig: Easyconfig) -> list[str]:
    return re.split(r"\r\n?|\n", easyconfig.text.decode("utf-8-sig", "replace"))


def check_style(easyconfig: Easyconfig, _: Upstream) -> Iterator[Fault]:
    lines = list_lines(easyconfig)
    for number, text in _run_pycodestyle(lines):
        code = text[:4]
        if code == "W291" and (lines[number - 1].lstrip().startswith("#") or _is_in_prose(lines, number)):
            continue
        yield error(number, text, new_lines=_tidy_line_end(easyconfig, lines, code, number))


def _run_pycodestyle(lines: list[str]) -> list[tuple[int, str]]:
    import pycodestyle

    complaints = []

    class Report(pycodestyle.BaseReport):  # type: ignore[misc]
        def error(self, line_number: int, offset: int, text: str, check: object) -> None:
            if not text.startswith(_IGNORED):
                complaints.append((line_number, text))

    # Each setting is given, so that none comes from the user's own configuration.
    settings = {"max_line_length": MAX_COLUMNS, "max_doc_length": None, "hang_closing": False, "indent_size": 4}
    options = pycodestyle.StyleGuide(select=("E", "W"), ignore=(), verbose=0, **settings).options
    ended = [f"{line}\n" for line in lines[:-1]] + [line for line in lines[-1:] if line]
    pycodestyle.Checker(lines=ended, options=options, report=Report(options)).check_all()
    return list(dict.fromkeys(complaints))


def _is_in_prose(lines: list[str], number: int) -> bool:
    assignments = filter(None, map(_ASSIGNMENT.match, reversed(lines[:number])))
    return next((assignment[1] in _PROSE for assignment in assignments), False)


def _tidy_line_end(easyconfig: Easyconfig, lines: list[str], code: str, number: int) -> dict[int, bytes | None]:
    """Return the lines that mend stray blanks. Those in a string stay, since a command may need them."""
    if code == "W391":
        last = max((index for index, line in enumerate(lines, 1) if line.strip()), default=0)
        return dict.fromkeys(range(last + 1, number + 1))
    if code not in ("W291", "W292", "W293"):
        return {}
    strings = (node for node in ast.walk(easyconfig.tree) if isinstance(node, (ast.Constant, ast.JoinedStr)))
    if any(node.lineno <= number < (node.end_lineno or 0) for node in strings) and not _is_in_prose(lines, number):
        return {}
    return {number: easyconfig.text.splitlines()[number - 1].rstrip()}


def check_repeated(easyconfig: Easyconfig, _: Upstream) -> Iterator[Fault]:
    """Upstream goes by how a line begins, be that in a string."""
    names = set()
    for number, line in enumerate(list_lines(easyconfig), 1):
        if assignment := _ASSIGNMENT.match(line):
            if assignment[1] in names:
                yield error(number, f"{assignment[1]} is set a second time")
            names.add(assignment[1])


def check_outdated(easyconfig: Easyconfig, _: Upstream) -> Iterator[Fault]:
    text = "\n".join(list_lines(easyconfig))
    for pattern, advice in _OUTDATED.items():
        for match in re.finditer(pattern, text):
            yield error(text.count("\n", 0, match.start()) + 1, f"{match[0]} {advice}")


RULES = {"style": check_style, "parameter-repeated": check_repeated, "text-outdated": check_outdated}
