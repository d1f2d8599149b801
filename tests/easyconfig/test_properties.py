"""Properties of the evaluator and the editor. Seeded and quick; `make fuzz` runs them on many new examples."""

import contextlib
import io
from functools import partial
from pathlib import Path

from hypothesis import assume, given
from hypothesis import strategies as st

from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.expressions import Unknown, parts_of
from ecgen.easyconfig.model import Dependency, Easyconfig
from ecgen.easyconfig.rewrite import rewrite
from ecgen.easyconfig.search_paths import Locator, PatchFinder
from ecgen.errors import EcgenError
from ecgen.rules import faults
from ecgen.rules.inputs import BuildInputs
from ecgen.workspace.siblings import observe
from tests.helpers import excluding, text_of
from tests.strategies import mutated

PATH = Path("a.eb")


def run(text):
    names = {"SYSTEM": {"name": "system", "version": "system"}}
    exec(text, names)
    return names


def combined(inner):
    forms = [
        *(
            "({} + {})",
            "({} * {})",
            "({} % {})",
            "[{}, {}]",
            "({}, *{})",
            "{{{}: {}}}",
            "{}[{}]",
            "{}[{}:]",
            "({} or {})",
        ),
        *(
            "({} == {})",
            "({} in {})",
            "{}.join({})",
            "{}.format({})",
            "{}.split({})",
            "{}.get({})",
            "str({}) + str({})",
        ),
        *("({} if {} else b)", "{}.append({})", "sorted({}, reverse={})"),
        # Loops run over a short copy, so that Python finishes those that grow their own list.
        *("[x for x in ({})[:3] if {}]", "[{} for a in ({})[:3]]"),
    ]
    return st.builds(str.format, st.sampled_from(forms), inner, inner)


ATOMS = [
    "a",
    "b",
    "'x'",
    "'%s'",
    "'{}.y'",
    "(0)",
    "(2)",
    "None",
    "[]",
    "['p', 'q']",
    "{'k': 'v'}",
    "f'{a}-{b!r}'",
    "ARCH",
]
EXPRESSIONS = st.recursive(st.sampled_from(ATOMS), combined, max_leaves=4)
STATEMENTS = st.builds(
    str.format,
    st.sampled_from(
        [
            "{0} = {1}",
            "{0} += {1}",
            "{0}[0] = {1}",
            "{1}",
            "if {2}:\n    {0} += {1}",
            "for c in ({2})[:2]:\n    {0} = [{1}, c]",
            "{0}.extend({1})",
        ]
    ),
    st.sampled_from("ab"),
    EXPRESSIONS,
    EXPRESSIONS,
)


@given(st.lists(STATEMENTS, max_size=5))
def test_a_value_that_the_evaluator_gives_is_pythons_on_every_machine(statements):
    text = "\n".join(["a = ['m']", "b = 'n'", *statements])
    try:
        ours = Easyconfig.parse(PATH, text.encode()).values
    except EcgenError:
        return
    for arch in ("x86_64", ""):
        with contextlib.suppress(Exception), contextlib.redirect_stderr(io.StringIO()):
            theirs = None
            theirs = run(f"ARCH = {arch!r}\n{text}")
        for name in "ab" if theirs else ():
            parts = [part for part, _ in zip(parts_of(ours[name]), range(1000))]
            if len(parts) < 1000 and not any(isinstance(part, Unknown) for part in parts):
                assert ours[name] == theirs[name]


@given(
    mutated(
        [
            text_of(
                excluding("test_a", "test_b") + "patches = [('a.patch', 1)]\ncustom_opts = ['A=1']\n", cuda="12.1"
            ).encode()
        ]
    )
)
def test_a_damaged_easyconfig_is_read_and_edited_or_refused(text):
    with contextlib.suppress(EcgenError):
        old = Easyconfig.parse(PATH, text)
        list(faults(BuildInputs(old, PatchFinder(Locator(""), "PyTorch", []))))
        observe(old)
        draft = Draft(old)
        draft.exclude("test_new", "", ("Why",))
        draft.set_variable("test", "A", "1")
        assert rewrite(old, draft.edits).excludes("test_new")


GAPS = st.sampled_from(["", " ", "\n    ", "  # beside\n    ", "\n    # above\n    ", "\n\n\t"])


@st.composite
def lists(draw):
    items = [
        draw(st.sampled_from(["'a'", '"b"', "'c' 'd'", "('e')", "'%s' % 'f'"])) for _ in range(draw(st.integers(0, 4)))
    ]
    commas = [","] * (len(items) - 1) + [draw(st.sampled_from([",", ""]))]
    return "[" + draw(GAPS) + "".join(item + comma + draw(GAPS) for item, comma in zip(items, commas)) + "]"


@given(lists(), st.text(), st.sampled_from(["", "POWER"]), st.sampled_from(["\n", "\r\n"]), st.data())
def test_an_edit_gives_the_planned_value_and_keeps_all_that_was_there(items, reason, arch, newline, data):
    text = f"name = 'PyTorch'\nversion = '1'\nexcluded_tests = {{'': {items}}}\nlast = 1\n".replace("\n", newline)
    old, expected = Easyconfig.parse(PATH, text.encode()), run(text)["excluded_tests"]
    draft = Draft(old)
    draft.exclude("new", arch, (reason,))
    expected.setdefault(arch, []).append("new")
    new = rewrite(old, draft.edits).text
    rest = iter(new)
    assert all(byte in rest for byte in old.text if byte not in b" \t")
    assert new.count(b"\n") == new.count(newline.encode())
    assert run(new)["excluded_tests"] == expected

    gone = data.draw(st.sampled_from(expected[arch]))
    draft.replace_exclusion(arch, gone, [])
    fewer = rewrite(old, draft.edits).text
    assert run(fewer)["excluded_tests"][arch].count(gone) == expected[arch].count(gone) - 1
    assert all(fewer.count(comment) >= old.text.count(comment) for comment in (b"# above", b"# beside"))


