"""The arguments that all commands share, and the checks of what a program passes for them."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Union

from ecgen import fixes
from ecgen.easyconfig.search_paths import Locator
from ecgen.errors import EcgenError
from ecgen.kb.knowledge import Knowledge
from ecgen.redaction import redact
from ecgen.software import KNOWN
from ecgen.text import one_line
from ecgen.workspace import Workspace

PathLike = Union[str, os.PathLike[str]]
Many = Union[PathLike, Iterable[PathLike]]  # for what the command line lets be repeated
_MAX_REASON = 5000  # characters
_UNUSABLE = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")  # what no command line can hold


def many(value: Many) -> list[str]:
    if isinstance(value, (str, os.PathLike)):
        return [os.fspath(value)]
    return [os.fspath(item) for item in value]


def path_of(value: PathLike | None) -> Path | None:
    return None if value is None else Path(value)


def reason_of(text: str | None) -> str:
    return one_line(redact(text or ""))[:_MAX_REASON]


def open_workspace(
    knowledge: Many,
    no_builtin_knowledge: bool,
    robot_paths: Many | None,
    source: PathLike | None = None,
    learns: bool = False,
    refs: Many = (),
) -> Workspace:
    sites = [Path(site) for site in many(knowledge)]
    if learns and not sites:
        raise EcgenError("--learn needs --knowledge DIR, the folder of your site's knowledge")
    for site in sites:
        is_new = learns and site == sites[0] and not site.exists()
        if not site.is_dir() and not is_new:
            raise EcgenError("is not a folder of knowledge", site)
    locator = Locator(None if robot_paths is None else ":".join(many(robot_paths)))
    return Workspace(
        Knowledge(tuple(fixes.KINDS), sites, not no_builtin_knowledge), locator, path_of(source), many(refs)
    )


def find_easyconfigs(workspace: Workspace, arguments: Many, repo: Path | None = None) -> list[Path]:
    paths = workspace.locator.easyconfigs(many(arguments), KNOWN.name, repo)
    if not paths:
        raise EcgenError("name at least one easyconfig")
    return paths


def with_checked_arguments(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a function so that None means the default, and a value that its annotation rules out is refused by name."""
    signature = inspect.signature(function)

    @wraps(function)
    def checked(*args: object, **kwargs: object) -> Any:
        arguments = {}
        for name, value in signature.bind(*args, **kwargs).arguments.items():
            parameter = signature.parameters[name]
            if value is None and parameter.default is not parameter.empty:
                continue
            wanted, convert = _CONVERTERS[parameter.annotation.removesuffix(" | None")]
            try:
                arguments[name] = convert(value)
            except TypeError:
                raise EcgenError(f"{name} must be {wanted}, not {value!r:.80}") from None
        return function(**arguments)

    checked.__module__ = "ecgen"  # where pickle looks for it
    return checked


def _as_text(value: Any) -> str:
    if not isinstance(value, str) or _UNUSABLE.search(value):
        raise TypeError
    return value


def _as_path(value: Any) -> str:
    return _as_text(os.fspath(value))


def _as_list(value: Any) -> list[str]:
    if isinstance(value, Mapping):  # its values would be lost
        raise TypeError
    is_one = isinstance(value, (str, bytes)) or not isinstance(value, Iterable)
    return [_as_path(item) for item in ([value] if is_one else value)]


def _as_switch(value: Any) -> bool:
    if value not in (True, False):
        raise TypeError
    return bool(value)


def _as_integer(value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError
    return int(value)


def _as_number(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError
    return float(value)


_CONVERTERS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "str": ("a string", _as_text),
    "PathLike": ("a string or a path", _as_path),
    "Many": ("a string, a path or a list of them", _as_list),
    "bool": ("True or False", _as_switch),
    "int": ("a whole number", _as_integer),
    "float": ("a number", _as_number),
}
