"""The porter on any software. A case is a path, the old file, the patch's edits and the source's edits."""

from pathlib import Path

import pytest

from ecgen.patches.apply import PatchedSource
from ecgen.patches.diff import Patch, unified_diff
from ecgen.patches.port import Porter, blocks
from ecgen.patches.port.tokens import Rewrite
from ecgen.patches.source import Folder, Layout
from tests.helpers import write

C = """#include <stdio.h>

static int open_file(const char *name) {
    int flags = O_RDONLY | O_CLOEXEC;
    log_call("open", name);
    int handle = open(name, flags);
    check_result(handle, "cannot open");
    count_open += 1;
    return handle;
}

static int sum_all(int *values, int size) {
    int total = 0;
    lock_table(values);
    for (int at = 0; at < size; at++) total += values[at];
    return total;
}
"""
PY = """import os
import unittest

SKIPS = {
    "first_case": "it is slow",
    "second_case": "it needs a network",
}


class TestOps(unittest.TestCase):
    @unittest.expectedFailure
    def test_add(self):
        first = self.make("add", size=10)
        self.prepare(first, eager=True)
        self.check(first, self.expected("add"), names=("a", "b"), atol=1e-5)
        if os.name in ("nt", "java", "other", "more", "most") and first.is_large and not first.is_sparse:
            self.shrink(first, factor=2, keep=("rows", "columns"), check=False)
        self.cleanup(first)

    def test_mul(self):
        second = self.make("mul", size=30)
        self.install("cmake==3.20.1", "ninja")
        self.verify(second)

    def test_sub(self):
        kind = self.kind_of_machine(lower=True)
        if kind in ('a', 'b', 'c', 'd', 'e'):
            self.undo(all=True)
        else:
            self.redo(kind, times=3)
"""
BRANCHES = PY[PY.index("        kind = ") :]
SHRINK = PY[PY.index("        if os.name") : PY.index("        self.cleanup")]
MUL = PY[PY.index("    def test_mul") : PY.index("    def test_sub")]
# These make GNU patch reject the hunks nearby.
C_CHURN = [('"open", name', '"open", name, 1'), ('"cannot open"', '"cannot open it"')]
PY_CHURN = [
    ("size=10", "size=20"),
    ("eager=True", "eager=False"),
    ("size=30", "size=40"),
    ("(first)\n", "(first, 1)\n"),
]
LOCK = ("    int handle", "    lock_table(values);\n    int handle")


def edited(text, edits):
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return text


def judge(path, old, fixed, files, with_old_source=True, more=""):
    """The judgement, and the source with what is left of the patch."""
    write(Path("old", path), old), write("new/README", "")
    for name, text in files.items():
        write(Path("new", name), text)
    before, tree = (PatchedSource(Folder(Path(name), Layout("kit"))) for name in ("old", "new"))
    patch = Patch.parse((unified_diff(path, old.encode(), fixed.encode()) + more).encode())
    trial = tree.attempt(patch)
    judgement = Porter(tree, "1.2.3", "1.3.0").judge("a.patch", trial, before.apply(patch) if with_old_source else None)
    if judgement.verdict in ("kept", "ported"):
        assert not tree.apply(Patch.parse(judgement.diff.encode()) if judgement.diff else patch).problem
    return judgement, tree


PORTS = {
    "C line": ("a.c", C, [("open(name, flags)", "open64(name, flags)")], C_CHURN),
    "C insertion, whose like stands elsewhere": ("a.c", C, [LOCK], [C_CHURN[0]]),
    "one more flag": ("a.c", C, [("at = 0", "at = 0, step = 1")], [("+= values[at]", "+= 2 * values[at]")]),
    "CRLF": ("a.c", C.replace("\n", "\r\n"), [("open(name, flags)", "open64(name, flags)")], C_CHURN),
    "argument in a changed line": ("a.py", PY, [("atol=1e-5", "atol=1e-3")], [('"b"), a', '"b", "c"), a')]),
    "pin of another version": ("a.py", PY, [("cmake==3.20.1", "cmake")], [("3.20.1", "3.25")]),
    "statement that is all but the same": ("a.py", PY, [(SHRINK, "")], [('"java", ', "")]),
    "statement": (
        "a.py",
        PY,
        [("        self.check", "        self.wait()\n        self.check")],
        PY_CHURN,
    ),
    "new lines that are a part of the old": (
        "a.py",
        PY,
        [(BRANCHES, "        self.undo(all=True)\n")],
        [("'d', ", "")],
    ),
    "test with another body": ("a.py", PY, [(MUL, "")], [("size=30", "size=40")]),
}


@pytest.mark.parametrize("with_old_source", [True, False])
@pytest.mark.parametrize("case", PORTS)
def test_a_port_has_both_edits(case, with_old_source):
    path, old, ours, theirs = PORTS[case]
    fixed = edited(old, ours)
    judgement, tree = judge(path, old, fixed, {path: edited(old, theirs)}, with_old_source)
    expected = edited(fixed, [edit for edit in theirs if edit[0] in fixed])
    assert (judgement.verdict, judgement.detail) == ("ported", "")
    assert tree.read(path).decode().rstrip() == expected.rstrip()


def test_an_item_goes_into_its_table():
    fixed = PY.replace('    "second', '    "new_case": "it hangs",\n    "second')
    new = PY.replace("first_case", "one").replace("second_case", "two").replace("slow", "x").replace("network", "y")
    judgement, tree = judge("a.py", PY, fixed, {"a.py": new})
    assert judgement.verdict == "ported" and b'SKIPS = {\n    "new_case": "it hangs",\n' in tree.read("a.py")


