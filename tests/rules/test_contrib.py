"""`check --contrib`, on a small checkout of our own. Most tests are pairs of a faulty text and a right one."""

import re
from pathlib import Path

import pytest
from easybuild.framework.easyconfig.style import check_easyconfigs_style

from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.parameter_names import KNOWN_PARAMETERS
from ecgen.easyconfig.search_paths import Locator
from ecgen.rules.contrib import RULES, Contribution, contrib_faults
from tests.helpers import values, write
from tests.rules.samples import SUM
from tests.support import EASYCONFIGS, ROOT

TESTS = """
raise SystemExit("this file must never be run")

class Test:
    def check_dep_vars(self):
        versionsuffix_deps = ['Lua']
        filter_variants = [(['zlib', 'xz'], '-static')]
        alt_dep_versions = {'zlib': [(r'1\\.2;', [r'Legacy-1\\.'])]}

    def test_dep_versions_per_toolchain(self):
        patterns = [r'GCCcore-12\\.3', r'2023a']

    def test_dep_versions_per_toolchain_generation(self):
        gcc_tc_gen_map = {'13.3': '2024a'}
        patterns = [r'GCC(core)?-1[3-9]\\.[0-9]\\.', r'2024a']

    def test_latest(self):
        assert newest == 'EasyBuild-5.0.0.eb'
"""
CORE = "{'name': 'GCCcore', 'version': '13.3.0'}"
BINUTILS = "builddependencies = [\n    ('binutils', '2.42'),\n]"
PATHS = "sanity_check_paths = {'files': ['bin/kit'], 'dirs': []}"
URLS = "source_urls = ['https://example.org']"


def software(name="Kit", version="1.0", body="", easyblock="Tarball", toolchain=CORE, ending="-GCCcore-13.3.0"):
    source = "" if "Bundle" in easyblock else f"{URLS}\nsources = ['kit.tar.gz']\nchecksums = ['{SUM}']\n\n"
    text = (
        f"easyblock = {easyblock!r}\n\nname = {name!r}\nversion = {version!r}\n\n"
        f"homepage = 'https://example.org'\ndescription = 'For tests'\n\ntoolchain = {toolchain}\n\n"
        + source
        + (f"{body}\n\n" if body else "")
        + f"{PATHS}\n\nmoduleclass = 'lib'\n"
    )
    return write(Path("easybuild/easyconfigs", name[0].lower(), name, f"{name}-{version}{ending}.eb"), text)


def needs(*entries):
    return f"dependencies = [{', '.join(map(repr, entries))}]"


@pytest.fixture(autouse=True)
def checkout():
    write("test/easyconfigs/easyconfigs.py", TESTS)
    for name, version in (("GCCcore", "13.3.0"), ("GCCcore", "12.3.0"), ("foss", "2023a"), ("Julia", "1.9")):
        software(name, version, toolchain="SYSTEM", ending="")
    for name, version in (("binutils", "2.42"), ("zlib", "1.2"), ("zlib", "1.3"), ("Python", "3.12.3"), ("Rust", "1")):
        software(name, version)
    software("libpng", "1.6", needs(("zlib", "1.3")))
    software("Viewer", "1", needs(("libpng", "1.6")))


def check(ecgen, *arguments):
    return ecgen.json("check", "--contrib", *arguments, status=None)["findings"]


def errors(ecgen, *arguments):
    return [finding["code"] for finding in check(ecgen, *arguments) if finding["severity"] == "error"]


def extension(options):
    return f"exts_list = [\n    ('a', '1', {{\n{options}        'checksums': ['{SUM}'],\n    }}),\n]"


