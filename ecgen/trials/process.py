"""Runs one command under the keeper, which leaves none of its processes behind."""

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import NamedTuple

from ecgen.errors import MachineError
from ecgen.text import one_line
from ecgen.trials import keeper
from ecgen.trials.model import Stopped
from ecgen.trials.scratch import is_full

_POLL_SECONDS = 0.05
_TAIL_BYTES = 16_000
_INTERRUPTED = (-signal.SIGINT, -signal.SIGTERM, -signal.SIGHUP, -signal.SIGKILL, 2)  # pytest exits with 2 after Ctrl-C
_NOTICE_SECONDS = 1


class Command(NamedTuple):
    """What to start, and what it must not change."""

    words: Sequence[str]
    cwd: Path
    variables: Mapping[str, str]
    shielded: Sequence[Path] = ()


class Exit(NamedTuple):
    """How a command ended."""

    status: int | None  # None if it ran out of time
    output: str  # the end of it
    was_disk_full: bool = False  # that of the scratch folder, at some moment

    @property
    def signal(self) -> str | None:
        if self.status is None or self.status >= 0:
            return None
        return next((known.name for known in signal.Signals if known == -self.status), f"signal {-self.status}")

    @property
    def last_line(self) -> str:
        return self.output.strip().rpartition("\n")[2]


def run(
    command: Command, scratch: Path, timeout: float, stop: Event | None = None, heartbeat: Path | None = None
) -> Exit:
    """Run a command to its end. The time starts anew whenever the file `heartbeat` grows."""
    stop, output = stop or Event(), scratch / "output"
    orders = {
        "command": command.words,
        "cwd": command.cwd,
        "variables": dict(command.variables),
        "shielded": command.shielded,
        "scratch": scratch,
        "output": output,
    }
    with subprocess.Popen(
        [sys.executable, "-S", keeper.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        assert process.stdin
        try:
            with suppress(BrokenPipeError):
                process.stdin.write(f"{json.dumps(orders, default=str)}\n".encode())
                process.stdin.flush()
            is_in_time, was_disk_full = _watch(process, scratch, timeout, stop, heartbeat)
        finally:
            answer = os.fsdecode(process.communicate()[0])  # this closes its input, on which it ends the command
    if not re.fullmatch(r"-?\d+", answer):
        raise MachineError(f"{command.words[0]} cannot be run: {one_line(answer) or 'its parent process was killed'}")
    # A batch system's signal may reach the command a moment before it reaches ecgen.
    if is_in_time and int(answer) in _INTERRUPTED and stop.wait(_NOTICE_SECONDS):
        raise Stopped
    return Exit(int(answer) if is_in_time else None, _read_tail(output), was_disk_full)


def _watch(
    process: subprocess.Popen[bytes], scratch: Path, timeout: float, stop: Event, heartbeat: Path | None
) -> tuple[bool, bool]:
    """Wait for a process, and return whether it ended in time and whether the disk was full meanwhile."""
    deadline, beats, was_disk_full = time.monotonic() + timeout, 0, False
    while process.poll() is None:
        if stop.wait(_POLL_SECONDS):
            raise Stopped
        was_disk_full |= is_full(scratch)
        if heartbeat and heartbeat.stat().st_size > beats:
            deadline, beats = time.monotonic() + timeout, heartbeat.stat().st_size
        if time.monotonic() > deadline:
            return False, was_disk_full
    return True, was_disk_full


def _read_tail(output: Path) -> str:
    with output.open("rb") as stream:
        stream.seek(max(0, output.stat().st_size - _TAIL_BYTES))
        return stream.read().decode(errors="replace")
