"""The hooks file in the real eb, with Lmod and the real easyblock: on the stand-in, and on a source of three files."""

import json
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

from tests.helpers import BARE, entry, exclusion_fix, patch, sha, source_tree, write
from tests.support import BIN, CACHE, stand_in

pytestmark = pytest.mark.real

RUNNER = """import json, os, sys
def discover_tests(**lists): pass
TESTS = discover_tests()
json.dump([sys.argv[1:], os.environ.get("THREADS"), open("test_a.py").read()], open(os.environ["SEEN"], "w"))
if "BREAK" in os.environ:
    print("FAILED test_a.py::A::test_b - AssertionError: 1 != 2\\ntest_a failed!")
    sys.exit(1)
"""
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
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", "python=3.6", "pip"], check=True
        )
        packages = ["easybuild-easyblocks==4.9.4", "easybuild-framework==4.9.4"]
        subprocess.run([folder / "bin" / "python", "-m", "pip", "install", "-qq", *packages], check=True)
    return folder / "bin"


@pytest.fixture(params=["5.4.1", "4.9.4"])
def release(request):
    return BIN if request.param == "5.4.1" else oldest_eb()


def eb(*arguments, release=BIN, setup=". /usr/share/lmod/lmod/init/bash; export MODULEPATH=$PWD/modules"):
    """Its exit code and all that it prints. The locale is that of a bare batch job."""
    here = os.getcwd()
    options = ["--hooks=hooks.py", f"--prefix={here}", f"--tmpdir={here}", "--disable-rpath", "--output-style=basic"]
    command = ["bash", "-c", f'{setup}; exec "$@"', "-", release / "eb", *options, *arguments]
    settings = {"EB_PYTHON": str(release / "python"), "LC_ALL": "C", "LMOD_IGNORE_CACHE": "1"}
    done = subprocess.run(command, env=os.environ | settings, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.returncode, done.stdout.decode()


@pytest.fixture
def tiny():
    """Makes easyconfigs whose one dependency spoils the search paths for any other Python."""
    source_tree({"test/run_test.py": RUNNER, "test/test_a.py": "a = 1\n", "test/test_site.py": ""})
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


def report(name):
    paths = [path for path in Path("caf\u00e9").glob("*.json") if f"-{name}" in path.with_suffix(".md").read_text()]
    (path,) = paths
    return json.loads(path.read_text())["runs"][0]


def test_builds_with_the_sites_hooks_and_knowledge(ecgen, tiny, release):
    patch("site/fix.patch"), write("caf\u00e9/own.py", OWN_HOOKS)
    entry("", '[[fixes]]\nkind = "patch"\nname = "fix.patch"\n', id="patch"), entry("", exclusion_fix(), id="suite")
    entry("", '[[fixes]]\nkind = "env"\nname = "THREADS"\nvalue = "1"\n', id="variable")
    options = ["--apply", "--chain", "caf\u00e9/own.py", "--reports", "caf\u00e9", "--knowledge", "site", *BARE]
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
    assert not Path("unknown.json").exists()
    assert "the site says no" in out and not Path("site-fault.json").exists()
    assert [failure["case"] for failure in report("fails")["failures"]] == ["test_b"]

    assert seen("passes") == [["-x", "test_site"], "1", "a = 2\n"]
    archive = Path("software/PyTorch/2.5.0-passes/easybuild")
    assert "ecgen: applied patch fix.patch" in next(archive.glob("*.log")).read_text(errors="replace")
    assert (archive / "fix.patch").exists()
    assert "by the site" in Path("modules/all/PyTorch/2.5.0-passes.lua").read_text()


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
    setup = ". /usr/share/lmod/lmod/init/bash; export MODULEPATH=$PWD/modules PATH=/usr/bin:/bin"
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


@pytest.mark.parametrize(
    "case, release, said",
    [("bad-exclusion", "4.9.4", "ecgen stops this build"), ("compile", "5.4.1", "== ecgen triage:")],
    indirect=["release"],
)
def test_on_the_stand_in(ecgen, case, release, said):
    write("hooks.py", ecgen("hook", "--reports", "reports").out)
    folder = stand_in()
    # With no robot path, eb looks for Python under the full toolchain.
    write("modules/Python/3.11.3-foss-2023a.lua", next(folder.glob("modules/all/Python/*.lua")).read_text())
    setup = f". '{folder}/env.sh'; MODULEPATH+=:$PWD/modules"
    setup += "; unset EASYBUILD_EXTRA_SOURCE_URLS"  # 4.9.4 lacks it, and all files are there
    status, out = eb(
        f"--sourcepath={folder}/sources", *(folder / "cases" / case).glob("*.eb"), release=release, setup=setup
    )
    assert status != 0 and said in out and "steps aside" not in out, out
    assert ("== building..." in out) == (case == "compile")
    (path,) = Path("reports").glob("*.json")
    assert json.loads(path.read_text())["runs"][0]["outcome"] == "failed"
