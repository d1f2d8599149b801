"""A tool that could not do its work is an error, and never a verdict on a patch."""

import os
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.helpers import BARE, patch_between, sha, write
from tests.support import BIN

SHORT = "".join(f"line_{number} = 1\n" for number in range(900))
COMMANDS = (["bump", "kit-1.0.eb", "--version", "2.0"], ["check", "."])


@pytest.fixture(autouse=True)
def kit():
    """A patch that applies, and with which its file grows past the size of all others."""
    write("tree/a.py", SHORT)
    patch_between("fix.patch", "a.py", SHORT, SHORT + "more = 1\n" * 500, "Adds more.\n\n")
    text = "name = 'kit'\nversion = '1.0'\ntoolchain = SYSTEM\nsources = [SOURCE_TAR_GZ]\npatches = ['fix.patch']\n"
    for name in ("kit-1.0.eb", "kit-1.0-b.eb"):
        write(name, f"{text}checksums = {['ab' * 32, sha('fix.patch')]}\n")


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
@pytest.mark.parametrize(
    ("source", "limit", "message"),
    [
        ("tree", len(SHORT) + 100, "GNU patch could not do its work"),
        ("tree", 1000, "cannot write a temporary file"),
        ("tree.tar.gz", 1000, "cannot write a temporary file"),
    ],
)
def test_no_room_for_temporary_files(command, source, limit, message):
    shutil.make_archive("tree", "gztar", ".", "tree")
    done = subprocess.run(
        [BIN / "ecgen", *command, "--source", source, *BARE],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr
    assert not Path("kit-2.0.eb").exists()


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_a_patch_program_that_is_not_gnus(ecgen, monkeypatch, command):
    write("bin/patch", "#!/bin/sh\necho 'patch: unrecognized option'; exit 1\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}:{os.environ['PATH']}")
    assert "GNU patch is needed" in ecgen.refuses(*command, "--source", "tree", *BARE)
