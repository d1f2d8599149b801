import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ecgen as package
from ecgen.commands.sync.differences import merge_sequences
from ecgen.easyconfig.model import Easyconfig
from tests.helpers import BARE, commit_all, committed, easyconfig, git, patch, sha, source_tree, values, write

A, B, C = "a" * 64, "b" * 64, "c" * 64


def kit(folder, body, version="1.0", generation="2023a"):
    head = f"name = 'Kit'\nversion = '{version}'\n\nhomepage = description = 'x'\n\n"
    head += f"toolchain = {{'name': 'foss', 'version': '{generation}'}}\n\n"
    return write(f"{folder}/Kit-{version}-foss-{generation}.eb", f"{head}{body}\n\nmoduleclass = 'lib'\n")


def sync(ecgen, base, lead, own, *options, **identity):
    """The report, and the body of the target afterwards."""
    path = kit("own", own, **identity)
    result = ecgen.one("sync", path, "--from", kit("lead", lead), "--base", kit("base", base), *BARE, *options)
    return result, path.read_text().split("}\n\n", 1)[1].removesuffix("\n\nmoduleclass = 'lib'\n")


def lines(name, *items):
    return f"{name} = [\n" + "".join(f"    {item}\n" for item in items) + "]"


def extension(version, checksum, more=""):
    return f"('ext', '{version}', {{\n{more}        'checksums': ['{checksum}'],\n    }}),"


