"""Each shape that real files have: before becomes after, and what must be refused."""

import random
from pathlib import Path

import pytest

from benchmarks import ecosystem
from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.editor import rewrite
from ecgen.easyconfig.edits import Insert
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.verify import verify
from ecgen.errors import EcgenError
from ecgen.workspace.ordering import sorted_position
from tests.support import style_errors

HEAD = "name = 'PyTorch'\nversion = '2.5.0'\n"
A, B, N = ("a" * 64, "b" * 64, "e" * 64)


def edited(body, change):
    old = Easyconfig.parse(Path("a.eb"), (HEAD + body).encode())
    draft = Draft(old)
    change(draft)
    text = rewrite(old, draft.edits).text
    assert set(style_errors(text)) <= set(style_errors(old.text))
    return text.decode().removeprefix(HEAD)


def add_patch(position):
    return lambda draft: draft.add_patch("n.patch", N, position)


PATCHES = {
    "absent": (
        f"\nsources = ['s']\nchecksums = ['{A}']\n",
        0,
        f"\nsources = ['s']\npatches = [\n    'n.patch',\n]\nchecksums = [\n    '{A}',\n    '{N}',  # n.patch\n]\n",
    ),
    "no checksums": (
        "sources = ['s']\n",
        0,
        "sources = ['s']\npatches = [\n    'n.patch',\n]\n"
        f"checksums = [\n    None,  # s\n    {{'n.patch': '{N}'}},\n]\n",
    ),
    "comments stay with their items": (
        "patches = [  # all\n    # about a\n    ('a.patch', 1), "
        f" # beside a\n]\nchecksums = [\n    # a.patch\n    '{A}',\n]\n",
        0,
        "patches = [  # all\n    'n.patch',\n    # about a\n    ('a.patch', 1),  # beside a\n]\n"
        f"checksums = [\n    # n.patch\n    '{N}',\n    # a.patch\n    '{A}',\n]\n",
    ),
    "double quotes on one line": (
        f'patches = ["a.patch"]\nchecksums = [{{"a.patch": "{A}"}}]\n',
        1,
        f'patches = ["a.patch", "n.patch"]\nchecksums = [\n    {{"a.patch": "{A}"}},\n    {{"n.patch": "{N}"}},\n]\n',
    ),
    "before post-install patches, after crates": (
        "crates = [('c', '1')]\npatches = []\npostinstallpatches = ['p.patch']\n"
        f"checksums = [\n    '{A}',\n    '{B}'\n]\n",
        0,
        "crates = [('c', '1')]\npatches = [\n    'n.patch',\n]\npostinstallpatches = ['p.patch']\n"
        f"checksums = [\n    '{A}',\n    '{N}',  # n.patch\n    '{B}'\n]\n",
    ),
    "put together from pieces": (
        "local_p = ['a.patch']\npatches = local_p + ['b.patch']\n"
        "patches += ['c.patch']\nchecksums = [None] * 2\nchecksums += [\n    None,\n]\n",
        3,
        "local_p = ['a.patch']\npatches = local_p + ['b.patch']\npatches += ['c.patch', 'n.patch']\n"
        f"checksums = [None] * 2\nchecksums += [\n    None,\n    {{'n.patch': '{N}'}},\n]\n",
    ),
}


@pytest.mark.parametrize(("before", "position", "after"), PATCHES.values(), ids=PATCHES)
def test_adding_a_patch(before, position, after):
    assert edited(before, add_patch(position)) == after


@pytest.mark.parametrize(
    ("before", "cause"),
    [
        ("easyblock = 'PythonBundle'\n", "bundle"),
        (f"sources = ['s', 't']\nchecksums = ['{A}']\n", "1 checksum for 2 files"),
        ("patches = [x for x in ['a.patch']]\nchecksums = [None]\n", "by hand"),
        ("local_p = []\npatches = local_p\ntests = local_p\n", "tests would change too"),
    ],
)
def test_a_patch_is_refused(before, cause):
    with pytest.raises(EcgenError, match=cause):
        edited(before, add_patch(0))


EXCLUSIONS = {
    "absent": (
        "\ndependencies = []\n\n# about the command\nlocal_o = ''\nruntest = local_o\n",
        "",
        "\ndependencies = []\n\nexcluded_tests = {\n    '': [\n        # Why\n        'new',\n    ],\n}\n"
        "\n# about the command\nlocal_o = ''\nruntest = local_o\n",
    ),
    "several on a line, no comma after the last": (
        "excluded_tests = {\n    '': [\n        'a', 'b'  # both\n    ]\n}\n",
        "",
        "excluded_tests = {\n    '': [\n        'a', 'b',  # both\n        # Why\n        'new'\n    ]\n}\n",
    ),
    "a new key": (
        "excluded_tests = {\n    '': ['a']\n}\n",
        "POWER",
        "excluded_tests = {\n    '': ['a'],\n    'POWER': [\n        # Why\n        'new',\n    ]\n}\n",
    ),
    "all on one line": (
        "excluded_tests = {'': ['a']}\n",
        "",
        "excluded_tests = {\n    '': [\n        'a',\n        # Why\n        'new',\n    ],\n}\n",
    ),
    "tabs": (
        "excluded_tests = {\n\t'': [\n\t\t'a',\n\t],\n}\n",
        "POWER",
        "excluded_tests = {\n\t'': [\n\t\t'a',\n\t],\n\t'POWER': [\n\t\t# Why\n\t\t'new',\n\t],\n}\n",
    ),
}


