"""Where a cure for a failure may lie, and which edits would only make its test check less."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, NamedTuple

from ecgen.cures.backport.changes import Files, names_bound
from ecgen.cures.backport.edits import DictItem, Edit, Node, PythonFile, words_in
from ecgen.patches.outline import DEFINITIONS, FUNCTIONS, first_line
from ecgen.suites import CaseId
from ecgen.trials.model import find_frames

if TYPE_CHECKING:
    from ecgen.software import Tests

_FIXTURES = {"setUp", "setUpClass", "tearDown", "tearDownClass"}
_TEST_CODE = re.compile(r"(?:^|/)test(?:s|ing)?/")
_SKIP = re.compile(r"(?i)skip|xfail|expected_?fail|only(?:CUDA|On)|^requires(?!_grad)")
_LIST_OF_SKIPS = re.compile(r"(?i)skip|fail|DecorateInfo|decorators")
_ASSERTION = re.compile(r"(?i)assert|raises|^_?(?:check|verify)|gradcheck|^common$")
_CONTAINERS = (ast.List, ast.Tuple, ast.Set, ast.Dict)


class Suspect(NamedTuple):
    """A part of one file."""

    name: str
    path: str
    holds: Callable[[Edit], bool]
    line: int = 0  # that the failure runs through


class Frame(NamedTuple):
    """A call in a traceback."""

    file: PythonFile
    scope: tuple[str, ...]  # of its function; empty while the file is imported
    line: int


def find_test(test: CaseId, tests: Tests, files: Files) -> Frame | None:
    """Return the function that a case is made from."""
    path, line = tests.definition_of(test) or ("", 0) if test.case else ("", 0)
    file = files.parse(path) if path else None
    scopes = [scope for scope, node in file.definitions.items() if node.lineno == line] if file else []
    return Frame(file, scopes[0], 0) if file and scopes else None


def list_suspects(test: CaseId, traceback: str, tests: Tests, files: Files) -> Iterator[Suspect]:
    """Yield the likeliest first: the test, where it failed, its tables, the other frames, and what these use."""
    frames = _read_frames(traceback, tests, files)
    own = find_test(test, tests, files)
    if own:
        own = next((frame for frame in frames if frame[:2] == own[:2]), own)
        frames = [frame for frame in frames if frame[:2] != own[:2]]
        yield Suspect(own.scope[-1], own.file.path, partial(_is_in_test, own.scope), own.line)
    for frame in frames[:1]:
        yield _code_of(frame)
    for frame in frames[:1] or filter(None, [own]):
        yield from _definitions_named(frame, words_in(frame.file.lines[frame.line]))
    if own:
        yield from _entries_for(test, own, tests)
    yield from map(_code_of, frames[1:])
    for frame in filter(None, [own, *frames[:1]]):
        if frame.scope:
            words = words_in(frame.file.text(frame.file.definitions[frame.scope])) - {frame.scope[-1]}
            yield from _definitions_named(frame, words | (_FIXTURES if frame is own else set()))


def _read_frames(traceback: str, tests: Tests, files: Files) -> list[Frame]:
    """Return each frame in the source once, innermost first. Chained errors take turns, the last one first."""
    stacks = []
    for part in reversed(traceback.split("Traceback (most recent call last)")):
        calls = find_frames(part)[:: 1 if "most recent call first" in part else -1]
        placed = (_place_frame(file, line, name) for path, line, name, _ in calls if (file := files.parse_tail(path)))
        stacks.append([frame for frame in placed if frame and not (frame.scope and tests.is_harness(frame.file.path))])
    frames: dict[object, Frame] = {}
    for frame in filter(None, chain.from_iterable(zip_longest(*stacks))):
        frames.setdefault((frame.file, frame.scope or frame.line), frame)
    return list(frames.values())


def _place_frame(file: PythonFile, line: int, name: str) -> Frame | None:
    """Find the function of a frame. A log's lines may be off, if the build had patches that the source lacks."""
    functions = {scope: node for scope, node in file.definitions.items() if isinstance(node, FUNCTIONS)}
    around = [scope for scope, node in functions.items() if node.lineno <= line <= (node.end_lineno or 0)]
    named = [scope for scope in functions if scope[-1] == name]
    if not named:
        return Frame(file, around[-1] if around else (), line) if line < len(file.lines) else None
    scope = min(named, key=lambda scope: (scope not in around, abs(functions[scope].lineno - line)))
    return Frame(file, scope, line if scope in around else 0)


