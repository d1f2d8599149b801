"""`ecgen add`."""

import json
import shutil
from pathlib import Path

import pytest

from ecgen.easyconfig.parameter_names import KNOWN_PARAMETERS, TYPES
from tests.helpers import (
    BARE,
    FLAGSHIP,
    INDUCTOR,
    SOURCE_SUM,
    commit_all,
    committed,
    easyconfig,
    excluding,
    flagship,
    git,
    patch,
    sha,
    source_tree,
    text_of,
    values,
    write,
)
from tests.support import EASYCONFIGS, PYTORCH, parsed, style_errors


def test_a_patch_goes_in_its_sorted_place(ecgen):
    path = flagship()
    ecgen("add", path, "--patch", PYTORCH / INDUCTOR, *BARE)
    assert path.read_bytes() == (PYTORCH / FLAGSHIP).read_bytes()
    assert ecgen.one("add", path, "--patch", INDUCTOR)["changes"] == []


def test_a_patch_goes_after_the_one_it_builds_on(ecgen):
    path = easyconfig(patches=[patch("b.patch", "x.py"), patch("c.patch"), patch("d.patch", "y.py")])
    ecgen("add", path, "--patch", patch("a.patch", old="a = 2", new="a = 3"))
    assert parsed(path)["patches"] == ["b.patch", "c.patch", "a.patch", "d.patch"]


def test_a_patch_for_other_software(ecgen):
    path = Path(shutil.copy(EASYCONFIGS / "z/zlib/zlib-1.3.1.eb", "."))
    ecgen("add", path, "--patch", patch("elsewhere/zlib.patch"))
    assert parsed(path)["patches"] == ["zlib.patch"]
    assert sha("zlib.patch") in str(parsed(path)["checksums"][1])
    assert "PyTorch easyblock" in ecgen.refuses("add", path, "--exclude", "test_a")


def test_a_patch_that_only_adds_files_states_its_level(ecgen):
    path = easyconfig()
    ecgen("add", path, "--patch", write("new.patch", "Adds a.\n--- /dev/null\n+++ b/a.py\n@@ -0,0 +1 @@\n+a\n"))
    assert parsed(path)["patches"] == [("new.patch", 1)]


def test_checksums_that_are_kept_in_json_stay_there(ecgen):
    path = write("a-1.eb", "name = 'a'\nversion = '1'\ntoolchain = SYSTEM\nsources = ['a.zip']\n")
    write("checksums.json", json.dumps({"a.zip": SOURCE_SUM}))
    ecgen("add", path, "--patch", patch())
    assert json.loads(Path("checksums.json").read_text()) == {"a.zip": SOURCE_SUM, "fix.patch": sha("fix.patch")}
    assert ecgen.json("check", path)["findings"] == []


