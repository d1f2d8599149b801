"""An archive reads as the folder that it was made from."""

import os
import shutil
import tarfile
from pathlib import Path

import pytest

from ecgen.errors import EcgenError
from ecgen.patches import tarball
from ecgen.patches.layout import Layout
from ecgen.patches.source import Folder
from ecgen.patches.tarball import Tarball
from ecgen.software import KNOWN
from tests.helpers import sha, write

LAYOUT = Layout("kit")
FILES = {"setup.py": b"# setup\n", "lib/a.c": b"int a;\n" * 200_000, "third_party/x/b.c": b"", f"lib/{'n' * 120}": b"n"}


def packed(kind="gztar", has_top=True):
    for path, content in FILES.items():
        write(Path("all/kit-1.0", path), content)
    return Path(shutil.make_archive("kit", kind, "all" if has_top else "all/kit-1.0"))


def extracted(source):
    Path("out").mkdir()
    seen = {}
    source.extract(Path("out"), lambda name, _: seen.setdefault(name, bytearray()).extend)
    return {name.removeprefix("kit-1.0/"): content for name, content in seen.items()}


def contents(source):
    return {path: source.read(path) for path in source.files_in("")}


@pytest.mark.parametrize("has_top", [True, False])
@pytest.mark.parametrize("kind", ["tar", "gztar", "bztar", "xztar", "zip"])
def test_each_kind_of_archive(kind, has_top):
    source = Tarball(packed(kind, has_top), LAYOUT)
    assert (contents(source), source.sha256) == (FILES, sha(source.path))
    assert source.has_folder("lib") and not source.has_folder("li")
    assert extracted(source) == FILES
    assert contents(Folder(Path("out"), LAYOUT)) == FILES


def test_one_pass_serves_all_that_was_expected(monkeypatch):
    passes, read_archive = [], tarball.read_archive
    monkeypatch.setattr(tarball, "read_archive", lambda *arguments: passes.append(read_archive(*arguments)))
    source = Tarball(packed(), KNOWN.layout)
    source.expect(["b/third_party/x/b.c"])
    assert (contents(source), source.sha256, len(passes)) == (FILES, sha(source.path), 1)
    assert (contents(Tarball(source.path, KNOWN.layout)), len(passes)) == (FILES, 3)


@pytest.mark.parametrize("is_packed", [True, False])
def test_links_and_modes_are_kept_within_the_source(is_packed):
    top = write("all/kit-1.0/bin/run", "run").parent.parent
    (top / "bin/run").chmod(0o755)
    os.link(top / "bin/run", top / "again")
    (top / "tools").symlink_to("bin")
    (top / "outside").symlink_to("../..")
    write(top / "bin/.git/config", "[core]\n")
    archive = packed()
    source = Tarball(archive, LAYOUT) if is_packed else Folder(top, LAYOUT)
    assert source.read("tools/run") == source.read("again") == b"run"
    extracted(source)
    assert os.access("out/tools/run", os.X_OK) and Path("out/again").read_text() == "run"
    assert not os.path.lexists("out/outside") and not os.path.lexists("out/bin/.git")


@pytest.mark.parametrize("kind", ["gztar", "xztar", "zip"])
def test_a_download_that_was_cut_off(kind):
    path = packed(kind)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(EcgenError, match="cannot be read"):
        Tarball(path, LAYOUT).is_file("setup.py")


def test_a_link_that_no_file_system_can_hold():
    link = tarfile.TarInfo("link")
    link.type, link.pax_headers = tarfile.SYMTYPE, {"linkpath": "a\0b"}
    with tarfile.open("kit.tar", "w") as archive:
        archive.addfile(link)
    with pytest.raises(EcgenError, match="link is damaged"):
        extracted(Tarball(Path("kit.tar"), LAYOUT))
