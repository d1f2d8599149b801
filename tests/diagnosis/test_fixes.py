"""Fixes for any software: what `triage` offers, and that the command which it prints makes them."""

import shlex
from pathlib import Path

import pytest

from ecgen.logs.inputs import read_runs
from tests.helpers import DATA, easyconfig, exclusion_fix, patch, write
from tests.support import EASYCONFIGS, parsed

ROBOT = ("--robot-paths", "robot", "--no-builtin-knowledge")
STAMP = "== 2025-03-01 10:00:00,000 easyblock.py:100 "
NO_LANES = "lanes.c:12:5: error: implicit declaration of function 'count_lanes_of_vector'"
PYTHON = "dependencies = [('Python', '3.11.3')]"


def software(name, body="", version="1.0", toolchain="foss-2023a", folder=None):
    chain = dict(zip(("name", "version"), toolchain.split("-")))
    head = f"name = {name!r}\nversion = {version!r}\nhomepage = 'https://example.org'\ndescription = 'An example'\n"
    path = Path(folder or f"robot/{name[0].lower()}/{name}", f"{name}-{version}-{toolchain}.eb")
    return write(path, f"{head}toolchain = {chain}\n{body}\nmoduleclass = 'lib'\n")


def kit(body=""):
    is_bundle = "Bundle" in body
    sources = "" if is_bundle else f"sources = ['kit.tar.gz']\nchecksums = [{{'kit.tar.gz': '{'ab' * 32}'}}]\n"
    return software("Kit", sources + body, folder=".")


def bundle(*extensions):
    entries = "".join(
        f"    ('{name}', '2.0', {{\n        'checksums': ['{'cd' * 32}'],\n    }}),\n" for name in extensions
    )
    return f"easyblock = 'PythonBundle'\n{PYTHON}\nexts_list = [\n{entries}]"


def log(step, *records, modules=()):
    values = "name='Kit', toolchain_name='foss', toolchain_version='2023a', version='1.0', versionsuffix=''"
    records = (
        "INFO Init completed for application name Kit version 1.0",
        f"INFO Template values: {values}",
        "INFO Starting prepare step",
        *(f"INFO Result for existence check of {module} module: True" for module in modules),
        f"INFO Starting {step} step",
        *records,
        "INFO Closing log for application name Kit version 1.0",
    )
    return write("build.log", "".join(f"{STAMP}{record}\n" for record in records))


def failed_command(output, step="build", extension=None, **options):
    return log(
        "extensions" if extension else step,
        *([f"INFO installing extension {extension} 2.0 (1/1)..."] if extension else []),
        f"WARNING Shell command FAILED (exit code 2)\nOutput (stdout + stderr):\n{output}",
        f"ERROR EasyBuild encountered an error: shell command 'make ...' failed with exit code 2 in {step} step for "
        "Kit-1.0-foss-2023a.eb",
        **options,
    )


def failed_check(message, **options):
    return log("sanitycheck", f"ERROR EasyBuild encountered an error: Sanity check failed: {message}", **options)


def no_module(module, frame=""):
    return (
        f'Traceback (most recent call last):\n  File "<string>", line 1, in <module>\n{frame}'
        f"ModuleNotFoundError: No module named '{module}'"
    )


def failed_import(module, missing=None):
    frame = f'  File "/sw/{module}/__init__.py", line 3, in <module>\n    import {missing}\n' if missing else ""
    return f'command "python -c "import {module}"" failed; output:\n{no_module(missing or module, frame)}'


def causes(ecgen, *options):
    return ecgen.json("triage", "build.log", *ROBOT, *options)["runs"][0]["causes"]


def offered(ecgen, *options):
    return [fix["id"] for cause in causes(ecgen, *options) for fix in cause["fixes"]]


def next_update(ecgen, *options):
    lines = ecgen("triage", "build.log", *options).out.splitlines()
    return [shlex.split(line)[1:] for line in lines if line.startswith("  ecgen update")]


def follow(ecgen, path):
    """Run the command that triage prints, after which it has none to print."""
    (command,) = next_update(ecgen, *ROBOT)
    ecgen(*command)
    assert next_update(ecgen, *ROBOT) == []
    return parsed(path)


@pytest.fixture(autouse=True)
def robot():
    paths = "sanity_check_paths = {{'files': {}, 'dirs': []}}".format
    software("Grinder", paths(["bin/grind", "include/mill.h", "lib/libmill.so"]), "2.4", "GCCcore-12.3.0")
    software("Grinder", paths(["bin/grind"]), "3.0", "GCCcore-13.2.0")
    software("Python", version="3.11.3", toolchain="GCCcore-12.3.0")
    software("PyMill", f"easyblock = 'PythonPackage'\n{PYTHON}\noptions = {{'modulename': 'mill'}}")