MERGES = {
    "a parameter with its comment": (
        "a_b = 1",
        "a_b = 1\n# why\nbuild_in_installdir = True",
        "a_b = 3",
        "a_b = 3\n# why\nbuild_in_installdir = True",
    ),
    "a removal with its comment": (
        "a_b = 1\n# why\nparallel = 2",
        "a_b = 1",
        "a_b = 3\n# why\nparallel = 2",
        "a_b = 3",
    ),
    "words of a command": (
        "configopts = '-A -B'",
        "configopts = '-A -B -C'",
        "configopts = '-X -B'",
        "configopts = '-X -B -C'",
    ),
    "words in another style": (
        "configopts = '-A -B -C'",
        "configopts = '-A -B -D'",
        'configopts = "-X -A "\nconfigopts += "-B -C"',
        'configopts = "-X -A "\nconfigopts += "-B -D"',
    ),
    "a comment of the target's": ("parallel = 1", "parallel = 2", "parallel = 1  # ours", "parallel = 2  # ours"),
    "a local variable and its reader together": (
        "local_v = '1'\n" + lines("exts_list", extension(1, A).replace("'1'", "local_v")),
        "local_v = '2'\n"
        + lines("exts_list", extension(1, B, "        'source_tmpl': 'e.zip',\n").replace("'1'", "local_v")),
        "local_v = '1'\n" + lines("exts_list", extension(1, A).replace("'1'", "local_v"), "'x',"),
        "local_v = '2'\n"
        + lines("exts_list", extension(1, B, "        'source_tmpl': 'e.zip',\n").replace("'1'", "local_v"), "'x',"),
    ),
    "a value that cannot be known": (
        "modextravars = {'A': 'a'}",
        "modextravars = {'A': 'a', 'B': ARCH}",
        "modextravars = {'A': 'x'}",
        "modextravars = {'A': 'x', 'B': ARCH}",
    ),
    "a checksum of no file": (
        f"sources = ['a.tgz']\nchecksums = ['{A}', 'b']",
        f"sources = ['a.tgz']\nchecksums = ['{A}']",
        f"sources = ['c.tgz']\nchecksums = ['{C}', 'b']",
        f"sources = ['c.tgz']\nchecksums = ['{C}']",
    ),
    "a comment that the next item has too": (
        lines("dependencies", "# for b", "# see x", "('b', '1'),"),
        lines("dependencies", "# for a", "# see x", "('a', '1'),", "# for b", "# see x", "('b', '1'),"),
        lines("dependencies", "# for b", "# see x", "('b', '2'),"),
        lines("dependencies", "# for a", "# see x", "('a', '1'),", "# for b", "# see x", "('b', '2'),"),
    ),
    "a further statement": (
        "configopts = '-A '\nconfigopts += '-B '",
        "configopts = '-A '\nconfigopts += '-B '\n# for C\nconfigopts += '-C '",
        "configopts = '-X '\nconfigopts += '-B '",
        "configopts = '-X '\nconfigopts += '-B '\n# for C\nconfigopts += '-C '",
    ),
    "a local variable": (
        "local_n = 1\nbuildopts = '-j%s' % local_n",
        "local_n = 2\nbuildopts = '-j%s' % local_n\nlocal_m = 3\ninstallopts = '%s' % local_m",
        "local_n = 1\nbuildopts = '-k%s' % local_n",
        "local_n = 2\nbuildopts = '-k%s' % local_n\nlocal_m = 3\ninstallopts = '%s' % local_m",
    ),
    "code stays code": (
        "sanity_check_paths = {'files': ['a'], 'dirs': []}",
        "sanity_check_paths = {'files': ['a', 'b.%s' % SHLIB_EXT], 'dirs': []}",
        "sanity_check_paths = {'files': ['x', 'a'], 'dirs': ['d']}",
        "sanity_check_paths = {'files': ['x', 'a', 'b.%s' % SHLIB_EXT], 'dirs': ['d']}",
    ),
    "dependencies and their comments": (
        lines("dependencies", "('a', '1'),", "# old", "('b', '1'),", "('c', '1'),  # was"),
        lines("dependencies", "('a', '2'),", "('c', '1'),  # is", "# new", "('d', '1'),  # beside"),
        lines("dependencies", "('a', '1'),", "# old", "('b', '1'),", "('c', '1'),  # was", "('x', '1'),  # ours"),
        lines(
            "dependencies", "('a', '2'),", "('c', '1'),  # is", "# new", "('d', '1'),  # beside", "('x', '1'),  # ours"
        ),
    ),
    "a list that goes keeps the target's items": (
        lines("builddependencies", "('a', '1'),"),
        "",
        lines("builddependencies", "('a', '1'),", "('x', '1'),"),
        lines("builddependencies", "('x', '1'),"),
    ),
    "an order": (
        lines("dependencies", "('a', '1'),", "('b', '1'),", "('c', '1'),  # first"),
        lines("dependencies", "('c', '1'),  # first", "('a', '1'),", "('b', '1'),"),
        lines("dependencies", "('a', '1'),", "('x', '1'),", "('b', '1'),", "('c', '1'),  # first"),
        lines("dependencies", "('c', '1'),  # first", "('a', '1'),", "('x', '1'),", "('b', '1'),"),
    ),
    "an extension's version with its checksum": (
        lines("exts_list", extension(1, A)),
        lines("exts_list", extension(2, B)),
        lines("exts_list", extension(1, A, "        'modulename': 'e',\n")),
        lines("exts_list", extension(2, B, "        'modulename': 'e',\n")),
    ),
    "a source with its checksum": (
        f"sources = ['a.tgz']\nchecksums = ['{A}']",
        f"sources = ['a.tgz', 'b.tgz']\nchecksums = ['{A}', '{B}']",
        "sources = ['a.tgz', 'x.tgz']\n" + lines("checksums", f"{{'a.tgz': '{A}'}},", f"{{'x.tgz': '{C}'}},"),
        "sources = ['a.tgz', 'b.tgz', 'x.tgz']\n"
        + lines("checksums", f"{{'a.tgz': '{A}'}},", f"{{'b.tgz': '{B}'}},", f"{{'x.tgz': '{C}'}},"),
    ),
    "the second name of a parameter": ("buildopts = 'a'", "buildopts = 'b'", "build_opts = 'a'", "build_opts = 'b'"),
}


@pytest.mark.parametrize("case", MERGES)
def test_a_change_arrives_beside_the_targets_own(ecgen, case):
    base, lead, own, wanted = MERGES[case]
    result, body = sync(ecgen, base, lead, own)
    assert (body, result["suggestions"], result["warnings"]) == (wanted, [], [])
    again, body = sync(ecgen, base, lead, wanted)
    assert (body, again["changes"], again["suggestions"]) == (wanted, [], [])


