"""Runs commands side by side, and collects the figures with their targets."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tests.support import BIN, EB_SETTINGS, GIT_IDENTITY

_DEBIAN_LMOD = "/usr/share/lmod/lmod/libexec"
ENVIRONMENT = os.environ | EB_SETTINGS | GIT_IDENTITY | {"PATH": f"{BIN}:{os.environ['PATH']}:{_DEBIAN_LMOD}"}
# eb runs Python with -O, so pip's bytecode does not serve it. It must be free to keep its own.
ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)
Command = Sequence[object]
misses: list[str] = []

# A child inherits the peak memory of the process that forks it, so a small one does that.
_LAUNCHER = """
import os, subprocess, sys
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    """The CPU time of a command and its children on one core, and the peak memory of the largest."""

    seconds: float
    megabytes: float


def report(name: str, figure: str, is_met: bool | None = None, target: str = "") -> None:
    verdict = "" if is_met is None else f"  [{'met' if is_met else 'MISSED'}: {target}]"
    print(f"{name}: {figure}{verdict}", flush=True)
    if is_met is False:
        misses.append(name)


def cost(command: Command, cwd: Path, may_fail: bool = False) -> Cost:
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(launch, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True, check=True)
    seconds, megabytes, status = done.stdout.split()
    if status != "0" and not may_fail:
        raise RuntimeError(f"{command} exited with {status}: {done.stderr[-2000:]}")
    return Cost(float(seconds), float(megabytes))


def side_by_side(commands: Sequence[Command], prepare: Callable[[], Path], rounds: int = 7) -> list[Cost]:
    """The median of each command. They take turns, so that a busy moment hits all alike."""
    for command in commands:
        cost(command, prepare())  # for its bytecode, and the files that it reads
    costs = [[cost(command, prepare()) for command in commands] for _ in range(rounds)]
    return [Cost(*map(statistics.median, zip(*column))) for column in zip(*costs)]


def ecgen(*arguments: object, cwd: Path | None = None) -> dict[str, Any]:
    command = ["ecgen", *map(str, arguments), "--json"]
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True, check=False)
    if done.returncode > 1:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)


def fresh(parent: Path) -> Path:
    folder = parent / str(time.monotonic_ns())
    folder.mkdir()
    return folder


def checkout(folder: Path) -> Path:
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "start"]):
        subprocess.run(["git", *arguments], cwd=folder, env=ENVIRONMENT, check=True)
    return folder