PIP = "        'use_pip': True,\n"
MENDED = [
    ("binutils", "MakeCp", "", BINUTILS),
    ("dependency-missing", "Tarball", needs(("libpng", "1.5")), needs(("libpng", "1.6"))),
    ("dependency-version", "Tarball", needs(("zlib", "1.2")), needs(("zlib", "1.3"))),
    ("system-true", "Tarball", needs(("Julia", "1.9", "", True)), "dependencies = [('Julia', '1.9', '', SYSTEM)]"),
    ("style", "Tarball", "start_dir = 'a'  \n \nhidden = True", "start_dir = 'a'\n\nhidden = True"),
    ("parameter-deprecated", "Tarball", "parallel = 1  # races", "maxparallel = 1  # races"),
    ("parameter-redundant", "PythonPackage", f"{BINUTILS}\nuse_pip = True\nsanity_pip_check = True", BINUTILS),
    ("parameter-redundant", "PythonBundle", f"{BINUTILS}\n{extension(PIP)}", f"{BINUTILS}\n{extension('')}"),
    ("parameter-redundant", "PythonBundle", f"{BINUTILS}\nexts_default_options = {{'use_pip': True}}", BINUTILS),
    ("build-option", "CMakeMake", f"{BINUTILS}\nbuild_type = 'Release'", BINUTILS),
    ("module-path", "Tarball", "modextrapaths = {'CPATH': 'a'}", "modextrapaths = {MODULE_LOAD_ENV_HEADERS: 'a'}"),
    (
        "module-path",
        "Tarball",
        "modextrapaths = {'PATH': 'a', 'PYTHONPATH': 'lib/python3.12/site-packages'}",
        "modextrapaths = {'PATH': 'a'}",
    ),
    (
        "module-path",
        "Tarball",
        "modextrapaths = {'CPATH': 'a', 'PYTHONPATH': 'lib/python3.12/site-packages'}",
        "modextrapaths = {MODULE_LOAD_ENV_HEADERS: 'a'}",
    ),
    (
        "python-user-site",
        "Tarball",
        "sanity_check_commands = ['python -m kit', \"cd a && python -c 'import kit'\"]",
        "sanity_check_commands = ['python -s -m kit', \"cd a && python -s -c 'import kit'\"]",
    ),
]
LEFT = [
    ("dependency-missing", "Tarball", needs(("zlib", "1.1")), needs(("zlib", "1.3"))),
    ("dependency-missing", "Tarball", needs(("Julia", "1.9")), "dependencies = [('Julia', '1.9', '', SYSTEM)]"),
    (
        "dependency-conflict",
        "Tarball",
        "builddependencies = [('zlib', '1.2')]\n" + needs(("Viewer", "1")),
        "builddependencies = [('zlib', '1.2')]",
    ),
    ("dependency-banned", "Tarball", "osdependencies = [OS_PKG_OPENSSL_DEV]", "osdependencies = ['rdma-core']"),
    ("style", "Tarball", "start_dir='a'", "start_dir = 'a'"),
    ("style", "Tarball", 'modloadmsg = """a \nb"""', 'citing = """a \nb"""'),
    ("parameter-unknown", "Tarball", "commit = 'a'", "local_commit = 'a'"),
    ("parameter-unknown", "Tarball", "srcdir = 'a'", "install_type = 'merge'"),
    ("parameter-repeated", "Tarball", "start_dir = 'a'\nstart_dir = 'b'", "start_dir = 'a'\nstart_dir += 'b'"),
    ("parameter-deprecated", "Tarball", "parallel = 1\nmaxparallel = 2", "maxparallel = 2"),
    (
        "parameter-redundant",
        "PythonBundle",
        f"{BINUTILS}\nuse_pip = False\n{extension(PIP)}",
        f"{BINUTILS}\nuse_pip = False\n{extension('')}",
    ),
    ("build-option", "Tarball", "configopts = '-DCMAKE_BUILD_TYPE=Debug'", "configopts = '-DDEBUG=1'"),
    ("module-path", "Tarball", "modextravars = {'R_LIBS': ''}", "modextravars = {'R_LIBS_SITE': ''}"),
    ("fetch-skipped", "Tarball", "skipsteps = ['fetch']", "skipsteps = ['build']"),
    ("extension-repeated", "Tarball", "exts_list = ['a', 'a']", "exts_list = ['a', 'b']"),
    ("pip-option", "PythonPackage", f"{BINUTILS}\nsanity_pip_check = False", BINUTILS),
    ("python-easyblock", "PythonPackage", f"{BINUTILS}\n{needs(('Rust', '1'))}", BINUTILS),
    ("python-easyblock", "Bundle", "exts_defaultclass = 'PythonPackage'", "exts_defaultclass = 'RPackage'"),
    ("python-user-site", "Tarball", "prebuildopts = \"sed -i 's/python -m a/b/' c\"", "hidden = True  # python -m a"),
    ("text-outdated", "Tarball", "modextravars = {'A': '$root'}", "modextravars = {'A': '%(installdir)s'}"),
]