CONFLICTS = {
    "parameter:parallel": ("parallel = 1", "parallel = 2", "parallel = 3", "parallel = 2"),
    "dropped-parameter:parallel": ("a_b = 1\nparallel = 1", "a_b = 1", "a_b = 1\nparallel = 3", "a_b = 1"),
    "parameter:buildopts": ("buildopts = 'a'", "buildopts = 'a b'", "buildopts = 'a c'", "buildopts = 'a c b'"),
    "parameter:maxparallel": (
        "a_b = 1\nmaxparallel = 1",
        "a_b = 1\nmaxparallel = 2",
        "a_b = 1",
        "a_b = 1\nmaxparallel = 2",
    ),
    "parameter:configopts": tuple(f"configopts = '{words}'" for words in ("a b", "a b X=1", "X=0 a b", "X=0 a b X=1")),
    "dependency:a/2": tuple(f"dependencies = [('a', '{version}')]" for version in (1, 2, 3, 2)),
    "parameter:ext:version": tuple(lines("exts_list", extension(*entry)) for entry in ((1, A), (2, B), (3, C), (2, B))),
    "checksum:a.tgz": tuple(f"sources = ['a.tgz']\nchecksums = ['{checksum}']" for checksum in (A, B, C, B)),
}


@pytest.mark.parametrize("change", CONFLICTS)
def test_what_both_sides_changed_is_suggested_and_can_be_accepted(ecgen, change):
    base, lead, own, accepted = CONFLICTS[change]
    result, body = sync(ecgen, base, lead, own)
    assert (body, [suggestion["id"] for suggestion in result["suggestions"]]) == (own, [change])
    assert sync(ecgen, base, lead, own, "--accept", change)[1] == accepted
    assert sync(ecgen, base, lead, f"{own}\n# ecgen: ignore {change}")[0]["suggestions"] == []


def test_a_dependency_gets_the_version_of_the_targets_toolchain(ecgen):
    write("robot/z/zlib/zlib-1.3-foss-2024a.eb", "")
    sides = "", "dependencies = [('zlib', '1.2')]", "", "--robot-paths", "robot"
    result, body = sync(ecgen, *sides, generation="2024a")
    assert (body, values(result["suggestions"])) == ("", ["zlib/1.3"])
    assert "('zlib', '1.3')" in sync(ecgen, *sides, "--accept", "all", generation="2024a")[1]
    write("robot/z/zlib/zlib-1.2-foss-2024a.eb", "")
    assert "('zlib', '1.2')" in sync(ecgen, *sides, generation="2024a")[1]


def test_a_dependency_that_moves_to_the_other_list_keeps_its_version(ecgen):
    base, own = (lines("dependencies", f"('a', '{version}'),") for version in (1, 2))
    result, body = sync(ecgen, base, f"build{base}", own, generation="2024a")
    assert (body, result["suggestions"]) == (f"build{own}", [])


def test_a_source_never_keeps_the_checksum_of_another_file(ecgen):
    base, lead, own = (
        f"sources = [SOURCE_TAR_{kind}]\nchecksums = ['{checksum}']"
        for kind, checksum in (("GZ", A), ("XZ", B), ("GZ", C))
    )
    result, body = sync(ecgen, base, lead, own, version="2.0")
    assert body == own and "checksum of Kit-2.0.tar.xz" in result["suggestions"][0]["reason"]
    result, body = sync(ecgen, base, lead, own, "--accept", "all", version="2.0")
    assert body == "sources = [SOURCE_TAR_XZ]\nchecksums = [None]" and "no checksum" in result["warnings"][0]


def test_what_cannot_be_made_is_named_and_the_rest_is_made(ecgen):
    base = "local_x = 'x'\nbuildopts = local_x\n" + lines("dependencies", "('a', '1'),")
    lead = "local_x = 'x'\nbuildopts = local_x\ninstallopts = local_x\nparallel = 1\n" + lines("dependencies", "# none")
    own = "buildopts = '$EBROOTA'\n" + lines("dependencies", "('a', '1'),")
    result, body = sync(ecgen, base, lead, own)
    assert body == own.replace("\n", "\nparallel = 1\n", 1)
    reasons = " ".join(suggestion["reason"] for suggestion in result["suggestions"])
    assert "reads local_x" in reasons and "$EBROOTA" in reasons and "'# none'" in result["warnings"][0]


