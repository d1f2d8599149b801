"""A patch applies for ecgen if, and only if, it does for EasyBuild."""

import gzip
import os
import random
import re
import shutil
from pathlib import Path

import pytest

from ecgen.patches.apply import PatchedSource
from ecgen.patches.diff import Patch, encode
from ecgen.patches.source import Folder, Layout, is_inside
from ecgen.software import KNOWN
from tests.helpers import write
from tests.support import EASYCONFIGS

ROUNDS = int(os.environ.get("ECGEN_PATCH_ROUNDS", "60"))
TEXT = "".join(f"line {number}\n" for number in range(1, 21))
HUNK = "@@ -1,3 +1,3 @@\n line 1\n-line 2\n+two\n line 3\n"
GOOD = "--- a/lib/a.c\n+++ b/lib/a.c\n" + HUNK
CREATE = "--- /dev/null\n+++ b/{}\n@@ -0,0 +1 @@\n+new\n"
CONTEXT = "*** a/lib/a.c\n--- b/lib/a.c\n***************\n*** 2 ****\n! {}\n--- 2 ----\n! two\n"
GIT = "diff --git a/lib/a.c b/lib/{}\n"


@pytest.fixture
def easybuild(apply_patch):
    """EasyBuild's own apply_patch, on a copy of src/. Gives the files afterwards, or None if it fails."""
    from easybuild.tools.build_log import EasyBuildError

    def apply(content, level=None, options=None):
        shutil.rmtree("build", ignore_errors=True)
        shutil.copytree("src", "build", symlinks=True)
        try:
            apply_patch(str(write("a.patch", content)), "build", level=level, options=options)
        except EasyBuildError:
            return None
        paths = (path for path in Path("build").rglob("*") if path.is_file() and path.suffix != ".orig")
        return {str(path.relative_to("build")): path.read_bytes() for path in paths}

    return apply


def source(layout=None):
    return PatchedSource(Folder(Path("src"), layout or Layout("example")))


def ours(content, level=None, options=""):
    tree = source()
    result = tree.apply(Patch.parse(content), level, options=options)
    assert not result.doubt and not result.unverified
    if result.problem:
        return None
    return {path: tree.read(path) for path in tree.files_in("") if not path.endswith(".orig")}


