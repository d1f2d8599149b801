"""ecgen as a library, and the shape of its source."""

import ast
import doctest
import inspect
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

import ecgen as package
from tests.helpers import FLAGSHIP, flagship, write
from tests.support import ROOT

PAGE = ROOT / "docs" / "python.md"


def test_the_examples_of_the_manual():
    flagship(), write("build.log", (ROOT / "examples" / "failed-build.log").read_bytes())
    examples = doctest.DocTestParser().get_doctest(PAGE.read_text().replace("```", ""), {}, "python.md", None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert (failed, tried > 5) == (0, True)


def test_every_public_name_exists_and_is_in_the_manual():
    assert [name for name in package.__all__ if not getattr(package, name) or f"`{name}" not in PAGE.read_text()] == []


def test_a_function_prints_nothing_and_returns_its_commands_json(capfd):
    result = package.update([flagship()], dry_run=True)
    assert capfd.readouterr() == ("", "")
    command = ["ecgen", "update", FLAGSHIP, "--dry-run", "--json"]
    assert json.loads(msgspec.json.encode(result)) == json.loads(subprocess.check_output(command))
    with pytest.raises(AttributeError):
        result.branch = "mine"


@pytest.mark.parametrize(
    "call",
    [
        lambda: package.check([]),
        lambda: package.triage([]),
        lambda: package.check("a" * 5000),
        lambda: package.update(FLAGSHIP, arch="vax"),
        lambda: package.bump(FLAGSHIP, version="newest"),
    ],
)
def test_bad_input_is_an_ecgen_error(call):
    with pytest.raises(package.EcgenError):
        call()


FUNCTIONS = [name for name in package.__all__ if name[0].islower()]


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("value", [b"a", {"A": "1"}, [None], object(), "a\0", 2.2, "false"])
def test_a_wrong_value_is_refused_by_the_name_of_its_keyword(name, value):
    function = getattr(package, name)
    parameters = inspect.signature(function).parameters
    required = {keyword: "a" for keyword, it in parameters.items() if it.default is it.empty}
    for keyword, parameter in parameters.items():
        kind = parameter.annotation.removesuffix(" | None")
        if (value, kind) == (2.2, "float") or (value == "false" and kind in ("str", "PathLike", "Many")):
            continue
        with pytest.raises(package.EcgenError, match=f"^{keyword} must be"):
            function(**required | {keyword: value})


def test_none_is_the_default_and_any_iterable_is_a_list():
    nothing = dict.fromkeys(list(inspect.signature(package.add).parameters)[1:])
    result = package.add(iter([flagship()]), **nothing | {"exclude": {"test_nn"}, "dry_run": True})
    assert [change.value for change in result.easyconfigs[0].changes] == ["test_nn"]
    assert pickle.loads(pickle.dumps(package.add)) is package.add  # as multiprocessing does


def test_importing_it_loads_nothing_else():
    code = "import sys, ecgen; print(sorted(name for name in sys.modules if name.startswith(('ecgen.', 'msgspec'))))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "['ecgen.errors']\n"


def test_only_software_and_logs_know_pytorch():
    knowing = []
    for file in (ROOT / "ecgen").rglob("*.py"):
        path = file.relative_to(ROOT / "ecgen")
        if path.parts[0] in ("software", "logs") or "torch" not in file.read_text().lower():
            continue
        module = ast.parse(file.read_text())
        for node in ast.walk(module) if path.parts[0] == "cli" else ():
            if isinstance(node, ast.FunctionDef) and ast.get_docstring(node):
                node.body[0] = ast.Pass()  # the examples of --help
        knowing += [path for line in ast.unparse(module).lower().splitlines() if "torch" in line]
    # The key of the stored knowledge, and the flag that is named after it.
    assert sorted(knowing) == [Path("cli/kb.py"), Path("kb/schema.py")]


def test_no_test_imports_the_benchmarks():
    importing = re.compile(r"(?m)^\s*(from|import) benchmarks\b")
    assert [path for path in (ROOT / "tests").rglob("*.py") if importing.search(path.read_text())] == []