def test_patches_come_with_their_files_unless_they_do_not_fit(ecgen):
    old = patch("base/PyTorch-2.4.0_skip.patch", "test/test_b.py")
    new = patch("lead/PyTorch-2.5.0_skip.patch", "test/test_b.py", new="a = 3")
    others = [patch(f"lead/{name}.patch", f"test/test_{name[:3]}.py") for name in ("fix", "nccl-timeout", "misfit")]
    base, lead = (easyconfig(cuda="12.1.1", patches=files, folder=files[0].parent) for files in ([old], [new, *others]))
    own = easyconfig(patches=[write(old.name, old.read_bytes())])
    source = source_tree({"test/test_b.py": "a = 1\n", "test/test_fix.py": "a = 1\n", "test/test_mis.py": "b = 1\n"})
    result = ecgen.one("sync", own, "--from", lead, "--base", base, "--source", source, *BARE)
    reasons = {suggestion["value"]: suggestion["reason"] for suggestion in result["suggestions"]}
    assert (
        "for CUDA" in reasons.pop("nccl-timeout.patch") and "not apply" in reasons.pop("misfit.patch") and not reasons
    )
    assert Easyconfig.read(own).values["patches"] == [new.name, "fix.patch"]
    assert ecgen.json("check", own, *BARE)["findings"] == []


def test_a_patch_fits_once_the_dependency_or_patch_that_it_needs_has_come(ecgen):
    first, second = patch("lead/z3-4.15.patch"), patch("lead/second.patch", old="a = 2", new="a = 3")
    base, own = (easyconfig("builddependencies = [('Z3', '4.13')]", folder=folder) for folder in ("base", "."))
    lead = easyconfig("builddependencies = [('Z3', '4.15')]", patches=[first, second], folder="lead")
    source = source_tree({"test/test_a.py": "a = 1\n"})
    assert ecgen.one("sync", own, "--from", lead, "--base", base, "--source", source, *BARE)["suggestions"] == []
    assert Easyconfig.read(own).values == Easyconfig.read(lead).values


def test_checksums_in_json_go_there(ecgen):
    fix = patch("lead/fix.patch")
    write("own/checksums.json", f'{{"a.tgz": "{A}"}}')
    lead = f"sources = ['a.tgz']\npatches = ['fix.patch']\nchecksums = ['{A}', '{sha(fix)}']"
    _, body = sync(ecgen, f"sources = ['a.tgz']\nchecksums = ['{A}']", lead, "sources = ['a.tgz']")
    assert "checksums" not in body
    assert json.loads(Path("own/checksums.json").read_text()) == {"a.tgz": A, "fix.patch": sha(fix)}


def test_a_commit_reaches_siblings_with_its_changed_patch(ecgen):
    fix = patch()
    lead, own, other = (easyconfig(toolchain=f"foss/{year}", patches=[fix]) for year in ("2023a", "2023b", "2024a"))
    commit_all()
    git("checkout", "-qb", "work")
    easyconfig(patches=[patch(new="a = 3"), patch("more.patch", "b.py")])
    commit_all()
    git("checkout", "-q", "main")
    ecgen("sync", own, "--from", "main..work", *BARE)
    assert committed() == [lead.name, own.name, other.name, "fix.patch", "more.patch"]
    assert sha(fix) in own.read_text() and sha(fix) in other.read_text() and "a = 3" in fix.read_text()
    assert ecgen.one("sync", own, "--from", "work", *BARE)["changes"] == []
    assert "neither an easyconfig nor a commit" in ecgen.refuses("sync", lead, "--from", "wrok", *BARE)


def test_another_version_gets_the_leads_patches_under_their_own_names(ecgen):
    old, new, more = patch("own/fix.patch"), patch("lead/fix.patch", new="a = 3"), patch("lead/Kit-1.0_b.patch", "b.py")
    before = f"patches = ['fix.patch']\nchecksums = ['{sha(old)}']"
    after = f"patches = ['fix.patch', 'Kit-%(version)s_b.patch']\nchecksums = ['{sha(new)}', '{sha(more)}']"
    result, _ = sync(ecgen, before, after, before, version="2.0")
    synced = Easyconfig.read(Path(result["path"])).values
    assert (synced["patches"], synced["checksums"]) == (["fix.patch", more.name], [sha(new), sha(more)])
    assert sha(old) == sha(new) and "not tried on version 2.0" in result["warnings"][0]


