"""Runs GNU patch and reads its output. It keeps to its folder by itself: it takes no name or link that leads out."""

from __future__ import annotations

import errno
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ecgen.errors import TMPDIR_ADVICE, MachineError, temporary_files
from ecgen.patches.diff import decode, header_names

_TIMEOUT = 60  # seconds
_ED_COMMAND = re.compile(rb"(?m)^[ \tX-]*[0-9,]*(?:[acdi]|s/\.//)[ \t\r]*$")  # 12,14c
# They change what is left behind and how names are shown, but not whether a patch applies.
_TIDY = ("--reject-file=-", "--no-backup-if-mismatch", "--quoting-style=literal", "--get=0")
_MACHINE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS, errno.EMFILE, errno.ENFILE)
_CRASHES = (-signal.SIGSEGV, -signal.SIGABRT)  # some malformed patches bring these about, under eb too

# can't find file to patch at input line 5 ... 1 out of 1 hunk ignored
_NO_FILE = re.compile(
    r"(?ms)^can't find file to patch.*?^(?:No file to patch\.  )?Skipping patch\.\n(?:\d+ out of [^\n]*\n)?"
)
_PATCHING = re.compile(r"patching (?:file|symbolic link) (.*)")  # patching file setup.py
# Hunk #1 succeeded at 12 (offset 2 lines).
_REMARK = re.compile(
    r"Hunk #\d+ (succeeded|merged|NOT MERGED|already applied)"
    r"|\((Stripping trailing|Patch is indented)|patch unexpectedly ends in middle|$"
)
# Hunk #2 FAILED at 40.
_FAILED = re.compile(r"Hunk #\d+ FAILED at \d+(?: \(different line endings\))?")


class Run(NamedTuple):
    """What GNU patch said and did."""

    code: int
    output: str
    changed: dict[str, bytes | None]  # None for a file that it removed


class Scratch(NamedTuple):
    """What GNU patch gets to see of a source."""

    files: Mapping[str, bytes]
    folders: Collection[str] = ()
    links: Collection[str] = ()  # patch refuses these
    start: str = ""  # the folder that it runs in


def has_ed_script(content: bytes) -> bool:
    """Whether patch would hand a part to ed, which can run commands. A dry run tells without doing so."""
    if not _ED_COMMAND.search(content):
        return False
    output = run(content, Scratch({}), ["--dry-run", "--verbose"]).output
    return bool(re.search(r"(?m)^Hmm\.\.\..* an ed script", output))


def run(content: bytes, scratch: Scratch, options: Sequence[str]) -> Run:
    """Try a patch on copies of some files."""
    with temporary_files(), tempfile.TemporaryDirectory(prefix="ecgen-") as folder:
        root = Path(folder)
        _write_scratch(scratch, root)
        code, output = run_in(root / scratch.start, content, options)
        after = _read_files(root)
    paths = sorted({*scratch.files, *after})
    changed = {path: after.get(path) for path in paths if after.get(path) != scratch.files.get(path)}
    return Run(code, output, changed)


def run_in(folder: Path, content: bytes, options: Sequence[str]) -> tuple[int, str]:
    """Return the exit code and the output, unless patch has failed for a reason that is not the patch's."""
    program = _find_program(os.environ.get("PATH"))
    with temporary_files(), tempfile.NamedTemporaryFile(prefix="ecgen-") as patch_file:
        patch_file.write(content)
        patch_file.flush()
        code, output = _call([program, *_TIDY, "--input", patch_file.name, *options], folder)
    last_line = output.rstrip().rpartition("\n")[2].removeprefix(f"{program}: **** ")
    if code == 2 and last_line.endswith(tuple(map(os.strerror, _MACHINE_FAULTS))):
        raise MachineError(f"GNU patch could not do its work: {last_line}. {TMPDIR_ADVICE}")
    if code not in (0, 1, 2, *_CRASHES) or last_line.endswith(("out of memory", "memory exhausted")):
        raise MachineError(f"GNU patch could not do its work: {last_line or f'it ended with code {code}'}")
    return code, output.replace(f"{program}: **** ", "")


def has_fuzz(output: str) -> bool:
    return bool(re.search(r"(?m)^Hunk #\d+ succeeded at \d+ with fuzz", output))


def files_not_found(output: str) -> list[str]:
    """List, for each diff whose file patch did not find, the name in its last header, or else ""."""
    quoted = (re.findall(r"(?m)^\|(.*)", section) for section in _NO_FILE.findall(output))
    return [next(reversed(header_names("\n".join(lines))), "") for lines in quoted]


def first_complaint(output: str) -> str | None:
    """Return the first thing that went wrong, other than a file that was not found."""
    path, lines = "", _NO_FILE.sub("", output).split("\n")
    for index, line in enumerate(lines):
        if match := _PATCHING.match(line):
            path = f"{match[1]}: "
        elif line.startswith("Reversed (or previously applied)"):
            return f"{path}it is applied already"
        elif line.startswith("The next patch"):
            return " ".join(lines[index : index + 2]).replace("The next patch", "it").partition("!")[0]
        elif _FAILED.match(line):
            of_this_file = _PATCHING.split("\n".join(lines[index:]))[0]
            return path + ", ".join(_FAILED.findall(of_this_file))
        elif not _REMARK.match(line):
            return path + line.strip()[:200]
    return None


@cache
def _find_program(search_path: str | None) -> str:
    """Find the program. Any other patch would reject the options, and with them every patch."""
    program = shutil.which("patch", path=search_path)
    if program is None:
        raise MachineError("GNU patch is needed to try patches on a source, and is not on the PATH")
    program = os.path.abspath(program)
    if not _call([program, "--version"], Path("/"))[1].startswith("GNU patch"):
        raise MachineError(f"GNU patch is needed to try patches on a source, and {program} is another, or is broken")
    return program


def _call(command: Sequence[str], folder: Path) -> tuple[int, str]:
    """Run patch without a terminal, as eb does, so that each question gets its default answer."""
    try:
        process = subprocess.run(
            command,
            cwd=folder,
            env={"PATH": os.devnull, "LC_ALL": "C", "TMPDIR": tempfile.gettempdir()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_TIMEOUT,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise MachineError(f"GNU patch did not finish within {_TIMEOUT} seconds") from error
    except OSError as error:
        raise MachineError(f"{command[0]} cannot be started: {error.strerror}") from error
    return process.returncode, decode(process.stdout)


def _write_scratch(scratch: Scratch, root: Path) -> None:
    for folder in (scratch.start, *scratch.folders, *map(os.path.dirname, (*scratch.files, *scratch.links))):
        (root / folder).mkdir(parents=True, exist_ok=True)
    for path, content in scratch.files.items():
        (root / path).write_bytes(content)
    for path in scratch.links:
        (root / path).symlink_to("elsewhere")


def _read_files(root: Path) -> dict[str, bytes]:
    files = {}
    for folder, _, names in os.walk(root):
        for path in (Path(folder, name) for name in names):
            if not path.is_symlink():
                path.chmod(0o600)  # a git diff can set any mode
                files[str(path.relative_to(root))] = path.read_bytes()
    return files
