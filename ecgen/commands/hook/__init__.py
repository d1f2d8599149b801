"""`ecgen hook`: a file for `eb --hooks`, and the answers to what that file asks during a build."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import msgspec

from ecgen.commands.hook.protocol import Settings
from ecgen.commands.options import Many, PathLike, many, open_workspace
from ecgen.errors import EcgenError, plain_errors
from ecgen.files import MB, read_bytes
from ecgen.resources import render
from ecgen.results import Result
from ecgen.software import KNOWN

_HEADING = "Hooks for EasyBuild, written by `ecgen hook`"
# An ecgen that comes from a module runs only with these, and eb's own may be for another Python.
_SEARCH_PATHS = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "EBPYTHONPREFIXES", "LD_LIBRARY_PATH")


class HookResult(Result, frozen=True):
    """The answer of `hook`."""

    hooks: str  # the text of the file


@plain_errors()
def hook(
    *,
    apply: bool = False,
    rerun: bool = False,
    newer: Many = (),
    packages: Many = (),
    chain: PathLike | None = None,
    reports: PathLike | None = None,
    knowledge: Many = (),
    no_builtin_knowledge: bool = False,
    robot_paths: Many | None = None,
) -> HookResult:
    """A file for `eb --hooks`, which calls this very installation of ecgen."""
    open_workspace(knowledge, no_builtin_knowledge, robot_paths)  # a mistake shows now, and not in a build
    if (many(newer) or many(packages)) and not rerun:
        raise EcgenError("--newer and --packages are for the trials of --rerun; pass that too")
    for path in map(Path, (*many(newer), *many(packages))):
        if not path.exists():
            raise EcgenError("no such file or folder", path)
    if chain is not None:
        _check_chain(Path(chain))
    if reports is not None and os.path.lexists(reports) and not os.path.isdir(reports):
        raise EcgenError("is not a folder", Path(reports))
    settings = Settings(
        apply=apply,
        rerun=rerun,
        newer=[os.path.abspath(path) for path in many(newer)],
        packages=[os.path.abspath(folder) for folder in many(packages)],
        chain=None if chain is None else os.path.abspath(chain),
        reports=None if reports is None else os.path.abspath(reports),
        knowledge=[os.path.abspath(site) for site in many(knowledge)],
        no_builtin_knowledge=no_builtin_knowledge,
        robot_paths=None if robot_paths is None else _make_absolute(":".join(many(robot_paths))),
    )
    text = render(
        "hooks.py.j2",
        heading=_HEADING,
        program=[_to_python(word) for word in (sys.executable, "-m", "ecgen")],
        environment={
            name: _to_python(_make_absolute(os.environ[name])) for name in _SEARCH_PATHS if name in os.environ
        },
        settings={name: _to_python(value) for name, value in msgspec.structs.asdict(settings).items()},
        software=_to_python(KNOWN.name),
    )
    return HookResult(text)


def _check_chain(path: Path) -> None:
    text = read_bytes(path, 16 * MB)
    if path.suffix != ".py":
        raise EcgenError("must end in .py, as EasyBuild demands of hooks", path)
    if not text:
        raise EcgenError("is empty; if the output goes to this very file, the shell has emptied it", path)
    if text.startswith(f'"""{_HEADING}'.encode()):
        raise EcgenError("was written by `ecgen hook`; chain the site's own hooks instead", path)


def _make_absolute(search_path: str) -> str:
    """Make each part of a search path absolute. An empty part has a meaning of its own, and stays."""
    return ":".join(part and os.path.abspath(os.path.expanduser(part)) for part in search_path.split(":"))


def _to_python(value: object) -> str:
    """Return Python source for a value. A path gives the same bytes in any locale, also on Python 3.6."""
    if isinstance(value, list):
        return f"[{', '.join(map(_to_python, value))}]"
    if isinstance(value, str) and not value.isascii():
        return f"os.fsdecode({os.fsencode(value)!r})"
    return repr(value)
