"""What a source requires, against the dependencies."""

import pytest

from tests.helpers import BARE, easyconfig, patch_between, source_tree, write
from tests.packages import OLD_SUM, needing, recipe, requiring, robot, unpacked, with_source

BAR = ("bar", "1.0")


def found(ecgen, path, source, *options):
    findings = ecgen.json("check", path, "--source", source, *options, status=None)["findings"]
    return [(it["severity"], it["message"]) for it in findings if it["code"] == "dependency-pin"]


def on(ecgen, files, body="", easyblock="PythonPackage"):
    path = recipe("foo", "2.0", with_source(BAR) + body, easyblock)
    return found(ecgen, path, unpacked("foo-2.0", files), *robot(BAR))


@pytest.mark.parametrize(
    ("files", "where"),
    [
        (requiring("bar>=2"), "setup.py:4"),
        (
            {"setup.py": "A = []\nA += ['bar>=2']\nif __name__ == '__main__':\n  setup(install_requires=A)"},
            "setup.py:2",
        ),
        ({"setup.py": "meta = dict(\n  install_requires=['bar>=2'])\nsetuptools.setup(**meta)"}, "setup.py:2"),
        ({"setup.cfg": "[options]\ninstall_requires =\n    bar>=2\n"}, "setup.cfg:3"),
        ({"setup.cfg": "[options]\ninstall_requires = typing-extensions; bar>=2\n"}, "setup.cfg:2"),
        ({"setup.cfg": "[options]\ninstall_requires = file: r.txt", "r.txt": "bar>=2 \\\r\n --hash=x"}, "r.txt:1"),
        ({"pyproject.toml": '[project]\r\ndependencies = [\r\n# "bar>=2"\r\n "bar>=2",\r\n]\r\n'}, "pyproject.toml:4"),
        (
            {
                "pyproject.toml": '[tool.setuptools.dynamic]\ndependencies = {file = ["r.txt"]}',
                "r.txt": "#\nbar>=2 # x",
            },
            "r.txt:2",
        ),
        (requiring("bar>=2; python_version >= '3.11' and sys_platform == 'linux'"), "setup.py:4"),
    ],
)
def test_a_broken_pin_is_an_error_with_its_place(ecgen, files, where):
    assert on(ecgen, files) == [("error", f"{where} wants bar>=2, not bar 1.0")]


@pytest.mark.parametrize(
    "files",
    [
        requiring("BAR~=1.0", "typing-extensions>=4"),
        requiring("bar>=2; python_version < '3.11'", "bar>=3; platform_machine == 'aarch64'", "bar>4; extra == 'x'"),
        {"setup.py": "A = []\nif windows:\n  A.append('bar>=2')\nsetup(install_requires=A)", "x.egg-info/PKG-INFO": ""},
        requiring("bar>=2") | {"pyproject.toml": '[project]\ndependencies = ["bar"]\n'},
        {"pyproject.toml": '[build-system]\nrequires = ["bar>=2"]\n'},
        {"CMakeLists.txt": "cmake_minimum_required(VERSION 99)"},
    ],
)
def test_what_is_met_or_does_not_bind_is_no_finding(ecgen, files):
    assert on(ecgen, files) == []


@pytest.mark.parametrize(
    ("files", "body"),
    [
        ({"setup.py": "A = ['bar>=2']\nif old:\n  A.pop()\nsetup(install_requires=A)"}, ""),
        ({"setup.py": "A = ['bar>=2']\nif old:\n  A = []\nsetup(install_requires=A)"}, ""),
        ({"setup.py": "setup(install_requires=read())", "PKG-INFO": "Requires-Dist: bar>=2\n"}, ""),
        ({"setup.py": "setup(install_requires=read())"}, ""),
        (requiring("bar>=2"), "sanity_pip_check = False\n"),
        (requiring("bar>=2"), "preinstallopts = 'sed -i s/==/~=/ setup.py && '\n"),
        (requiring("nowhere"), ""),
    ],
)
def test_a_doubt_is_only_a_warning(ecgen, files, body):
    assert [severity for severity, _ in on(ecgen, files, body)] == ["warning"]


@pytest.mark.parametrize(
    ("body", "easyblock"),
    [
        ("preinstallopts = \"sed -i '/bar/d' setup.py && \"\n", "PythonPackage"),
        ("start_dir = 'python'\n", "PythonPackage"),
        ("", "CMakeMake"),
    ],
)
def test_a_file_that_the_build_does_not_go_by(ecgen, body, easyblock):
    assert on(ecgen, requiring("bar>=2"), body, easyblock) == []


