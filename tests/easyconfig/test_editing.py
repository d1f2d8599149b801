"""Each shape that real files have: before becomes after, and what must be refused."""

import random
from pathlib import Path

import pytest

from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.edits import Insert
from ecgen.easyconfig.model import Dependency, Easyconfig
from ecgen.easyconfig.rewrite import rewrite
from ecgen.easyconfig.verify import verify
from ecgen.errors import EcgenError
from ecgen.target import Toolchain
from ecgen.workspace.siblings import sorted_position
from tests.easyconfig import trials
from tests.support import SOURCE_BUILDS, style_errors

HEAD = "name = 'PyTorch'\nversion = '2.5.0'\n"
A, B, N = ("a" * 64, "b" * 64, "e" * 64)


def edited(body, change):
    old = Easyconfig.parse(Path("a.eb"), (HEAD + body).encode())
    draft = Draft(old)
    change(draft)
    text = rewrite(old, draft.edits).text
    assert set(style_errors(text)) <= set(style_errors(old.text))
    return text.decode().removeprefix(HEAD)


def assert_undone(before, after, undo):
    assert edited(after, undo) == before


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
        f'patches = ["a.patch", "n.patch"]\nchecksums = [{{"a.patch": "{A}"}},\n             {{"n.patch": "{N}"}}]\n',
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
    if "patches = []" not in before and "+= [\n    None," not in before:  # which look like no list, and like one line
        assert_undone(before, after, lambda draft: draft.remove_patch("n.patch"))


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
        f"excluded_tests = {{'': ['a',\n{' ' * 23}# Why\n{' ' * 23}'new']}}\n",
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
    assert_undone(before, after, lambda draft: draft.remove_exclusion("new", arch))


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
    if "X=" not in before:
        assert_undone(before, after, lambda draft: draft.remove_variable("test", "X"))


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
    if "X=" not in before:
        assert_undone(before, after, lambda draft: draft.remove_variable("build", "X"))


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


def listing(*lines, parameter="dependencies"):
    return f"{parameter} = [\n" + "".join(f"    {line}\n" if line else "\n" for line in lines) + "]\n"


NEW = Dependency("new", "2")
CUDA = "('CUDA', '12.1', '', SYSTEM),"
SUFFIX = "versionsuffix = '-CUDA-%(cudaver)s'\n"
DEPENDENCIES = {
    "absent": (
        "\nsources = []\n\nmoduleclass = 'ai'\n",
        NEW,
        "\nsources = []\n\n" + listing("('new', '2'),") + "\nmoduleclass = 'ai'\n",
    ),
    "last": (listing("('z', '1'),  # why z"), NEW, listing("('z', '1'),  # why z", "('new', '2'),")),
    "sorted": (
        listing("('a', '1'),", "('B', '1'),", "# why x", "('x', '1'),", "('Y', '1'),"),
        NEW,
        listing("('a', '1'),", "('B', '1'),", "('new', '2'),", "# why x", "('x', '1'),", "('Y', '1'),"),
    ),
    "on one line": ('dependencies = [("z", "1")]\n', NEW, listing('("z", "1"),', '("new", "2")')),
    "alone on its line, with no comma": (listing("('z', '1')"), NEW, listing("('z', '1'), ('new', '2')")),
    "below a comment of two lines": (
        listing("('z', '1'),  # why", "             # and why"),
        NEW,
        listing("('z', '1'),  # why", "             # and why", "('new', '2'),"),
    ),
    "with the CUDA libraries": (
        SUFFIX + listing(CUDA, "('NCCL', '2', versionsuffix),", "('z', '1'),"),
        Dependency("cuDNN", "9", "-CUDA-%(cudaver)s", Toolchain("system", "system")),
        SUFFIX
        + listing(CUDA, "('NCCL', '2', versionsuffix),", "('cuDNN', '9', versionsuffix, SYSTEM),", "('z', '1'),"),
    ),
}


