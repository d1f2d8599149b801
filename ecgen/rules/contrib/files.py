"""The name, place and mode of the file."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from ecgen.easyconfig.model import MAX_BYTES, Easyconfig
from ecgen.easyconfig.search_paths import EASYCONFIGS, letter_of, usual_folder
from ecgen.files import read_bytes
from ecgen.rules.contrib.upstream import TESTS, Upstream, find_upstream_checkout
from ecgen.rules.inputs import Fault, error
from ecgen.text import natural


def check_name(easyconfig: Easyconfig, _: Upstream) -> Iterator[Fault]:
    expected = easyconfig.file_name
    if "%(" in expected:
        yield Fault(None, f"the name of the file is not checked: ecgen cannot fill in {expected}")
    elif easyconfig.path.name != expected:
        yield error(easyconfig.line_of("versionsuffix"), f"by its content, the file must be named {expected}")


def check_folder(easyconfig: Easyconfig, _: Upstream) -> Iterator[Fault]:
    """Outside a tree of easyconfigs any folder will do, since `eb --new-pr` puts the file in its place."""
    folder = Path(os.path.abspath(easyconfig.path)).parent
    trees = (parent for parent in (folder, *folder.parents) if parent.parts[-2:] == EASYCONFIGS.parts)
    top = find_upstream_checkout(easyconfig.path) or next((tree.parent.parent for tree in trees), None)
    if top and folder != usual_folder(top, easyconfig.name):
        yield error(None, f"the file belongs in {usual_folder(Path(), easyconfig.name)}")


def check_name_clash(easyconfig: Easyconfig, upstream: Upstream) -> Iterator[Fault]:
    name = easyconfig.name
    letters = filter(os.path.isdir, (root / letter_of(name) for root in upstream.roots))
    others = {other for letter in letters for other in os.listdir(letter) if other.lower() == name.lower()}
    for other in sorted(others - {name}):
        yield error(easyconfig.line_of("name"), f"{name} differs from {other} only in case")


def check_mode(easyconfig: Easyconfig, upstream: Upstream) -> Iterator[Fault]:
    """Of a file's mode, git keeps only whether its owner may execute it."""
    is_executable = easyconfig.path.stat().st_mode & stat.S_IXUSR
    if is_executable and not upstream.contribution.locator.is_installed(easyconfig.path):
        yield error(None, "the file is executable; run chmod -x on it")


def check_newest_easybuild(easyconfig: Easyconfig, upstream: Upstream) -> Iterator[Fault]:
    """A test names the file that `eb --install-latest-eb-release` takes."""
    if easyconfig.name != "EasyBuild" or upstream.tests is None:
        return
    named = re.findall(rb"'EasyBuild-([0-9.]+)\.eb'", read_bytes(upstream.tests, MAX_BYTES))
    if named and natural(easyconfig.version) > max(natural(version.decode()) for version in named):
        yield error(easyconfig.line_of("version"), f"{TESTS} must name this file as the latest release")


RULES = {
    "file-name": check_name,
    "file-folder": check_folder,
    "name-clash": check_name_clash,
    "file-mode": check_mode,
    "easybuild-release": check_newest_easybuild,
}
