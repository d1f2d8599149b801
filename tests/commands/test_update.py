"""`ecgen update` on real files, and the rules for what it applies."""

import shutil
from pathlib import Path

import pytest

from tests.helpers import (
    BARE,
    DATA,
    FLAGSHIP,
    INDUCTOR,
    INDUCTOR_ID,
    RUNTEST,
    commit_all,
    committed,
    easyconfig,
    entry,
    exclusion_fix,
    flagship,
    git,
    patch,
    patch_between,
    sha,
    shipped,
    source_tree,
    values,
    write,
)
from tests.support import PYTORCH, SOURCE_BUILDS, parsed, stripped, style_errors


def test_the_inductor_patch_comes_back_byte_for_byte(ecgen):
    path = flagship()
    commit_all()
    document = ecgen.json("update", FLAGSHIP)
    assert path.read_bytes() == (PYTORCH / FLAGSHIP).read_bytes()
    assert document["branch"] == git("branch", "--show-current") == "ecgen/PyTorch-2.0.1-foss-2022a"
    assert document["commit"] == git("rev-parse", "HEAD")
    assert committed() == [FLAGSHIP, INDUCTOR]
    assert "pull/19066" in git("log", "-1", "--format=%b")
    assert [change["id"] for change in document["easyconfigs"][0]["changes"]] == [INDUCTOR_ID]
    assert ecgen.json("update", FLAGSHIP)["commit"] is None


@pytest.mark.parametrize(
    "dress",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.rstrip(),
        lambda text: text.replace(b"'", b'"'),
        lambda text: "# Ångström\n".encode() + text,
    ],
    ids=["crlf", "bom", "no final newline", "double quotes", "accents"],
)
def test_every_other_byte_stays(ecgen, dress):
    path = write("with a blank/" + FLAGSHIP, dress(flagship().read_bytes()))
    ecgen("update", path)
    assert path.read_bytes() == dress((PYTORCH / FLAGSHIP).read_bytes())


def test_no_shipped_file_changes(ecgen):
    results = ecgen.json("update", PYTORCH, "--check")["easyconfigs"]
    assert len(results) == 28
    assert [result["path"] for result in results if result["changes"]] == []
    assert all("wheels" in result["warnings"][0] for result in results if "-whl" in result["path"])


@pytest.mark.parametrize("original", SOURCE_BUILDS, ids=lambda path: path.stem)
def test_a_stripped_file_gets_exactly_its_own_back(ecgen, original):
    path = write(original.name, stripped(original))
    result = ecgen.one("update", path)
    ours, theirs = parsed(path), parsed(original)
    assert ours["patches"] == theirs["patches"]
    assert ours["excluded_tests"] == {"": [name.strip() for name in theirs["excluded_tests"][""]]}
    assert ecgen.json("check", path, "--robot-paths", "")["findings"] is not None
    assert style_errors(path.read_bytes()) == []
    assert [change for change in result["changes"] if change["id"].startswith("exclusion:")] == []


def test_every_test_variable_of_a_shipped_file_has_a_curated_reason(ecgen):
    for version in {path.name.split("-")[1] for path in SOURCE_BUILDS}:
        ids = [found["id"] for found in ecgen.json("kb", "query", "--pytorch", version)["entries"]]
        assert [id for id in ids if id.startswith("env:")] == []


OLD_RUNTEST = "runtest = 'cd test && OMP_NUM_THREADS=4 %(python)s run_test.py %(excluded_tests)s'\n"


@pytest.mark.parametrize(("toolchain", "more"), [("foss/2019b", []), ("fosscuda/2019b", ["cuda"])])
def test_the_fixes_of_pr_11325(ecgen, toolchain, more):
    path = easyconfig(OLD_RUNTEST, "1.3.1", toolchain)
    result = ecgen.one("update", path)
    assert parsed(path)["excluded_tests"] == {"POWER": ["autograd", "jit", "nn", "torch", *more]}
    assert "OMP_NUM_THREADS=1 %(python)s" in parsed(path)["runtest"]
    assert "# https://github.com/easybuilders/easybuild-easyconfigs/pull/11325" in path.read_text()
    assert any("EasyBuild 4.9.4 ships" in warning for warning in result["warnings"])