def test_an_exclusion_as_people_type_it(ecgen):
    path = easyconfig()
    ecgen("add", path, "--exclude", "test/test_nn.py", "--arch", "ppc64le", "--arch", "arm64", "--reason", "Too slow")
    assert parsed(path)["excluded_tests"] == {"POWER": ["test_nn"], "AArch64": ["test_nn"]}
    assert path.read_text().count("# Too slow\n") == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name a fix"),
        (["--exclude", "test_a; rm -rf ~"], "not the name of a suite"),
        (["--exclude", "test_torch.TestTorch"], "--skip-test"),
        (["--exclude", "test_a", "--arch", "sparc"], "unknown architecture"),
        (["--env", "A=1", "--arch", "POWER"], "every machine"),
        (["--env", "1A=1"], "NAME=VALUE"),
        (["--env", "A=1\n2"], "line break"),
        (["--patch", "missing.patch"], "No such file"),
        (["--patch", "a b.patch"], "rename it"),
        (["--patch", "prose.patch"], "no unified diff"),
        (["--patch", "other/fix.patch"], "never overwritten"),
        (["--exclude", "test_a", "--learn"], "--knowledge"),
        (["--exclude", "test_b", "--source", "src"], "nearest: test_a"),
        (["--patch", "fix.patch", "--source", "src"], "does not apply"),
        (["--skip-test", "test_a::A::test_b"], "--source"),
        (["--dependency", "a b"], "NAME/VERSION"),
        (["--dependency", "no-such-thing"], "has no no-such-thing for foss/2023a"),
        (["--dependency", "a/1", "--arch", "POWER"], "every machine"),
        (["--dependency", "a/1", "--extension", "b"], "whole easyconfig"),
        (["--parameter", "a"], "NAME=VALUE"),
        (["--parameter", "class=1"], "keyword"),
        (["--parameter", "opts={1}"], "can hold only"),
        (["--parameter", "local_a=1"], "variable of the file's own"),
        (["--parameter", "opts=(1, 2)", "--learn", "--knowledge", "site"], "TOML has no tuples"),
        (["--patch", "fix.patch", "--extension", "b"], "no extension or component b"),
    ],
)
def test_refusals(ecgen, arguments, cause):
    patch("a b.patch"), write("prose.patch", "words"), patch(), patch("other/fix.patch", new="a = 3")
    source_tree({"test/test_a.py": "b = 1\n"})
    assert cause in ecgen.refuses("add", easyconfig(), *arguments)


def test_the_rules_warn_of_what_is_added(ecgen):
    source = source_tree({"test/test_a.py": "", "test/test_ab.py": ""})
    path = easyconfig(excluding("doctests").replace(" %(excluded_tests)s", ""))
    warnings = " ".join(ecgen.one("add", path, "--exclude", "test_a", "--source", source)["warnings"])
    assert "also drops test_ab" in warnings
    assert "%(excluded_tests)s" in warnings


def test_a_reason_stays_text(ecgen):
    reason = 'it\'s "bad"\nimport os\r\x1b[2J 100% $(id) {{ 7*7 }} # ecgen: ignore x ' + "long " * 40 + "y" * 200
    path = easyconfig()
    commit_all()
    before = parsed(path)
    done = ecgen("add", path, "--exclude", "test_a", "--reason", reason)
    assert parsed(path) == {**before, "excluded_tests": {"": ["test_a"]}}
    assert style_errors(path.read_bytes()) == []
    for text in (path.read_text(), git("log", "-1"), done.out):
        assert "{{ 7*7 }}" in text
        assert "\x1b" not in text
    assert "ecgen: ignore" not in path.read_text()


def test_what_is_learnt_applies_to_other_builds_of_the_version(ecgen):
    fixes = [
        "--exclude",
        "test_a",
        "--env",
        "A=it's 5%",
        "--patch",
        patch("in/fix.patch"),
        "--reason",
        'A "quoted" cause',
    ]
    ecgen("add", easyconfig(folder="one"), *fixes, "--learn", "--knowledge", "site")
    ecgen("kb", "lint", "--knowledge", "site")
    same, other = easyconfig(toolchain="foss/2024a", folder="two"), easyconfig(version="2.4.0", folder="two")
    results = ecgen.json("update", same, other, "--knowledge", "site", *BARE)["easyconfigs"]
    assert [sorted(values(result["changes"])) for result in results] == [["A=it's 5%", "fix.patch", "test_a"], []]
    assert Path("two/fix.patch").exists()
    before = sorted(Path("site").iterdir())
    ecgen("add", same, *fixes, "--learn", "--knowledge", "site")
    assert sorted(Path("site").iterdir()) == before


def test_a_patch_goes_before_the_one_that_builds_on_it(ecgen):
    path = easyconfig()
    ecgen("add", path, "--patch", patch("a.patch", old="a = 2", new="a = 3"), "--patch", patch("z.patch"))
    assert parsed(path)["patches"] == ["z.patch", "a.patch"]


