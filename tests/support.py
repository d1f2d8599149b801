"""The real material that benchmarks and tests work on. None of it is part of this repository."""

from __future__ import annotations

import fcntl
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("ECGEN_TEST_CACHE", ROOT / ".cache"))
BIN = Path(sys.executable).parent
EASYCONFIGS = Path(sys.prefix, "easybuild", "easyconfigs")
PYTORCH = EASYCONFIGS / "p" / "PyTorch"
SOURCE_BUILDS = sorted(path for path in PYTORCH.glob("*.eb") if "-whl" not in path.name)
EB_SETTINGS = {
    "EASYBUILD_ALLOW_USE_AS_ROOT_AND_ACCEPT_CONSEQUENCES": "1",
    "EASYBUILD_IGNORE_OSDEPS": "1",
    "EB_PYTHON": sys.executable,
}
GIT_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Test"), ("EMAIL", "test@example.org"))
}


def fetch(*command: object, **options: Any) -> str:
    """Run a command that fills the cache. Tests run side by side, but apt and these commands must take turns."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@cache
def torch_python() -> Path:
    """A Python with a real torch, installed on first use."""
    fetch(ROOT / "tools" / "torch-env", CACHE / "torch")
    return CACHE / "torch" / "bin" / "python"


@cache
def tree(version: str) -> Path:
    """A real PyTorch source tree, fetched on first use."""
    folder = CACHE / "trees" / version
    if not folder.is_dir():
        fetch(ROOT / "tools" / "pytorch-tree", version, folder)
    return folder


@cache
def sdist(package: str, version: str) -> Path:
    """The source of a package on PyPI, fetched on first use."""
    return Path(fetch(sys.executable, ROOT / "tools" / "sdist", package, version, CACHE / "sdists").strip())


@cache
def stand_in() -> Path:
    """The folder of tools/stand-in-build, set up on first use. Run one build at a time in it."""
    folder = Path(os.environ.get("ECGEN_TEST_STAND_IN", CACHE / "stand-in"))
    shared = {"PYTORCH_TREE": str(tree("2.6.0")), "TORCH_ENV": str(CACHE / "torch"), "EB": str(BIN / "eb")}
    fetch(ROOT / "tools" / "stand-in-build", folder, env=os.environ | shared)
    return folder


def parsed(text: bytes | Path) -> dict[str, Any]:
    """The parameters as EasyBuild's own parser reads them."""
    from easybuild.framework.easyconfig.parser import EasyConfigParser

    content = text.read_bytes() if isinstance(text, Path) else text
    parser = EasyConfigParser(rawcontent=content.decode("utf-8-sig"))
    return {name: value for name, value in parser.get_config_dict(validate=False).items() if name != "__builtins__"}


def style_errors(text: bytes) -> list[str]:
    """The codes that pycodestyle reports at upstream's settings."""
    import pycodestyle

    guide = pycodestyle.StyleGuide(max_line_length=120, quiet=True)
    report = pycodestyle.BaseReport(guide.options)
    pycodestyle.Checker(lines=text.decode().splitlines(keepends=True), options=guide.options, report=report).check_all()
    return sorted(report.messages)


def without(text: bytes, *patches: str) -> bytes:
    """An easyconfig of upstream's less some patches and their checksums, cut out line by line and not by ecgen."""
    kept, skip = [], False
    for line in text.splitlines(keepends=True):
        named = any(f"'{patch}'".encode() in line or line.endswith(f"# {patch}\n".encode()) for patch in patches)
        if not named and not skip:
            kept.append(line)
        skip = named and (line.rstrip().endswith(b":") or line.lstrip().startswith(b"#"))
    return b"".join(kept)


def stripped(path: Path) -> bytes:
    """An easyconfig of upstream's with no patches and no exclusions."""
    text = without(path.read_bytes(), *parsed(path)["patches"])
    start = text.index(b"excluded_tests = {")
    return text[:start] + text[text.index(b"\n}\n", start) + 4 :]
