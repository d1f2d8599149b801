import gc
import json
import os
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from ecgen.cli import main
from ecgen.files import files_below
from tests.support import BIN, EASYCONFIGS, EB_SETTINGS, GIT_IDENTITY

USERS_SETTINGS = ("NO_COLOR", "FORCE_COLOR", "EMAIL")
# The same examples on every run, unless `make fuzz` asks for many new ones.
FUZZ_EXAMPLES = int(os.environ.get("ECGEN_FUZZ_EXAMPLES", 0))
settings.register_profile(
    "ecgen",
    max_examples=FUZZ_EXAMPLES or 60,
    derandomize=not FUZZ_EXAMPLES,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("ecgen")
# A shell starts a background job with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    # Else each pass of the garbage collector would go through thousands of collected tests.
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True, scope="session")
def installed_easyconfigs_are_listed_once():
    """They are 11,000 files that no test changes, and many commands look through them all."""
    installed = cache(lambda: list(files_below(EASYCONFIGS, "*.eb", but_for=["__archive__"])))

    def list_files(root, *arguments, **options):
        return iter(installed()) if root == EASYCONFIGS else files_below(root, *arguments, **options)

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("ecgen.easyconfig.search_paths.files_below", list_files)
        yield


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    """They get a folder of their own, since pytest lists all its temporary folders to make another."""
    return tmp_path_factory.mktemp("homes")


@pytest.fixture(autouse=True)
def isolated(homes, tmp_path, monkeypatch, request):
    """Each test has an empty working folder, and none of the user's settings for git, EasyBuild or Slurm."""
    home = Path(tempfile.mkdtemp(dir=homes))
    for name in list(os.environ):
        if name.startswith(("EASYBUILD_", "GIT_", "SLURM_SUBMIT", "XDG_")) or name in USERS_SETTINGS:
            monkeypatch.delenv(name)
    if not request.node.get_closest_marker("real"):
        monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # each trial starts pytest
    (home / ".gitconfig").write_text("[init]\ndefaultBranch = main\n")
    own = {"GIT_CONFIG_GLOBAL": home / ".gitconfig", "GIT_CONFIG_NOSYSTEM": 1, "XDG_CONFIG_HOME": home}
    own |= {"EASYBUILD_PREFIX": home, "ECGEN_DEBUG": 1, "PATH": f"{BIN}:{os.environ['PATH']}"}
    for name, value in {**own, **GIT_IDENTITY, **EB_SETTINGS}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)


@dataclass
class Done:
    status: int
    out: str
    err: str


class Ecgen:
    """The command line, in this process."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments, status=0):
        self._capsys.readouterr()
        done = Done(main(list(map(str, arguments))), *self._capsys.readouterr())
        assert status in (None, done.status), done.out + done.err
        return done

    def json(self, *arguments, status=0):
        document = json.loads(self(*arguments, "--json", status=status).out)
        assert document["schema"] == 1
        return document

    def one(self, *arguments):
        """The result for the only easyconfig."""
        (result,) = self.json(*arguments)["easyconfigs"]
        return result

    def refuses(self, *arguments):
        """The message, once it is certain that nothing was written."""
        before = snapshot()
        error = self.json(*arguments, status=2)["error"]
        assert snapshot() == before
        return f"{error['path']}:{error['line']}: {error['message']}"


@pytest.fixture
def ecgen(capsys):
    return Ecgen(capsys)


@pytest.fixture(scope="module")
def slurm():
    """A script that runs a command on the login host of a real Slurm: node1 is in partition `cpu`, node2 in `gpu`."""
    slurm_up = Path(__file__).parents[1] / "tools/slurm-up"
    with tempfile.TemporaryDirectory() as folder:  # sockets lie in it, so its path must be short
        subprocess.run([slurm_up, "start", folder], check=True)
        yield Path(folder, "run")
        subprocess.run([slurm_up, "stop", folder], check=True)


@pytest.fixture
def apply_patch(monkeypatch, tmp_path_factory):
    """EasyBuild's own."""
    from easybuild.tools import filetools, run

    for module in (filetools, run):
        monkeypatch.setattr(module, "build_option", lambda name, **_: None)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path_factory.mktemp("eb")))
    return filetools.apply_patch


def snapshot():
    """Every file below the working folder, and what git makes of them."""
    files = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and ".git" not in path.parts}
    questions = (["status", "--porcelain", "--branch"], ["for-each-ref"], ["ls-files", "--stage"], ["config", "-l"])
    if not Path(".git").exists():
        return files
    git = [f"{os.defpath}:/usr/local/bin"]
    environment = os.environ | {"PATH": git[0], "GIT_OPTIONAL_LOCKS": "0"}
    return files, [subprocess.run(["git", *words], capture_output=True, env=environment).stdout for words in questions]
