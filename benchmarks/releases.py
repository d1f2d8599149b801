"""Earlier releases of EasyBuild's easyconfigs, from PyPI."""

from __future__ import annotations

import subprocess
import sys
import tarfile
from pathlib import Path

from tests.support import CACHE


def unpacked(release: str, scratch: Path) -> Path:
    """The easyconfigs of PyTorch in a release, with their patches, and the names of all the others."""
    folder = CACHE / "releases" / release
    if not any(folder.glob("*.tar.gz")):
        download = ["pip", "download", "--quiet", "--no-deps", "--dest", folder, f"easybuild-easyconfigs=={release}"]
        subprocess.run([sys.executable, "-m", *download], check=True)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        for member in archive:
            name = member.name.partition("/easybuild/easyconfigs/")[2]
            if member.isfile() and name.startswith(("p/PyTorch/", "f/foss", "i/intel/")):
                _write(scratch / release / name, archive.extractfile(member).read())
            elif member.isfile() and name.endswith(".eb") and not name.startswith("__"):
                _write(scratch / release / name, b"")
    return scratch / release


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