def test_the_changed_patch_of_an_extension_is_renewed(ecgen):
    old, new = patch("own/fix.patch"), patch("lead/fix.patch", new="a = 3")
    listed = "        'patches': ['fix.patch'],\n"
    before, after = (lines("exts_list", extension(1, f"{A}', '{sha(file)}", listed)) for file in (old, new))
    assert sync(ecgen, before, after, before)[1] == after and sha(old) == sha(new)


def test_a_patch_of_the_users_is_never_overwritten(ecgen):
    base, lead = easyconfig(folder="base"), easyconfig(patches=[patch("lead/fix.patch")], folder="lead")
    patch(new="a = 'mine'")
    command = "sync", easyconfig(), "--from", lead, "--base", base, *BARE
    assert "other content" in ecgen.one(*command)["suggestions"][0]["reason"]
    assert "never overwritten" in ecgen.refuses(*command, "--accept", "all")


def test_bad_input_is_refused(ecgen):
    own, lead = kit("own", ""), kit("lead", "parallel = 1", generation="2024a")
    assert "--from" in ecgen.refuses("sync", own, *BARE)
    assert "--base" in ecgen.refuses("sync", own, "--robot-paths", kit("robot", "").parent)
    assert "--base" in ecgen.refuses("sync", own, "--from", lead, *BARE)
    assert "no git checkout" in ecgen.refuses("sync", own, "--from", "HEAD", *BARE)
    assert "this id" in ecgen.refuses("sync", own, "--from", lead, "--base", own, "--accept", "paralel", *BARE)


@pytest.mark.parametrize("base", ["old", "old/easybuild/easyconfigs", "old/easybuild/easyconfigs/k/Kit"])
def test_copies_without_a_record_take_their_originals_from_a_folder(ecgen, base):
    for version in ("1.0", "2.0"):
        kit("old/easybuild/easyconfigs/k/Kit", "parallel = 1", version)
    for version in ("1.0", "2.0", "3.0"):
        kit("robot", "parallel = 2", version), kit("own", "parallel = 1\nstart_dir = 'a'", version)
    result = ecgen.json("sync", "own", "--base", base, "--robot-paths", "robot")
    synced = [Easyconfig.read(path).values for path in sorted(Path("own").glob("*.eb"))]
    assert [(own["parallel"], own["start_dir"]) for own in synced] == [(2, "a"), (2, "a"), (1, "a")]
    assert "has no Kit-3.0" in result["easyconfigs"][2]["warnings"][0]
    assert result["next"] == []
    kit("robot", "parallel = 3")  # the record is now of more use than the folder
    ecgen("sync", "own", "--base", base, "--robot-paths", "robot")
    assert Easyconfig.read(Path("own/Kit-1.0-foss-2023a.eb")).values["parallel"] == 3


@pytest.mark.parametrize("place", ["folder", "checkout", "new checkout"])
def test_a_sites_copy_follows_one_release_after_another(ecgen, monkeypatch, tmp_path_factory, place):
    prefix = tmp_path_factory.mktemp("eb")
    monkeypatch.setenv("EBROOTEASYBUILD", str(prefix))

    def release(body):
        return kit(prefix / "easybuild/easyconfigs/k/Kit", body)

    if place == "checkout":
        write("README", ""), commit_all()
    repo = ["--repo", "site"] if place == "new checkout" else []
    copy = Path(ecgen.one("add", release("parallel = 1\na_b = 1"), "--parameter", "parallel=7", *repo)["path"])
    installed = release("parallel = 2\na_b = 2")
    ecgen("add", installed, "--parameter", "buildopts=ours", *repo)
    assert values(ecgen.one("sync", copy)["suggestions"]) == ["parallel=2"]
    ecgen("sync", copy, "--accept", "parameter:parallel")
    release("parallel = 3\na_b = 3")
    assert ecgen.one("sync", copy)["suggestions"] == []
    synced = Easyconfig.read(copy).values
    assert (synced["parallel"], synced["a_b"], synced["buildopts"]) == (3, 3, "ours")
    assert place == "folder" or git("status", "--porcelain", cwd=copy.parent) == ""


def install(tmp_path_factory, body, easybuild=None):
    """An EasyBuild with this state of Kit. Each real one has easyconfigs for the releases before it."""
    prefix = tmp_path_factory.mktemp("eb")
    for version in ("4.9.0", easybuild) if easybuild else ():
        write(prefix / f"easybuild/easyconfigs/e/EasyBuild/EasyBuild-{version}.eb", "")
    return prefix, kit(prefix / "easybuild/easyconfigs/k/Kit", body)