def test_the_fixes_of_prs_17272_and_15919(ecgen):
    cuda, power = (
        easyconfig(version="1.12.1", toolchain="foss/2021b", cuda="11.5.2"),
        easyconfig(version="1.9.0", toolchain="foss/2020b"),
    )
    ecgen("update", cuda, power)
    wanted = {"distributions/test_constraints", "test_native_mha", "distributed/fsdp/test_fsdp_core"}
    assert wanted <= set(parsed(cuda)["excluded_tests"][""])
    assert parsed(power)["excluded_tests"]["POWER"] == ["distributed/rpc/test_tensorpipe_agent"]


def test_a_variable_that_the_user_set_is_kept(ecgen):
    path = easyconfig(OLD_RUNTEST.replace("=4", "=8"), "1.3.1", "foss/2019b")
    assert any("OMP_NUM_THREADS=8 is kept" in warning for warning in ecgen.one("update", path)["warnings"])
    assert "OMP_NUM_THREADS=8" in parsed(path)["runtest"]
    ecgen("update", path, "--accept", "power-openmp-wrong-results")
    assert "OMP_NUM_THREADS=1" in parsed(path)["runtest"]


def test_arch_narrows(ecgen):
    path = easyconfig(version="1.3.1", toolchain="foss/2019b")
    assert values(ecgen.one("update", path, "--arch", "arm64", "--dry-run")["changes"], "exclusion") == []
    assert "nn" in values(ecgen.one("update", path, "--arch", "ppc64le", "--dry-run")["changes"])


def test_without_easybuild_the_patch_comes_from_the_recipe(ecgen):
    path = flagship()
    (name,) = values(ecgen.one("update", path, "--robot-paths", "")["changes"])
    assert "\nAuthor: Test, with ecgen\n" in Path(name).read_text()
    assert {name: sha(name)} in parsed(path)["checksums"]
    assert ecgen.one("update", path)["changes"] == []  # nor is upstream's patch added on top


def test_any_alternative_solves_the_problem(ecgen):
    path = flagship()
    ecgen("add", path, "--env", "PYTORCH_FAIL_ON_SUCCESS=0")
    assert ecgen.one("update", path)["changes"] == []


def test_check_dry_run_skip_only_and_ignore(ecgen):
    path = flagship()
    before = path.read_bytes()
    assert f"+    '{INDUCTOR}'," in ecgen("update", path, "--dry-run").out
    ecgen("update", path, "--check", status=1)
    ecgen("update", path, "--check", "--skip", INDUCTOR_ID)
    ecgen("update", path, "--check", "--only", "doctests-need-xdoctest")
    assert INDUCTOR_ID in ecgen.refuses("update", path, "--skip", "inductor-opinfo")
    assert (path.read_bytes(), list(Path().iterdir())) == (before, [path])
    write(path, before + f"# ecgen: ignore {INDUCTOR_ID}\n".encode())
    ecgen("update", path, "--check")


def test_an_installed_file_is_never_edited(ecgen):
    before = (PYTORCH / FLAGSHIP).read_bytes()
    result = ecgen.one("update", FLAGSHIP, "--knowledge", entry(rest=exclusion_fix()))
    assert result["path"] == str(Path.cwd() / FLAGSHIP)
    assert "test_site" in parsed(Path(FLAGSHIP))["excluded_tests"][""]
    assert (PYTORCH / FLAGSHIP).read_bytes() == before


@pytest.mark.parametrize(
    ("when", "outcome"),
    [
        ('pytorch = ">=2.5,<2.10"', "changes"),
        ('pytorch = ["==2.4.*", "2.10"]', None),
        ('toolchain = "foss>=2022b,<2023.05"', "changes"),
        ('toolchain = "intel"', None),
        ('gcc = ">=12"\npython = "3.11"\ncuda = "none"', "changes"),
        ('cuda = "any"', None),
        ('cuda = ">=11"', None),
        ('cpu_target = "zen3"', "suggestions"),
        ('gpu = "A100"', None),
    ],
)
def test_conditions(ecgen, when, outcome):
    result = ecgen.one("update", easyconfig(), *BARE, "--knowledge", entry(when, exclusion_fix()))
    assert {key: values(result[key]) for key in ("changes", "suggestions") if result[key]} == (
        {outcome: ["test_site"]} if outcome else {}
    )


def test_an_entry_for_two_architectures_goes_under_both(ecgen):
    path = easyconfig()
    ecgen("update", path, *BARE, "--knowledge", entry('arch = ["aarch64", "POWER"]', exclusion_fix()))
    assert parsed(path)["excluded_tests"] == {"AArch64": ["test_site"], "POWER": ["test_site"]}


