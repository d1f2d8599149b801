"""The cmd.sh of a build's test command. It comes from eb itself, and is never taken from the log."""

from __future__ import annotations

import os
import re
import shlex
import tempfile
from pathlib import Path

from ecgen.jobs.hook.protocol import Build
from ecgen.resources import render
from ecgen.software import KNOWN


def shell_of_the_tests(build: Build) -> Path | None:
    """None if the test command did not run, or what it tested is gone."""
    if not build.test_installation or not Path(build.test_installation).is_dir():
        return None
    words = (build.test_installation, KNOWN.runner)
    if build.test_command and all(word in build.test_command for word in words):
        return _written(build.test_command, build)
    scripts = Path(build.tmpdir, "run-shell-cmd-output").glob("*/cmd.sh")
    fitting = [path for path in scripts if all(word in os.fsdecode(path.read_bytes()) for word in words)]
    return max(fitting, key=lambda path: path.stat().st_mtime, default=None)


def _written(command: str, build: Build) -> Path:
    """As EasyBuild 5 would leave it. The variables may hold secrets, so the folder is the user's alone."""
    folder = Path(tempfile.mkdtemp(prefix="ecgen-shell-", dir=build.tmpdir))
    variables = [(name, value) for name, value in build.environment.items() if re.fullmatch(r"(?a)[^\W\d]\w*", name)]
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables)
    (folder / "env.sh").write_bytes(os.fsencode(f"unset BASH_ENV\n{exports}"))
    script = render("cmd.sh.j2", command=shlex.quote(command), variables=shlex.quote(str(folder / "env.sh")))
    (folder / "cmd.sh").write_bytes(os.fsencode(script))
    return folder / "cmd.sh"
