"""`ecgen bump --cuda`: dependencies and wheels follow the file."""

import shutil
from pathlib import Path

import pytest

from tests.helpers import BARE, shipped, values, write
from tests.packages import OLD_SUM, needing, recipe
from tests.support import EASYCONFIGS, parsed, style_errors

SUFFIX = "-CUDA-%(cudaver)s"
CUDA = ("CUDA", "12.4.0", "", True)
WHEELS = "PyTorch-2.9.1-foss-2025a-CUDA-12.8.0-whl.eb"


def listed(path):
    """The version of each dependency, and whether it has CUDA."""
    entries = parsed(Path(path))["dependencies"]
    return {name: (version, "CUDA" in str(rest[:1])) for name, version, *rest in entries}


def offer(name, version, *dependencies, cuda=None):
    """Puts an easyconfig on the robot path."""
    entries = [("CUDA", cuda, "", True), *dependencies] if cuda else dependencies
    recipe(name, version, needing(*entries), suffix=f"-CUDA-{cuda}" if cuda else "", folder="robot")


def bump(ecgen, cuda, *dependencies, body=""):
    has_cuda = CUDA in dependencies
    path = recipe("foo", "1.0", needing(*dependencies) + body, suffix="-CUDA-12.4.0" * has_cuda)
    recipe("CUDA", "12.4.0", toolchain="", folder="robot")
    return ecgen.one("bump", path, "--cuda", cuda, "--robot-paths", Path("robot").resolve())


@pytest.mark.parametrize(
    "with_cuda",
    [
        "torchvision-0.16.0-foss-2023a-CUDA-12.1.1.eb",
        "Albumentations-1.3.0-foss-2022a-CUDA-11.7.0.eb",  # CUDA comes first in the suffix of OpenCV
        "CellBender-0.3.2-foss-2024a-CUDA-12.6.0.eb",  # the two forms of PyTorch have other versions
        "Braindecode-0.8.1-foss-2023a-PyTorch-2.1.2-CUDA-12.1.1.eb",
    ],
)
@pytest.mark.parametrize("gains_cuda", [True, False])
def test_twins_of_upstream_are_made_from_each_other(ecgen, with_cuda, gains_cuda):
    path = next(EASYCONFIGS.glob(f"*/*/{with_cuda}"))
    stem, _, cuda = path.stem.partition("-CUDA-")
    old, new = (path.with_name(f"{stem}.eb"), path)[:: 1 if gains_cuda else -1]
    result = ecgen.one("bump", shutil.copy(old, "."), "--cuda", cuda if gains_cuda else "none")
    assert (Path(result["path"]).name, result["prerequisites"]) == (new.name, [])
    assert listed(result["path"]) == listed(new)


def test_a_file_that_names_cuda_only_in_its_suffix(ecgen):
    start = shutil.copy(EASYCONFIGS / "k/Kornia/Kornia-0.8.2-foss-2025a-CUDA-12.8.0.eb", ".")
    assert listed(ecgen.one("bump", start, "--cuda", "none")["path"])["PyTorch"] == ("2.9.1", False)
    result = ecgen.one("bump", start, "--cuda", "12.9.1")
    assert Path(result["path"]).name == "Kornia-0.8.2-foss-2025a-CUDA-12.9.1.eb"
    assert "PyTorch-2.9.1-foss-2025a-CUDA-12.9.1.eb" in [step["file"] for step in result["prerequisites"]]


def test_without_cuda_only_its_own_libraries_go(ecgen):
    offer("attention", "2.0", cuda="12.4.0")
    result = bump(ecgen, "none", CUDA, ("cuTENSOR", "2.0", "-CUDA-12.4.0", True), ("attention", "2.0", "-CUDA-12.4.0"))
    assert listed(result["path"]) == {"attention": ("2.0", False)}
    assert values(result["changes"], "dropped-dependency") == ["cuTENSOR"]
    assert [step["file"] for step in result["prerequisites"]] == ["attention-2.0-GCCcore-13.2.0.eb"]
    assert result["prerequisites"][0]["command"].endswith("--cuda none")


def test_pytorch_and_what_loads_it_are_made_first_where_they_lack_this_cuda(ecgen):
    offer("PyTorch", "2.0")
    offer("models", "1.0", ("PyTorch", "2.0"))
    offer("zlib", "1.0")
    result = bump(ecgen, "12.4.0", ("models", "1.0"), ("zlib", "1.0"))
    assert listed(result["path"]) == {"CUDA": ("12.4.0", False), "models": ("1.0", True), "zlib": ("1.0", False)}
    assert [step["file"].partition("-GCC")[0] for step in result["prerequisites"]] == ["PyTorch-2.0", "models-1.0"]


def test_a_dependency_stays_plain_where_another_loads_it_so(ecgen):
    offer("vision", "4.0")
    offer("vision", "4.0", cuda="12.4.0")
    offer("viewer", "1.0", ("vision", "4.0"))
    assert listed(bump(ecgen, "12.4.0", ("vision", "4.0"), ("viewer", "1.0"))["path"])["vision"] == ("4.0", False)


def test_an_option_that_may_switch_cuda_off_is_pointed_out(ecgen):
    result = bump(ecgen, "12.4.0", body="configopts = '-DWITH_CUDA=OFF'\n")
    assert any("switch it off: configopts" in warning for warning in result["warnings"])


