"""What has been released, and so must stay: flags, exit codes, JSON keys and Python names. Only add to this."""

import inspect

import pytest

import ecgen as package
from ecgen.cli import ecgen as program
from tests.helpers import FLAGSHIP, INDUCTOR_ID, easyconfig, flagship, patch, source_tree, write
from tests.software.fakes import install_torch, suites

COMMON = "json knowledge no-builtin-knowledge robot-paths"
SETTINGS = "env build-env dependency build-dependency parameter extension"
EDITING = "source dry-run repo branch no-branch"
FLAGS = {
    "update": f"log arch only skip accept check {EDITING}",
    "add": f"patch exclude skip-test tolerance atol rtol {SETTINGS} arch reason learn {EDITING}",
    "remove": f"patch exclude {SETTINGS} arch reason {EDITING}",
    "patch open": "patch extension source old-source",
    "patch save": "name reason dry-run repo branch no-branch",
    "bump": f"version toolchain cuda extension old-source accept verbose {EDITING}",
    "triage": "easyconfig source since this-machine markdown verbose",
    "rerun": "source python shell easyconfig this-machine times timeout jobs sample output markdown verbose",
    "hook": "apply rerun chain reports",
    "check": "fix format source dry-run",
    "kb query": "pytorch toolchain cuda arch test",
    "kb show": "",
    "kb import": "output release",
    "kb lint": "",
}
ONLY_FOR_PRINTING = {"json", "markdown", "verbose", "format"}
CHANGE = "id kind value arch reason evidence found_in not_in applies proved proof atol rtol"
EDITED = {
    "": "easyconfigs branch commit next learnt",
    "easyconfigs": "path changes suggestions warnings origin diff",
    "easyconfigs changes": CHANGE,
}
TRIAGED = {
    "": "runs shared",
    "runs": "easyconfig host arch cpu cpu_target gpus gpu_count outcome notes failures step causes failed_tests"
    " allowed_failures to_pass cured log gist source shell ignores_failures software version uncounted",
    "runs causes": "id kind error line log summary advice failures evidence fixes",
    "runs failures": "suite class case signal verdict reason evidence fixes error details where cause rerun is_new"
    " timed_out trial",
    "runs failures fixes": CHANGE,
}
KEYS = {
    f"update {FLAGSHIP}": EDITED,
    f"add {FLAGSHIP} --exclude test_a": EDITED,
    f"remove {FLAGSHIP} --exclude test_native_mha": EDITED,
    f"bump {FLAGSHIP} --version 2.0.2": EDITED
    | {"easyconfigs patches": "name verdict new_name detail excerpt command"},
    "triage a.log": TRIAGED,
    "rerun a.log --source src": TRIAGED
    | {"": "runs shared interrupted problem saved_as earlier_saved_as"}
    | {"runs failures trial": "result runs failed note reproduction"},
    "hook": {"": "hooks"},
    "check bad.eb": {"": "findings fixed checked diff without_source", "findings": "path line code severity message"},
    "kb lint": {"": "findings fixed"},
    f"kb show {INDUCTOR_ID}": {"entries": "id reason when evidence fixes tests advice tolerated"},
    "kb query --pytorch 2.0": {"entries": "id reason when evidence fixes tests advice tolerated"},
    "kb import . --output observed": {"": "written"},
    "check missing.eb": {"error": "path line message"},
}


@pytest.fixture(autouse=True)
def files(monkeypatch):
    install_torch(monkeypatch), suites()
    write("bad.eb", flagship().read_text().replace("'test_native_mha'", "'test_native_mha.py'"))
    write("a.log", "FAILED test_a.py::A::test_b - AssertionError: 1 != 2\ntest_a failed!\n")


def flags_of(name):
    command = program
    for word in name.split():
        command = command.commands[word]
    return {flag[2:] for parameter in command.params for flag in parameter.opts if flag.startswith("--")}


@pytest.mark.parametrize("name", FLAGS)
def test_flags(name):
    assert {*FLAGS[name].split(), *COMMON.split()} <= flags_of(name)


@pytest.mark.parametrize("name", [name for name in package.__all__ if name[0].islower()])
def test_each_function_has_its_commands_flags_as_keywords(name):
    _, *keywords = inspect.signature(getattr(package, name)).parameters
    assert {keyword.rstrip("_").replace("_", "-") for keyword in keywords} == flags_of(name) - ONLY_FOR_PRINTING


@pytest.mark.parametrize("command", KEYS)
def test_json_keys(ecgen, command):
    assert_has(ecgen.json(*command.split(), status=None), KEYS[command])


def test_json_keys_of_patch_open_and_save(ecgen):
    source = source_tree({"test/test_a.py": "a = 1\nb = 1\n"}, folder="tree")
    path = easyconfig(patches=[patch(old="a = 0")])
    opened = ecgen.json("patch", "open", path, "work", "--patch", "fix.patch", "--source", source)
    assert_has(opened, {"": "folder easyconfig patch applied conflicts warnings next", "conflicts": "path line"})
    write("work/test/test_a.py", "a = 2\nb = 1\n")
    assert_has(ecgen.json("patch", "save", "work", "--dry-run"), EDITED)


def assert_has(document, expected):
    for way, keys in expected.items():
        part = document
        for key in way.split():
            part = part[key][0] if isinstance(part[key], list) else part[key]
        assert set(keys.split()) <= part.keys()


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (f"update {FLAGSHIP} --dry-run", 0),
        (f"update {FLAGSHIP} --check", 1),
        ("update PyTorch-2.0.1-foss-2022b.eb --check", 0),
        (f"check {FLAGSHIP}", 0),
        ("check bad.eb", 1),
        ("triage a.log", 0),
        ("triage missing.log", 2),
        (f"add {FLAGSHIP}", 2),
        (f"remove {FLAGSHIP} --exclude test_not_there", 0),
        (f"remove {FLAGSHIP}", 2),
        ("update --no-such-flag", 2),
    ],
)
def test_exit_codes(ecgen, command, status):
    assert ecgen(*command.split(), status=None).status == status


def test_the_version(ecgen):
    assert ecgen("--version").out == f"ecgen {package.__version__}\n"
