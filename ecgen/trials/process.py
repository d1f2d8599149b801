"""Runs one command, and leaves none of its processes behind."""

from __future__ import annotations

import os
import signal
import subprocess
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import NamedTuple

from ecgen.errors import EcgenError
from ecgen.trials.model import Stopped

_MARK = "ECGEN_TRIAL"
_POLL_SECONDS = 0.05
_TAIL_BYTES = 16_000


class Exit(NamedTuple):
    """How a command ended."""

    status: int | None  # None if it ran out of time
    output: str  # the end of it

    @property
    def signal(self) -> str | None:
        if self.status is None or self.status >= 0:
            return None
        return next((known.name for known in signal.Signals if known == -self.status), f"signal {-self.status}")

    @property
    def last_line(self) -> str:
        return self.output.strip().rpartition("\n")[2]


def run(
    command: Sequence[str],
    folder: Path,
    variables: Mapping[str, str],
    output: Path,
    timeout: float,
    stop: Event | None = None,
    heartbeat: Path | None = None,
) -> Exit:
    """The time starts anew whenever the file `heartbeat` grows."""
    mark = uuid.uuid4().hex
    with output.open("w+b") as stream:
        try:
            child = subprocess.Popen(
                command,
                cwd=folder,
                env={**variables, _MARK: mark},
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
                start_new_session=True,
            )
        except OSError as error:
            raise EcgenError.from_os(error, command[0]) from error
        try:
            status = _wait(child, timeout, stop or Event(), heartbeat)
        finally:
            _kill(child, mark)
        stream.seek(max(0, output.stat().st_size - _TAIL_BYTES))
        return Exit(status, stream.read().decode(errors="replace"))


def _wait(child: subprocess.Popen[bytes], timeout: float, stop: Event, heartbeat: Path | None) -> int | None:
    deadline, beats = time.monotonic() + timeout, 0
    while child.poll() is None:
        if stop.wait(_POLL_SECONDS):
            raise Stopped
        if heartbeat and heartbeat.stat().st_size > beats:
            deadline, beats = time.monotonic() + timeout, heartbeat.stat().st_size
        if time.monotonic() > deadline:
            return None
    return child.returncode


def _kill(child: subprocess.Popen[bytes], mark: str) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()
    # A worker may have a process group of its own. It still has the mark that it inherited.
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"{_MARK}={mark}".encode() in (process / "environ").read_bytes():
                os.kill(int(process.name), signal.SIGKILL)