def test_a_variant_never_seen_says_which_siblings_decided(ecgen):
    result = ecgen.one("update", easyconfig(version="2.1.2", toolchain="foss/2023b", cuda="12.4.0"), "--dry-run")
    markers = next(change for change in result["changes"] if "add-cuda-skip-markers" in change["value"])
    assert "PyTorch-2.1.2-foss-2023a-CUDA-12.1.1.eb in EasyBuild 5.4.1" in markers["evidence"]
    assert "but not in PyTorch-2.1.2-foss-2023b.eb" in markers["evidence"]
    assert "PyTorch-2.1.2_fix-test_parallelize_api.patch" in values(result["suggestions"])


def test_a_fix_in_one_file_is_suggested_for_its_siblings(ecgen):
    names = [
        shipped(path.name).name for path in SOURCE_BUILDS if path.name.startswith(("PyTorch-2.1.2", "PyTorch-2.0.1"))
    ]
    ecgen("add", "PyTorch-2.1.2-foss-2023a.eb", "--patch", patch("PyTorch-2.1.2_new.patch"))
    commit_all()
    results = ecgen.json("update", ".")["easyconfigs"]
    siblings = [name for name in names if "2.1.2" in name and name != "PyTorch-2.1.2-foss-2023a.eb"]
    assert [
        Path(it["path"]).name for it in results if "PyTorch-2.1.2_new.patch" in values(it["suggestions"])
    ] == siblings
    ecgen("update", ".", "--accept", "patch:PyTorch-2.1.2_new.patch")
    assert (committed(), git("rev-list", "--count", "HEAD")) == (siblings, "2")
    assert ecgen.json("update", ".", "--accept", "patch:PyTorch-2.1.2_new.patch")["commit"] is None


def test_one_of_three_unreleased_files_does_not_settle_a_fix(ecgen):
    easyconfig(toolchain="foss/2022a"), easyconfig(patches=[patch()]), easyconfig(toolchain="foss/2024a")
    results = ecgen.json("update", ".", *BARE)["easyconfigs"]
    assert [(values(it["changes"]), values(it["suggestions"])) for it in results] == [
        ([], ["fix.patch"]),
        ([], []),
        ([], ["fix.patch"]),
    ]


@pytest.mark.parametrize("description", ["Mends a.\n\n", "The same edit, in other words.\n\n"])
def test_a_fix_under_another_name_is_not_added_twice(ecgen, description):
    easyconfig(toolchain="foss/2022a", patches=[patch()])
    result = ecgen.one("update", easyconfig(patches=[patch("mine.patch", description=description)]), *BARE)
    assert result["changes"] == result["suggestions"] == []


def test_a_patch_goes_where_upstream_has_it(ecgen):
    name = "PyTorch-2.7.1-foss-2024a-CUDA-12.6.0.eb"
    path = shipped(name, "PyTorch-2.7.1_skip-test_lowering_one_shot_all_reduce.patch")
    ecgen("update", path)
    assert parsed(path)["patches"] == parsed(PYTORCH / name)["patches"]


def test_a_fix_that_a_commit_removed_is_only_suggested(ecgen):
    name = "PyTorch-2.0.1_fix-vsx-loadu.patch"
    shipped(FLAGSHIP)
    commit_all()
    shipped(FLAGSHIP, name)
    commit_all()
    result = ecgen.one("update", FLAGSHIP)
    assert result["changes"] == []
    assert name in values(result["suggestions"])


def test_a_shallow_clone_says_that_it_cannot_tell_what_was_removed(ecgen):
    flagship()
    commit_all()
    git("commit", "-qm", "more", "--allow-empty")
    git("clone", "-q", "--depth=1", Path().resolve().as_uri(), "shallow")
    assert ecgen.one("update", FLAGSHIP, "--dry-run")["warnings"] == []
    (warning,) = ecgen.one("update", f"shallow/{FLAGSHIP}", "--dry-run")["warnings"]
    assert "this clone is shallow" in warning


def test_a_patch_of_the_same_name_is_never_overwritten(ecgen):
    flagship(), write(INDUCTOR, "mine")
    assert INDUCTOR in ecgen.refuses("update", FLAGSHIP)


def test_one_bad_file_keeps_all_from_changing(ecgen):
    flagship(), easyconfig(RUNTEST + "dependencies += [(HOME, '1')]\n")
    assert "cannot determine dependencies" in ecgen.refuses("update", ".")