def listed(values, parameter):
    return [tuple(entry[:2]) for entry in values.get(parameter, [])]


@pytest.mark.parametrize(
    ("output", "parameter", "dependency"),
    [
        ("/bin/sh: line 1: grind: command not found", "builddependencies", ("Grinder", "2.4")),
        ("a.c:1:10: fatal error: mill.h: No such file or directory", "dependencies", ("Grinder", "2.4")),
        ("/usr/bin/ld: cannot find -lmill", "dependencies", ("Grinder", "2.4")),
        (no_module("mill"), "builddependencies", ("PyMill", "1.0")),
    ],
)
def test_what_a_build_lacks_is_added_in_the_version_for_its_toolchain(ecgen, output, parameter, dependency):
    failed_command(output)
    assert listed(follow(ecgen, kit()), parameter) == [dependency]


def test_a_dependency_is_a_guess_until_it_is_accepted(ecgen):
    result = ecgen.one("update", kit(), "--log", failed_command("sh: 1: grind: not found"), *ROBOT)
    assert (result["changes"], [fix["id"] for fix in result["suggestions"]]) == ([], ["build-dependency:Grinder/2.4"])


def test_what_the_installed_software_lacks_is_needed_to_run(ecgen):
    failed_check(failed_import("kit", "mill"))
    assert ("PyMill", "1.0") in listed(follow(ecgen, kit(PYTHON)), "dependencies")


def test_a_build_dependency_that_the_installed_software_needs_becomes_one_for_running(ecgen):
    failed_check(failed_import("kit", "mill"))
    path = kit(f"builddependencies = [('PyMill', '1.0')]\n{PYTHON}")
    assert offered(ecgen, "--easyconfig", path) == ["dependency:PyMill/1.0"]


def test_each_package_that_pip_check_misses_is_added(ecgen):
    software("sieve", f"easyblock = 'PythonPackage'\n{PYTHON}")
    lines = "".join(f"kit 1.0 requires {name}, which is not installed.\n" for name in ("pymill", "unheard-of", "sieve"))
    log("sanitycheck", f"ERROR EasyBuild encountered an error: `python -m pip check` failed:\n{lines}")
    assert [name for name, _ in listed(follow(ecgen, kit(PYTHON)), "dependencies")] == ["Python", "PyMill", "sieve"]


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("dependencies = [('PyMill', '1.0')]", "is a dependency already"),
        ("dependencies = [('Bakery', '1.0')]", "through Bakery"),
        (bundle("mill"), "a part of Kit itself"),
    ],
)
def test_a_module_that_is_there_already_is_not_offered(ecgen, body, advice):
    software("Bakery", "dependencies = [('PyMill', '1.0')]")
    failed_command(no_module("mill"))
    (cause,) = causes(ecgen, "--easyconfig", kit(body))
    assert cause["fixes"] == [] and advice in cause["advice"]


def test_the_log_tells_what_was_loaded(ecgen):
    failed_command(no_module("mill"), modules=["PyMill/1.0-foss-2023a"])
    assert offered(ecgen) == []


@pytest.mark.parametrize(
    "output",
    [
        no_module("kit"),
        no_module("mill", '  File "/tmp/pip-build-env-x1/overlay/setuptools/build_meta.py", line 3, in run\n'),
        no_module("mill.stones"),
        no_module("unheard_of"),
    ],
    ids=["its own", "build isolation", "a part of a package", "unknown"],
)
def test_a_module_that_no_dependency_would_bring(ecgen, output):
    software("kit", f"easyblock = 'PythonPackage'\n{PYTHON}", "0.5")
    failed_command(output)
    assert offered(ecgen) == next_update(ecgen, *ROBOT) == []


@pytest.mark.parametrize(
    "dependencies", ["[('Kit', '1.0')]", "[('Python', '2.7.18')]"], ids=["on this software", "on another Python"]
)
def test_no_offer_of_what_depends(ecgen, dependencies):
    software("sieve", f"easyblock = 'PythonPackage'\ndependencies = {dependencies}")
    failed_command(no_module("sieve"))
    assert offered(ecgen, "--easyconfig", kit(PYTHON)) == []


def test_a_program_that_a_sanity_check_calls_is_the_softwares_own(ecgen):
    check = "sanity check command grind -h exited with code 127 (output: {}: line 1: grind: command not found\n)"
    failed_check(check.format("/bin/bash"))
    assert offered(ecgen) == []
    failed_check(check.format("/sw/Kit/bin/kit"))
    assert offered(ecgen) == ["dependency:Grinder/2.4"]


