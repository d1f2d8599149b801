"""The edits between two versions of a file, what comes along with each, and which of them weaken a test."""

import ast
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecgen.cures.backport.changes import Changes, Files, make_diff
from ecgen.cures.backport.edits import PythonFile, find_edits
from ecgen.cures.backport.releases import Release
from ecgen.cures.backport.suspects import weakens
from ecgen.patches.apply import PatchedSource
from ecgen.patches.source import Folder
from ecgen.software import KNOWN
from tests.helpers import write


def parse(text, path="test/test_x.py"):
    return PythonFile(path, text.encode(), ast.parse(text))


def each_alone(old, new):
    return [parse(old).edited([edit]).decode() for edit in find_edits(parse(old), parse(new))]


def test_layout_comments_docstrings_and_annotations_are_no_edit():
    old = "import b, a\ndef f(x: List[int]):\n    y = g('a', x)\n"
    new = 'import a\nimport b\n\n\ndef f(x: list[int]) -> None:\n    """Doc."""\n    y: int = g(\n        "a", x,  # why\n    )\n'  # noqa: E501
    assert each_alone(old, new) == []


PAIRS = {
    "a line, with its new comment and not the new quotes": (
        "def f():\n    a('x')\n    c()\n",
        'def f():\n    a("x")\n    # why\n    b()\n    c()\n',
        ["def f():\n    a('x')\n    # why\n    b()\n    c()\n"],
    ),
    "a decorator and an argument": (
        "def f(a):\n    # note\n    pass\n",
        "@slow\ndef f(a, b=1):\n    pass\n",
        ["def f(a, b=1):\n    # note\n    pass\n", "@slow\ndef f(a):\n    # note\n    pass\n"],
    ),
    "elements": (
        "T = {\n    'a': 1,\n    'c': 3,\n}\n",
        "T = {'a': 1, 'b': 2,\n     'c': 4}\n",
        ["T = {\n    'a': 1,\n    'b': 2,\n    'c': 3,\n}\n", "T = {\n    'a': 1,\n    'c': 4,\n}\n"],
    ),
    "an else": ("if a:\n    b = 1\n", "if a:\n    b = 1\nelse:\n    b = 2\n", ["if a:\n    b = 1\nelse:\n    b = 2\n"]),
    "each imported name": (
        "from m import (\n    a,\n    d,\n)\nfrom n import x\n",
        "from m import a, b\nfrom n import x, y\n",
        [
            "from m import (\n    a,\n    b,\n    d,\n)\nfrom n import x\n",
            "from m import (\n    a,\n    d,\n)\nfrom n import x\nfrom n import y\n",
            "from m import (\n    a,\n)\nfrom n import x\n",
        ],
    ),
    "another margin, but not in a string": (
        "def f():\n  a()\n",
        "def f():\n    a()\n    if b:\n        c('''\n    kept''')\n",
        ["def f():\n  a()\n  if b:\n      c('''\n    kept''')\n"],
    ),
    "the old line ends": (
        "def f():\r\n    a()\r\n",
        "def f():\n    a()\n    b()\n",
        ["def f():\r\n    a()\r\n    b()\r\n"],
    ),
    "no line end at the end": ("def f():\n    a()", "def f():\n    a()\n    b()", ["def f():\n    a()\n    b()\n"]),
}


@pytest.mark.parametrize(("old", "new", "expected"), PAIRS.values(), ids=PAIRS)
def test_each_edit_can_be_made_alone(old, new, expected):
    assert each_alone(old, new) == expected


def test_a_method_is_found_in_another_class():
    old = "class A:\n    def test_a(self):\n        one()\n"
    new = "class B:\n    def test_a(self):\n        one()\n        two()\n"
    assert each_alone(old, new)[0] == f"{old}        two()\n"


def statements(inner):
    def block(head, body):
        return [head, *(f"    {line}" for lines in body for line in lines)]

    heads = st.sampled_from(["if a:", "if b:", "for x in y:", "with c:"])
    bodies = st.lists(inner, min_size=1, max_size=3)
    with_else = st.builds(lambda one, other: block("if a:", one) + block("else:", other), bodies, bodies)
    return st.builds(block, heads, bodies) | with_else


CALLS = st.lists(st.sampled_from(["1", "'é'", "g(2)", "(a + b)"]), max_size=4).map(
    lambda items: ["v = f(", *(f"    {item}," for item in items), ")"]
)
SIMPLE = st.sampled_from([["a()"], ["b = 1  # why"], ["b = 2"], ["a(); b = 1"], ["if a: b = 1"], ["import m"]]) | CALLS
FUNCTIONS = st.lists(st.recursive(SIMPLE, statements, max_leaves=5), min_size=1, max_size=4).map(
    lambda body: "def f():\n" + "".join(f"    {line}\n" for lines in body for line in lines)
)


@given(FUNCTIONS, FUNCTIONS)
def test_all_edits_together_give_the_later_function(old, new):
    edited = parse(old).edited(find_edits(parse(old), parse(new)))
    assert ast.dump(ast.parse(edited)) == ast.dump(ast.parse(new))


