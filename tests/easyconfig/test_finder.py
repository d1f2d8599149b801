"""Which of several files of one name EasyBuild takes."""

import random
from pathlib import Path

import pytest

from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.search_paths import Locator, PatchFinder
from tests.helpers import patch, sha, write
from tests.rules.easybuild_judge import complaints
from tests.rules.samples import PLACES, SUM, listing


def test_the_installed_patches_are_found_whatever_the_settings_say(monkeypatch):
    monkeypatch.setenv("EASYBUILD_ROBOT_PATHS", "site")
    name = "PyTorch-1.7.0_disable-dev-shm-test.patch"
    assert PatchFinder(Locator(), "PyTorch", []).read(name)
    assert PatchFinder(Locator("site"), "PyTorch", []).read(name) is None


def test_a_bare_name_is_found_behind_a_link():
    write("real/deep/a.eb", "")
    Path("robot").mkdir()
    Path("robot/linked").symlink_to("../real")
    assert Locator("robot").find("a.eb") == Path("robot/linked/deep/a.eb").absolute()


@pytest.mark.real
def test_the_copy_that_is_found_is_the_one_that_easybuild_takes(monkeypatch, tmp_path):
    monkeypatch.setenv("EASYBUILD_ROBOT_PATHS", "first:second")
    monkeypatch.setenv("EASYBUILD_SOURCEPATH", "sources")
    folders = [
        Path(root, software, inner)
        for root in ("here", "first", "second", "sources")
        for software in (".", "Kit", "k/Kit", "Other", "o/Other")
        for inner in (".", "extensions")
    ]
    chance, paths = random.Random(1), []
    for number in range(100):
        name = f"{number}.patch"
        for folder in ["sources", *chance.sample(folders, 8)]:
            patch(Path(folder, name), description=f"In {folder}\n\n")
        entry = chance.choice([name, {"name": name, "alt_location": "Other"}])
        path = listing(chance.choice(PLACES), "here", f"1.{number}", patches=[entry], checksums=[SUM, "HASH"])
        easyconfig = Easyconfig.read(path)
        (spec,) = [spec for section in (easyconfig, *easyconfig.parts) for spec in section.patches]
        found = next(PatchFinder(Locator(), "Kit", [path.parent]).copies(spec))
        paths.append(write(path, path.read_text().replace("HASH", sha(found))))
    assert [theirs for theirs in complaints(paths, tmp_path) if theirs["build"]] == []


def test_a_bare_name_means_the_patch_as_the_part_lists_it():
    wanted, own = patch("robot/o/Other/a.patch"), patch("robot/k/Kit/b.patch", "b.py")
    path = listing("extension", patches=[{"name": "a.patch", "alt_location": "Other"}, "b.patch"])
    finder = PatchFinder.of(Easyconfig.read(path).part("lib"), Locator("robot"), [])
    assert [finder.read("a.patch"), finder.read("b.patch")] == [wanted.read_bytes(), own.read_bytes()]
