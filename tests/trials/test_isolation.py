"""A trial changes nothing but its own folder, and trouble of the machine is never its result."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from ecgen.errors import EcgenError, MachineError
from ecgen.suites import CaseId
from ecgen.trials import process, scratch
from ecgen.trials.bench import open_bench
from ecgen.trials.environment import Environment
from ecgen.trials.model import Ending
from tests.conftest import snapshot
from tests.helpers import write
from tests.software.fakes import install_torch, reader, suites
from tests.trials.test_bench import is_gone, wait_for

CASE = CaseId("test_x", None, "test_a")
HEAD = "import contextlib, os, pathlib, subprocess, tempfile, time, torch\nfrom pathlib import Path\n\ndef test_a():\n"
WRITES_EVERYWHERE = """
    assert Path("../build/lib.so").read_text() == Path("data/kept").read_text() == "as built"
    for path in ["../build/lib.so", "../build/new", "../setup.py", "data/kept", "../linked/kept", *{more}]:
        with contextlib.suppress(OSError):
            Path(path).write_text("overwritten")
"""


@pytest.fixture(autouse=True)
def temporary(monkeypatch):
    install_torch(monkeypatch)
    folder = Path("tmp").resolve()
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    assert os.listdir(folder) == []


def bench_for(body, python=sys.executable):
    source = suites(test_x=HEAD + body)
    write(source / "build/lib.so", "as built")
    elsewhere = write("elsewhere/kept", "as built").parent.resolve()
    (source / "test/data").symlink_to(elsewhere)
    (source / "linked").symlink_to(elsewhere)
    return open_bench(reader(source).runner(), Environment(python, dict(os.environ), Path("site").resolve()))


def test_the_shield_holds_for_links_and_absolute_paths():
    paths = [os.path.abspath(path) for path in ("src/test/test_x.py", "elsewhere/kept", "site/torch/__init__.py")]
    bench = bench_for(WRITES_EVERYWHERE.format(more=paths))
    if not bench.shielded:
        pytest.skip("this machine allows no mount namespace")
    before = snapshot()
    assert (bench.run(CASE).ending, snapshot()) == (Ending.PASSED, before)


def test_without_a_shield_the_source_is_copied_but_for_its_big_folders(monkeypatch):
    def refuse(*_):
        raise MachineError("unshare: Operation not permitted")

    write("src/third_party/big", "x" * 2000)
    with monkeypatch.context() as patching:
        patching.setattr(process, "run", refuse)
        patching.setattr(scratch, "MOST_COPIED", 1500)
        bench = bench_for(WRITES_EVERYWHERE.format(more=[]) + "    assert not Path('../third_party').exists()\n")
    before = snapshot()
    assert (bench.run(CASE).ending, snapshot()) == (Ending.PASSED, before)
    assert "less third_party" in bench.caveat


def test_no_trial_finds_what_an_earlier_one_left(monkeypatch):
    names = ["HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "TEMP"]
    for name in names:
        monkeypatch.setenv(name, os.getcwd())
    bench = bench_for(f"""
    folders = {{".", "..", "../build", tempfile.gettempdir(), *(os.environ.get(name, ".") for name in {names})}}
    marks = [Path(folder, "left") for folder in folders]
    assert not any(map(Path.exists, marks))
    for mark in marks:
        with contextlib.suppress(OSError):
            mark.touch()
    os.chmod(tempfile.gettempdir(), 0)
""")
    assert [bench.run(CASE).ending for _ in range(2)] == [Ending.PASSED] * 2


def test_tmpdir_in_the_source_is_refused(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(write("src/tmp/keep", "").parent))
    with pytest.raises(EcgenError, match="TMPDIR lies in the source"):
        bench_for("    pass\n")


def test_a_full_disk_is_no_failure():
    with pytest.raises(MachineError, match="No space left"):
        bench_for("    Path('/dev/full').write_text('x')\n").run(CASE)


def test_a_python_that_stops_working_is_no_failure():
    python = write("python", f'#!/bin/sh\nexec {sys.executable} "$@"\n').resolve()
    python.chmod(0o755)
    bench = bench_for("    pass\n", str(python))
    shutil.rmtree("site/torch")
    Path("site/torch").mkdir()
    write("site/torch/__init__.py", "raise ImportError('libtorch.so is gone')")
    with pytest.raises(MachineError, match=r"libtorch\.so is gone"):
        bench.run(CASE)
    python.unlink()
    with pytest.raises(MachineError, match="cannot be run"):
        bench.run(CASE)


def test_a_daemon_of_a_trial_ends_when_ecgen_is_killed(temporary):
    pids = Path("pids").resolve()
    body = f"    subprocess.run('setsid env -i /bin/sleep 600 & echo $PPID $! > {pids}', shell=True)\n"
    suites(test_x=f"{HEAD}{body}    time.sleep(600)\n")
    write("build.log", "FAILED test_x.py::test_a - KeyError: 1\n")
    with subprocess.Popen(["ecgen", "rerun", "build.log", "--source", "src", "--no-builtin-knowledge"]) as ecgen:
        try:
            wait_for(lambda: pids.exists() and pids.read_text())
        finally:
            ecgen.kill()
    wait_for(lambda: all(map(is_gone, pids.read_text().split())) and not os.listdir(temporary))