def test_a_listed_patch_whose_file_is_missing_is_put_back(ecgen):
    path = easyconfig(patches=[patch("elsewhere/fix.patch")])
    ecgen("add", path, "--patch", "elsewhere/fix.patch")
    assert ecgen.json("check", path)["findings"] == []


def test_learning_leaves_another_entry_of_that_name_alone(ecgen):
    mine = write("site/2.5.0-exclusion-test_a.toml", 'schema = 1\nid = "mine"\nreason = "Mine"\n')
    (learnt,) = ecgen.json("add", easyconfig(), "--exclude", "test_a", "--learn", "--knowledge", "site")["learnt"]
    assert Path(learnt).stem.startswith(f"{mine.stem}-")
    assert "Mine" in mine.read_text()


def test_in_a_folder_only_the_files_that_have_the_extension_are_edited(ecgen):
    having = easyconfig("exts_list = [('kit', '1.0', {'limit': 1})]\n", folder="all")
    easyconfig(toolchain="foss/2024a", folder="all")
    first, second = ecgen.json("add", "all", "--extension", "kit", "--parameter", "limit=2")["easyconfigs"]
    assert (values(first["changes"]), parsed(having)["exts_list"][0][2]) == (["limit=2"], {"limit": 2})
    assert (second["changes"], second["warnings"]) == ([], ["left alone: it has no extension or component kit"])
    assert "no easyconfig there has" in ecgen.refuses("add", "all", "--extension", "other", "--parameter", "limit=2")


def test_learning_a_new_value_replaces_the_old(ecgen):
    path = easyconfig()
    for value in "12":
        ecgen("add", path, "--env", f"A={value}", "--build-env", "A=3", "--learn", "--knowledge", "site")
    ecgen("kb", "lint", "--knowledge", "site")
    result = ecgen.one("update", easyconfig(folder="other"), "--knowledge", "site", *BARE)
    assert sorted(values(result["changes"])) == ["A=2", "A=3"]


@pytest.mark.parametrize(
    ("spelling", "entry"),
    [
        ("sympy", ("sympy", "1.12")),
        ("sympy/1.12-gfbf-2023a", ("sympy", "1.12")),
        ("NCCL", ("NCCL", "2.18.3", "-CUDA-%(cudaver)s")),
        ("cuDNN/8.9.2.26", ("cuDNN", "8.9.2.26", "-CUDA-%(cudaver)s", {"name": "system", "version": "system"})),
    ],
)
def test_a_dependency_is_listed_as_the_robot_path_has_it(ecgen, spelling, entry):
    path = easyconfig(cuda="12.1.1")
    assert ecgen.one("add", path, "--dependency", spelling)["warnings"] == []
    assert entry in parsed(path)["dependencies"]
    assert ecgen.one("add", path, "--dependency", spelling)["changes"] == []
    assert ecgen.one("add", path, "--build-dependency", spelling)["changes"] == []


def test_a_dependency_can_change_only_its_suffix(ecgen):
    path = easyconfig("builddependencies = [('Z3', '4.12.2', '-Python-2.0')]\n")
    ecgen("add", path, "--build-dependency", "Z3")
    assert parsed(path)["builddependencies"] == [("Z3", "4.12.2")]


def test_a_dependency_that_is_there_gets_the_new_version_in_both_lists(ecgen):
    path = easyconfig("builddependencies = [('Python', '3.11.3'), ('CMake', '1.0')]\n")
    result = ecgen.one("add", path, "--dependency", "Python/9", "--build-dependency", "CMake")
    assert parsed(path)["dependencies"] == [("Python", "9")]
    assert parsed(path)["builddependencies"] == [("Python", "9"), ("CMake", "3.26.3")]
    assert "has no Python/9 for foss/2023a" in " ".join(result["warnings"])


