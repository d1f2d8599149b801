"""Properties of the evaluator and the editor. Seeded and quick; `make fuzz` runs them on many new examples."""

import contextlib
import io
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.editor import rewrite
from ecgen.easyconfig.expressions import Unknown, parts_of
from ecgen.easyconfig.locate import Locator, PatchFinder
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.rules import faults
from ecgen.rules.inputs import BuildInputs
from ecgen.workspace.observing import observe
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
