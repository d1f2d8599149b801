"""`ecgen hook`: a file for `eb --hooks`, and what that file and ecgen tell each other during a build.

The file outlives upgrades, so keys are only ever added to those messages.
"""

import ast
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Optional

import msgspec
from msgspec import Struct, field

from ecgen.commands.options import Many, PathLike, many, open_workspace
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError, plain_errors
from ecgen.files import MB, read_bytes
from ecgen.resources import render
from ecgen.results import Result, Word
from ecgen.software import KNOWN
from ecgen.workspace import Workspace

_HEADING = "Hooks for EasyBuild, written by `ecgen hook`"
# An ecgen that comes from a module runs only with these, and eb's own may be for another Python.
_SEARCH_PATHS = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "EBPYTHONPREFIXES", "LD_LIBRARY_PATH")


class Event(Word):
    """When the hooks file asks."""

    PATCH = "patch"  # the source is unpacked, and no patch is applied yet
    CONFIGURE = "configure"  # it is patched, and nothing is compiled yet
    FAILURE = "failure"
    RERUN = "rerun"  # after the answer to a failure


class Settings(Struct, frozen=True):
    """The options that `ecgen hook` was given."""

    apply: bool = False
    rerun: bool = False
    newer: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    chain: Optional[str] = None
    reports: Optional[str] = None
    knowledge: list[str] = field(default_factory=list)
    no_builtin_knowledge: bool = False
    robot_paths: Optional[str] = None


class Build(Struct, frozen=True):
    """A running build, as eb has it."""

    event: Event
    settings: Settings
    name: str
    easyconfig: str
    log: str
    tmpdir: str
    arch: str
    archived: Optional[str] = None  # the easyconfig with the fixes that this build got, if it got any
    step: Optional[str] = None
    is_terminated: bool = False  # by SIGTERM, which is how a batch system ends a job at its time limit
    source: Optional[str] = None
    test_installation: Optional[str] = None
    test_command: Optional[str] = None  # with `environment`, from an eb that writes no cmd.sh
    environment: dict[str, str] = field(default_factory=dict)
    seconds: int = 3600  # until the hooks file stops ecgen
    robot_paths: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)  # those of eb's that are on
    parameters: dict[str, str] = field(default_factory=dict)  # as Python source, after the site's hooks
    defaults: dict[str, str] = field(default_factory=dict)
    patches: list[dict[str, Any]] = field(default_factory=list)  # as eb has fetched them

    @classmethod
    def parse(cls, text: bytes) -> "Build":
        try:
            # Only the standard library's reader passes on a path that is no UTF-8.
            return msgspec.convert(json.loads(text), cls)
        except (ValueError, msgspec.ValidationError) as error:
            raise EcgenError(f"this is no question of a hooks file: {error}; `ecgen hook` writes a new one") from error

    @property
    def job_folder(self) -> Optional[str]:
        """The folder from which the Slurm batch job was submitted, if this is one."""
        return os.environ.get("SLURM_SUBMIT_DIR") if os.environ.get("ENVIRONMENT") == "BATCH" else None

    @property
    def search_path(self) -> str:
        """The value for --robot-paths, which ends with the folders in which eb has found the patches."""
        given = self.settings.robot_paths
        roots = [*self.robot_paths, ""] if given is None else list(filter(None, [given]))
        folders = dict.fromkeys(os.path.dirname(patch["path"]) for patch in self.patches)
        beside_original = [os.path.dirname(self.easyconfig)] if self.archived else []
        return ":".join([*roots, *beside_original, *folders])

    def workspace(self) -> Workspace:
        settings = self.settings
        return open_workspace(settings.knowledge, settings.no_builtin_knowledge, self.search_path, self.source)

    def as_written(self) -> Easyconfig:
        return Easyconfig.read(Path(self.easyconfig))

    def as_built(self, written: Easyconfig) -> Easyconfig:
        """Return the easyconfig as eb's options and the site's hooks have changed it."""
        values = dict(written.values)
        for name, text in self.parameters.items():
            is_set = name in values or text != self.defaults.get(name)
            if is_set and not name.endswith("dependencies"):  # eb keeps those in a form of its own
                with suppress(ValueError, SyntaxError):
                    values[name] = ast.literal_eval(text)
        return written.with_values({name: value for name, value in values.items() if value is not None})


class Answer(Result, frozen=True):
    """What the hooks file is to do."""

    notes: list[str] = field(default_factory=list)  # for the console and the log
    report: str = ""  # for the console alone, since a later triage would read it as part of the build
    parameters: dict[str, str] = field(default_factory=dict)  # new values, as Python source
    patches: list[dict[str, Any]] = field(default_factory=list)  # to apply after the others
    stop: Optional[str] = None  # why the build must not go on
    archived: Optional[str] = None  # the path of the easyconfig to archive in place of the original
    comment: str = ""  # the end of that file, which names the fixes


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
    chain: Optional[PathLike] = None,
    reports: Optional[PathLike] = None,
    knowledge: Many = (),
    no_builtin_knowledge: bool = False,
    robot_paths: Optional[Many] = None,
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