def test_the_settings_of_easybuild_are_followed(ecgen, monkeypatch):
    easyconfig(folder="robot/p/PyTorch")
    write("config/easybuild/config.cfg", f"[basic]\nrobot-paths = {Path.cwd()}/robot:%(DEFAULT_ROBOT_PATHS)s\n")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(Path.cwd() / "config"))
    ecgen("check", "PyTorch-2.5.0-foss-2023a.eb", FLAGSHIP)
    shutil.rmtree("robot")
    assert "no such file" in ecgen.refuses("check", "PyTorch-2.5.0-foss-2023a.eb")


def test_a_variable_that_a_sibling_sets_for_both_steps_is_taken_for_both(ecgen):
    easyconfig("custom_opts = ['A=0']\n" + RUNTEST.replace("%(python)s", "A=0 %(python)s"), toolchain="foss/2022b")
    path = easyconfig()
    ecgen("update", path, *BARE)
    assert (parsed(path)["custom_opts"], " A=0 " in parsed(path)["runtest"]) == (["A=0"], True)


def test_patches_whose_files_are_nowhere_get_one_warning(ecgen):
    result = ecgen.one("update", easyconfig(version="2.6.0", toolchain="foss/2024a"), "--robot-paths", "")
    assert len(values(result["changes"], "patch")) > 30
    (warning,) = [text for text in result["warnings"] if "not found" in text]
    assert warning.endswith("ships them")


def test_the_clash_of_pytest_shard_is_cured_by_dropping_it(ecgen):
    path, log = shipped("PyTorch-2.9.1-foss-2025a.eb"), DATA / "reports" / "causes" / "shard-option-clash.log"
    before = parsed(path)
    assert values(ecgen.one("update", path, "--log", log)["changes"]) == ["pytest-shard"]
    kept = [entry for entry in before["builddependencies"] if entry[0] != "pytest-shard"]
    assert (parsed(path)["builddependencies"], parsed(path)["excluded_tests"]) == (kept, before["excluded_tests"])


def test_a_known_patch_that_does_not_fit_the_named_source_is_only_suggested(ecgen):
    fits, misfit = patch("site/fits.patch"), patch("site/misfit.patch", "test/test_b.py")
    fixes = f'[[fixes]]\nkind = "patch"\nname = "{fits.name}"\n'
    entry(rest=fixes), entry(rest=fixes.replace(fits.name, misfit.name), id="other")
    source = source_tree({"test/test_a.py": "a = 1\n", "test/test_b.py": "b = 1\n"})
    result = ecgen.one("update", easyconfig(), "--source", source, "--knowledge", "site", *BARE)
    assert (values(result["changes"]), values(result["suggestions"])) == ([fits.name], [misfit.name])
    assert "does not apply to this source" in result["suggestions"][0]["reason"]


def test_a_known_patch_that_fuzz_would_put_in_another_test_is_only_suggested(ecgen):
    body = "def test_{}():\n    a = 1\n    b = 2\n    c = 3\n    d = 4\n    e = 5\n"
    before = body.format("meant")
    stray = patch_between("site/stray.patch", "test/test_a.py", before, before.replace("c = 3", "c = 9"))
    entry(rest=f'[[fixes]]\nkind = "patch"\nname = "{stray.name}"\n')
    source = source_tree({"test/test_a.py": body.format("other")})
    result = ecgen.one("update", easyconfig(), "--source", source, "--knowledge", "site", *BARE)
    assert result["changes"] == [] and "only with fuzz" in result["suggestions"][0]["reason"]


CHANGED = "PyTorch-2.9.1_disable-slow-tests.patch"


def test_a_patch_that_upstream_changed_in_place_gets_its_new_checksum(ecgen):
    upstream = PYTORCH / "PyTorch-2.9.1-foss-2024a.eb"
    path = write(upstream.name, upstream.read_text().replace(sha(PYTORCH / CHANGED), "7" * 64))
    assert values(ecgen.one("update", path)["changes"], "changed-patch") == [CHANGED]
    assert path.read_bytes() == upstream.read_bytes()
    assert ecgen.one("update", path, "--accept", f"changed-patch:{CHANGED}")["changes"] == []


