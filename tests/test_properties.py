"""Properties of the editor and the parsers. Seeded and quick; `make fuzz` runs them for minutes on new examples."""

import contextlib
import io
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from benchmarks.material import PYTORCH
from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.editor import rewrite
from ecgen.easyconfig.expressions import Unknown, parts_of
from ecgen.easyconfig.locate import Locator, PatchFinder
from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.kb.importing import observe, patch_facts
from ecgen.logs.reading import read_text
from ecgen.logs.scanning import Text
from ecgen.rules import faults
from ecgen.rules.subject import Subject
from ecgen.source.patch import Patch
from ecgen.source.porting import Porter
from ecgen.source.scratch import Scratch, run_patch
from ecgen.source.syntax import parse_python
from ecgen.source.tree import Folder
from ecgen.source.writing import unified_diff
from tests.helpers import DATA, excluding, text_of, write
from tests.test_bump import OLD, SKIP, TOLERANCE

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


@st.composite
def mutated(draw, texts):
    """One of the texts, with some pieces dropped, repeated, moved or replaced."""
    text = draw(st.sampled_from(texts))
    for _ in range(draw(st.integers(1, 4))):
        start, other = (draw(st.integers(0, len(text))) for _ in range(2))
        scraps = st.sampled_from(
            [b"", b"\n", b"\r", b"'", b"(", b"[", b"%", b"\\n", b"@@ -1 +1 @@\n", b"None", b"1", b", "]
        )
        piece = draw(scraps | st.binary(max_size=3) | st.just(text[other : other + 80]))
        text = text[:start] + piece + text[start + draw(st.sampled_from([0, 1, 5, 40])) :]
    return text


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
        list(faults(Subject(old, PatchFinder(Locator(""), "PyTorch", []))))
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


@given(mutated([path.read_bytes() for path in sorted((DATA / "reports").glob("*.log"))]))
def test_any_text_is_read_as_a_log(content):
    for found in read_text(Text(io.BytesIO(b"\n" + content)), "a.log"):
        assert all(failure.suite or failure.case for failure in found.failures)


@given(mutated([path.read_bytes() for path in sorted(PYTORCH.glob("*.patch"))[::6] if path.stat().st_size < 3000]))
def test_any_text_is_read_as_a_patch(content):
    patch = Patch.parse(content)
    assert all(line[0] in " +-" for diff in patch.files for hunk in diff.hunks for line in hunk.lines)
    assert len(patch_facts(content).files) <= len(patch.files)


LINES = st.lists(st.sampled_from(["a\n", "b\n", "\n", "-- c\n", "++ d\n", "@@ e\n", "é\f\n"]), max_size=15).map("".join)


@given(LINES, LINES, st.sampled_from(["", "z"]))
def test_gnu_patch_makes_of_a_written_diff_what_it_was_written_from(before, after, ending):
    before, after = f"x\n{before}".encode(), f"x\n{after}{ending}".encode()
    diffs = Patch.parse(unified_diff("a.py", before, after).encode()).files
    assert (run_patch(diffs[0], "a.py", before, ["--fuzz=0"]).after if diffs else before) == after


@given(st.sampled_from([SKIP, TOLERANCE]), mutated([OLD.encode()]))
def test_a_port_applies_without_fuzz_and_parses(fixed, source):
    write("src/setup.py", ""), write("src/test/test_ops.py", source)
    tree = Scratch(Folder(Path("src")))
    trial = tree.attempt(Patch.parse(unified_diff("test/test_ops.py", OLD.encode(), fixed.encode()).encode()))
    judgement = Porter(tree).judge("a.patch", trial, None)
    if judgement.verdict == "ported" and parse_python(source) and b"\r" not in source:
        (file,) = tree.attempt(Patch.parse(judgement.diff.encode(errors="surrogateescape")), options="--fuzz=0").files
        assert parse_python(file.after)