def changed_lines(old, new, scope):
    for folder, files in (("old", old), ("new", new)):
        for path, text in files.items():
            write(f"{folder}/{path}", text)
    old_source, new_source = (Folder(Path(folder), KNOWN.layout) for folder in ("old", "new"))
    changes = Changes(Files(PatchedSource(old_source)), Release("new", new_source), None)
    edits = changes.complete([edit for edit in changes.edits_in("p/a.py") if scope(edit)])
    lines = make_diff(edits).splitlines() if edits else []
    return [line for line in lines if line[0] in "+-" and line[1:].strip() and line[1] not in "+-"]


def test_an_edit_brings_what_it_needs_and_no_more():
    old = {"p/a.py": "import os\nclass A:\n    def f(self):\n        pass\n", "p/b.py": "X = 1\n"}
    new = {
        "p/a.py": "import os, re\nfrom .b import Y, Z\nclass A:\n    def f(self):\n        self.g()\n"
        "    def g(self):\n        return Y\n    def h(self):\n        return re, Z\n",
        "p/b.py": "X = 2\nY = 1\nZ = 1\n",
    }
    added = [line for line in changed_lines(old, new, lambda edit: edit.scope == ("A", "f")) if line[0] == "+"]
    assert added == ["+from .b import Y", "+        self.g()", "+    def g(self):", "+        return Y", "+Y = 1"]


def test_an_import_only_goes_with_all_its_uses():
    old = {"p/a.py": "import gone\nimport os\ndef f():\n    os.x()\n    return gone.parse(1)\n"}
    new = {"p/a.py": "import os\nimport kit\ndef f():\n    os.y()\n    return kit.parse(1)\n"}
    lines = changed_lines(old, new, lambda edit: edit.start == 0 and edit.removed)
    assert lines == ["-import gone", "+import kit", "-    return gone.parse(1)", "+    return kit.parse(1)"]


def test_an_edit_that_leaves_a_name_undefined_is_not_made():
    old, new = {"p/a.py": "def f():\n    pass\n"}, {"p/a.py": "from m import *\ndef f():\n    g()\n"}
    assert changed_lines(old, new, lambda edit: edit.scope) == []


def function(*lines, decorator=""):
    return f"{decorator}\ndef test_a(self):\n    start()\n" + "".join(f"    {line}\n" for line in lines)


CHECK = "self.assertEqual(f(x), 1)"
WEAKER = [
    (function(CHECK), function()),
    (function("assert f(x)"), function("f(x)")),
    (function(CHECK), function("if HAS_MKL:", f"    {CHECK}")),
    (function("if a:", f"    {CHECK}"), function("if a and b:", f"    {CHECK}")),
    (function(CHECK), function("if not HAS_MKL:", "    return", CHECK)),
    (function(CHECK), function("try:", f"    {CHECK}", "except Exception:", "    pass")),
    (function("values = (1, 2.5, 3)"), function("values = (1, 3)")),
    (function("values = (", "    1,", "    2.5,", ")"), function("values = (1,)")),
    (function("for x in [1, 2]:", f"    {CHECK}"), function("for x in [1]:", f"    {CHECK}")),
    (function(decorator="@dtypes(half, double)"), function(decorator="@dtypes(double)")),
    (function("compile(f)(x)"), function()),
    (function("yield 1", "yield 2.5"), function("yield 1")),
]
SOUND = [
    (function(CHECK), function("self.assertEqual(f(x), 1, atol=1e-4, rtol=0)")),
    (function("self.assertEqual(f(x), [1, 2])"), function("self.assertEqual(f(x), [1])")),
    (function(CHECK), function("seed(0)", CHECK)),
    (function(CHECK), function("with no_tf32():", f"    {CHECK}")),
    (function(CHECK), function("if not HAS_MKL:", "    self.skipTest('no MKL')", CHECK)),
    (function(decorator="@expectedFailure"), function()),
    ("failures = {\n    xfail('a'),\n    xfail('b'),\n}\n", "failures = {\n    xfail('a'),\n}\n"),
]


@pytest.mark.parametrize(("old", "new"), WEAKER + SOUND)
def test_a_test_that_checks_less_is_told_from_one_that_is_mended(old, new):
    edits = find_edits(parse(old), parse(new))
    assert edits and any(weakens(edit, failing_line=4) for edit in edits) == ((old, new) in WEAKER)


def test_outside_the_tests_only_a_deleted_check_weakens():
    old = parse("def f(x):\n    assert x.ok\n    go(x, [1, 2])\n", "torch/a.py")
    deleted, handled = "def f(x):\n    go(x, [1, 2])\n", "def f(x):\n    if not x.ok:\n        return\n    go(x, [1])\n"
    assert [any(weakens(edit, 2) for edit in find_edits(old, parse(new))) for new in (deleted, handled)] == [
        True,
        False,
    ]