@pytest.mark.parametrize(("before", "arch", "after"), EXCLUSIONS.values(), ids=EXCLUSIONS)
def test_adding_an_exclusion(before, arch, after):
    assert edited(before, lambda draft: draft.exclude("new", arch, ("Why",))) == after


def test_an_exclusion_that_goes_leaves_its_comment():
    before = "excluded_tests = {'': [\n    # About a\n    'a',\n    # About b and c\n    'b',\n    'c', 'd',\n]}\n"
    after = "excluded_tests = {'': [\n    # About a\n    # 'a',\n    # About b and c\n    'c',\n]}\n"
    assert edited(before, lambda draft: [draft.replace_exclusion("", name, []) for name in "abd"]) == after


LONG = "--continue-through-error --verbose --pipe-logs --and-then-some-more %(excluded_tests)s"
VARIABLES = {
    "one string": (
        "runtest = 'cd test && %(python)s run_test.py'\n",
        "runtest = 'cd test && X=5%% %(python)s run_test.py'\n",
    ),
    "with a helper": (
        "local_o = '-v'\nruntest = 'A=1 %(python)s run_test.py ' + local_o\n",
        "local_o = '-v'\nruntest = 'A=1 X=5%% %(python)s run_test.py ' + local_o\n",
    ),
    "a run of strings": (
        "runtest = (\n    # Why A\n    ' A=1'\n    ' %(python)s test/run_test.py'\n)\n",
        "runtest = (\n    # Why A\n    ' A=1'\n    ' X=5%%'\n    ' %(python)s test/run_test.py'\n)\n",
    ),
    "a chain": (
        "runtest = 'cd test && '\nruntest += 'python run_test.py'\n",
        "runtest = 'cd test && '\nruntest += 'X=5%% python run_test.py'\n",
    ),
    "formatted": (
        "runtest = '%%(python)s run_test.py %s' % '-v'\n",
        "runtest = 'X=5%%%% %%(python)s run_test.py %s' % '-v'\n",
    ),
    "too long for its line": (
        f"runtest = 'cd test && python run_test.py {LONG[:77]}'\n",
        f"runtest = ('cd test && X=5%% '\n           'python run_test.py {LONG[:77]}')\n",
    ),
    "exported": (
        "pretestopts = 'export X=1 && '\nruntest = 'python run_test.py'\n",
        "pretestopts = 'export X=5% && '\nruntest = 'python run_test.py'\n",
    ),
    "no command to put it in": ("runtest = 'make test'\n", "pretestopts = 'export X=5% && '\nruntest = 'make test'\n"),
}


@pytest.mark.parametrize(("before", "after"), VARIABLES.values(), ids=VARIABLES)
def test_setting_a_variable_for_the_tests(before, after):
    assert edited(before, lambda draft: draft.set_variable("test", "X", "5%")) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\ndependencies = []\n", "\ndependencies = []\n\ncustom_opts = ['X=1']\n"),
        ("custom_opts = ['A=1']\n", "custom_opts = ['A=1', 'X=1']\n"),
        ("custom_opts = ['X=0', 'A=1']\n", "custom_opts = ['X=1', 'A=1']\n"),
    ],
)
def test_setting_a_variable_for_the_build(before, after):
    assert edited(before, lambda draft: draft.set_variable("build", "X", "1")) == after


@pytest.mark.parametrize(
    ("names", "position"),
    [
        (["P-1.0_a", "P-1.0_z", "P-1.10_a"], 1),
        (["P-1.0_fix-test_a", "P-1.0_Fix-test-b", "P-1.0_skip"], 2),
        (["P-0.9_z", "P-0.9_a", "P-1.0_z", "P-1.0_y", "P-1.1_a"], 2),
        (["P-1.1_a", "P-1.0_z"], 2),
        (["z"], 1),
    ],
)
def test_the_sorted_place(names, position):
    assert sorted_position(names, "P-1.0_m") == position


@pytest.mark.parametrize(
    "text",
    [
        "patches = ['b', 'a']  # note\ntests = [1]\n",
        "patches = ['a', 'b']\ntests = [1]\n",
        "patches = ['a', 'b']  # note\ntests = [2]\n",
        "patches = ['a', 'b']  # note\ntests = [1]\ntests = [1]\n",
        "patches = ['a', 'b'  # note\ntests = [1]\n",
    ],
)
def test_the_verifier_rejects_all_but_the_plan(text):
    old = Easyconfig.parse(Path("a.eb"), b"patches = ['a']  # note\ntests = [1]\n")
    edits = [Insert(("patches", 1), "b")]
    verify(old, edits, b"patches = ['a', 'b']  # note\ntests = [1]\n")
    with pytest.raises(EcgenError, match="cannot be edited safely"):
        verify(old, edits, text.encode())


def test_a_seeded_sample_of_all_of_upstream():
    verdicts = {path.name: ecosystem.judge(path) for path in random.Random(2).sample(ecosystem.all_easyconfigs(), 400)}
    assert [name for name, verdict in verdicts.items() if verdict in ("wrong", "restyled")] == []
    assert list(verdicts.values()).count("refused") < 0.02 * list(verdicts.values()).count("right")
