"""An archive reads as the folder that it was made from."""

import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from ecgen.errors import EcgenError
from ecgen.patches import archive
from ecgen.patches.archive import Tarball
from ecgen.patches.source import Folder, Layout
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
    source.extract(Path("out"))
    return contents(Folder(Path("out"), LAYOUT))


def contents(source):
    return {path: source.read(path) for path in source.files_in("")}


@pytest.mark.parametrize("has_top", [True, False])
@pytest.mark.parametrize("kind", ["tar", "gztar", "bztar", "xztar", "zip"])
def test_each_kind_of_archive(kind, has_top):
    source = Tarball(packed(kind, has_top), LAYOUT)
    assert (contents(source), source.sha256) == (FILES, sha(source.path))
    assert source.has_folder("lib") and not source.has_folder("li")
    assert extracted(source) == FILES


def test_one_pass_serves_all_that_was_expected(monkeypatch):
    passes, members_of = [], archive.members_of
    monkeypatch.setattr(archive, "members_of", lambda path: passes.append(path) or members_of(path))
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


@pytest.mark.parametrize(
    "packing",
    [
        "ln kit/a.c kit/b.c; tar -P --transform='flags=rh;s,^,/,' -czf ../kit.tar.gz kit",
        "truncate -s 3M kit/data; echo end >> kit/data; tar --sparse -czf ../kit.tar.gz kit",
        "truncate -s 3M kit/data; echo end >> kit/data; tar --sparse --format=pax -czf ../kit.tar.gz kit",
        "ln -s a.c kit/b.c; ln -P kit/b.c kit/c.c; tar -czf ../kit.tar.gz kit",
        "chmod 0400 kit/a.c; tar --format=v7 -czf ../kit.tar.gz ./kit",
    ],
)
def test_it_holds_what_gnu_tar_unpacks(packing):
    write("packed/kit/a.c", "int a;\n")
    subprocess.run(["bash", "-ec", f"{packing}; tar -C .. -xzf ../kit.tar.gz"], cwd="packed", check=True)
    expected = contents(Folder(Path("kit"), LAYOUT))
    assert contents(Tarball(Path("kit.tar.gz"), LAYOUT)) == expected
    assert extracted(Tarball(Path("kit.tar.gz"), LAYOUT)) == expected


@pytest.mark.parametrize("spoil", [lambda rest: rest[:100], lambda rest: b"?" + rest[1:]], ids=["cut", "changed"])
def test_a_damaged_header_is_not_taken_for_the_end(spoil):
    path = packed("tar")
    with tarfile.open(path) as archive:
        start = archive.getmembers()[-1].offset
    path.write_bytes(path.read_bytes()[:start] + spoil(path.read_bytes()[start:]))
    with pytest.raises(EcgenError, match="damaged"):
        Tarball(path, LAYOUT).is_file("setup.py")