@pytest.mark.parametrize("in_git", [True, False])
def test_an_older_easybuild_takes_a_copy_back_only_on_request(ecgen, monkeypatch, tmp_path_factory, in_git):
    states = {"5.2.0": "a_b = 1", "5.9.0": "a_b = 2", "5.10.0": "a_b = 3"}
    old, middle, new = (install(tmp_path_factory, body, version) for version, body in states.items())
    if in_git:
        write("README", ""), commit_all()
    monkeypatch.setenv("EBROOTEASYBUILD", str(middle[0]))
    copy = Path(ecgen.one("add", middle[1], "--parameter", "parallel=7")["path"])
    monkeypatch.setenv("EBROOTEASYBUILD", str(old[0]))
    assert "a later EasyBuild" in ecgen.refuses("sync", copy)

    monkeypatch.setenv("EBROOTEASYBUILD", str(new[0]))
    result = ecgen.one("sync", copy)
    assert (values(result["changes"]), result["warnings"]) == (["a_b=3"], [])
    monkeypatch.setenv("EBROOTEASYBUILD", str(middle[0]))
    assert "a later EasyBuild" in ecgen.refuses("sync", copy)
    assert values(ecgen.one("sync", copy, "--from", middle[1])["changes"]) == ["a_b=2"]


def test_a_tree_of_unknown_age_is_followed_with_a_warning(ecgen, tmp_path_factory):
    (_, first), (_, second) = (
        install(tmp_path_factory, f"a_b = {number}\nexts_list = [('e', '1')]") for number in "12"
    )
    options = ["--extension", "e", "--parameter", "modulename=f", "--repo", "site", "--robot-paths", first.parents[2]]
    copy = ecgen.one("add", first, *options)["path"]
    result = ecgen.one("sync", copy, "--robot-paths", second.parents[2])
    assert values(result["changes"]) == ["a_b=2"]
    assert "if it is older, these changes undo later fixes" in result["warnings"][0]


def test_a_folder_first_says_which_easyconfigs_need_something(ecgen):
    for version in ("1.0", "2.0", "3.0", "4.0"):
        kit("all", f"sources = ['a.tgz']\nchecksums = ['{A}']", version)
    output = ecgen("add", "all", "--patch", patch("Kit-3.0_fix.patch"), "--dry-run", *BARE).out.splitlines()
    assert output[:2] == ["1 of 4 easyconfigs needs something:", "  all/Kit-3.0-foss-2023a.eb: 1 change"]
    assert output[-2] == "3 easyconfigs: nothing to change; left out Kit-3.0_fix.patch: it is for version 3.0 (3)"


_NAMES = st.lists(st.sampled_from("abcdef"), unique=True)


@given(_NAMES, _NAMES, _NAMES, st.sampled_from(["\n", "\r\n"]))
def test_each_patch_is_there_as_a_merge_of_sets_has_it_with_its_checksum(base, lead, own, newline):
    def listing(folder, names):
        shutil.rmtree(folder, ignore_errors=True)
        files = [patch(f"{folder}/{name}.patch", f"{name}.py") for name in names]
        path = easyconfig(patches=files, folder=folder)
        return write(path, path.read_text().replace("\n", newline))

    target = listing("own", own)
    package.sync(
        target, from_=listing("lead", lead), base=listing("base", base), robot_paths="", no_builtin_knowledge=True
    )
    merged = Easyconfig.read(target)
    names = [spec.name for spec in merged.patches]
    assert sorted(names) == sorted(f"{name}.patch" for name in ({*own} - ({*base} - {*lead})) | ({*lead} - {*base}))
    assert [merged.checksums_of(name) for name in names] == [[sha(Path("own", name))] for name in names]
    assert own != base or names == [f"{name}.patch" for name in lead]
    assert merged.text.count(b"\r") in (0, merged.text.count(b"\n"))


@given(*[st.lists(st.sampled_from("abcd"))] * 2)
def test_a_change_of_one_side_alone_or_of_both_alike_is_taken(base, changed):
    for lead, own in ((changed, base), (base, changed), (changed, changed)):
        assert merge_sequences(base, lead, own) == ("".join(changed), True)