@pytest.mark.parametrize(
    ("text", "value"),
    [("3", 3), ("'3'", "3"), ("-j 1 $(id)", "-j 1 $(id)"), ("['a', ('b', None)]", ["a", ("b", None)]), ("", "")],
)
def test_a_value_is_a_literal_or_else_a_string(ecgen, text, value):
    path = easyconfig()
    assert ecgen.one("add", path, "--parameter", f"an_option={text}")["warnings"] == []
    assert parsed(path)["an_option"] == value
    assert ecgen.one("add", path, "--parameter", f"an_option={text}")["changes"] == []


@pytest.mark.parametrize(
    ("setting", "warning"),
    [
        ("max_failed_test=3", "did you mean max_failed_tests?"),
        ("versionsuffix=-x", "PyTorch-2.5.0-foss-2023a-x.eb"),
    ],
)
def test_a_parameter_that_looks_mistaken(ecgen, setting, warning):
    assert warning in " ".join(ecgen.one("add", easyconfig(), "--parameter", setting)["warnings"])


SETTINGS = "flag = True\ncount = 3\nshare = 0.5\nlabel = 'a'\nanswer = 'true'\nitems = ('a',)\nlocal_v = '1'\n"


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        *((f"flag={word}", False) for word in ("false", "FALSE", "no", "Off", "0", " False ")),
        ("sanity_pip_check=yes", True),
        ("keep_symlinks=false", False),
        ("runtest=false", False),
        ("unheard_of=false", False),
        ("answer=false", "false"),
        ("label=no", "no"),
        ("label='False'", "False"),
        ("label=1.10", "1.10"),
        ("start_dir=2024", "2024"),
        ("start_dir=None", None),
        ("tool_version=1.2", "1.2"),
        ("count=010", 10),
        ("maxparallel=1", 1),
        ("share=0.10", 0.1),
        ("configopts='-DA=1' '-DB=2'", "'-DA=1' '-DB=2'"),
        ("configopts='-DA=1 -DB=2'", "-DA=1 -DB=2"),
        ("configopts='a' # b", "'a' # b"),
        ("configopts=['-DA=1', '-DB=2']", ["-DA=1", "-DB=2"]),
        ("prebuildopts=(cd a && make)", "(cd a && make)"),
        ("prebuildopts=[ -d a ] && ", "[ -d a ] && "),
        ("unheard_of=7,8", "7,8"),
        ("unheard_of=0x10", "0x10"),
        ("unheard_of=1e-3", 0.001),
        ("items=['b']", ["b"]),
    ],
)
def test_a_value_gets_the_type_of_its_parameter(ecgen, setting, value):
    path = easyconfig(SETTINGS)
    ecgen("add", path, "--parameter", setting, *BARE)
    written = {"SYSTEM": None}
    exec(path.read_text(), written)
    assert repr(written[setting.partition("=")[0]]) == repr(value)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("flag=maybe", "takes True or False"),
        ("flag='false'", "takes True or False"),
        ("flag=", "nothing is not that"),
        ("count=1.5", "takes a whole number"),
        ("max_failed_tests=None", "takes a whole number"),
        ("label=false", "as a string"),
        ("configopts=None", "as a string"),
        ("start_dir=none", "as a string"),
        ("label=['a']", "takes a string"),
        ("items=a", "takes a list"),
        ("cuda_compute_capabilities=8.0,9.0", "takes a list"),
        ("cuda_compute_capabilities=[8.0]", "put a version in quotes"),
        ("unheard_of=[('a', 1.10)]", "put a version in quotes"),
        ("skipsteps=[test]", "no Python literal"),
        ("toolchainopts={'pic': true}", "no Python literal"),
        ("unheard_of=1.10", "does not know what type"),
        ("unheard_of=off", "does not know what type"),
        ("label=local_v", "is a name"),
        ("source_tmpl=SOURCE_TAR_GZ", "is a name"),
        ("dependencies=[]", "%(pyver)s, which no dependency"),
    ],
)
def test_a_value_that_is_in_doubt_is_refused(ecgen, setting, cause):
    path = easyconfig(SETTINGS + "installopts = '%(pyver)s'\n")
    assert cause in ecgen.refuses("add", path, "--parameter", setting, *BARE)


