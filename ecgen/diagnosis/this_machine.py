"""The machine that ecgen runs on, for a log that does not name its host."""

from __future__ import annotations

import platform
import shutil
import subprocess

from ecgen.logs.model import Run
from ecgen.target import Host, find_arch


def this_machine() -> Host:
    import archspec.cpu

    arch, cpu_target, gpus = find_arch(platform.machine()), archspec.cpu.host().name, _gpus()
    if gpus is None:
        return Host(platform.node(), arch, None, cpu_target)
    return Host(platform.node(), arch, None, cpu_target, tuple(dict.fromkeys(gpus)), len(gpus))


def _gpus() -> list[str] | None:
    """None if the driver does not answer."""
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=20, check=True).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return None


def on_host(run: Run, host: Host) -> Run:
    """What the log says holds. One of another machine gets nothing of this one."""
    logged = run.host
    if logged.name not in (None, host.name) or logged.arch not in (None, host.arch):
        return run._replace(notes=[*run.notes, "--this-machine is not used: the log is of another machine"])
    told = {field: value for field, value in logged._asdict().items() if value is not None}
    return run._replace(host=host._replace(**told))