def test_a_package_within_another_dependency(ecgen):
    message = "setup.py:4 wants typing-extensions>=4.10, not typing_extensions 4.8.0, in Python 3.11.5"
    assert on(ecgen, requiring("typing-extensions>=4.10")) == [("error", message)]
    newer = ("bar", "1.0", "exts_list = [('typing_extensions', '4.12.0')]\n", "PythonBundle")
    assert found(ecgen, "foo-2.0-GCCcore-13.2.0.eb", "foo-2.0", *robot(newer)) == []


def test_a_library_is_not_the_python_package_of_its_name(ecgen):
    path, source = recipe("foo", "2.0", with_source(("protobuf", "25.3"))), unpacked("foo-2.0", requiring("protobuf<5"))
    assert found(ecgen, path, source, *BARE) == []
    assert found(ecgen, path, source, *robot(("protobuf", "25.3", "", "CMakeNinja"))) == []


def test_the_least_python_and_cmake(ecgen):
    cmake = needing(("CMake", "3.27.6"), parameter="builddependencies")
    files = {"pyproject.toml": '[project]\nrequires-python = ">=3.12"\n'}
    files["CMakeLists.txt"] = "# cmake_minimum_required(VERSION 4)\nif(WIN32)\ncmake_minimum_required(VERSION 4)\n"
    files["CMakeLists.txt"] += "endif()\nCMAKE_MINIMUM_REQUIRED(VERSION 3.28...4.0)\n"
    assert ("error", "pyproject.toml:2 wants Python>=3.12, not Python 3.11.5") in on(ecgen, files, cmake)
    assert on(ecgen, files, cmake, "CMakeMake") == [("error", "CMakeLists.txt:5 wants CMake>=3.28, not CMake 3.27.6")]


def test_an_extension_against_the_others_of_its_bundle(ecgen):
    entries = "".join(f"    ({it}, {{'checksums': ['{OLD_SUM}']}}),\n" for it in ("'bar', '1.0'", "name, version"))
    path = recipe("foo", "2.0", needing(("Python", "3.11.5")) + f"exts_list = [\n{entries}]\n", "PythonBundle")
    findings = found(ecgen, path, unpacked("foo-2.0", requiring("bar>=2")), *robot())
    assert findings == [("error", "extension foo: setup.py:4 wants bar>=2, not bar 1.0")]


@pytest.mark.parametrize("is_lifted", [False, True])
def test_pytorchs_pin_of_sympy_is_read_after_the_patches(ecgen, is_lifted):
    pinned = "def main():\n    needs = [\n        'sympy==1.13.1',\n    ]\n    setup(install_requires=needs)\n"
    lift = patch_between("lift.patch", "setup.py", pinned, pinned.replace("==1.13.1", ">=1.13.3"))
    path = easyconfig("buildcmd = '%(python)s setup.py build'\n", patches=[lift] * is_lifted)
    write(path, path.read_text().replace("    ('Python'", "    ('sympy', '1.13.3'),\n    ('Python'"))
    expected = [] if is_lifted else [("error", "setup.py:3 wants sympy==1.13.1, not sympy 1.13.3")]
    assert found(ecgen, path, source_tree({"setup.py": pinned}), *BARE) == expected


def test_pytorchs_own_places(ecgen):
    cuda = 'if(CUDA_VERSION VERSION_LESS 12.0)\n  message(FATAL_ERROR "Too old")\nendif()\n'
    source = source_tree({"setup.py": "\npython_min_version = (3, 12, 0)\n", "cmake/public/cuda.cmake": cuda})
    assert sorted(found(ecgen, easyconfig(cuda="11.7.0"), source, *BARE)) == [
        ("error", "cmake/public/cuda.cmake:1 wants CUDA>=12.0, not CUDA 11.7.0"),
        ("error", "setup.py:2 wants Python>=3.12, not Python 3.11.3"),
    ]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("setup.py", "print 'old'"),
        ("setup.py", "setup(**read_metadata())"),
        ("setup.py", "meta = {}\nmeta['install_requires'] = ['bar>=2']\nsetup(**meta)"),
        ("pyproject.toml", "[[["),
        ("setup.cfg", "\0"),
    ],
)
def test_requirements_that_cannot_be_read_are_not_passed_over(ecgen, file, text):
    [(severity, message)] = on(ecgen, {file: text})
    assert severity == "warning" and f"not checked: {file}:1" in message