@pytest.mark.parametrize(("code", "easyblock", "before", "after"), MENDED + LEFT)
def test_a_fault_is_found_and_mended_only_if_there_is_one_answer(ecgen, code, easyblock, before, after):
    right = software(body=after, easyblock=easyblock)
    assert check(ecgen, right) == []
    right_text = right.read_text()
    path = software(body=before, easyblock=easyblock)
    faulty_text = path.read_text()
    assert set(errors(ecgen, path)) == {code}
    assert ecgen.json("check", path)["findings"] == []
    check(ecgen, path, "--fix")
    assert path.read_text() == (right_text if (code, easyblock, before, after) in MENDED else faulty_text)


@pytest.mark.parametrize(
    ("code", "old", "new"),
    [
        ("parameter-missing", "homepage = 'https://example.org'\n", ""),
        ("parameter-unknown", "easyblock = 'Tarball'", f"easyblock = 'Tarbal'\n{BINUTILS}"),
        ("moduleclass", "'lib'", "'base'"),
        ("moduleclass", "\nmoduleclass = 'lib'\n", ""),
        ("source-url", f"{URLS}\n", ""),
        ("sanity-paths", f"{PATHS}\n\n", ""),
        ("sanity-paths", ", 'dirs': []", ""),
        ("file-name", "version = '1.0'", "version = '1.1'"),
    ],
)
def test_a_fault_in_what_every_file_has(ecgen, code, old, new):
    path = software()
    write(path, path.read_text().replace(old, new))
    assert errors(ecgen, path) == [code]


def test_pypi_is_the_default_url(ecgen):
    path = software(body=BINUTILS, easyblock="PythonPackage")
    text = path.read_text()
    write(path, text.replace(URLS, "source_urls = [PYPI_SOURCE]"))
    assert errors(ecgen, path) == ["source-url-default"]
    assert check(ecgen, path, "--fix") == []
    assert path.read_text() == text.replace(f"{URLS}\n", "")


def test_the_name_place_and_mode_of_the_file(ecgen):
    path = software()
    assert errors(ecgen, write(path.parent.parent / path.name, path.read_text())) == ["file-folder"]
    assert errors(ecgen, software("LibPNG")) == ["name-clash"]
    assert errors(ecgen, software("EasyBuild", "5.0.1")) == ["easybuild-release"]
    assert errors(ecgen, software("EasyBuild", "4.9.4")) == []
    path.chmod(0o755)
    assert errors(ecgen, path) == ["file-mode"]