CONFLICTS = {
    "both change a number": ("a.py", PY, [("atol=1e-5", "atol=1e-3")], [("atol=1e-5", "atol=1e-4")]),
    "both change a pin": ("a.py", PY, [("3.20.1", "3.21")], [("3.20.1", "3.25")]),
    "both add an argument": ("a.py", PY, [("1e-5)", "1e-5, rtol=1)")], [("names=", "rtol=2, names=")]),
    "a statement that does more now": ("a.py", PY, [(SHRINK, "")], [("check=False", "check=other")]),
    "both change a C line": ("a.c", C, [("open(name, f", "open64(name, f")], [("name, flags)", "name, flags, 0)")]),
    "a name is changed": (
        "a.c",
        C,
        [("    count_open", "    use(flags);\n    count_open")],
        [("flags", "mode"), *C_CHURN, ("+= 1", "+= 2")],
    ),
    "a renamed test": (
        "a.py",
        PY,
        [("verify(second)", "verify(second, 2)")],
        [("test_mul", "test_mul_2d"), ("verify", "try_")],
    ),
    "an interpreter": (
        "a.py",
        "#!/bin/python\n" + PY,
        [("/bin/python", "/bin/env python")],
        [("/bin/python", "/bin/py")],
    ),
    "only a comment": ("a.py", "# cython: a=1\n" + PY, [("a=1", "a=2")], [("a=1", "b=1")]),
    "a name less in an import": ("a.py", "from x import a, b\n" + PY, [("a, b\n", "a\n")], [("a, b\n", "a, b, c\n")]),
}


@pytest.mark.parametrize("with_old_source", [True, False])
@pytest.mark.parametrize("case", CONFLICTS)
def test_a_doubt_is_a_conflict(case, with_old_source):
    path, old, ours, theirs = CONFLICTS[case]
    assert judge(path, old, edited(old, ours), {path: edited(old, theirs)}, with_old_source)[0].verdict == "conflict"


@pytest.mark.parametrize(
    "edit", [LOCK, ("    int handle = open(name, flags);\n", ""), ("open(name, f", "open64(name, f")]
)
def test_upstream_amid_other_changes(edit):
    fixed = edited(C, [edit])
    new = edited(fixed, [("O_CLOEXEC", "O_SYNC"), ("+= 1", "+= 2")])
    assert judge("a.c", C, fixed, {"a.c": new})[0].verdict == "upstream"


@pytest.mark.parametrize(
    ("files", "verdict"),
    [({"src/lib/a.c": C}, "ported"), ({"lib/b.cpp": C}, "conflict"), ({"x/a.c": "int a;\n"}, "conflict"), ({}, "gone")],
    ids=["moved", "renamed", "a namesake", "gone"],
)
def test_a_file_that_is_not_where_it_was(files, verdict):
    assert judge("lib/a.c", C, edited(C, [LOCK]), files)[0].verdict == verdict


@pytest.mark.parametrize(
    ("line", "verdict", "after"),
    [
        ('__version__ = "1.2.3"', "ported", '__version__ = "1.3.0"'),
        ('LIBRARY = "kit-1.2.3/lib"', "conflict", "import unittest"),
        ("# broken since version 1.2.3", "kept", "1.2.3"),
        ('version = "1.2.34"', "kept", "1.2.34"),
    ],
)
def test_a_patch_that_writes_the_version(line, verdict, after):
    judgement, tree = judge("a.py", PY, PY.replace("SKIPS", f"{line}\nSKIPS"), {"a.py": PY})
    assert judgement.verdict == verdict and after.encode() in tree.read("a.py")


def test_no_port_loses_a_change_of_mode():
    mode = "diff --git a/README b/README\nold mode 100644\nnew mode 100755\n"
    path, old, ours, theirs = PORTS["C line"]
    assert judge(path, old, edited(old, ours), {path: edited(old, theirs)}, more=mode)[0].verdict == "conflict"


@pytest.mark.parametrize(
    "mistake",
    [
        Rewrite(12, 12, ["    lock_table(values);"]),
        Rewrite(5, 6, ["    lock_table(values);"]),
        Rewrite(5, 5, ["    x();"]),
    ],
    ids=["another place", "a line is lost", "another edit"],
)
def test_the_second_reader_stops_a_porter_that_errs(monkeypatch, mistake):
    monkeypatch.setattr(blocks, "refresh", lambda *_: mistake)
    path, old, ours, theirs = PORTS["C insertion, whose like stands elsewhere"]
    assert judge(path, old, edited(old, ours), {path: edited(old, theirs)})[0].verdict == "conflict"


def test_the_excerpt_goes_by_the_context_and_shows_nothing_that_is_unrelated():
    fixed, line = C.replace("open(name, f", "open64(name, f"), "    int handle = open(name, flags);\n"
    new = C.replace(line, "    int handle = open(path, flags, 0);\n") + "// filler\n" * 80 + "void other() {\n" + line
    assert "    6     int handle = open(path" in judge("a.c", C, fixed, {"a.c": new})[0].excerpt
    unrelated = "static int count(int name) {\n    int size = strlen(name);\n}\n"
    assert "nothing in the file is like" in judge("a.c", C, fixed, {"a.c": unrelated})[0].excerpt


def test_the_excerpt_shows_where_the_lines_are_now():
    new = "// filler\n" * 80 + C.replace("name, flags)", "name, flags, 0)")
    judgement, _ = judge("a.c", C, C.replace("open(name, f", "open64(name, f"), {"a.c": new})
    assert "   86     int handle = open(name, flags, 0);" in judgement.excerpt
