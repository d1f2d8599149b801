"""The hooks file in the real eb, with Lmod and the real easyblock, on a source of a few files."""

import json
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

from tests.helpers import BARE, entry, exclusion_fix, patch, sha, source_tree, write
from tests.support import BIN, CACHE, fetch, parsed

pytestmark = pytest.mark.real

RUNNER = """import json, os, sys, time
def discover_tests(**lists): pass
TESTS = discover_tests()
json.dump([sys.argv[1:], os.environ.get("THREADS"), open("test_a.py").read()], open(os.environ["SEEN"], "w"))
if "BREAK" in os.environ:
    print("FAILED test_c.py::A::test_b - AssertionError: 1 != 2\\ntest_c failed!")
    sys.exit(1)
if "LIMIT" in os.environ:
    os.makedirs("test-reports/python-pytest/test_c")
    case = '<testcase classname="A" name="test_b"><failure message="AssertionError: 1 != 2"/></testcase>'
    open("test-reports/python-pytest/test_c/test_c-1.xml", "w").write("<testsuite>%s</testsuite>" % case)
    time.sleep(600) if "SLURM_JOB_ID" in os.environ else os.killpg(0, 15)
"""
SETUP = """import os, sys
for prefix in [word[9:] for word in sys.argv if word.startswith("--prefix=")]:
    site = "%s/lib/python%d.%d/site-packages" % (prefix, *sys.version_info[:2])
    os.makedirs(site + "/torch")
    open(site + "/torch/__init__.py", "w").write("ONE = 1")
"""
SUITE = """import torch, unittest
class A(unittest.TestCase):
    def test_b(self):
        self.assertEqual(torch.ONE, 2)
"""
LMOD = ". /usr/share/lmod/lmod/init/bash; export MODULEPATH=$PWD/modules"
TINY = """name = 'PyTorch'
version = '2.5.0'
versionsuffix = '-{name}'
homepage = description = 'For tests'
toolchain = SYSTEM
source_urls = []
sources = ['src.tar']
checksums = ['{checksum}']
dependencies = [('FlexiBLAS', '1')]
use_pip = False
skipsteps = ['install', 'sanitycheck']
runtest = 'cd test && SEEN={seen} %(python)s run_test.py %(excluded_tests)s'
{rest}
"""
OWN_HOOKS = """
def pre_patch_hook(block, *args, **kwargs):
    print('site: pre_patch of', block.name)
def pre_configure_hook(block):
    if 'site-fault' in block.cfg['versionsuffix']:
        from easybuild.tools.build_log import EasyBuildError
        raise EasyBuildError('the site says no')
def module_write_hook(block, path, text):
    return text + '\\n-- by the site\\n'
"""


@cache
def oldest_eb():
    """EasyBuild 4.9.4 on Python 3.6."""
    folder = CACHE / "easybuild-4.9.4"
    if not (folder / "bin" / "eb").exists():
        shutil.rmtree(folder, ignore_errors=True)
        fetch("micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", "python=3.6", "pip")
        packages = ["easybuild-easyblocks==4.9.4", "easybuild-framework==4.9.4"]
        subprocess.run([folder / "bin" / "python", "-m", "pip", "install", "-qq", *packages], check=True)
    return folder / "bin"


@pytest.fixture(params=["5.4.1", "4.9.4"])
def release(request):
    return BIN if request.param == "5.4.1" else oldest_eb()


def eb(*arguments, release=BIN, setup=LMOD):
    """Its exit code and all that it prints. The locale is that of a bare batch job."""
    here = os.getcwd()
    options = ["--hooks=hooks.py", f"--prefix={here}", f"--tmpdir={here}", "--disable-rpath", "--output-style=basic"]
    command = ["bash", "-c", f'{setup}; exec "$@"', "-", release / "eb", *options, *arguments]
    settings = {"EB_PYTHON": str(release / "python"), "LC_ALL": "C", "LMOD_IGNORE_CACHE": "1"}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, env=os.environ | settings, start_new_session=True, **output)
    return done.returncode, done.stdout.decode()


@pytest.fixture
def tiny():
    """Makes easyconfigs whose one dependency spoils the search paths for any other Python."""
    suites = {"test/test_a.py": "a = 1\n", "test/test_c.py": SUITE, "test/test_site.py": ""}
    source_tree({"setup.py": SETUP, "test/run_test.py": RUNNER, **suites})
    subprocess.run(["tar", "-cf", "src.tar", "src"], check=True)
    write("blas/click.py", "raise SystemExit('the wrong click')\n")
    write("blas/ecgen", "#!/bin/sh\nexit 9\n").chmod(0o755)
    paths = "".join(f"prepend_path('{name}', '{os.getcwd()}/blas')\n" for name in ("PATH", "PYTHONPATH"))
    write("modules/FlexiBLAS/1.lua", f"setenv('EBROOTFLEXIBLAS', '/usr')\nsetenv('EBVERSIONFLEXIBLAS', '1')\n{paths}")

    def make(name, rest=""):
        text = TINY.format(name=name, checksum=sha("src.tar"), seen=Path(f"{name}.json").resolve(), rest=rest)
        return write(f"PyTorch-2.5.0-{name}.eb", text)

    return make


def seen(name):
    return json.loads(Path(f"{name}.json").read_text())


