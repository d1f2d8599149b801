"""A site's copy across two real releases of EasyBuild."""

import tarfile
from pathlib import Path

import pytest

from ecgen.easyconfig.edits import is_same_value
from ecgen.easyconfig.model import Easyconfig
from tests.helpers import patch, write
from tests.support import PYTORCH, sdist

pytestmark = pytest.mark.real
NAME = "PyTorch-2.9.1-foss-2024a.eb"


def test_a_changed_copy_from_5_2_1_is_brought_to_the_installed_release(ecgen, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("5.2.1")
    write(prefix / "bin" / "eb", "")
    old = prefix / "easybuild/easyconfigs/p/PyTorch"
    with tarfile.open(sdist("easybuild-easyconfigs", "5.2.1")) as archive:
        for member in archive:
            if member.isfile() and "/easyconfigs/p/PyTorch/" in member.name:
                write(old / Path(member.name).name, archive.extractfile(member).read())
    own = [
        "--patch",
        patch("site.patch"),
        "--exclude",
        "test_site",
        "--env",
        "SITE=1",
        "--parameter",
        "max_failed_tests=99",
    ]
    ecgen("add", old / NAME, *own, "--reason", "For our cluster", "--robot-paths", old)

    result = ecgen.one("sync", NAME)

    assert result["suggestions"] == [] and "# For our cluster" in Path(NAME).read_text()
    assert [finding for finding in ecgen.json("check", NAME)["findings"] if finding["severity"] == "error"] == []
    copy = Easyconfig.read(Path(NAME))
    assert copy.excludes("test_site") and copy.environment("test")["SITE"] == "1"
    assert copy.values["max_failed_tests"] == 99 and "site.patch" in copy.values["patches"]
    upstream = Easyconfig.read(PYTORCH / NAME)
    assert upstream.patches != Easyconfig.read(old / NAME).patches
    ecgen("remove", NAME, "--patch", "site.patch", "--exclude", "test_site", "--env", "SITE")
    wanted = upstream.values | {"max_failed_tests": 99}
    assert is_same_value(sorted(Easyconfig.read(Path(NAME)).values.items()), sorted(wanted.items()))
