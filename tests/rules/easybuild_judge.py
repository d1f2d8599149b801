"""What EasyBuild's own code holds against the files of an easyconfig. It runs apart, and downloads nothing."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tests.support import BIN, EB_SETTINGS, ROOT


def complaints(paths: Sequence[Path], prefix: Path, arch: str = "x86_64") -> list[dict[str, list[str]]]:
    """For each file: what stops the `build`, and what stops `eb --check-contrib` as a `contribution`."""
    environment = os.environ | EB_SETTINGS | {"PYTHONPATH": str(ROOT), "PATH": f"{BIN}:{os.environ['PATH']}"}
    command = [sys.executable, "-m", __name__, str(prefix), arch, *(str(path.absolute()) for path in paths)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def _set_up(prefix: str, arch: str) -> None:
    import platform

    from easybuild.framework import easyblock
    from easybuild.framework.easyconfig.constants import EASYCONFIG_CONSTANTS
    from easybuild.tools.options import set_up_configuration

    set_up_configuration(["--fetch", f"--prefix={prefix}", f"--tmpdir={prefix}"], silent=True)
    EASYCONFIG_CONSTANTS["ARCH"] = (arch, "")
    machine = platform.uname_result(*tuple(platform.uname())[:4], arch)
    platform.uname = lambda: machine
    easyblock.download_file = lambda *_, **__: None
    easyblock.derive_alt_pypi_url = lambda _: None


def _patch_complaints(block: Any, patches: list[Any], checksums: Any, first: int, is_extension: bool) -> list[str]:
    from easybuild.tools.build_log import EasyBuildError
    from easybuild.tools.filetools import verify_checksum

    found = []
    for index, patch in enumerate(patches, first):
        try:
            name = patch["name"]
            path = block.obtain_file(name, extension=is_extension, alt_location=patch.get("alt_location"))
            checksum = block.get_checksum_for(checksums, os.path.basename(name) if is_extension else name, index)
            if not verify_checksum(path, checksum):
                found.append(f"Checksum verification for {name} failed")
        except EasyBuildError as error:
            found.append(error.msg[:200])
    return found


def _judge(path: str) -> dict[str, list[str]]:
    """The fetch and checksum steps, less the sources."""
    from easybuild.framework.easyconfig.easyconfig import EasyConfig, get_easyblock_class
    from easybuild.tools.build_log import EasyBuildError
    from easybuild.tools.filetools import create_patch_info

    try:
        easyconfig = EasyConfig(path, validate=False)
        block = get_easyblock_class(easyconfig["easyblock"], name=easyconfig.name)(easyconfig)
        patches = list(map(create_patch_info, block.cfg["patches"] + block.cfg["postinstallpatches"]))
        build = _patch_complaints(block, patches, block.cfg["checksums"], len(block.cfg.get_ref("sources")), False)
        for extension in block.collect_exts_file_info(fetch_files=False, verify_checksums=False):
            build += _patch_complaints(block, extension.get("patches", []), extension.get("checksums"), 1, True)
        contribution = block.check_checksums()
    except EasyBuildError as error:
        return {"build": [error.msg[:200]], "contribution": []}
    block.close_log()
    return {"build": build, "contribution": contribution}


if __name__ == "__main__":
    _set_up(*sys.argv[1:3])
    print("\n" + json.dumps([_judge(path) for path in sys.argv[3:]]))