def _code_of(frame: Frame) -> Suspect:
    file, scope, line = frame
    if scope:
        return Suspect(scope[-1], file.path, lambda edit: edit.scope[: len(scope)] == scope, line)
    spans = ((node.lineno, node.end_lineno or 0) for node in file.tree.body if not isinstance(node, DEFINITIONS))
    first, last = next((span for span in spans if span[0] <= line <= span[1]), (line, line))
    start, end = file.offset(first), file.offset(last + 1)
    return Suspect(_stem(file.path), file.path, lambda edit: edit.start < end and edit.end > start, line)


def _is_in_test(scope: tuple[str, ...], edit: Edit) -> bool:
    """Whether an edit is in the test, or in the decorators or attributes of its class."""
    is_of_class = edit.scope and edit.scope == scope[:-1] and not any(isinstance(n, DEFINITIONS) for n in edit.added)
    return bool(is_of_class) or edit.scope[: len(scope)] == scope


def _definitions_named(frame: Frame, names: set[str]) -> Iterator[Suspect]:
    """Yield the variables and imports of a frame's file that have these names, then each such function or class."""
    file, user, _ = frame
    yield Suspect(_stem(file.path), file.path, partial(_sets_any, names))
    for scope in file.definitions:
        is_visible = len(scope) == 1 or (len(scope) == 2 and (scope[-1] not in _FIXTURES or scope[:1] == user[:1]))
        if scope[-1] in names and is_visible and scope != user[: len(scope)]:
            yield _code_of(Frame(file, scope, 0))


def _sets_any(names: set[str], edit: Edit) -> bool:
    if edit.scope or any(isinstance(parent, _CONTAINERS) and _label_of(node) for parent, node in _entries(edit)):
        return False
    assignments = [parent for parent in edit.parents if not hasattr(parent, "body")][:1]
    return bool(names & names_bound([*assignments, *edit.removed, *edit.added], with_changed=True))


def _entries(edit: Edit) -> Iterator[tuple[Node, Node]]:
    """Yield each call that an edit is in, makes or takes out, with what holds it."""
    pairs = zip(edit.parents, [*edit.parents[1:], *edit.removed, *edit.added])
    return ((parent, node) for parent, node in pairs if isinstance(node, ast.Call))


def _entries_for(test: CaseId, own: Frame, tests: Tests) -> Iterator[Suspect]:
    """Yield the entries of tables that name the test, or the operator that its case is for."""
    function = own.scope[-1]
    parameters = f"{test.case.removeprefix(function)}_"

    def is_meant(node: Node) -> bool:
        label = _label_of(node)
        return bool(label) and (label in (function, test.case) or parameters.startswith(f"_{label}_"))

    def holds(edit: Edit) -> bool:
        if any(isinstance(node, FUNCTIONS) for node in (*edit.parents, *edit.added)):
            return False
        changed = [*edit.removed, *edit.added]
        inner = (part for node in changed if isinstance(node, ast.stmt) for part in ast.walk(node))
        return any(map(is_meant, [*edit.parents, *changed, *(part for part in inner if isinstance(part, ast.Call))]))

    for path in dict.fromkeys([own.file.path, test.path, *tests.tables_for(test)]):
        yield Suspect(f"entries-for-{function}", path, holds)


