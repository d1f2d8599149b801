"""`ecgen remove`."""

import json
import shutil
from pathlib import Path

import pytest

import ecgen as library
from tests.helpers import (
    BARE,
    FLAGSHIP,
    INDUCTOR,
    SOURCE_SUM,
    commit_all,
    committed,
    easyconfig,
    entry,
    excluding,
    flagship,
    git,
    patch,
    sha,
    shipped,
    source_tree,
    text_of,
    values,
    write,
)
from tests.support import EASYCONFIGS, PYTORCH, parsed

EVERYTHING = [
    *("--patch", "fix.patch", "--exclude", "test_new", "--env", "A=a b", "--build-env", "B=1"),
    *("--dependency", "a/1", "--build-dependency", "b/2", "--parameter", "maxparallel=1"),
]


@pytest.mark.parametrize("has_git", [False, True])
def test_add_then_remove_gives_the_old_bytes(ecgen, has_git):
    path = shipped("PyTorch-2.6.0-foss-2024a.eb")
    old = path.read_bytes()
    if has_git:
        commit_all()
    patch()
    ecgen("add", path, *EVERYTHING, "--reason", "It fails")
    result = ecgen.one("remove", path, *EVERYTHING)
    assert path.read_bytes() == old
    assert [change["kind"].removeprefix("dropped-") for change in result["changes"]] == [
        *("patch", "exclusion", "env", "env", "dependency", "build-dependency", "parameter")
    ]
    assert Path("fix.patch").exists() is not has_git
    assert ecgen.one("remove", path, *EVERYTHING)["changes"] == []


def test_git_tells_a_layout_that_the_text_cannot(ecgen):
    path = easyconfig("# None yet\nbuilddependencies = [\n]\n\npretestopts = ''\nruntest = 'make test'\n")
    old = path.read_bytes()
    commit_all()
    for command in ("add", "remove"):
        ecgen(command, path, "--build-dependency", "a/1", "--env", "A=1")
    assert path.read_bytes() == old
    assert git("log", "-1", "--format=%s") == f"remove 1 variable and 1 build dependency from {path.stem}"


def test_the_file_of_a_patch_goes_with_its_last_user(ecgen):
    first, second = easyconfig(patches=[patch()]), easyconfig(version="2.4.0", patches=["fix.patch"])
    far = write("other/a-1.eb", "patches = [{'name': 'fix.patch', 'alt_location': 'PyTorch'}]\n")
    commit_all()
    assert "2.4.0" in ecgen.one("remove", first, "--patch", "fix.patch")["warnings"][0]
    assert "a-1.eb" in ecgen.one("remove", second, "--patch", "fix.patch", "--dry-run")["warnings"][0]
    far.unlink()
    commit_all()
    result = ecgen.json("remove", ".", "--patch", "fix.patch")
    assert committed() == [second.name, "fix.patch"]
    assert not Path("fix.patch").exists()
    assert "fix.patch" not in result["next"][0].partition("--pr-commit-msg")[0]


def test_a_patch_with_uncommitted_edits_stays(ecgen):
    path = easyconfig(patches=[patch()])
    commit_all()
    patch(new="a = 3")
    assert "git could not bring it back" in ecgen.one("remove", path, "--patch", "fix.patch")["warnings"][0]
    assert Path("fix.patch").exists()


def test_checksums_json_gets_its_old_bytes(ecgen):
    path = write("a-1.eb", "name = 'a'\nversion = '1'\ntoolchain = SYSTEM\nsources = ['a.zip']\n")
    old = write("checksums.json", json.dumps({"a.zip": SOURCE_SUM}, indent=4) + "\n").read_bytes()
    for command in ("add", "remove"):
        ecgen(command, path, "--patch", patch())
    assert Path("checksums.json").read_bytes() == old


def test_a_patch_of_an_extension(ecgen):
    path = Path(shutil.copy(EASYCONFIGS / "s/SciPy-bundle/SciPy-bundle-2024.05-gfbf-2024a.eb", "."))
    name = "numexpr-2.10.0_fix-numpy-1.x.patch"
    assert "--extension numexpr" in ecgen.one("remove", path, "--patch", name)["warnings"][0]
    library.remove([path], patch=name, extension="numexpr")
    options = next(each[2] for each in parsed(path)["exts_list"] if each[0] == "numexpr")
    assert (list(options), len(options["checksums"])) == (["checksums"], 1)