def test_a_module_that_nobody_installs_may_be_a_file_of_the_software(ecgen):
    failed_check(failed_import("kit", "records").replace("/sw/", "/sw/site-packages/"))
    assert "as in Python 2" in causes(ecgen)[0]["advice"]


@pytest.mark.parametrize(
    ("error", "fixes"),
    [
        ("kit 1.0 has requirement pymill<3,>=1.5, but you have pymill 1.0.", ["dependency:PyMill/2.0"]),
        ("kit 1.0 has requirement pymill>=4, but you have pymill 1.0.", []),
        (
            "CMake Error at a:1 (cmake_minimum_required):\n  CMake 3.27 or higher is required.",
            ["build-dependency:CMake/3.28"],
        ),
    ],
)
def test_another_version_that_the_build_demands(ecgen, error, fixes):
    for name, version in (("PyMill", "2.0"), ("PyMill", "3.0"), ("CMake", "3.26"), ("CMake", "3.28")):
        software(name, version=version)
    failed_command(error, modules=["CMake/3.26-foss-2023a", "PyMill/1.0-foss-2023a"])
    path = kit("builddependencies = [('CMake', '3.26')]\ndependencies = [('PyMill', '1.0')]")
    assert offered(ecgen) == offered(ecgen, "--easyconfig", path) == fixes


def test_no_test_is_given_up_for_a_fault_of_the_easyconfig(ecgen):
    entry = 'schema = 1\nid = "x"\nreason = "R"\nkind = "easyconfig"\nskippable = true\non_failure = true\n'
    write("site/x.toml", f'{entry}[[symptoms]]\nmessage = "flux"\n{exclusion_fix("test_a")}')
    write("build.log", "FAILED test_a.py::A::test_b - ValueError: no flux\n")
    (cause,) = causes(ecgen, "--knowledge", "site")
    assert (cause["kind"], cause["fixes"]) == ("easyconfig", [])


def test_a_module_that_pytorchs_tests_lack_is_needed_for_the_build(ecgen):
    write("build.log", "FAILED test_a.py::A::test_b - ModuleNotFoundError: No module named 'mill'\n")
    assert offered(ecgen, "--easyconfig", easyconfig()) == ["build-dependency:PyMill/1.0"]


def test_an_extension_gets_the_modulename_that_upstream_gives_it(ecgen):
    failed_check(
        "extensions sanity check failed for 2 extensions: PyMill, odd-one\n"
        f"failing sanity check for 'PyMill' extension: {failed_import('pymill')}, \n"
        f"failing sanity check for 'odd-one' extension: {failed_import('odd_one')}, "
    )
    extensions = follow(ecgen, kit(bundle("PyMill", "odd-one")))["exts_list"]
    assert [options.get("modulename") for _, _, options in extensions] == ["mill", None]


@pytest.mark.parametrize("is_bundle", [True, False])
def test_the_modulename_that_the_log_shows(ecgen, is_bundle):
    """The logs are those of the real eb."""
    name, body = ("Kit", bundle("kit-tools")) if is_bundle else ("kit-tools", "options = {'other': 1}")
    path, path_of_log = software(name, body, folder="."), DATA / "fixes" / f"modulename-{name}.log"
    ecgen("update", path, "--log", path_of_log, "--accept", "parameter:modulename=kitt", *ROBOT)
    values = parsed(path)
    assert (values["exts_list"][0][2] if is_bundle else values["options"])["modulename"] == "kitt"


def test_no_modulename_for_a_package_whose_own_import_fails(ecgen):
    failed_check(f"failing sanity check for 'PyMill' extension: {failed_import('pymill', 'unheard_of')}")
    assert offered(ecgen) == []


def test_a_patch_that_quotes_the_error_is_added(ecgen):
    name = patch("robot/k/Kit/Kit-1.1_declare.patch", "lanes.c", description=f"Fixes\n> {NO_LANES}\n\n").name
    patch("robot/k/Kit/Kit-Extras-1.1_declare.patch", "lanes.c", description=f"Fixes\n> {NO_LANES}\n\n")
    failed_command(NO_LANES)
    path = kit()
    assert follow(ecgen, path)["patches"] == [name]
    assert offered(ecgen, "--easyconfig", path) == []


def test_the_patch_of_an_extension_is_found_with_another_bundle_and_goes_to_that_extension(ecgen):
    name = patch("robot/b/Bakery/lanes-1.9_declare.patch", "lanes.c", description=f"Fixes\n> {NO_LANES}\n\n").name
    failed_command(NO_LANES, "extensions", extension="lanes")
    values = follow(ecgen, kit(bundle("other", "lanes")))
    assert [options.get("patches") for _, _, options in values["exts_list"]] == [None, [name]]
    assert Path(name).exists() and "patches" not in values


