"""The rules that need a source."""

import gzip
import io
import tarfile
from pathlib import Path

import pytest

from ecgen.progress import Progress
from tests.helpers import (
    easyconfig,
    excluding,
    patch,
    sha,
    source_tree,
    write,
)
from tests.rules.samples import PLACES, SUM, codes, findings, kit, listing

FILES = {"test/test_a.py": "a = 1\n", "test/test_ab.py": "", "test/helpers/test_c.py": "", "CMakeLists.txt": "a = 1\n"}


def as_tarball(folder):
    with tarfile.open("src.tar.gz", "w:gz") as archive:
        archive.add(folder, "pytorch-v2.5.0")
        for name in ("../escaped/test/run_test.py", "/../escaped/run_test.py"):
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    return "src.tar.gz"


@pytest.mark.parametrize("pack", [str, as_tarball], ids=["folder", "tarball"])
def test_with_a_source(ecgen, pack):
    patches = [patch("a.patch"), patch("again.patch", new="a = 3"), patch("sub.patch", "third_party/x/CMakeLists.txt")]
    path = easyconfig(excluding("test_a", "doctests", "helpers/test_c", "test_ba"), patches=patches)
    assert findings(ecgen, path, "--source", pack(source_tree(FILES))) == [
        ("patch-fails", "error", "again.patch does not apply: test/test_a.py: Hunk #1 FAILED at 1"),
        ("source-unverified", "warning", "sub.patch is not verified: this source lacks third_party/x/CMakeLists.txt"),
        ("exclusion-prefix", "warning", "excluding test_a also drops test_ab"),
        ("suite-unknown", "error", "run_test.py knows no suite helpers/test_c (nearest: test_a)"),
        ("suite-unknown", "error", "run_test.py knows no suite test_ba (nearest: test_a, test_ab, doctests)"),
    ]
    assert Path("src/test/test_a.py").read_text() == "a = 1\n"
    assert not Path("../escaped").exists()


def test_a_tarball_is_read_once_for_many_files(ecgen, monkeypatch):
    passes, reading = [], Progress.reading
    monkeypatch.setattr(Progress, "reading", lambda self, path: passes.append(path) or reading(self, path))
    easyconfig(patches=[patch()]), easyconfig(toolchain="foss/2024a", patches=[patch("c.patch", "CMakeLists.txt")])
    assert findings(ecgen, ".", "--source", as_tarball(source_tree(FILES))) == []
    assert len(passes) == 1


def test_the_downloaded_tarball_is_the_default_if_it_is_readable(ecgen, monkeypatch):
    monkeypatch.setenv("EASYBUILD_SOURCEPATH", "sources")
    path, tarball = easyconfig(excluding("test_gone")), write("sources/p/PyTorch/pytorch-v2.5.0.tar.gz", "a stub")
    assert codes(ecgen, path) == ["warning source-unverified"]
    assert "cannot be read as a tarball" in ecgen.refuses("check", path, "--source", tarball)
    Path(as_tarball(source_tree(FILES))).replace(tarball)
    ecgen("check", path, status=1)


def test_a_source_of_another_version(ecgen):
    ((code, severity, message),) = findings(
        ecgen, easyconfig(excluding("test_gone")), "--source", source_tree(FILES, "2.6.0a0")
    )
    assert (code, severity) == ("source-unverified", "warning")
    assert "PyTorch 2.6, not 2.5.0" in message


def test_a_missing_submodule_is_reported_once(ecgen):
    path = easyconfig(patches=[patch(f"{name}.patch", f"third_party/x/{name}.c") for name in "ab"])
    ((_, _, message),) = findings(ecgen, path, "--source", source_tree(FILES))
    assert message == "a.patch, b.patch are not verified: this source lacks third_party/"


def patched(place, *entries, **options):
    names = [entry if isinstance(entry, str) else entry[0] for entry in entries]
    sums = [sha(name) if Path(name).exists() else SUM for name in names]
    checksums = [SUM] * len(options.get("sources", [1])) + sums
    return listing(place, patches=list(entries), checksums=checksums, **options)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("folder", ["lib-2.0", "src"])
def test_the_patches_of_any_software_are_tried(ecgen, place, folder):
    write(f"{folder}/main.c", "a = 1\n")
    path = patched(place, patch("a.patch", "main.c").name, patch("b.patch", "main.c", new="a = 3").name)
    ((code, _, message),) = findings(ecgen, path, "--source", folder)
    assert code == "patch-fails"
    assert "b.patch does not apply" in message


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("folder", ["lib-2.1", "other-9.9"])
def test_a_source_that_fits_nothing_is_not_used(ecgen, place, folder):
    write(f"{folder}/main.c", "")
    ((code, _, message),) = findings(ecgen, patched(place, patch().name), "--source", folder)
    assert code == "source-unverified"
    assert f"is of {folder.replace('-', ' ')}, not of" in message


def test_the_metadata_tells_whose_source_it_is(ecgen):
    write("src/PKG-INFO", "Name: My_Lib\nVersion: 2.0\n")
    options = {"patches": ["fix.patch"], "checksums": [SUM, sha(patch())]}
    path = kit(f"exts_list = [\n('other', '2.0', {options}),\n('my-lib', '2.0', {options})]", "Bundle")
    assert [message.split(": ")[0] for _, _, message in findings(ecgen, path, "--source", "src")] == [
        "the patches of other are not verified",
        "extension my-lib",
    ]


@pytest.mark.parametrize(("start_dir", "level"), [("", 0), ("lib-2.0", 1), ("%(name)s-%(version)s/src", 2)])
def test_a_component_is_patched_in_its_start_dir(ecgen, start_dir, level):
    write("lib-2.0/src/main.c", "a = 1\n")
    write("fix.patch", patch(file="src/main.c").read_text().replace(" a/", " lib-2.0/").replace(" b/", " lib-2.0/"))
    assert codes(ecgen, patched("component", ("fix.patch", level), start_dir=start_dir), "--source", "lib-2.0") == []
    wrong = patched("component", ("fix.patch", level + 1), start_dir=start_dir)
    assert codes(ecgen, wrong, "--source", "lib-2.0") == ["error patch-fails"]


def test_a_packed_patch_is_tried(ecgen):
    write("src/test/test_a.py", "b = 1\n")
    path = patched("top", write("fix.patch.gz", gzip.compress(patch().read_bytes())).name)
    assert codes(ecgen, path, "--source", "src") == ["error patch-fails"]


@pytest.mark.parametrize(
    ("before", "options", "cause"),
    [
        ([], {"sources": ["lib-2.0.tar.gz", "more.tgz"]}, "may be in one of the others"),
        (["https://example.org/a.patch"], {}, "may need https://example.org/a.patch"),
        ([("test_a.py", "test")], {}, "which is copied into the source"),
    ],
)
def test_a_failure_that_the_build_may_not_have_is_no_error(ecgen, before, options, cause):
    write("src/main.c", ""), write("test_a.py", "a = 1\n")
    found = findings(ecgen, patched("top", *before, patch().name, **options), "--source", "src")
    assert {severity for _, severity, _ in found} == {"warning"}
    assert cause in found[-1][2]


def test_patches_that_are_not_applied_to_the_source_are_named(ecgen):
    write("src/main.c", "")
    options = {"patches": [("a.patch", "../beside")], "postinstallpatches": ["b.patch"]}
    path = listing(**options, checksums=[SUM, sha(patch("a.patch")), sha(patch("b.patch", "b.py"))])
    assert codes(ecgen, path, "--source", "src") == ["warning source-unverified"] * 2