def _label_of(node: Node) -> str:
    """Return the name that an entry of a table begins with, as the name of a case would have it."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value.replace(".", "_")
    if isinstance(node, DictItem):
        return _label_of(node.key)
    first = next(iter(node.args if isinstance(node, ast.Call) else getattr(node, "elts", ())), None)
    if isinstance(node, ast.Call) and isinstance(first, (ast.Name, ast.Attribute)):
        return re.sub(r"^\w+\.", "", ast.unparse(first)).replace(".", "_")
    return _label_of(first) if first and not isinstance(node, (ast.List, ast.Set)) else ""


def _stem(path: str) -> str:
    return path.removesuffix("/__init__.py").removesuffix(".py").rpartition("/")[2]


def is_skip(edit: Edit) -> bool:
    """Whether an edit looks as if it may skip a test, or expect it to fail."""
    parts = (part for node in edit.added for part in ast.walk(node))
    names = (getattr(part, "id", None) or getattr(part, "attr", "") for part in parts)
    return bool(_TEST_CODE.search(edit.path)) and any(map(_SKIP.search, names))


def weakens(edit: Edit, failing_line: int) -> bool:
    """Whether a pass with this edit may only mean that less is run or checked."""
    if not _TEST_CODE.search(edit.path):
        return not edit.added and any(map(_is_guard, edit.removed))
    if _count_assertions(edit.added, max) < _count_assertions(edit.removed, max):
        return True
    if _count_assertions(edit.added, min) < _count_assertions(edit.removed, min):
        return True
    if _count_yields(edit.added) < _count_yields(edit.removed):
        return True
    if _count_exits(edit.added) > _count_exits(edit.removed) and not is_skip(edit):
        return True
    parent = edit.parents[-1] if edit.parents else None
    if isinstance(parent, ast.If) and parent.test in edit.removed:
        return _count_assertions([parent], min) < _count_assertions([parent], max)
    calls = (node for node in edit.removed if isinstance(node, ast.stmt) and not edit.added and edit.scope)
    return any(first_line(node) <= failing_line <= (node.end_lineno or 0) for node in calls) or _drops_inputs(edit)


def _is_guard(node: Node) -> bool:
    return isinstance(node, (ast.Assert, ast.Raise)) or (isinstance(node, ast.If) and _is_guard(node.body[-1]))


def _name_called(node: Node) -> str:
    called = node.func if isinstance(node, ast.Call) else None
    return str(getattr(called, "id", None) or getattr(called, "attr", ""))


def _is_assertion(node: Node) -> bool:
    return isinstance(node, ast.Assert) or bool(_ASSERTION.search(_name_called(node)))


def _count_assertions(nodes: Iterable[Node], of_branches: Callable[[int, int], int]) -> int:
    """Count the assertions on the way through each `if` that has the most, or the fewest."""
    count = 0
    for node in nodes:
        if isinstance(node, ast.If):
            count += of_branches(*(_count_assertions(branch, of_branches) for branch in (node.body, node.orelse)))
        else:
            count += _is_assertion(node) + _count_assertions(ast.iter_child_nodes(node), of_branches)
    return count


def _count_yields(nodes: Iterable[Node]) -> int:
    """Count the inputs that a generator of samples gives."""
    return sum(isinstance(part, (ast.Yield, ast.YieldFrom)) for node in nodes for part in ast.walk(node))


def _count_exits(nodes: Iterable[Node]) -> int:
    """Count the ways to leave a test or a round of a loop early, or to swallow an error."""
    parts = (part for node in nodes if not isinstance(node, DEFINITIONS) for part in ast.walk(node))
    return sum(
        isinstance(part, (ast.Continue, ast.Break))
        or (isinstance(part, ast.Return) and part.value is None)
        or (isinstance(part, ast.ExceptHandler) and "Import" not in ast.dump(part) and not _is_guard(part.body[-1]))
        for part in parts
    )


def _drops_inputs(edit: Edit) -> bool:
    """Whether a list of values gets shorter. One of skips may, and so may one that is only expected."""
    context = [node for node in edit.parents if not hasattr(node, "body")]
    if any(map(_is_assertion, context)) or any(map(_LIST_OF_SKIPS.search, _own_names([*context, *edit.removed]))):
        return False
    parent = edit.parents[-1] if edit.parents else None
    is_decorator = isinstance(parent, DEFINITIONS) and any(node in parent.decorator_list for node in edit.removed)
    holder = edit.parents[-2] if len(edit.parents) > 1 else None
    is_listed = isinstance(parent, _CONTAINERS) or parent in getattr(holder, "decorator_list", ())
    if is_listed and not edit.added:
        return not isinstance(edit.removed[0], ast.keyword)
    return bool(edit.added) and _count_values(edit.added, is_decorator) < _count_values(edit.removed, is_decorator)


def _own_names(nodes: Sequence[Node]) -> Iterator[str]:
    """Yield what each node is called: its variable, its keyword, or the function that it calls."""
    yield from names_bound([node for node in nodes if isinstance(node, ast.stmt)], with_changed=True)
    yield from (getattr(node, "arg", None) or _name_called(node) for node in nodes)


def _count_values(nodes: Iterable[Node], with_arguments: bool) -> int:
    count = 0
    for node in (node for node in nodes if not _is_assertion(node)):
        if isinstance(node, _CONTAINERS) and not isinstance(getattr(node, "ctx", None), ast.Store):
            count += len(node.values if isinstance(node, ast.Dict) else node.elts)
        if isinstance(node, ast.Call) and with_arguments:
            count += len(node.args)
        count += _count_values(ast.iter_child_nodes(node), with_arguments)
    return count