@given(
    st.sampled_from(["'{}'", '"{}"', "('{}')", "f'{}'", "'''{}'''", "'{}' + ''", "(\n    '{}'\n)", "'' \\\n    '{}'"]),
    st.text(st.characters(categories=("L", "N", "P", "S")) | st.sampled_from(" '\"%\\{}$()"), max_size=150).filter(
        str.isprintable
    ),
)
def test_any_printable_value_gets_into_the_command(shape, value):
    text = f"name = 'PyTorch'\nversion = '1'\nruntest = {shape.format('cd test && %(python)s run_test.py')}\n"
    old = Easyconfig.parse(PATH, text.encode())
    draft = Draft(old)
    draft.set_variable("test", "A", value)
    new = rewrite(old, draft.edits)
    assert new.test_command.environment == {"A": value}
    assert max(map(len, new.text.decode().splitlines())) <= 120
    if shape != "('{}')":  # the parentheses may be those that wrapping added
        assert changed(new, lambda draft: draft.remove_variable("test", "A")).text == old.text


def changed(old, verb):
    draft = Draft(old)
    verb(draft)
    return rewrite(old, draft.edits)


@given(lists(), st.lists(st.text(), max_size=2), st.sampled_from(["", "POWER"]), st.sampled_from(["\n", "\r\n"]))
def test_an_exclusion_comes_and_goes_without_a_trace(items, reason, arch, newline):
    text = f"name = 'PyTorch'\nversion = '1'\nexcluded_tests = {{'': {items}}}\nlast = 1\n".replace("\n", newline)
    old = Easyconfig.parse(PATH, text.encode())
    assume(old.exclusions[""])
    new = changed(old, lambda draft: draft.exclude("new", arch, tuple(reason)))
    assert changed(new, lambda draft: draft.remove_exclusion("new", arch)).text == old.text


@st.composite
def tidy_lists(draw, items):
    """As people write them: on one line, aligned, or with a line for each item."""
    if draw(st.booleans()):
        return "[" + draw(st.sampled_from([", ", ",\n            "])).join(items) + "]"
    lines = [draw(st.sampled_from(["", "    # above\n", "\n"])) + f"    {item}" for item in items]
    endings = [draw(st.sampled_from([",\n", ",  # beside\n"])) for _ in items]
    return "[\n" + "".join(line + ending for line, ending in zip(lines, endings)) + "]"


@given(st.integers(0, 3), st.integers(0, 2), st.integers(1, 100), st.data())
def test_a_patch_and_a_dependency_come_and_go_without_a_trace(count, sources, length, data):
    lists_of = {
        "sources": ["'s'"] * sources,
        "patches": [f"'{number}.patch'" for number in range(count)],
        "checksums": [f"{{'f': '{'a' * 64}'}}"] * (sources + count) * data.draw(st.booleans()),
        "dependencies": [f"('d{number}', '1')" for number in range(count)],
    }
    body = "".join(f"{name} = {data.draw(tidy_lists(items))}\n" for name, items in lists_of.items() if items)
    old = Easyconfig.parse(PATH, f"name = 'a'\nversion = '1'\n\n{body}\nmoduleclass = 'ai'\n".encode())
    name, position = "n" * length, data.draw(st.integers(0, count))
    assume(position in (0, count) or "', '" not in body.partition("checksums")[0].partition("dependencies")[0])
    assume("}, {" not in body)
    new = changed(old, lambda draft: draft.add_patch(name, "b" * 64, position))
    new = changed(new, lambda draft: draft.set_dependency(Dependency(name, "1")))
    assert run(new.text)["patches"][position] == name
    new = changed(new, lambda draft: draft.remove_patch(name))
    assert changed(new, lambda draft: draft.remove_dependency(name)).text == old.text


LITERALS = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**9), 10**9) | st.floats(-1e9, 1e9) | st.text(max_size=200),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=8,
)
PARAGRAPHS = st.lists(st.sampled_from(["", "\n", "# note\n", "\n# note\n"]), min_size=3, max_size=3)


@given(st.sampled_from(["easyblock", "prebuildopts", "buildopts", "other", "tests"]), LITERALS, LITERALS, PARAGRAPHS)
def test_a_parameter_takes_any_literal_and_goes_without_a_trace(parameter, first, second, gaps):
    text = "name = 'a'\n{}version = '1'\n{}buildcmd = 'make'\n{}moduleclass = 'ai'\n".format(*gaps)
    new = old = Easyconfig.parse(PATH, text.encode())
    for value in (first, second):
        new = changed(new, partial(Draft.set_parameter, parameter=parameter, value=value))
        assert repr(run(new.text)[parameter]) == repr(value)
        assert max(map(len, new.text.decode().splitlines())) <= 120
    assert changed(new, lambda draft: draft.remove_parameter(parameter)).text == old.text
