"""Properties of the patch parser, writer and porter. Seeded and quick; `make fuzz` runs them on many new examples."""

import io
import tarfile
import zipfile
from contextlib import suppress
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from ecgen.errors import EcgenError
from ecgen.patches.apply import PatchedSource, try_hunks
from ecgen.patches.archive import members_of
from ecgen.patches.diff import Patch, encode, ignored_change, prose_of, unified_diff
from ecgen.patches.outline import parse_python
from ecgen.patches.port import Porter
from ecgen.patches.source import Folder
from ecgen.software import KNOWN
from ecgen.workspace.siblings import patch_facts
from tests.helpers import write
from tests.patches.test_porting import OLD, SKIP, TOLERANCE
from tests.strategies import mutated
from tests.support import PYTORCH


@given(mutated([path.read_bytes() for path in sorted(PYTORCH.glob("*.patch"))[::6] if path.stat().st_size < 3000]))
def test_any_text_is_read_as_a_patch(content):
    patch = Patch.parse(content)
    assert all(line[0] in " +-" for diff in patch.files for hunk in diff.hunks for line in hunk.lines)
    assert len(patch_facts(content).files) <= len(patch.files)
    assert not Patch.parse(encode(prose_of(patch))).files or ignored_change(patch) or not patch.is_plain


LINES = st.lists(st.sampled_from(["a\n", "b\n", "\n", "-- c\n", "++ d\n", "@@ e\n", "é\f\n"]), max_size=15).map("".join)


@given(LINES, LINES, st.sampled_from(["", "z"]))
def test_gnu_patch_makes_of_a_written_diff_what_it_was_written_from(before, after, ending):
    before, after = f"x\n{before}".encode(), f"x\n{after}{ending}".encode()
    diffs = Patch.parse(unified_diff("a.py", before, after).encode()).files
    assert (try_hunks(diffs[0], "a.py", before, ["--fuzz=0"]).after if diffs else before) == after


@given(st.sampled_from([SKIP, TOLERANCE]), mutated([OLD.encode()]))
def test_a_port_applies_without_fuzz_and_parses(fixed, source):
    write("src/setup.py", ""), write("src/test/test_ops.py", source)
    tree = PatchedSource(Folder(Path("src"), KNOWN.layout))
    trial = tree.attempt(Patch.parse(unified_diff("test/test_ops.py", OLD.encode(), fixed.encode()).encode()))
    judgement = Porter(tree).judge("a.patch", trial, None)
    if judgement.verdict == "ported" and parse_python(source) and b"\r" not in source:
        (file,) = tree.attempt(Patch.parse(judgement.diff.encode(errors="surrogateescape")), options="--fuzz=0").files
        assert parse_python(file.after)


def tar_of(names, form):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=form, pax_headers={"comment": "x"}) as archive:
        for at, name in enumerate(names):
            info = tarfile.TarInfo(name)
            info.type = (tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.DIRTYPE, tarfile.LNKTYPE)[at % 4]
            info.linkname = names[0][-100:] * (1 + (form != tarfile.USTAR_FORMAT)) if at % 2 else ""
            info.size = 0 if at % 4 else 7 * len(name)
            with suppress(ValueError):  # too long for ustar
                archive.addfile(info, io.BytesIO(name.encode(errors="replace") * 7))
    return stream.getvalue()


def members(content, ending=".tar"):
    return [(member.name, b"".join(member.chunks), member.link) for member in members_of(write(f"a{ending}", content))]


NAMES = st.lists(st.text("ab é=\n\udcff", min_size=1, max_size=60), min_size=1, max_size=4).map("/".join)
FORMS = (tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT)


@given(st.lists(NAMES, max_size=6), st.sampled_from(FORMS))
def test_a_tar_archive_is_read_forwards_as_it_is_at_random(names, form):
    content = tar_of(["first", *names], form)
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        expected = [(it.name, archive.extractfile(it).read() if it.isfile() else b"", it.linkname) for it in archive]
    assert members(content) == expected


def zip_of(name):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo(name), "text " * 20, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


@given(mutated([zip_of("a/b"), *(tar_of(["a/" * 60 + "b", "c"], form)[:4096] for form in FORMS)]))
def test_a_damaged_archive_is_read_or_refused(content):
    with suppress(EcgenError):
        assert len(members(content, ".zip" if content.startswith(b"PK") else ".tar")) <= 2