def report(name, kind):
    paths = [
        path for path in Path("caf\u00e9").glob(f"*.{kind}.json") if f"-{name}" in path.with_suffix(".md").read_text()
    ]
    (path,) = paths
    return json.loads(path.read_text())["runs"][0]


def test_builds_with_the_sites_hooks_and_knowledge(ecgen, tiny, release):
    patch("site/fix.patch"), write("caf\u00e9/own.py", OWN_HOOKS)
    entry("", '[[fixes]]\nkind = "patch"\nname = "fix.patch"\n', id="patch"), entry("", exclusion_fix(), id="suite")
    entry("", '[[fixes]]\nkind = "env"\nname = "THREADS"\nvalue = "1"\n', id="variable")
    options = [
        "--apply",
        "--rerun",
        "--chain",
        "caf\u00e9/own.py",
        "--reports",
        "caf\u00e9",
        "--knowledge",
        "site",
        *BARE,
    ]
    write("hooks.py", ecgen("hook", *options).out)
    builds = [
        tiny("unknown", "excluded_tests = {'': ['test_b']}"),
        tiny("fails", "pretestopts = 'export BREAK=1 && '"),
        tiny("site-fault"),
        tiny("passes"),
    ]
    _, out = eb("--dump-test-report=report.md", *builds, release=release)
    assert "steps aside" not in out and out.count("site: pre_patch of PyTorch") == 4, out
    assert out.count("== ecgen triage:") == len(list(Path("caf\u00e9").glob("*.triage.md"))) == 3

    assert "run_test.py knows no suite test_b" in out.split("== building...")[0]
    assert not Path("unknown.json").exists() and report("unknown", "triage")["causes"][0]["kind"] == "runner"
    assert "the site says no" in out and not Path("site-fault.json").exists()
    assert [failure["case"] for failure in report("fails", "triage")["failures"]] == ["test_b"]
    (failure,) = report("fails", "rerun")["failures"]
    assert (tuple(failure["trial"].values()), failure["fixes"][0]["proved"]) == (("fails", 3, 3, "", "same"), True)

    assert seen("passes") == [["-x", "test_site"], "1", "a = 2\n"]
    archive = Path("software/PyTorch/2.5.0-passes/easybuild")
    assert "ecgen: applied patch fix.patch" in next(archive.glob("*.log")).read_text(errors="replace")
    assert (archive / "fix.patch").exists()
    name = "PyTorch-2.5.0-passes.eb"
    for copy in (archive / name, Path("ebfiles_repo/PyTorch", name)):
        assert (parsed(copy)["patches"], parsed(copy)["excluded_tests"]) == ([("fix.patch", 1)], {"": ["test_site"]})
    assert "# - env THREADS=1 (variable)" in (archive / "reprod" / name).read_text()
    assert "fix.patch" not in Path(name).read_text()
    assert "by the site" in Path("modules/all/PyTorch/2.5.0-passes.lua").read_text()


def test_a_job_that_is_ended_in_its_tests(ecgen, tiny, release):
    """The runner sends SIGTERM to the whole job, as Slurm does at the time limit."""
    write("hooks.py", ecgen("hook", "--rerun", "--reports", "caf\u00e9", *BARE).out)
    status, out = eb(tiny("late", "pretestopts = 'export LIMIT=1 && '"), tiny("next"), release=release)
    assert status == 15 and out.count("== ecgen triage:") == 1 and "running the failed tests" not in out, out
    run = report("late", "triage")
    assert (run["outcome"], run["step"], [it["case"] for it in run["failures"]]) == ("failed", "test", ["test_b"])
    assert "time limit" in run["notes"][0], out
    assert not Path("next.json").exists() and not list(Path("software/.locks").iterdir())


def test_a_broken_ecgen_changes_nothing(ecgen, tiny):
    """It hangs at its first call, then prints garbage, and is gone at the third."""
    script = f"""#!/bin/sh
    cd '{os.getcwd()}'
    if [ ! -e called ]; then echo $$ >called; exec sleep 100; fi
    rm broken; echo '{{"stop": "no", "parameters": {{"runtest": "1"}}, "patches": 3}}'
    """
    program = write("broken", script).resolve()
    program.chmod(0o755)
    text = re.sub(r"(?m)^ECGEN = .*", f"ECGEN = [{str(program)!r}]", ecgen("hook", "--apply").out)
    write("hooks.py", text.replace("'patch': 120", "'patch': 1"))
    other = "easyblock = 'Bundle'\nname = 'toy'\nversion = '1'\nhomepage = description = 'x'\ntoolchain = SYSTEM\n"
    setup = f"{LMOD} PATH=/usr/bin:/bin"
    status, out = eb(write("toy-1.eb", other), tiny("first"), tiny("second"), setup=setup)
    assert status == 0, out
    faults = re.findall(r"ecgen steps aside at the \w+ event: (\w+)", out)
    assert faults == ["TimeoutExpired", "TypeError", "FileNotFoundError", "FileNotFoundError"]
    assert seen("first") == seen("second") == [[], None, "a = 1\n"]
    assert not Path("/proc", Path("called").read_text().strip()).exists()


def test_an_option_of_ebs_makes_a_fault_harmless(ecgen, tiny):
    write("hooks.py", ecgen("hook", *BARE).out)
    status, out = eb("--skip-test-step", tiny("unknown", "excluded_tests = {'': ['test_b']}"))
    assert status == 0 and "suite-unknown" in out, out
