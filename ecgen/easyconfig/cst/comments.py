"""Tells which comment lines are about the one thing below them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import libcst as cst

from ecgen.easyconfig.edits import Recomment
from ecgen.text import STRING_OR_COMMENT

# Matches: # 'test_nn',  # flaky
_COMMENTED_OUT = re.compile(r"""# *(?:(?:'[^' ]+'|"[^" ]+"|[({]['"].*[)}]), *(?:#.*)?|[a-z_]+ \+?= ['"\[({\dTFN].*)""")
_HEADING = re.compile(r"\b(?:following|below)\b", re.I)


def is_directive(comment: str) -> bool:
    """Whether a comment is one such as `# ecgen: ignore ID`, which holds wherever it stands."""
    return "ecgen:" in comment


def comments_in(code: str) -> list[str]:
    return [token for token in STRING_OR_COMMENT.findall(code) if token.startswith("#")]


def text_of(lines: Iterable[cst.EmptyLine]) -> list[str]:
    """The comment on each line, or nothing for a blank one."""
    return [line.comment.value if line.comment else "" for line in lines]


def with_comments(lines: Sequence[cst.EmptyLine], edit: Recomment, indent: str = "") -> list[cst.EmptyLine]:
    """Return the lines above something with the edit made. New comments take the place of those that go."""
    texts = [text.rstrip() for text in text_of(lines)]
    position = next((number for number, text in enumerate(texts) if text in edit.dropped), len(lines))
    if edit.below and edit.below in texts:
        position = texts.index(edit.below) + 1
    margin = cst.SimpleWhitespace(indent)
    added = [cst.EmptyLine(whitespace=margin, comment=cst.Comment(text)) for text in edit.added if text not in texts]
    kept = [[line] if text not in edit.dropped else [] for line, text in zip(lines, texts)]
    return [line for group in (*kept[:position], added, *kept[position:]) for line in group]


def own_count(above: Sequence[str], later_names: Iterable[str] = ()) -> int:
    """Count the lines above something, from below, that are about it and not about what follows it."""
    own: list[str] = []
    for comment in reversed(above):
        if not comment or is_directive(comment) or _COMMENTED_OUT.fullmatch(comment):
            break
        own.append(comment)
    if not own:
        return 0
    text, names = " ".join(own), set(later_names)
    words = {word.rstrip(".") for word in re.findall(r"[\w./+-]+", text)}
    is_shared = names & words or (names and _HEADING.search(text))
    return 0 if is_shared else len(own)