@pytest.mark.parametrize(("before", "dependency", "after"), DEPENDENCIES.values(), ids=DEPENDENCIES)
def test_adding_a_dependency(before, dependency, after):
    assert edited(before, lambda draft: draft.set_dependency(dependency)) == after
    assert_undone(before, after, lambda draft: draft.remove_dependency(dependency.name))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (listing("('new', '1',),  # why"), listing("('new', '2',),  # why")),
        (listing("('new', '1', '-x', SYSTEM),"), listing("('new', '2'),")),
        ("local_v = '1'\n" + listing("('new', local_v),"), "local_v = '2'\n" + listing("('new', local_v),")),
        (
            "local_v = '1'\n" + listing("('new', local_v),", "('z', local_v),"),
            "local_v = '1'\n" + listing("('new', '2'),", "('z', local_v),"),
        ),
    ],
)
def test_a_dependency_that_is_there_gets_the_new_version(before, after):
    assert edited(before, lambda draft: draft.set_dependency(NEW)) == after


X, Y, Z = "('x', '1'),", "('y', '1'),", "('z', '1'),"
COMMENTS = {
    "its own above": ([X, "# about y", Y, "# about z", Z], [X, "# about z", Z]),
    "its own beside": ([X, f"{Y}  # about y,", "             # still", Z], [X, Z]),
    "last": ([X, "# about", "# y", Y], [X]),
    "before a blank line": (["# about y", Y, "", Z], ["", Z]),
    "heads a group": (["# For tests", Y, Z], ["# For tests", Z]),
    "names it, and the next has its own": (["# as y wants", Y, f"{Z}  # why"], [f"{Z}  # why"]),
    "ends a group": (["# For tests", X, Y], ["# For tests", X]),
    "names a later one": (["# y and z must match", Y, "# newest", Z], ["# y and z must match", "# newest", Z]),
    "shares the line": ([f"{Y} {Z}  # both"], [f"{Z}  # both"]),
    "commented out": ([X, f"# {Z}", "# about y", Y], [X, f"# {Z}"]),
    "for ecgen": ([X, f"{Y}  # ecgen: ignore z"], [X, "# ecgen: ignore z"]),
}


@pytest.mark.parametrize(("before", "after"), COMMENTS.values(), ids=COMMENTS)
def test_an_item_goes_with_the_comments_that_are_only_about_it(before, after):
    assert edited(listing(*before), lambda draft: draft.remove_dependency("y")) == listing(*after)


def test_a_helper_and_an_addition_go_when_nothing_is_left_of_them():
    before = f"\n# about y\nlocal_y = '1'\n\n{listing(X)}dependencies += [('y', local_y)]\n"
    assert edited(before, lambda draft: draft.remove_dependency("y")) == "\n" + listing(X)


def test_a_comment_that_names_one_suite_goes_with_it():
    before = "excluded_tests = {'': [\n    # test_a hangs\n    'test_a',\n    'test_b',\n]}\n"
    after = "excluded_tests = {'': [\n    'test_b',\n]}\n"
    assert edited(before, lambda draft: draft.remove_exclusion("test_a", "")) == after


def test_a_suite_goes_wherever_it_is_named():
    before = "excluded_tests = {'': ['a ', 'b a', 'aa']}\n"
    assert edited(before, lambda draft: draft.remove_exclusion("a", "")) == "excluded_tests = {'': ['b', 'aa']}\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("pretestopts = 'export X=1 && '\n", ""),
        ("pretestopts = 'X=1; export X; cd a && '\n", "pretestopts = 'cd a && '\n"),
        ("pretestopts = 'cd a && export X=\"a b\" && '\n", "pretestopts = 'cd a && '\n"),
        ("pretestopts = 'export A=1 X=2 B=3 && '\n", "pretestopts = 'export A=1 B=3 && '\n"),
        ("pretestopts = 'cd a && '\npretestopts += 'export X=1 && '\n", "pretestopts = 'cd a && '\n"),
        ("pretestopts = 'export X=1 && ' + 'cd a && '\n", "pretestopts = 'cd a && '\n"),
        ("pretestopts = (\n    # Why X\n    ' X=1'\n    ' A=1'\n)\n", "pretestopts = (\n    ' A=1'\n)\n"),
        (
            "pretestopts = (\n    # X and A\n    ' X=1'\n    ' A=1'\n)\n",
            "pretestopts = (\n    # X and A\n    ' A=1'\n)\n",
        ),
    ],
)
def test_removing_a_variable_of_the_tests(before, after):
    command = "runtest = 'python run_test.py'\n"
    assert edited(before + command, lambda draft: draft.remove_variable("test", "X")) == after + command


