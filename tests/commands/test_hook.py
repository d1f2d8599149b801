"""What ecgen answers the hooks file, and that file in the real eb as far as it runs without a modules tool."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ecgen.cli.hook import render_text
from ecgen.cli.triage_report import render_markdown
from ecgen.commands.hook import Build, Event, Settings, events
from ecgen.commands.hook.events import Views, answer, find_test_shell
from ecgen.target import Host
from ecgen.trials.environment import Environment
from tests.helpers import BARE, RUNTEST, easyconfig, entry, excluding, exclusion_fix, patch, sha, source_tree, write
from tests.software.fakes import install_torch
from tests.support import parsed

DEFAULTS = {"excluded_tests": {}, "custom_opts": [], "pretestopts": "", "runtest": None, "skipsteps": [], "stop": None}
DEFAULTS |= {"easyblock": None, "max_failed_tests": 10, "dependencies": [], "patches": []}
VARIABLE = '[[fixes]]\nkind = "env"\nname = "THREADS"\nvalue = "1"\n'
PATCH = '[[fixes]]\nkind = "patch"\nname = "fix.patch"\n'


@pytest.fixture(autouse=True)
def machine(monkeypatch):
    source_tree({"test/test_a.py": "a = 1\n", "test/test_site.py": ""})
    Path("site").mkdir()
    host = Host(cpu_target="zen3", gpus=("NVIDIA A100-SXM4",), gpu_count=1)
    monkeypatch.setattr(events, "this_machine", lambda: host)


def ask(event, path, changed=(), settings=(), **facts):
    """`changed` has the parameters that eb's options or the site's hooks have set."""
    values = DEFAULTS | parsed(path) | dict(changed)
    build = {
        "event": event,
        "settings": {"apply": True, "knowledge": ["site"], "no_builtin_knowledge": True, "robot_paths": ""},
        "name": "PyTorch",
        "easyconfig": str(path.resolve()),
        "log": os.path.abspath("build.log"),
        "tmpdir": os.getcwd(),
        "arch": "x86_64",
        "source": "src",
        "parameters": {name: ascii(value) for name, value in values.items()},
        "defaults": {name: ascii(value) for name, value in DEFAULTS.items()},
        "patches": [{"name": name, "path": os.path.abspath(name)} for name in values["patches"]],
        "a key of a later file": 1,
    }
    build["settings"].update(settings)
    return answer(Build.parse(json.dumps(build | facts).encode()), Views(render_text, render_markdown))


def set_by(found):
    return {name: ast.literal_eval(text) for name, text in found.parameters.items()}


# The file


def constants(text):
    lines = [it for it in ast.parse(text, feature_version=(3, 6)).body if isinstance(it, ast.Assign)][:3]
    names = {"os": os}
    exec(compile(ast.Module(lines, []), "hooks.py", "exec"), names)
    return names


@pytest.mark.parametrize("name", ["plain", 'it\'s "a" {{ x }} %s\\', "line\nbreak'''", "caf\u00e9", "bytes\udcff"])
def test_paths_arrive_whole_and_absolute(ecgen, name, monkeypatch):
    write(f"{name}/own.py", "pass\n")
    monkeypatch.setenv("PYTHONPATH", name)
    options = ["--chain", f"{name}/own.py", "--reports", name, "--knowledge", name, "--robot-paths", f"{name}:"]
    text = ecgen("hook", *options).out
    folder, found = os.path.abspath(name), constants(text)
    assert text.isascii()
    assert found["ECGEN_ENVIRONMENT"]["PYTHONPATH"] == folder
    paths = [found["SETTINGS"][key] for key in ("chain", "reports", "knowledge", "robot_paths")]
    assert paths == [f"{folder}/own.py", folder, [folder], f"{folder}:"]
    assert ecgen.json("hook", *options)["hooks"] == text


def test_mistakes_show_when_the_file_is_made(ecgen):
    write("own.txt", "pass\n"), write("empty.py", ""), write("ours.py", ecgen("hook").out)
    assert "No such file" in ecgen.refuses("hook", "--chain", "missing.py")
    assert "must end in .py" in ecgen.refuses("hook", "--chain", "own.txt")
    assert "is empty" in ecgen.refuses("hook", "--chain", "empty.py")
    assert "was written by `ecgen hook`" in ecgen.refuses("hook", "--chain", "ours.py")
    assert "is not a folder" in ecgen.refuses("hook", "--reports", "own.txt")
    assert "not a folder of knowledge" in ecgen.refuses("hook", "--knowledge", "missing")


def test_a_failure_of_other_software_is_diagnosed_in_the_real_eb(ecgen):
    write("toy.txt", "toy\n")
    head = "easyblock = 'Binary'\nname = 'toy'\nversion = '1'\nhomepage = description = 'x'\ntoolchain = SYSTEM\n"
    write("toy-1.eb", head + f"sources = ['toy.txt']\nchecksums = ['{'0' * 64}']\n")
    write("own.py", "def pre_fetch_hook(block):\n    print('the site saw', block.name)\n")
    write("hooks.py", ecgen("hook", "--chain", "own.py", "--reports", "reports", *BARE).out)
    command = ["eb", "--hooks=hooks.py", "--fetch", "--dump-test-report=report.md", f"--tmpdir={os.getcwd()}"]
    done = subprocess.run([*command, "toy-1.eb"], capture_output=True, text=True)
    assert "the site saw toy" in done.stdout and "== ecgen triage:" in done.stdout, done.stdout + done.stderr
    (report,) = Path("reports").glob("easybuild-toy-1-*.log.triage.json")
    assert json.loads(report.read_text())["runs"][0]["outcome"] == "failed"
    assert "failed" in report.with_suffix(".md").read_text()


# Before compiling

LONE_PERCENT = "runtest = 'cd test && LOAD=50% %(python)s run_test.py'\n"


@pytest.mark.parametrize(
    "body, said",
    [
        (excluding("test_b"), "knows no suite test_b"),
        (excluding("test_b", arch="x86_64"), "knows no suite test_b"),
        (excluding("test_a.py"), "rejects 'test_a.py'"),
        (LONE_PERCENT, "must be written %%"),
    ],
)
def test_what_is_certain_to_fail_stops_the_build(body, said):
    path = easyconfig(body)
    assert said in ask("configure", path).stop
    early = ask("patch", path)
    assert early.stop is None and said in early.notes[0]


@pytest.mark.parametrize(
    "body",
    [
        excluding("test_a", "doctests", "cpp/test_api"),
        excluding("test_b", arch="POWER"),
        excluding("test_b", arch="amd64"),
        excluding("test_[ab]"),
        excluding("test_a --shard 1 2"),
        excluding("test_b").replace(" %(excluded_tests)s", ""),
        excluding("test_b").replace("tests)s", "tests)s || true"),
        excluding("test_b").replace("run_test.py", "our_runner.py"),
        "easyblock = 'PythonPackage'\n" + LONE_PERCENT,
        "runtest = 'echo 50% slower'\n",
    ],
)
def test_what_may_pass_does_not(body):
    assert ask("configure", easyconfig(body)).stop is None


@pytest.mark.parametrize(
    "facts",
    [
        {"options": ["skip_test_step"]},
        {"options": ["ignore_test_failure"]},
        {"changed": {"stop": "build"}},
        {"changed": {"skipsteps": ["test"]}},
        {"changed": {"excluded_tests": {}}},
        {"changed": {"excluded_tests": {"": ["test_of_the_site"]}}},
        {"changed": {"runtest": "true"}},
        {"settings": {"chain": "own.py"}},
    ],
)
def test_options_and_the_sites_hooks_make_a_fault_harmless(facts):
    write("own.py", "def pre_test_hook(block):\n    block.cfg['excluded_tests'] = {}\n")
    assert ask("configure", easyconfig(excluding("test_b")), **facts).stop is None


def test_a_lone_percent_crashes_eb_even_if_failures_are_ignored():
    assert ask("configure", easyconfig(LONE_PERCENT), options=["ignore_test_failure"]).stop


def test_a_patch_is_looked_up_where_eb_found_it():
    found = patch("far/away/bad.patch", old="a = 0")
    fetched = [{"name": "bad.patch", "path": str(found.resolve())}]
    assert "bad.patch does not apply" in ask("patch", easyconfig(patches=[found]), patches=fetched).notes[0]


# --apply


@pytest.mark.parametrize(
    "when, is_applied",
    [
        ('cpu_target = "zen3"', True),
        ('cpu_target = "zen2"', False),
        ('gpu = "A100"', True),
        ('gpu = "V100"', False),
        ('arch = "POWER"', False),
    ],
)
def test_only_fixes_for_this_machine_are_applied(when, is_applied):
    entry(when, VARIABLE)
    found = ask("patch", easyconfig(cuda="12.1.1"))
    assert ("THREADS=1 %(python)s" in set_by(found).get("runtest", "")) == is_applied
    assert ("applied env THREADS=1 (site-fix)" in found.notes) == is_applied
    assert not any("left out" in note for note in found.notes)


def test_nothing_is_applied_unasked():
    entry("", VARIABLE)
    assert ask("patch", easyconfig(), settings={"apply": False}).parameters == {}


@pytest.mark.parametrize("cpu, is_applied", [("zen2", True), ("zen3", False)])
def test_a_shipped_entry_goes_by_the_cpu_whatever_upstream_did(cpu, is_applied, monkeypatch):
    source_tree({"test/test_native_mha.py": ""}, version="2.1.2")
    monkeypatch.setattr(events, "this_machine", lambda: Host(cpu_target=cpu))
    found = ask("patch", easyconfig(version="2.1.2"), settings={"no_builtin_knowledge": False})
    assert set_by(found).get("excluded_tests", {}).get("", []).count("test_native_mha") == is_applied


def test_a_learnt_skip_comes_with_its_condition():
    write(
        "src/test/test_site.py", "import unittest\n\nclass T(unittest.TestCase):\n    def test_b(self):\n        pass\n"
    )
    entry("", '[[fixes]]\nkind = "skip-test"\ntest = "test_site::T::test_b"\nwhen = ["gpus>4"]\n')
    (handed,) = ask("patch", easyconfig()).patches
    assert "device_count() > 4" in Path(handed["path"]).read_text()


def test_patches_and_recipes_are_handed_over_as_files():
    patch("site/fix.patch"), entry("", PATCH, id="first")
    entry("", '[[fixes]]\nkind = "set-flag"\nfile = "test/test_a.py"\nflag = "a"\nto = "3"\n', id="second")
    path = easyconfig()
    before = path.read_bytes()
    found = ask("patch", path)
    for handed in found.patches:
        subprocess.run(["patch", f"-p{handed['level']}", "-i", handed["path"]], cwd="src", check=True)
    assert Path("src/test/test_a.py").read_text() == "a = 3\n"
    assert (found.parameters, path.read_bytes()) == ({}, before)


@pytest.mark.parametrize(
    "fix, why",
    [
        (PATCH, "does not apply to this source: test/test_a.py"),
        (PATCH.replace("fix.", "absent.") + f'sha256 = "{"0" * 64}"', "its file is not on the robot path"),
        (PATCH + f'sha256 = "{"0" * 64}"', "has another checksum"),
        (exclusion_fix("test_gone"), "this source shows no suite test_gone"),
    ],
)
def test_a_fix_that_would_fail_the_build_is_left_out_alone(fix, why):
    patch("site/fix.patch", old="a = 0"), entry("", fix, id="bad"), entry("", exclusion_fix(), id="good")
    found = ask("patch", easyconfig())
    assert (set_by(found), found.patches) == ({"excluded_tests": {"": ["test_site"]}}, [])
    (warning,) = [note for note in found.notes if note.startswith("warning")]
    assert "left out" in warning and why in warning


def test_a_new_patch_must_fit_on_those_that_the_sites_hooks_added():
    patch("site/fix.patch"), patch("own.patch", new="a = 5"), entry("", PATCH)
    assert ask("patch", easyconfig(), changed={"patches": ["own.patch"]}).patches == []


def test_what_the_sites_hooks_did_stays():
    entry("", exclusion_fix("test_a"), id="taken-out"), entry("", exclusion_fix(), id="new"), entry("", VARIABLE)
    runtest = parsed(RUNTEST.encode())["runtest"].replace("&&", "&& THREADS=8")
    changed = {"excluded_tests": {"": ["doctests"]}, "runtest": runtest}
    found = ask("patch", easyconfig(excluding("test_a")), changed)
    assert set_by(found) == {"excluded_tests": {"": ["doctests", "test_site"]}}
    assert any("THREADS=8 is kept" in note for note in found.notes)


def test_the_archived_easyconfig_builds_what_was_built():
    patch("site/fix.patch"), entry("", PATCH, id="first"), entry("", exclusion_fix(), id="suite"), entry("", VARIABLE)
    entry("", '[[fixes]]\nkind = "set-flag"\nfile = "test/test_a.py"\nflag = "a"\nto = "3"\n', id="second")
    path = easyconfig(patches=[patch("z.patch", "setup.py")])
    write("src/setup.py", "a = 1\n"), path.chmod(0o640)
    reply = ask("patch", path, changed={"pretestopts": "export OF_THE_SITE=1 && "})
    archived = Path(reply.archived)
    values = parsed(archived)
    assert values["patches"] == ["z.patch", *((handed["name"], 1) for handed in reply.patches)]
    assert values["checksums"][2:] == [{handed["name"]: sha(handed["path"])} for handed in reply.patches]
    assert len(reply.patches) == len(reply.parameters) == 2 and set_by(reply).items() <= values.items()
    assert "OF_THE_SITE" not in archived.read_text() and archived.stat().st_mode == path.stat().st_mode
    assert archived.read_text().endswith(reply.comment) and "# - exclusion test_site (suite)\n" in reply.comment


def test_an_easyconfig_that_cannot_be_edited_still_names_its_fixes():
    patch("site/fix.patch"), entry("", PATCH)
    path = easyconfig(f"checksums += ['{'0' * 64}']\n{RUNTEST}")
    reply = ask("patch", path)
    assert Path(reply.archived).read_text() == path.read_text() + reply.comment
    assert "patch fix.patch" in reply.comment and "not written in above" in reply.comment


def test_a_package_that_is_only_copied_gets_just_the_sites_patches():
    patch("site/fix.patch"), entry("", PATCH), entry("", exclusion_fix(), id="suite")
    path = easyconfig("easyblock = 'Tarball'\n", version="2.1.2")
    reply = ask("patch", path, settings={"no_builtin_knowledge": False})
    assert ([handed["name"] for handed in reply.patches], reply.parameters) == (["fix.patch"], {})
    assert not any("left out" in note for note in reply.notes)


def test_without_a_fix_the_original_is_archived():
    assert ask("patch", easyconfig()).archived is None


# After a failure


def test_reports_have_no_secret_and_are_no_more_readable_than_the_log(ecgen, monkeypatch):
    monkeypatch.setenv("HOME", os.getcwd())
    error = "OSError: /home/jdoe/a cannot fetch https://jdoe:Tr0ub4dor@example.org"
    write("build.log", f"FAILED test_a.py::A::test_b - {error}\ntest_a failed!\n").chmod(0o640)
    reply = ask("failure", easyconfig())
    assert "Tr0ub4dor" not in reply.report and f"--log {os.path.abspath('build.log')}" in reply.report
    for report in (Path("build.log.triage.json"), Path("build.log.triage.md")):
        assert "~/a cannot fetch https://REDACTED@" in report.read_text()
        assert not any(word in report.read_text() for word in ("jdoe", "Tr0ub4dor", os.getcwd()))
        assert report.stat().st_mode & 0o777 == 0o640
    assert ecgen.json("triage", "build.log.triage.json")["runs"][0]["log"] == os.path.abspath("build.log")


def test_the_commands_of_a_batch_job_name_nothing_in_ebs_temporary_folder(monkeypatch):
    monkeypatch.setenv("ENVIRONMENT", "BATCH"), monkeypatch.setenv("SLURM_SUBMIT_DIR", os.getcwd())
    log = write("eb-1/build.log", "FAILED test_a.py::A::test_b - AssertionError: 1 != 2\ntest_a failed!\n").resolve()
    from_pr = easyconfig(patches=[patch("eb-1/fix.patch")])
    from_pr = from_pr.rename(log.with_name(from_pr.name))
    fetched = [{"name": "fix.patch", "path": str(log.with_name("fix.patch"))}]
    report = ask("failure", from_pr, log=str(log), tmpdir=str(log.parent), patches=fetched).report
    commands = report.partition("Next:")[2]
    assert f"ecgen update {from_pr.name} --log {os.path.abspath('build.log.triage.json')} " in commands
    assert "eb-1" not in commands


def test_a_fix_that_the_build_got_is_not_offered_as_its_cure():
    patch("site/fix.patch"), entry("", f'[[symptoms]]\nsuite = "test_a"\ncase = "test_b"\n{PATCH}')
    write(
        "build.log",
        "FAILED test_a.py::A::test_b - AssertionError: 1 != 2\nFAILED test_a.py::A::test_c\ntest_a failed!\n",
    )
    path = easyconfig()
    reply = ask("failure", path, archived=ask("patch", path).archived)
    assert "1 already-fixed" in reply.report and f"ecgen update {path.resolve()} " in reply.report


def test_a_report_that_cannot_go_to_its_folder_lies_beside_the_log():
    write("build.log", "FAILED test_a.py::A::test_b - AssertionError: 1 != 2\ntest_a failed!\n"), write("file", "")
    found = ask("failure", easyconfig(), settings={"reports": "file/reports"})
    assert "test_b" in found.report and "cannot be written to" in found.notes[0]
    assert json.loads(Path("build.log.triage.json").read_text())["runs"][0]["failures"][0]["case"] == "test_b"


@pytest.mark.parametrize("writes_cmd_sh", [True, False])
def test_the_shell_is_that_of_this_builds_test_command(writes_cmd_sh, monkeypatch):
    install_torch(monkeypatch)
    monkeypatch.delenv("PYTHONPATH")
    installation = os.path.abspath("site")
    command = f"export PYTHONPATH={installation} && cd test && A='a b' {sys.executable} run_test.py"
    facts = {"event": "rerun", "settings": {}, "tmpdir": os.getcwd(), "test_installation": installation}
    facts |= dict.fromkeys(("name", "easyconfig", "log", "arch"), "")
    if writes_cmd_sh:
        for folder, text in {"export-1": f"{installation} setup.py", "export-2": command, "x": "run_test.py"}.items():
            write(f"run-shell-cmd-output/{folder}/cmd.sh", text)
        assert find_test_shell(Build(**facts)).parent.name == "export-2"
        return
    variables = {"OF_THE_BUILD": "it's $HOME\n", "BASH_FUNC_module%%": "() { :; }"}
    found = Environment.of_shell(find_test_shell(Build(**facts, test_command=command, environment=variables)), "torch")
    assert (found.variables["A"], found.variables["OF_THE_BUILD"]) == ("a b", "it's $HOME\n")
    assert "ECGEN_DEBUG" not in found.variables


def test_only_a_failed_test_command_is_run_again():
    assert "the test command did not run" in ask("rerun", easyconfig(), step="test").notes[0]
    assert ask("rerun", easyconfig(), step="build").notes == []


def test_a_bad_question_gets_a_plain_refusal():
    done = subprocess.run([sys.executable, "-m", "ecgen", "hook-event"], input="{}", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "") and "no question of a hooks file" in done.stderr


def test_newer_and_packages_reach_the_trials(ecgen, monkeypatch):
    assert "pass that too" in ecgen.refuses("hook", "--packages", ".")
    assert "no such file or folder" in ecgen.refuses("hook", "--rerun", "--newer", "gone")
    newer, packages = (str(write(f"{name}/a", "").parent.resolve()) for name in ("newer", "packages"))
    hooks = ecgen("hook", "--rerun", "--newer", "newer", "--packages", "packages").out
    assert f"[{newer!r}]" in hooks and f"[{packages!r}]" in hooks

    passed = {}
    monkeypatch.setattr(events, "find_test_shell", lambda build: "cmd.sh")
    monkeypatch.setattr(events, "rerun", lambda log, **options: passed.update(options) or events.triage(log))
    write("build.log", "test_a failed!\n")
    settings = Settings(newer=[newer], packages=[packages, "gone"], robot_paths="")
    facts = {"name": "PyTorch", "easyconfig": str(easyconfig()), "log": "build.log", "tmpdir": ".", "arch": "x86_64"}
    build = Build(Event.RERUN, settings, **facts, step="test", source="src", seconds=600)
    answer = events.answer(build, events.Views(lambda *_: "", lambda *_: ""))
    assert (passed["newer"], passed["packages"]) == ([newer], [packages])
    assert answer.notes == ["warning: --packages gone is missing or empty"]


def test_trials_that_pass_their_time_are_ended_and_reported(monkeypatch):
    install_torch(monkeypatch)
    write("src/test/test_a.py", "import time\n\n\ndef test_b():\n    time.sleep(100)\n")
    write("build.log", "FAILED test_a.py::test_b - AssertionError: 1 != 2\ntest_a failed!\n")
    installation = os.path.abspath("site")
    build = {
        "event": "rerun",
        "settings": {"no_builtin_knowledge": True, "robot_paths": ""},
        "name": "PyTorch",
        "easyconfig": str(easyconfig()),
        "log": "build.log",
        "tmpdir": os.getcwd(),
        "arch": "x86_64",
        "step": "test",
        "source": "src",
        "seconds": 5,
        "test_installation": installation,
        "test_command": f"export PYTHONPATH={installation} && cd test && {sys.executable} run_test.py",
    }
    done = subprocess.run(["ecgen", "hook-event"], input=json.dumps(build), capture_output=True, text=True)
    assert "Saved as" in json.loads(done.stdout)["report"]
    assert json.loads(Path("build.log.rerun.json").read_text())["interrupted"]