def test_a_recent_python_is_not_named_in_the_suffix(ecgen):
    body = f"versionsuffix = '-Python-%(pyver)s'\n{needs(('Python', '3.12.3'))}"
    assert errors(ecgen, software(body=body, ending="-GCCcore-13.3.0-Python-3.12.3")) == ["python-suffix"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("end", ["", "\n\n\n", " "])
def test_the_end_of_the_file_is_mended(ecgen, newline, end):
    path = software()
    text = path.read_text()
    write(path, (text.rstrip() + end).replace("\n", newline))
    assert check(ecgen, path, "--fix") == []
    assert path.read_bytes().decode() == text.replace("\n", newline)


@pytest.mark.parametrize(
    "body",
    [
        "l = 1+2",
        "l = 1",
        "a = [\n  1,\n]",
        "a = [\n    1,\n    ]",
        "a = [\n        1,\n]",
        "a = (1,  2)",
        "a = (1 +\n     2\n     + 3)",
        "# a comment \na = 1",
        "a = 1  # a comment ",
        'examples = """a \n \nb"""',
        "a = '\\$'",
        f"a = '{'b ' * 60}'",
        f"a = '{'b ' * 60}'  # noqa",
    ],
)
def test_the_style_is_that_of_eb(ecgen, body):
    path = software(body=body)
    complaints = errors(ecgen, path).count("style")
    assert complaints == check_easyconfigs_style([str(path)])


def test_the_exceptions_come_from_the_checkout(ecgen):
    assert errors(ecgen, software("Legacy", "1.5", needs(("zlib", "1.2")))) == []
    assert errors(ecgen, software(body=needs(("zlib", "1.3")))) == []
    assert errors(ecgen, software(body=needs(("Legacy", "1.5")))) == ["dependency-version"]
    assert errors(ecgen, software("Legacy", "2.0", needs(("zlib", "1.2")))) == ["dependency-version"]


def test_a_suffix_may_allow_a_second_version(ecgen):
    software("Lua", "5.1"), software("Lua", "5.4"), software("Editor", "1", needs(("Lua", "5.4")))
    software("zlib", "1.2", "versionsuffix = '-static'", ending="-GCCcore-13.3.0-static")
    body = f"versionsuffix = '-Lua-5.1'\n{needs(('Lua', '5.1'), ('zlib', '1.2', '-static'))}"
    assert errors(ecgen, software(body=body, ending="-GCCcore-13.3.0-Lua-5.1")) == []


def test_of_a_whole_tree_only_the_file_with_the_rarer_version_is_blamed(ecgen):
    software("Other", "1", needs(("zlib", "1.3")))
    path = software(body=needs(("zlib", "1.2")))
    assert [Path(finding["path"]).name for finding in check(ecgen, "easybuild")] == [path.name]


def test_two_new_files_that_disagree_are_left_to_their_author(ecgen):
    software("Lua", "5.1"), software("Lua", "5.4")
    paths = [software("One", "1", needs(("Lua", "5.1"))), software("Two", "1", needs(("Lua", "5.4")))]
    assert errors(ecgen, *paths, "--fix") == ["dependency-version"] * 2


def test_an_old_generation_counts_what_it_loads_from_gcccore(ecgen):
    core = {"toolchain": CORE.replace("13.3", "12.3"), "ending": "-GCCcore-12.3.0"}
    foss = {"toolchain": "{'name': 'foss', 'version': '2023a'}", "ending": "-foss-2023a"}
    software("xz", "1", **core), software("xz", "2", **core), software("tar", "1", needs(("xz", "1")), **core)
    path = software(body=needs(("xz", "2")), **foss)
    assert errors(ecgen, path) == []
    software("Backup", "1", needs(("tar", "1")), **foss)
    assert errors(ecgen, path) == ["dependency-version"]


def test_a_new_compiler_needs_a_generation(ecgen):
    software("GCCcore", "16.1.0", toolchain="SYSTEM", ending="")
    path = software(toolchain=CORE.replace("13.3", "16.1"), ending="-GCCcore-16.1.0")
    assert errors(ecgen, path) == ["dependency-version"]


def test_a_cycle_is_a_conflict(ecgen):
    assert errors(ecgen, software("zlib", "1.3", needs(("libpng", "1.6")))) == ["dependency-conflict"]


def test_what_is_not_checked_is_said(ecgen):
    [finding] = check(ecgen, software(body="dependencies = [('zlib', {'arch=x86_64': '1.3'})]"))
    assert (finding["severity"], "not checked" in finding["message"]) == ("warning", True)
    write("test/easyconfigs/easyconfigs.py", TESTS.replace("[(r'1\\.2;', ", "[(1, 2, "))
    [finding] = check(ecgen, software(body=needs(("zlib", "1.3"))))
    assert "does not understand the exceptions" in finding["message"]
    assert "Not checked: " in ecgen("check", "--contrib", software()).out


def test_without_a_checkout_the_robot_path_is_the_judge(ecgen):
    Path("test/easyconfigs/easyconfigs.py").unlink()
    path = software(body=needs(("zlib", "1.2")))
    mine = write(Path("mine", path.name), path.read_text())
    path.unlink()
    assert errors(ecgen, mine, "--robot-paths", "easybuild/easyconfigs") == ["dependency-version"]


@pytest.mark.parametrize(
    "file", ["f/FFTW/FFTW-3.3.10-GCC-13.3.0.eb", "f/FFTW.MPI/FFTW.MPI-3.3.10-nvompi-2022.07.eb", "j/Java/Java-21.eb"]
)
def test_upstreams_odd_shapes_are_no_errors(ecgen, file):
    assert errors(ecgen, EASYCONFIGS / file) == []


def test_an_edit_warns_of_the_fault_that_it_brings_and_of_no_other(ecgen):
    path = software(body=f"{BINUTILS}\nparallel = 1", easyblock="PythonPackage")
    for edit, fault in (
        (["add", path, "--parameter", "use_pip=True"], "use_pip"),
        (["add", path, "--dependency", "zlib/1.2"], "second version"),
        (["remove", path, "--build-dependency", "binutils"], "binutils"),
    ):
        [warning] = ecgen.one(*edit)["warnings"]
        assert "upstream's tests would reject" in warning and fault in warning
    assert f"ecgen check --contrib {path}" in ecgen("add", path, "--parameter", "start_dir=a").out


def test_a_dependency_that_only_the_robot_path_has(ecgen):
    theirs = software("zlib", "1.4")
    write(Path("site", theirs.name), theirs.read_text()), theirs.unlink()
    path, robot = software(), ("--robot-paths", "site")
    warnings = ecgen.one("add", path, "--dependency", "zlib/1.4", *robot)["warnings"]
    assert any(f"the checkout lacks {theirs.name}; copy it from" in warning for warning in warnings)
    codes = errors(ecgen, path, "--fix", *robot)
    assert "dependency-elsewhere" in codes and "dependency-missing" not in codes
    assert "'1.4'" in path.read_text()


def test_a_bump_to_gcccore_passes(ecgen):
    software("Python", "2.7.18", toolchain="SYSTEM", ending="")
    body = f"versionsuffix = '-Python-%(pyver)s'\n{needs(('Python', '2.7.18'))}"
    old = software(body=body, easyblock="ConfigureMake", toolchain="SYSTEM", ending="-Python-2.7.18")
    result = ecgen.one("bump", old, "--toolchain", "GCCcore/13.3.0")
    assert Path(result["path"]).name == "Kit-1.0-GCCcore-13.3.0.eb"
    assert check(ecgen, result["path"]) == []


def test_a_bump_in_a_checkout_mends_what_it_inherits_and_warns_of_the_rest(ecgen):
    body = f"{BINUTILS}\nuse_pip = True\nparallel = 1\nskipsteps = ['fetch']"
    old = software(body=body, easyblock="PythonPackage", toolchain="SYSTEM", ending="")
    result = ecgen.one("bump", old, "--toolchain", "GCCcore/13.3.0")
    assert values(result["changes"], "repair") == ["parameter-redundant", "parameter-deprecated"]
    assert errors(ecgen, result["path"]) == ["fetch-skipped"]
    assert any("'fetch'" in warning for warning in result["warnings"])


def test_a_repair_cures_the_files_that_depend_on_it(ecgen):
    paths = [software("Lib", "1", needs(("zlib", "1.2"))), software(body=needs(("Lib", "1")))]
    assert errors(ecgen, *paths) == ["dependency-version"] * 2
    assert errors(ecgen, *paths, "--fix") == []


def test_files_outside_a_tree_may_depend_on_each_other(ecgen):
    Path("test/easyconfigs/easyconfigs.py").unlink()
    paths = [path.rename(path.name) for path in (software("Lib", "1"), software(body=needs(("Lib", "1"))))]
    assert errors(ecgen, *paths, "--robot-paths", "easybuild/easyconfigs") == []


@pytest.mark.parametrize("value", ["HOME", "[HOME]", "{'files': HOME, 'dirs': 1}", "[('a', HOME, HOME, HOME)]", "1"])
def test_no_value_of_a_parameter_is_a_crash(value):
    path = software(easyblock="PythonPackage")
    contribution = Contribution(Locator(""), [path])
    names = {
        word for file in (ROOT / "ecgen/rules/contrib").glob("*.py") for word in re.findall(r"\w+", file.read_text())
    }
    for name in sorted(names & KNOWN_PARAMETERS):
        easyconfig = Easyconfig.parse(path, path.read_bytes() + f"{name} = {value}\nlocal_a=1\n".encode())
        assert "style" in [report.finding.code for report in contrib_faults(easyconfig, contribution)]


def test_every_rule_has_its_row_in_the_docs():
    rows = (ROOT / "docs" / "rules.md").read_text()
    assert [code for code in RULES if f" `{code}`" not in rows] == []