@pytest.mark.parametrize(
    ("arguments", "left"),
    [
        (["--exclude", "test/test_a.py"], {"POWER": ["test_a", "test_b"], "AArch64": ["test_b"]}),
        (["--exclude", "test_b"], {"": ["test_a"], "POWER": ["test_a"]}),
        (["--exclude", "test_b", "--arch", "arm64"], {"": ["test_a"], "POWER": ["test_a", "test_b"]}),
    ],
)
def test_an_exclusion_goes_from_where_it_is_meant(ecgen, arguments, left):
    path = easyconfig("excluded_tests = {'': ['test_a'], 'POWER': ['test_a', 'test_b'], 'AArch64': ['test_b']}\n")
    ecgen("remove", path, *arguments, *BARE)
    assert parsed(path)["excluded_tests"] == left


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["--exclude", "test_b"], "nearest: test_a"),
        (["--exclude", "test_a", "--arch", "POWER"], "only on every machine"),
        (["--build-dependency", "Python"], "pass --dependency"),
        (["--env", "A"], "pass --build-env"),
        (["--parameter", "runtests"], "nearest: runtest"),
    ],
)
def test_what_is_not_there_is_told(ecgen, arguments, hint):
    result = ecgen.one("remove", easyconfig("custom_opts = ['A=1']\n" + excluding("test_a")), *arguments)
    assert result["changes"] == []
    assert hint in result["warnings"][0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name something"),
        (["--env", ""], "names nothing"),
        (["--env", "A", "--arch", "POWER"], "every machine"),
        (["--parameter", "version"], "EasyBuild demands version"),
        (["--parameter", "a b"], "not the name of a parameter"),
    ],
)
def test_refusals(ecgen, arguments, cause):
    assert cause in ecgen.refuses("remove", easyconfig(), *arguments)


SITE_FIXES = {
    "--exclude": ('kind = "exclusion"\nsuite = "test_site"', "test_site"),
    "--env": ('kind = "env"\nname = "A"\nvalue = "a b"', "A"),
    "--dependency": ('kind = "dependency"\nname = "a"\nversion = "1"', "a"),
    "--parameter": ('kind = "parameter"\nname = "maxparallel"\nvalue = 1', "maxparallel"),
}


@pytest.mark.parametrize("way", [[], ["--no-branch"]])
@pytest.mark.parametrize("option", SITE_FIXES)
def test_update_does_not_bring_back_a_fix_that_the_knowledge_is_sure_of(ecgen, option, way):
    fix, name = SITE_FIXES[option]
    stand_in = '[[fixes]]\nkind = "env"\nname = "STAND_IN"\nvalue = "1"'
    path, site = (
        easyconfig(),
        ["--knowledge", entry(rest=f"[[fixes]]\n{fix}\n{stand_in if option == '--env' else ''}"), *BARE],
    )
    old = path.read_bytes()
    commit_all()
    assert len(ecgen.one("update", path, *site, *way)["changes"]) == 1
    ecgen("remove", path, option, name, *site, *way)
    assert path.read_bytes() == old + (b"\n# ecgen: ignore site-fix\n" if way else b"")
    assert ecgen.one("update", path, *site, *way)["changes"] == []


@pytest.mark.parametrize("has_git", [False, True])
def test_update_brings_back_neither_upstreams_patch_nor_its_recipe(ecgen, has_git):
    path = flagship()
    if has_git:
        commit_all()
    ecgen("add", path, "--patch", PYTORCH / INDUCTOR)
    ecgen("remove", path, "--patch", INDUCTOR, "--exclude", "test_optim")
    assert ("ecgen: ignore" in path.read_text()) is not has_git
    for robot_paths in (EASYCONFIGS, ""):
        assert values(ecgen.one("update", FLAGSHIP, "--robot-paths", robot_paths)["changes"]) == []


@pytest.mark.parametrize(
    ("entry", "has_copy", "is_user"),
    [
        ("'%(name)s-%(version)s_fix.patch'", False, True),
        ("{'name': 'PyTorch-2.5.0_fix.patch', 'alt_location': 'PyTorch'}", True, True),
        ("'PyTorch-2.5.0_fix.patch'", True, False),
        ("'another_fix.patch'", False, False),
    ],
)
def test_a_patch_that_another_folder_lists(ecgen, entry, has_copy, is_user):
    shared = patch("p/PyTorch/PyTorch-2.5.0_fix.patch")
    path = easyconfig(patches=[shared], folder=shared.parent)
    other = write("k/Kit/Kit.eb", text_of(f"patches = [{entry}]\nchecksums += ['{sha(shared)}']"))
    if has_copy:
        patch(other.with_name(shared.name))
    commit_all()
    ecgen("add", path, "--patch", patch(shared.name, new="a = 3"))
    assert committed() == [*[str(other)] * is_user, str(path), str(shared)]
    assert (sha(shared) in other.read_text()) == is_user
    ecgen("remove", path, "--patch", shared.name)
    assert shared.exists() == is_user


