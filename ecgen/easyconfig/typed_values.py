"""Reads the value of a parameter as a maintainer typed it, by the type that the parameter takes."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Mapping

from ecgen.easyconfig.expressions import Unknown
from ecgen.easyconfig.parameter_names import TYPES, first_name, is_helper
from ecgen.easyconfig.templates import CONSTANTS
from ecgen.text import STRING_OR_COMMENT

_NONE = type(None)
_TRUE = ("true", "yes", "y", "on", "1")
_FALSE = ("false", "no", "n", "off", "0")
_NOTHING = ("none", "null", "nil")
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,18}\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?")
_LOSES_ZEROS = re.compile(r"0[0-9].*|[0-9]+\.[0-9]+0")  # 007, or 1.10
_DESCRIPTIONS = {
    str: "a string",
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    list: "a list",
    dict: "a dict",
    _NONE: "None",
}


def read_literal(text: str) -> object:
    """Return the Python literal that the text is, or else the text itself."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # such as for the escape in '\$'
            return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return text


def read_value(name: str, text: str, values: Mapping[str, object]) -> object:
    """Return the value that was meant, or raise a ValueError that says why not. `values` are the file's own."""
    old = values.get(first_name(name))
    types, typed = _types_of(first_name(name), old), text.strip()
    if typed in CONSTANTS or (typed in values and is_helper(typed) and len(typed) > 1):
        raise ValueError(f"{name}: {typed} is a name, which only the file can fill in; type its value")
    if _is_written_as_python(typed):
        return _read_python(name, typed, types)
    if not types:
        return _guess_value(name, text)
    word = typed.lower()
    if int in types and _INTEGER.fullmatch(word):
        return int(word)
    if float in types and _NUMBER.fullmatch(word):
        return float(word)
    if bool in types and word in _TRUE + _FALSE:
        return word in _TRUE
    if _NONE in types and (typed == "None" or (word in _NOTHING and str not in types)):
        return None
    if str not in types:
        raise _wrong_type_error(name, typed, types)
    is_pythons_word = word in ("true", "false") or (word == "none" and _NONE in types) or typed == "None"
    if is_pythons_word and str(old).lower() not in ("true", "false"):
        raise ValueError(f'{name} takes {_describe_types(types)}; if you mean this word as a string, type "{typed!r}"')
    return text


def _types_of(name: str, old: object) -> tuple[type, ...]:
    """Return the types that EasyBuild takes, or else that of the old value, or none if nothing tells."""
    own = list if isinstance(old, tuple) else type(old)
    if name in TYPES:
        # An extension may give its one source as a string, and its checksums as a dict.
        return (*TYPES[name], own) if list in TYPES[name] and own in (str, dict) else TYPES[name]
    if old is None or isinstance(old, Unknown):
        return ()
    return (int, float, _NONE) if own is float else (own, _NONE)


def _is_written_as_python(typed: str) -> bool:
    """Whether it is one quoted string, or in brackets. `'a' 'b'` and `(cd a && make)` are text for the shell."""
    if typed[:1] + typed[-1:] == "()":
        return isinstance(read_literal(typed), tuple)
    if typed[:1] + typed[-1:] in ("[]", "{}"):
        return True
    return typed[:1] != "#" and bool(STRING_OR_COMMENT.fullmatch(re.sub(r"""\A[rR](?=['"])""", "", typed)))


def _read_python(name: str, typed: str, types: tuple[type, ...]) -> object:
    value = read_literal(typed)
    if value is typed:
        raise ValueError(
            f"the value of {name} is no Python literal; quote each string in it, or all of it for a string"
        )
    if types and (list if isinstance(value, tuple) else type(value)) not in types:
        raise _wrong_type_error(name, typed, types)
    # EasyBuild's own lists and dicts hold no fractions, so one there is a version.
    for number in re.findall(r"[0-9]+\.[0-9]+", STRING_OR_COMMENT.sub("", typed)):
        if first_name(name) in TYPES or _LOSES_ZEROS.fullmatch(number):
            raise ValueError(f"{name}: {number} would be the number {float(number)}; put a version in quotes")
    return value


def _guess_value(name: str, text: str) -> object:
    """Guess the value for a parameter of some easyblock, which the file does not set yet."""
    typed = text.strip()
    word = typed.lower()
    if word in ("true", "false"):
        return word in _TRUE
    if typed == "None":
        return None
    is_number = _NUMBER.fullmatch(word)
    if is_number and "." in word and re.search("ver(sion)?s?$|release", name):
        return typed
    if word in (*_NOTHING, "yes", "no", "on", "off") or (is_number and _LOSES_ZEROS.fullmatch(word)):
        literal = read_literal(typed) if is_number else "True, False or None"
        forms = f'type "{typed!r}" for a string, or else {literal}'
        raise ValueError(f"ecgen does not know what type {name} takes; {forms}")
    if is_number:
        return int(word) if _INTEGER.fullmatch(word) else float(word)
    return text


def _describe_types(types: tuple[type, ...]) -> str:
    return " or ".join(dict.fromkeys(_DESCRIPTIONS.get(kind, kind.__name__) for kind in types))


def _wrong_type_error(name: str, typed: str, types: tuple[type, ...]) -> ValueError:
    return ValueError(f"{name} takes {_describe_types(types)}, and {typed or 'nothing':.100} is not that")