@pytest.mark.parametrize(
    ("error", "subject", "is_offered"),
    [
        ("a.cpp:7:3: error: 'uint8_t' does not name a type", "fix-uint8_t", True),
        ("a.cpp:7:3: error: 'numeric_limits' is not a member of 'std'", "include-numeric-limits", True),
        ("a.c:7:3: error: 'x' may be used uninitialized [-Werror=maybe-uninitialized]", "no-maybe-uninitialized", True),
        ("a.cpp:7:3: error: 'uint8_t' does not name a type", "fix-type-error", False),
        ("make: *** No rule to make target 'install'.  Stop.", "fix-install", False),
    ],
)
def test_a_patch_whose_name_has_the_telling_word(ecgen, error, subject, is_offered):
    name = patch(f"robot/k/Kit/Kit-1.1_{subject}.patch").name
    failed_command(error)
    assert offered(ecgen) == [f"patch:{name}"] * is_offered


def test_what_the_next_easyconfig_does_differently(ecgen):
    newer = "builddependencies = [('Grinder', '2.4')]\npatches = ['Kit-1.1_a.patch']\nbuildopts = 'LANES=4'"
    software("Kit", f"sources = ['kit.tar.gz']\n{newer}", "1.1")
    software("Kit", "configopts = '--later'", "2.0")
    software("Kit", "configopts = '--earlier'", "0.9")
    warnings = ecgen.one("update", kit(), "--log", failed_command(NO_LANES), *ROBOT)["warnings"]
    differences = "also depends on Grinder; applies Kit-1.1_a.patch; sets buildopts = 'LANES=4'"
    assert f"Upstream's newer Kit-1.1-foss-2023a.eb {differences}" in warnings


def test_a_log_of_other_software_is_not_used(ecgen):
    failed_command("sh: 1: grind: not found")
    for path in (software("Other", folder="."), software("Kit", version="2.0", folder=".")):
        result = ecgen.one("update", path, "--log", "build.log", "--accept", "all", *ROBOT)
        assert result["changes"] == [] and "which is not used" in result["warnings"][0]
        assert next_update(ecgen, "--easyconfig", path, *ROBOT) == []


def test_the_command_for_a_skip_says_that_it_gives_up(ecgen):
    write("build.log", "test_a failed! Received signal: SIGSEGV\n")
    path = easyconfig()
    assert "# If nothing cures" in ecgen("triage", "build.log", *ROBOT).out
    ecgen(*next_update(ecgen, "--easyconfig", path, *ROBOT)[0])
    assert parsed(path)["excluded_tests"] == {"": ["test_a"]}


def test_bison_on_the_real_robot_path(ecgen):
    failed_command("/bin/sh: line 1: bison: command not found")
    ecgen("update", path := kit(), "--log", "build.log", "--accept", "all", "--robot-paths", EASYCONFIGS)
    assert listed(parsed(path), "builddependencies") == [("Bison", "3.8.2")]


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("FAILED test_a.py::A::test_b - E", "test_a.py A.test_b"),
        ("FAILED test_a.py::test_b - E", "-m pytest test_a.py -k test_b"),
        ("test_a failed!", "run_test.py -i test_a"),
        (
            "FAILED distributed/test_distributed_spawn.py::A::test_b - E",
            "run_test.py -i distributed/test_distributed_spawn -- -k test_b",
        ),
        (
            'Traceback (most recent call last):\n  File "/b/test/run_test.py", line 36, in <module>\n    import odd\n'
            "ImportError: cannot import name 'a' from 'b'",
            "run_test.py --help",
        ),
    ],
)
def test_the_command_that_shows_a_failure_again(ecgen, text, command):
    write("build.log", f"{text}\n")
    assert causes(ecgen)[0]["rerun"] == f"(cd test && SANDCASTLE=1 python {command})"


@pytest.mark.parametrize(
    "lines",
    [
        "== preparing...\n  >> loading modules for build dependencies:\n  >>  * CMake/3.26.3\n",
        "{0} Starting prepare step\n{0} Result for existence check of CMake/3.26.3 module: True\n",
        "{0} Starting prepare step\n{0} Running command in /b:\n\t/usr/libexec/lmod python load CMake/3.26.3\n",
    ],
)
def test_the_modules_of_a_build_are_those_that_it_prepares(lines):
    record = "== 2025-03-01 10:00:00,000 run.py:1 INFO"
    before = "{0} Result for existence check of Other/1.0 module: True\n"
    write("a.log", f"{before}{lines}== building...\n".format(record))
    assert read_runs(["a.log"])[0].modules == ("CMake/3.26.3",)