def test_an_old_copy_beside_the_file_is_replaced_only_on_request_and_for_all_its_users(ecgen):
    old, new = patch("site/fix.patch"), patch("robot/p/PyTorch/fix.patch", new="a = 3")
    path, other = (easyconfig(patches=[old], folder="site", version=version) for version in ("2.5.0", "2.4.0"))
    options = "--no-builtin-knowledge", "--robot-paths", "robot"
    commit_all()
    result = ecgen.one("update", path, "--accept", "all", *options)
    assert (result["changes"], values(result["suggestions"])) == ([], ["fix.patch"])
    ecgen("update", path, "--accept", "changed-patch:fix.patch", *options)
    assert sha(old) == sha(new)
    assert sha(new) in path.read_text() and sha(new) in other.read_text()


def test_a_checkout_that_is_ahead_of_the_robot_path_hears_nothing(ecgen):
    patch("robot/p/PyTorch/fix.patch"), patch("site/fix.patch")
    commit_all()
    path = easyconfig(patches=[patch("site/fix.patch", new="a = 3")], folder="site")
    commit_all()
    assert ecgen.one("update", path, "--no-builtin-knowledge", "--robot-paths", "robot")["suggestions"] == []


def test_a_patch_that_was_edited_here_is_not_sealed_unasked(ecgen):
    path = easyconfig(patches=[patch()])
    patch(new="a = 3")
    result = ecgen.one("update", path, *BARE)
    assert (result["changes"], values(result["suggestions"])) == ([], ["fix.patch"])


def test_a_change_upstream_whose_file_is_out_of_reach_is_told(ecgen):
    path = easyconfig(version="2.9.1", patches=[patch(CHANGED)])
    result = ecgen.one("update", path, "--robot-paths", "", "--check", "--only", f"changed-patch:{CHANGED}")
    assert f"{CHANGED} has other content in EasyBuild" in " ".join(result["warnings"])


@pytest.mark.parametrize(
    ("subject", "description", "own", "is_applied"),
    [
        ("output-for-z3-4.13.0", "", "4.15.1", False),
        ("output-for-z3-4.13.0", "", "4.13.0", True),
        ("output-for-z3-4.13", "", "4.13.4", True),
        ("output_Z3_4_13", "", "4.15.1", False),
        ("output-for-z3-4.13", "", None, False),
        ("output", "As printed by Z3 (version 4.13.0).", "4.15.1", False),
        ("output", "For z3-solver==4.13.0", "4.12.2", False),
        ("output", "Version 4.13 of Z3 prints this.", "4.15.1", False),
        ("output", "The old Z3 prints this.", "4.15.1", False),
        ("output", "Needed with Z3 < 4.14", "4.15.1", False),
        ("output", "Needed with Z3 < 4.14", "4.12.2", True),
        ("output", "Needed with Z3 >= 4.13", "4.15.1", True),
        ("output", "Needed with Z3 4.13 and newer", "4.12.2", False),
        ("output", "Broken since Z3 4.8", "4.15.1", True),
        ("output", "Mends a test of Z3. See https://example.org/z3-4.13", "4.15.1", True),
        ("output", "It fails in /apps/Z3/4.13.0/lib with:\n> Z3 4.13.0: error", "4.15.1", True),
        ("fix-for-gcc12", "", "4.13.0", False),
        ("fix-for-py311", "", "4.13.0", True),
        ("fix-float16", "Fails 3 times in 10.", "4.15.1", True),
    ],
)
def test_a_siblings_patch_for_another_version_is_only_suggested(ecgen, subject, description, own, is_applied):
    file = patch(f"PyTorch-2.5.0_{subject}.patch", description=f"{description}\n\n")
    easyconfig("builddependencies = [('Z3', '4.13.0')]", patches=[file])
    path = easyconfig(f"builddependencies = [('Z3', '{own}')]" if own else "", toolchain="foss/2024a")
    result = ecgen.one("update", path, *BARE)
    assert values(result["changes" if is_applied else "suggestions"]) == [file.name]


def test_a_siblings_patch_for_a_package_in_a_bundle_is_only_suggested(ecgen):
    file = patch("PyTorch-2.5.0_fix-for-numpy-1.25.patch")
    easyconfig("builddependencies = [('SciPy-bundle', '2023.07')]", patches=[file])
    path = easyconfig("builddependencies = [('SciPy-bundle', '2024.05')]", toolchain="foss/2024a")
    (suggestion,) = ecgen.one("update", path, "--no-builtin-knowledge")["suggestions"]
    assert "another version of numpy than 1.26.4" in suggestion["reason"]