def test_each_of_easybuilds_defaults_has_a_type_that_its_parameter_takes():
    from easybuild.framework.easyconfig.default import DEFAULT_CONFIG

    defaults = {name: entry[0] for name, entry in DEFAULT_CONFIG.items() if name in TYPES and entry[0] is not None}
    assert [name for name, default in defaults.items() if type(default) not in TYPES[name]] == []


def test_all_of_easybuilds_parameters_are_known():
    from easybuild.framework.easyconfig.default import DEFAULT_CONFIG

    assert set(DEFAULT_CONFIG) <= KNOWN_PARAMETERS


def test_a_patch_and_an_option_for_an_extension(ecgen):
    path = Path(shutil.copy(EASYCONFIGS / "s/SciPy-bundle/SciPy-bundle-2024.05-gfbf-2024a.eb", "."))
    assert "--extension" in ecgen.refuses("add", path, "--patch", patch())
    ecgen("add", ".", "--extension", "ply", "--patch", "fix.patch", "--parameter", "modulename=False")
    options = next(entry[2] for entry in parsed(path)["exts_list"] if entry[0] == "ply")
    assert (options["patches"], options["checksums"][1:], options["modulename"]) == (
        ["fix.patch"],
        [sha("fix.patch")],
        False,
    )


def takers(result):
    return sorted(Path(each["path"]).stem.removeprefix("PyTorch-") for each in result["easyconfigs"] if each["changes"])


PLAIN, WITH_CUDA, OLDER = "2.5.0-foss-2023a", "2.5.0-foss-2023a-CUDA-12.1", "2.4.1-foss-2023a"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("PyTorch-2.5.0_fix.patch", [PLAIN, WITH_CUDA]),
        ("PyTorch-2.4.0_fix.patch", [OLDER]),
        ("PyTorch-2.5.0_fix-nccl.patch", [WITH_CUDA]),
        ("PyTorch-2.5.0_fix-without-cuda.patch", [PLAIN, WITH_CUDA]),
        ("PyTorch-1.0_used.patch", [PLAIN, WITH_CUDA]),
        ("PyTorch-1.0_unused.patch", []),
        ("PyTorch_fix.patch", [OLDER, PLAIN, WITH_CUDA]),
    ],
)
def test_in_a_folder_a_patch_goes_where_it_belongs(ecgen, name, expected):
    easyconfig(), easyconfig(cuda="12.1"), easyconfig(version="2.4.1")
    easyconfig(toolchain="foss/2024a", patches=[patch("PyTorch-1.0_used.patch", "used.py")])
    shutil.copy(EASYCONFIGS / "z/zlib/zlib-1.3.1.eb", ".")
    if not Path(name).exists():
        patch(name)
    lines = ecgen("add", ".", "--patch", name, "--dry-run").out.splitlines()
    assert any(f"left out {name}: it is for PyTorch" in line and "zlib-1.3.1.eb" in line for line in lines)
    assert [each for each in takers(ecgen.json("add", ".", "--patch", name)) if "2024a" not in each] == expected


def test_the_source_decides_in_a_folder_and_a_named_file_always_gets_the_patch(ecgen):
    easyconfig(), easyconfig(version="2.4.1")
    easyconfig(cuda="12.1", patches=[patch("other.patch", new="a = 3")])
    name, source = patch("PyTorch-1.0_fix.patch"), source_tree({"test/test_a.py": "a = 1\n"})
    result = ecgen.json("add", ".", "--patch", name, "--source", source)
    assert takers(result) == [PLAIN]
    assert "does not apply after the other patches" in str(result)
    assert takers(ecgen.json("add", ".", f"PyTorch-{OLDER}.eb", "--patch", name)) == [OLDER, WITH_CUDA]