def test_no_template_outlives_cuda(ecgen):
    path = recipe("foo", "1.0", needing(CUDA) + "configopts = '-DLIB=lib/%(cudamajver)s'\n", suffix="-CUDA-12.4.0")
    assert "configopts would still name" in ecgen.refuses("bump", path, "--cuda", "none", *BARE)


def test_a_suffix_that_other_code_reads_stays_defined(ecgen):
    result = bump(ecgen, "none", CUDA, body="modaltsoftname = 'foo' + versionsuffix\n")
    assert parsed(Path(result["path"]))["modaltsoftname"] == "foo"


def test_a_dependency_of_one_architecture_is_not_left_on_the_wrong_side(ecgen):
    path = recipe(
        "foo", "1.0", needing(("zlib", "1")) + "if ARCH == 'x86_64':\n    dependencies += [('PyTorch', '2')]\n"
    )
    assert "PyTorch, a dependency for x86_64" in ecgen.refuses("bump", path, "--cuda", "12.4.0", *BARE)


def torch_of(result):
    assert style_errors(Path(result["path"]).read_bytes()) == []
    return parsed(Path(result["path"]))["exts_list"][1]


def test_wheels_follow_the_version(ecgen):
    _, version, options = torch_of(ecgen.one("bump", shipped(WHEELS), "--version", "2.10.0"))
    names = [f"torch-2.10.0%2Bcu128-cp313-cp313-manylinux_2_28_{arch}.whl" for arch in ("x86_64", "aarch64")]
    assert (version, options["checksums"]) == ("2.10.0+cu128", [dict.fromkeys(names)])


def test_wheels_follow_cuda_and_python(ecgen):
    result = ecgen.one("bump", shipped(WHEELS), "--toolchain", "foss/2024a", "--cuda", "12.6.0")
    _, version, options = torch_of(result)
    names = [f"torch-2.9.1%2Bcu126-cp312-cp312-manylinux_2_28_{arch}.whl" for arch in ("x86_64", "aarch64")]
    assert (version, options["checksums"]) == ("2.9.1+cu126", [dict.fromkeys(names)])
    assert "cu128" not in Path(result["path"]).read_text()


def test_a_wheel_for_another_python_loses_its_checksum(ecgen):
    result = ecgen.one("bump", shipped("PyTorch-2.9.1-foss-2025a-whl.eb"), "--toolchain", "foss/2024a")
    assert set(torch_of(result)[2]["checksums"][0].values()) == {None}


@pytest.mark.parametrize(("start", "cuda"), [(WHEELS, "none"), ("PyTorch-2.9.1-foss-2025a-whl.eb", "12.8.0")])
def test_wheels_do_not_cross_between_cpu_and_cuda(ecgen, start, cuda):
    assert f"is not for --cuda {cuda}" in ecgen.refuses("bump", shipped(start), "--cuda", cuda)


def test_a_binary_for_another_major_version_of_cuda_has_to_be_named(ecgen):
    body = f"sources = ['foo_cuda12.tgz']\nchecksums = ['{OLD_SUM}']\n" + needing(CUDA)
    path = recipe("foo", "1.0", body, "Tarball", "", SUFFIX)
    assert "--replace cuda12=NEW" in ecgen.refuses("bump", path, "--cuda", "13.0.0", *BARE)
    new = parsed(Path(ecgen.one("bump", path, "--cuda", "13.0.0", "--replace", "cuda12=cuda13", *BARE)["path"]))
    assert (new["sources"], new["checksums"]) == (["foo_cuda13.tgz"], [None])


@pytest.mark.parametrize(
    ("easyblock", "source"),
    [
        ("PythonPackage", "'torch-%(version)s-py3-none-any.whl'"),
        ("PythonPackage", "'torch-%%(version)s-cp311-cp311-linux_%s.whl' % ARCH"),
        ("PythonPackage", "{'filename': 'torch-%(version)s-cp311-cp311-linux_%(arch)s.whl'}"),
        ("Tarball", "'libtorch-%(version)s.zip'"),
    ],
)
def test_a_pytorch_that_is_not_built_gets_no_fixes_for_a_build(ecgen, easyblock, source):
    path = recipe("PyTorch", "2.7.0", f"sources = [{source}]\n", easyblock, "foss-2024a")
    new = Path(ecgen.one("bump", path, "--version", "2.7.1")["path"])
    assert parsed(new).keys() - {"checksums"} == parsed(path).keys()
    text = new.read_text()
    assert ecgen.one("update", write(new, text))["suggestions"] == []
    assert new.read_text() == text


@pytest.mark.parametrize(("cuda", "kept"), [("12.9.1", ["5.0", "7.0", "7.5", "10.0"]), ("13.0.2", ["7.5", "10.0"])])
def test_gpus_that_the_new_cuda_cannot_build_for_are_dropped(ecgen, cuda, kept):
    result = bump(ecgen, cuda, CUDA, body="cuda_compute_capabilities = ['3.5', '5.0', '7.0', '7.5', '10.0']")
    assert parsed(Path(result["path"]))["cuda_compute_capabilities"] == kept
    assert any("cannot build for: 3.5" in change["reason"] for change in result["changes"])


def test_a_cuda_for_none_of_the_gpus_is_refused(ecgen):
    path = recipe("foo", "1.0", needing(CUDA) + "cuda_compute_capabilities = ['6.0']", suffix="-CUDA-12.4.0")
    assert "list one from 7.5 on" in ecgen.refuses("bump", path, "--cuda", "13.0.2")