SHAPES = {
    "plain": (GOOD, None, "", True),
    "no diff": ("Words\n", None, "", False),
    "no diff, with a level": ("Words\n", 1, "", False),
    "empty, with a level": ("", 1, "", True),
    "malformed second hunk": (GOOD + "@@ -9,1 +9,x @@\n-line 9\n+nine\n", None, "", False),
    "cut within a line": (GOOD.replace("3 +1,3", "2 +1,2").removesuffix("\n line 3\n"), None, "", False),
    "indented": (re.sub(r"(?m)^(?=.)", "  ", GOOD), None, "", True),
    "only a new file": (CREATE.format("lib/b.c"), None, "", False),
    "a new file, with a level": (CREATE.format("lib/b.c"), 1, "", True),
    "level too deep": (CREATE.format("lib/b.c"), 5, "", False),
    "creates a file that exists": (CREATE.format("lib/a.c"), 1, "", False),
    "creates a folder that exists": (CREATE.format("lib"), 1, "", False),
    "creates a file within a file": (CREATE.format("lib/a.c/b"), 1, "", False),
    "deletes too little": ("--- a/lib/a.c\n+++ /dev/null\n@@ -1 +0,0 @@\n-line 1\n", 1, "", False),
    "context diff": (CONTEXT.format("line 2"), 1, "", True),
    "context diff, no level": (CONTEXT.format("line 2"), None, "", False),
    "context diff that does not fit": (CONTEXT.format("other"), 1, "", False),
    "rename": (GIT.format("b.c") + "similarity index 100%\nrename from lib/a.c\nrename to lib/b.c\n", 1, "", True),
    "mode": (GIT.format("a.c") + "old mode 100644\nnew mode 100755\n", 1, "", True),
    "binary": (GIT.format("a.c") + "index 1234567..89abcde 100644\nGIT binary patch\nliteral 0\n", 1, "", False),
    "CRLF patch": (GOOD.replace("\n", "\r\n"), None, "", True),
    "CRLF patch and file": (GOOD.replace("a.c", "dos.c").replace("\n", "\r\n"), None, "", False),
    "CRLF with --binary": (GOOD.replace("a.c\n", "dos.c\t1\n").replace("\n", "\r\n"), None, "--binary", True),
    "blank in the name": (GOOD.replace("a.c\n", "a b.c\t1\n"), 1, "", True),
    "quoted name": ('--- "a/lib/a\\040b.c"\n+++ "b/lib/a\\040b.c"\n' + HUNK, 1, "", True),
    "only the old name exists": (GOOD.replace("b/lib/a.c", "b/lib/a.c.new"), 1, "", True),
    "a link": (GOOD.replace("a.c", "link.c"), None, "", False),
    "the same file twice": (GOOD + GOOD, None, "", False),
    "other white space": (GOOD.replace("-line 2", "-line  2"), None, "-l", True),
    "no fuzz allowed": (GOOD.replace(" line 3", " other"), None, "-F 0", False),
    "a name that leads out": (CREATE.format("../out"), 1, "", False),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_is_judged_as_easybuild_does(easybuild, shape):
    text, level, options, applies = SHAPES[shape]
    write("src/lib/a.c", TEXT), write("src/lib/a b.c", TEXT), write("src/lib/dos.c", TEXT.replace("\n", "\r\n"))
    if shape == "a link":
        Path("src/lib/link.c").symlink_to("a.c")
    expected = easybuild(text, level, options)
    assert (expected is not None) == applies
    assert ours(text.encode(), level, options) == expected


def lay_out_old_files(patch, chance):
    """Files that hold what the hunks expect, now and then a little changed."""
    shutil.rmtree("src", ignore_errors=True)
    write("src/README", "")
    for diff in patch.files:
        lines = []
        for hunk in diff.hunks:
            lines += [f"filler {at}" for at in range(len(lines), min(hunk.start, len(lines) + 50))] + hunk.old
        if lines and chance.random() < 0.15:
            lines[chance.randrange(len(lines))] = "changed"
        if lines and is_inside(diff.likely_path):
            write(Path("src", diff.likely_path), encode("\n".join(lines) + "\n"))


def mutate(content, chance):
    lines = content.splitlines(keepends=True)
    marked = [at for at, line in enumerate(lines) if line.startswith((b"--- ", b"+++ ", b"@@", b"diff "))]
    at = chance.choice(marked) if marked and chance.random() < 0.4 else chance.randrange(len(lines))
    line = lines[at]
    lines[at] = chance.choice(
        [
            b"",
            line * 2,
            line[1:],
            b" " + line,
            line.rstrip(),
            b"\n" + line,
            line.replace(b"/", b"/x/", 1),
            line.replace(b"\n", b"\r\n"),
            re.sub(rb"[0-9]", b"%d" % chance.randrange(10), line),
            line.replace(b",", b"x"),
        ]
    )
    text = b"".join(lines)
    return chance.choice([text] * 8 + [text[: chance.randrange(len(text) + 1)], text.replace(b"\n", b"\r\n"), text * 2])


def test_mutated_real_patches_are_judged_as_easybuild_does(easybuild):
    chance = random.Random(1)
    paths = [path for path in sorted(EASYCONFIGS.glob("*/*/*.patch")) if 0 < path.stat().st_size < 6000]
    outcomes = set()
    for path in chance.choices(paths, k=ROUNDS):
        lay_out_old_files(Patch.parse(path.read_bytes()), chance)
        content, level = mutate(path.read_bytes(), chance), chance.choice([None, None, None, None, 0, 1, 1, 2])
        if not source().attempt(Patch.parse(content), level).doubt:
            expected = easybuild(content, level)
            assert ours(content, level) == expected, (path.name, level)
            outcomes.add(expected is None)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("content", "stated", "cause"),
    [
        (gzip.compress(GOOD.encode()), {}, "compressed"),
        (GOOD.encode(), {"options": "-o elsewhere"}, "the option -o"),
        (GOOD.encode(), {"subdir": ".."}, "not within this source"),
        (GOOD.encode() + b"Index: b/lib/a.c\n2c\ntwo\n.\n", {}, "ed script"),
    ],
    ids=["compressed", "option", "folder", "ed"],
)
def test_what_is_not_tried_is_said(content, stated, cause):
    write("src/lib/a.c", TEXT)
    result = source().attempt(Patch.parse(content), **stated)
    assert cause in result.doubt and not result.problem and not result.changed


@pytest.mark.parametrize(
    ("subdir", "problem"), [("lib", None), ("src/lib", None), ("doc", "the folder doc does not exist")]
)
def test_a_folder_to_apply_in(subdir, problem):
    write("src/lib/a.c", TEXT)
    assert source().attempt(Patch.parse(GOOD.replace("lib/", "").encode()), subdir=subdir).problem == problem


def test_a_missing_submodule_excuses_only_its_own_files():
    write("src/setup.py", ""), write("src/lib/a.c", TEXT), write("src/CMakeLists.txt", TEXT)
    vendored = GOOD.replace("lib/a.c", "third_party/x/CMakeLists.txt")

    def attempt(text):
        return source(KNOWN.layout).attempt(Patch.parse(text.encode()))

    result = attempt(vendored + GOOD)
    assert (result.problem, result.unverified) == (None, ["third_party/x/CMakeLists.txt"])
    assert list(result.changed) == ["lib/a.c"]
    assert attempt(vendored + GOOD.replace("-line 2", "-other")).problem == "lib/a.c: Hunk #1 FAILED at 1"
    assert attempt(vendored + GOOD.replace("a.c", "b.c")).problem == "lib/b.c does not exist"
    assert "malformed" in attempt(vendored.replace(" line 3", "line 3")).problem