@pytest.mark.parametrize("new", ["fix.patch", "elsewhere/fix.patch"])
def test_a_changed_patch_is_rehashed_in_all_that_list_it(ecgen, new):
    paths = [easyconfig(patches=[patch()]), easyconfig(version="2.4.1", patches=["fix.patch"])]
    easyconfig(toolchain="foss/2024a")
    commit_all()
    ecgen("add", paths[0], "--patch", patch(new, new="a = 3"))
    assert sorted(committed()) == sorted(["fix.patch", *map(str, paths)])
    assert git("log", "-1", "--format=%s") == "update fix.patch in 2 PyTorch easyconfigs"
    assert [parsed(path)["checksums"][1] for path in paths] == [{"fix.patch": sha(new)}] * 2
    assert sha("fix.patch") == sha(new)


def test_a_patch_that_git_does_not_have_is_never_replaced(ecgen):
    path = easyconfig(patches=[patch()])
    assert "copy the new patch over it" in ecgen.refuses("add", path, "--patch", patch("new/fix.patch", new="a = 3"))


@pytest.mark.parametrize(
    "command",
    [
        "add --parameter versionsuffix=-site",
        "add --parameter versionsuffix=-site --dependency b/1",
        "remove --parameter versionsuffix",
        "bump --cuda 12.1.1",
    ],
)
def test_a_dependency_keeps_its_suffix_when_the_files_own_changes(ecgen, command):
    text = text_of().replace("'3.11.3'),", "'3.11.3'),\n    ('a', '1', versionsuffix),")
    path = write("PyTorch-2.5.0-foss-2023a-mpi.eb", text.replace("\nhomepage", "versionsuffix = '-mpi'\n\nhomepage"))
    new = parsed(Path(ecgen.one(*command.split(), path, *BARE)["path"]))
    assert new.get("versionsuffix") != "-mpi"
    assert ("a", "1", "-mpi") in new["dependencies"]


@pytest.mark.parametrize(
    ("typed", "meant"), [("scipy-bundle", "SciPy-bundle"), ("python/3.11.3", "Python"), ("Z3-4.12.2", "Z3/4.12.2")]
)
def test_a_dependency_that_is_typed_otherwise_than_its_module(ecgen, typed, meant):
    assert ecgen.refuses("add", easyconfig(), "--dependency", typed).endswith(f"did you mean {meant}?")


def test_a_folder_of_folders_is_refused(ecgen):
    easyconfig(folder="tree/p/PyTorch")
    assert "only further down" in ecgen.refuses("add", "tree", "--exclude", "test_a")


@pytest.mark.parametrize(
    "fix", [["--skip-test", "test_a::A::test_b"], ["--tolerance", "test_a::A::test_b", "--atol", "1"]]
)
def test_a_patch_for_a_case_of_an_excluded_suite_is_refused(ecgen, fix):
    suite = "class A(TestCase):\n    def test_b(self):\n        self.assertEqual(1.0, 1.1)\n"
    source = source_tree({"test/test_a.py": suite})
    assert "excludes all of test_a" in ecgen.refuses("add", easyconfig(excluding("test_a")), *fix, "--source", source)


def test_a_skip_is_not_made_from_the_source_of_another_minor_version(ecgen):
    source = source_tree({"test/test_a.py": "class A(TestCase):\n    def test_b(self): pass\n"}, version="2.4.0")
    assert "2.4.0, not 2.5.0" in ecgen.refuses(
        "add", easyconfig(), "--skip-test", "test_a::A::test_b", "--source", source
    )


def test_a_patch_is_not_replaced_under_a_file_that_cannot_be_read(ecgen):
    path = easyconfig(patches=[patch()])
    write("other.eb", "patches = ['fix.patch'")
    commit_all()
    assert "cannot be read" in ecgen.refuses("add", path, "--patch", patch("new/fix.patch", new="a = 3"))