AROUND = "\nruntest = 'x'\n\n# the class\nmoduleclass = 'ai'\n"
WORDS = "word " * 30
PARAMETERS = {
    "a paragraph": ("max_failed_tests", 3, AROUND.replace("\n\n", "\n\nmax_failed_tests = 3\n\n")),
    "after its group": ("testopts", "-v", AROUND.replace("'x'\n", "'x'\ntestopts = '-v'\n")),
    "before its group": ("pretestopts", "it's", AROUND.replace("runtest", 'pretestopts = "it\'s"\nruntest')),
    "of one easyblock": ("use_magic", (True,), "\nuse_magic = (True,)\n" + AROUND),
    "a long string": ("buildopts", WORDS, f"\nbuildopts = ('{WORDS[:100]}'\n             '{WORDS[100:]}')\n" + AROUND),
    "nested": (
        "custom",
        {"files": [WORDS], "dirs": []},
        f"\ncustom = {{\n    'files': [\n        '{WORDS[:105]}'\n"
        f"        '{WORDS[105:]}',\n    ],\n    'dirs': [],\n}}\n" + AROUND,
    ),
}


@pytest.mark.parametrize(("parameter", "value", "after"), PARAMETERS.values(), ids=PARAMETERS)
def test_adding_a_parameter(parameter, value, after):
    assert edited(AROUND, lambda draft: draft.set_parameter(parameter, value)) == after
    assert_undone(AROUND, after, lambda draft: draft.remove_parameter(parameter))


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        ("# why\nopts = 1  # note\n", True, "# why\nopts = True  # note\n"),
        ("local_o = 1\nopts = local_o\n", 2, "local_o = 2\nopts = local_o\n"),
        ("local_o = 1\nopts = local_o\nother = local_o\n", 2, "local_o = 1\nopts = 2\nother = local_o\n"),
        ("local_o = '-a'\nopts = 'x ' + local_o\n", "x -a -b", "local_o = '-a -b'\nopts = 'x ' + local_o\n"),
        ("local_o = '-a'\nopts = 'x ' + local_o\n", "y -b", "opts = 'y -b'\n"),
        ("opts = '-a '\nopts += '-b'\n", "-c -b", "opts = '-c '\nopts += '-b'\n"),
        ("opts = [1]\nopts += [2]\n", [3], "opts = [3]\n"),
        ("opts = [\n    1,  # one\n    2,  # two\n]\n", [0, 1], "opts = [\n    0,\n    1,  # one\n]\n"),
        ("opts = {'a': 1, 'b': 2}\n", {"c": 3, "b": 4}, "opts = {'c': 3, 'b': 4}\n"),
        ("opts = ARCH\n", "x", "opts = 'x'\n"),
    ],
)
def test_changing_a_parameter(before, value, after):
    assert edited(before, lambda draft: draft.set_parameter("opts", value)) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\n# why\nopts = 1  # note\n\nlast = 1\n", "\nlast = 1\n"),
        ("\n# the options\nopts = 1\nlast = 1\n", "\n# the options\nlast = 1\n"),
        ("\n# opts is needed\nopts = 1\nlast = 1\n", "\nlast = 1\n"),
        ("\n# a section\n\n# why\nopts = 1\n", "\n# a section\n"),
    ],
)
def test_removing_a_parameter(before, after):
    assert edited(before, lambda draft: draft.remove_parameter("opts")) == after


def test_an_item_that_is_not_written_in_the_list_is_refused():
    with pytest.raises(EcgenError, match="by hand"):
        edited(listing(X) + f"dependencies.append({Y})\n", lambda draft: draft.remove_dependency("y"))


def test_a_parameter_that_another_reads_is_left_alone():
    with pytest.raises(EcgenError, match="other would change too"):
        edited("opts = 1\nother = opts\n", lambda draft: draft.set_parameter("opts", 2))


def edited_part(body, change):
    old = Easyconfig.parse(Path("a.eb"), (HEAD + body).encode()).part("x")
    draft = Draft(old)
    change(draft)
    new = rewrite(old, draft.edits)
    assert (new.address, new.values) == (old.address, draft.now.values)
    return new.text.decode().removeprefix(HEAD)


