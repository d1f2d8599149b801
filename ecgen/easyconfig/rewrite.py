"""Edits an easyconfig, and has the second reader prove the result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from ecgen.easyconfig.edits import Edit, is_same_value
from ecgen.easyconfig.model import Easyconfig, same_part
from ecgen.easyconfig.verify import comments_of, statements_of, verify
from ecgen.errors import EcgenError
from ecgen.text import MAX_COLUMNS


def rewrite(easyconfig: Easyconfig, edits: Sequence[Edit]) -> Easyconfig:
    """For an extension or component, the result is that part of the new text."""
    from ecgen.easyconfig.cst.editor import edited_text

    whole = easyconfig.whole_file
    return same_part(easyconfig, verify(whole, edits, edited_text(whole, edits)))


def restore_earlier_layout(
    old: Easyconfig, edits: Sequence[Edit], new: Easyconfig, texts: Iterable[bytes]
) -> Easyconfig:
    """The first earlier text that says what `new` does and only lays out the edited code otherwise, or else `new`."""
    edited = {str(edit.at[0]) for edit in edits}
    untouched = _code_of(old) & _code_of(new)
    for text in texts:
        try:
            earlier = Easyconfig.parse(new.path, text)
        except EcgenError:
            continue
        comments = comments_of(text)
        has_our_comments = not comments_of(new.text) - comments and not comments - comments_of(old.text)
        is_alike = has_our_comments and not untouched - _code_of(earlier)
        if is_alike and is_same_value(_meaning(earlier, edited), _meaning(new, edited)):
            return earlier
    return new


def _code_of(easyconfig: Easyconfig) -> Counter[bytes]:
    return Counter(code for code, _ in statements_of(easyconfig))


def _meaning(easyconfig: Easyconfig, edited: set[str]) -> list[tuple[str, Any]]:
    values = {name: value for name, value in easyconfig.values.items() if name not in edited}
    values |= _without_empty({name: value for name, value in easyconfig.values.items() if name in edited})
    return sorted(values.items(), key=lambda item: item[0])


def _without_empty(value: Any) -> Any:
    """An empty parameter or option means the same as none."""
    if isinstance(value, dict):
        pairs = ((key, _without_empty(item)) for key, item in value.items())
        return {key: item for key, item in pairs if not isinstance(item, (str, list, dict)) or item}
    if isinstance(value, list):
        return list(map(_without_empty, value))
    if isinstance(value, tuple):
        return tuple(item for item in map(_without_empty, value) if not is_same_value(item, {}))
    return value


def add_ignore_comments(easyconfig: Easyconfig, ids: Sequence[str]) -> Easyconfig:
    """With the comment `# ecgen: ignore ID` at the end, for each."""
    if not ids:
        return easyconfig
    lines = [f"# ecgen: ignore {each}" for each in ids]
    lines = [line + "  # noqa" if len(line) > MAX_COLUMNS else line for line in lines]
    text = easyconfig.text
    newline = "\r\n" if b"\r\n" in text else "\n"
    if not text.endswith(b"\n"):
        text += newline.encode()
    if not text.splitlines()[-1].startswith(b"# ecgen:"):
        lines.insert(0, "")
    return Easyconfig.parse(easyconfig.path, text + "".join(line + newline for line in lines).encode())