@pytest.mark.parametrize(
    ("body", "arguments", "cause"),
    [
        ("modextrapaths = {'A': 'python%(pyshortver)s'}", "--dependency Python", "modextrapaths uses %(pyshortver)s"),
        ("exts_list = [('a', '1', {'b': '%(py_maj_ver)s'})]", "--dependency Python", "uses %(py_maj_ver)s"),
        ("configopts = '%(pyver)s'", "--parameter dependencies", "uses %(pyver)s"),
        ("configopts = '-DA=${EBROOTPYTHON}'", "--dependency Python", "reads $EBROOTPYTHON"),
        ("hiddendependencies = [('Python', '3.11.3')]", "--dependency Python", "hiddendependencies lists"),
        ("pretestopts = 'export D=a && '\nruntest = 'cd $D && make'", "--env D", "runtest reads $D"),
        ("pretestopts = 'D=a && '\nruntest = 'cd $D && make'", "--parameter pretestopts", "runtest reads $D"),
        ("prebuildopts = 'export D=a && '\ncustom_opts = ['B=${D}']", "--build-env D", "custom_opts reads $D"),
        ("versionsuffix = '-a'\nstart_dir = 'b' + versionsuffix", "--parameter versionsuffix", "still reads it"),
        ("runtest = 'bash -c \"A=1 python run_test.py\"'", "--env A", "sets A within"),
        ("runtest = 'mpirun -x A=1 python run_test.py'", "--env A", "sets A within"),
        ("postinstallpatches = ['a.patch']", "--patch a.patch", "not in `patches`"),
        ("patches = ['a/x.patch', 'b/x.patch']", "--patch x.patch", "ambiguous"),
        ("builddependencies = [('a', '1'), ('a', '2')]", "--build-dependency a", "ambiguous"),
    ],
)
def test_what_the_rest_needs_or_is_unclear_stays(ecgen, body, arguments, cause):
    assert cause in ecgen.refuses("remove", easyconfig(body), *arguments.split(), *BARE)


@pytest.mark.parametrize(
    ("body", "arguments"),
    [
        ("builddependencies = [('Python', '3.11.3')]\nconfigopts = '%(pyver)s $EBROOTPYTHON'", "--dependency Python"),
        ("configopts = '$EBROOTPYTHONMINBUNDLE'", "--dependency Python"),
        ("builddependencies = [('zlib', '1.2.13')]\nconfigopts = '$EBROOTZLIB'", "--build-dependency zlib"),
        ("pretestopts = 'export A=1 B=$A && '", "--env A --env B"),
        ("pretestopts = 'export PATH=a:$PATH && echo $PATH && '", "--env PATH"),
    ],
)
def test_what_something_else_defines_may_go(ecgen, body, arguments):
    assert ecgen.one("remove", easyconfig(body), *arguments.split())["changes"]


def test_a_dependency_of_another_version_stays(ecgen):
    path = easyconfig("builddependencies = [('a', '1.1'), ('a', '1.10')]")
    assert "only a/1.1, a/1.10" in ecgen.one("remove", path, "--build-dependency", "a/1", *BARE)["warnings"][0]
    ecgen("remove", path, "--build-dependency", "a/1.1-GCC-12.3.0", *BARE)
    assert parsed(path)["builddependencies"] == [("a", "1.10")]


def test_a_patch_of_the_same_name_in_another_folder_stays(ecgen):
    sums = f"checksums += ['{sha(patch())}', '{sha(patch('old/fix.patch', file='b.py'))}']"
    path = easyconfig(f"patches = ['fix.patch', 'old/fix.patch']\n{sums}")
    commit_all()
    assert ecgen.one("remove", path, "--patch", "else/where.patch", *BARE)["changes"] == []
    ecgen("remove", path, "--patch", "old/fix.patch", *BARE)
    assert (parsed(path)["patches"], Path("fix.patch").exists()) == (["fix.patch"], True)


@pytest.mark.parametrize("name", ["PyTorch", "Kit"])
def test_a_patch_that_a_later_one_needs_stays(ecgen, monkeypatch, name):
    path = easyconfig(patches=[patch("first.patch"), patch("second.patch", old="a = 2", new="a = 3")])
    write(path, path.read_text().replace("'PyTorch'", repr(name)))
    warnings = ecgen.one("remove", path, "--patch", "first.patch", "--dry-run", *BARE)["warnings"]
    assert "--source tells" in " ".join(warnings)
    source = source_tree({"test/test_a.py": "a = 1\n"})
    shutil.make_archive(f"downloads/{name}/pytorch-v2.5.0", "gztar", base_dir=source)
    monkeypatch.setenv("EASYBUILD_SOURCEPATH", str(Path("downloads").resolve()))
    assert "second.patch would not apply" in ecgen.refuses("remove", path, "--patch", "first.patch", *BARE)
    assert ecgen.one("remove", path, "--patch", "second.patch", "--dry-run", *BARE)["changes"]
    assert len(ecgen.one("remove", path, "--patch", "first.patch", "--patch", "second.patch", *BARE)["changes"]) == 2


@pytest.mark.parametrize("option", [[], ["--source", "src"]])
def test_a_skip_whose_import_a_later_one_uses_stays(ecgen, option):
    cases = "".join(f"    def test_{name}(self):\n" + "        pass\n" * 9 for name in "ab")
    source = source_tree({"test/test_x.py": f"import os\n\nclass A(TestCase):\n{cases}"})
    path = easyconfig()
    for name in "ab":
        ecgen("add", path, "--skip-test", f"test_x::A::test_{name}", "--source", source, *BARE)
    assert "uses unittest" in ecgen.refuses(
        "remove", path, "--patch", "PyTorch-2.5.0_skip-test_a.patch", *option, *BARE
    )