def entry(*options, parameter="exts_list"):
    return listing("'w',", "('x', '1', {", *(f"    {line}" for line in options), "}),", parameter=parameter)


WITH_PATCH = ("'patches': [", "    'n.patch',", "],", "'checksums': [")
DEFAULTS = f"default_component_specs = {{'sources': ['s'], 'checksums': ['{A}']}}\n"
PARTS = {
    "with a checksum": (
        entry(f"'checksums': ['{A}'],"),
        entry(*WITH_PATCH, f"    '{A}',", f"    '{N}',  # n.patch", "],"),
    ),
    "with no options": (
        listing("'w',", "('x', '1'),", parameter="exts_list"),
        entry(*WITH_PATCH, "    None,  # x-1.tar.gz", f"    {{'n.patch': '{N}'}},", "],"),
    ),
    "with defaults that others share": (
        DEFAULTS + entry("'a': 1,", parameter="components"),
        DEFAULTS + entry("'a': 1,", *WITH_PATCH, f"    '{A}',", f"    '{N}',  # n.patch", "],", parameter="components"),
    ),
}


@pytest.mark.parametrize(("before", "after"), PARTS.values(), ids=PARTS)
def test_adding_a_patch_to_a_part(before, after):
    assert edited_part(before, add_patch(0)) == after
    assert edited_part(after, lambda draft: draft.remove_patch("n.patch")) == before


def test_the_version_and_options_of_a_part():
    def change(draft):
        draft.set("version", "2")
        draft.set_parameter("modulename", False)
        draft.remove_parameter("a")

    after = entry("'modulename': False,", "'checksums': [None],").replace("'1'", "'2'")
    assert edited_part(entry("'a': 1,", "'checksums': [None],"), change) == after


@pytest.mark.parametrize(
    ("before", "cause"),
    [("exts_list = ['x']\n", "no source to patch"), (DEFAULTS + "components = ['x']\n", "only named")],
)
def test_a_part_is_refused(before, cause):
    with pytest.raises(EcgenError, match=cause):
        edited_part(before, add_patch(0))


def test_checksums_json_keeps_its_layout(tmp_path):
    old = f'{{\n    "z": "{A}",\n    "b": "{B}"\n}}'.encode()
    (tmp_path / "checksums.json").write_bytes(old)
    draft = Draft(Easyconfig.parse(tmp_path / "a.eb", HEAD.encode()))
    draft.add_patch("n.patch", N, 0)
    assert draft.side_files["checksums.json"] == old.replace(b'"\n}', f'",\n    "n.patch": "{N}"\n}}'.encode())
    draft.forget_checksum("n.patch")
    assert draft.side_files["checksums.json"] == old


@pytest.mark.parametrize("path", SOURCE_BUILDS[::5], ids=lambda path: path.name)
def test_fixes_come_and_go_without_a_trace_in_real_files(path):
    old = Easyconfig.read(path)
    draft = Draft(old)
    for arch in ("", "RISCV64"):
        draft.exclude("test_new", arch, ("It fails.", "See https://example.org/1"))
    for step in ("build", "test"):
        draft.set_variable(step, "NEW", "a long value " * 9)
    new = rewrite(old, draft.edits)
    draft = Draft(new)
    for arch, step in (("", "build"), ("RISCV64", "test")):
        draft.remove_exclusion("test_new", arch)
        draft.remove_variable(step, "NEW")
    assert rewrite(new, draft.edits).text == old.text != new.text


def test_a_seeded_sample_of_all_of_upstream():
    paths = random.Random(2).sample(trials.all_easyconfigs(), 100)
    verdicts = [(verdict, trial, path.name) for path in paths for trial, verdict in trials.verdicts(path).items()]
    others = [found for found in verdicts if found[0] != "right"]
    assert [found for found in others if found[0] != "refused"] == []
    assert len(others) < 0.02 * len(verdicts)


def test_each_term_of_a_sum_of_lists_is_edited_where_it_is_written():
    def change(draft):
        for name in "abcd":
            draft.set_dependency(Dependency(name, "2"))

    before = "local_a = [('a', '1')]\ndependencies = local_a + [('b', '1')] + [\n    ('c', '1'),\n]\n"
    assert edited(before, change) == before.replace("'1'", "'2'").replace(",\n]", ",\n    ('d', '2'),\n]")
