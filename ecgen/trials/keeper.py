"""The program between ecgen and a trial. It shields folders from the trial, and ends all of its processes.

Its orders are one line of JSON on standard input. That pipe closes when ecgen wants the trial ended, and also when
ecgen is killed. It answers with the trial's exit status, or with why it could not start. It imports nothing of ecgen's.
"""

from __future__ import annotations

import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

# From Linux's headers.
_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_RDONLY, _MS_REMOUNT, _MS_BIND, _MS_REC, _MS_SLAVE = 0x1, 0x20, 0x1000, 0x4000, 0x80000
_MS_LOCKED = 0xE  # nosuid, nodev and noexec, which a user's remount has to keep
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def main() -> None:
    orders = json.loads(sys.stdin.readline())
    # A batch system signals every process of a job. This one has to outlive the others.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    try:
        answer = str(_run_command(orders))
    except (OSError, ValueError) as error:
        answer = str(error)
    try:
        os.write(sys.stdout.fileno(), os.fsencode(answer))
    except BrokenPipeError:  # ecgen is gone
        remove_folder(Path(orders["scratch"]))


def remove_folder(folder: Path) -> None:
    """Remove a folder even if a test has made parts of it read-only. No link is followed."""
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def _run_command(orders: dict[str, Any]) -> int:
    if orders["shielded"]:
        _shield_paths(orders["shielded"], Path(orders["scratch"]))
    _set_process_option(_PR_SET_CHILD_SUBREAPER, 1)  # so that no daemon gets away
    with open(orders["output"], "wb") as output:
        child = subprocess.Popen(
            orders["command"],
            cwd=orders["cwd"],
            env=orders["variables"],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=lambda: _set_process_option(_PR_SET_PDEATHSIG, signal.SIGKILL),
        )
    threading.Thread(target=_kill_when_input_closes, args=[child.pid], daemon=True).start()
    while True:
        pid, status = os.wait()
        if pid == child.pid:
            _kill_group(child.pid)
            _kill_descendants()
            return os.waitstatus_to_exitcode(status)


def _kill_when_input_closes(group: int) -> None:
    os.read(sys.stdin.fileno(), 1)
    _kill_group(group)


def _kill_group(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def _kill_descendants() -> None:
    """Kill this process's children until none is left. Those of each one that dies become its own."""
    with suppress(ChildProcessError):
        while True:
            os.waitpid(-1, os.WNOHANG)
            for status in Path("/proc").glob("[0-9]*/status"):
                with suppress(OSError):
                    if f"\nPPid:\t{os.getpid()}\n".encode() in status.read_bytes():
                        os.kill(int(status.parent.name), signal.SIGKILL)
            os.wait()


def _shield_paths(paths: list[str], scratch: Path) -> None:
    """From here on, what is written below these paths goes to the scratch folder, or else is refused."""
    _enter_mount_namespace()
    # All are opened first, since the mount on a folder hides the mounts below it.
    originals = {path: _open_stable_path(path) for path in sorted(paths)}
    for number, (path, original) in enumerate(originals.items()):
        try:
            _mount_overlay(original, path, scratch / f"layer-{number}")
        except OSError:  # a single file, a kernel before 5.11, or a TMPDIR on a network file system
            _mount(original, path, _MS_BIND | _MS_REC)
            _mount("", path, _MS_REMOUNT | _MS_BIND | _MS_RDONLY | (os.statvfs(path).f_flag & _MS_LOCKED))


def _enter_mount_namespace() -> None:
    if sys.platform != "linux":
        raise OSError("only Linux has mount namespaces")
    user, group = os.geteuid(), os.getegid()
    try:
        _call_libc("unshare", _CLONE_NEWNS)
    except PermissionError:
        _call_libc("unshare", _CLONE_NEWUSER | _CLONE_NEWNS)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    _mount("", "/", _MS_REC | _MS_SLAVE)  # no mount of ours reaches the rest of the machine


def _mount_overlay(original: str, path: str, layer: Path) -> None:
    if not os.path.isdir(original):
        raise NotADirectoryError(path)
    upper, work = layer / "upper", layer / "work"
    upper.mkdir(parents=True)
    work.mkdir()
    layers = f"lowerdir={original},upperdir={_open_stable_path(upper)},workdir={_open_stable_path(work)}"
    # Without `volatile`, each trial would end with a sync of the whole file system.
    _mount("overlay", path, 0, "overlay", f"{layers},userxattr,volatile")


def _open_stable_path(path: str | Path) -> str:
    """Return a name for the path that later mounts do not change, and that has no comma or colon."""
    return f"/proc/self/fd/{os.open(path, os.O_PATH)}"


def _mount(source: str, target: str, flags: int, kind: str = "", options: str = "") -> None:
    _call_libc("mount", source.encode(), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags), options.encode())


def _set_process_option(option: int, value: int) -> None:
    if sys.platform == "linux":
        _call_libc("prctl", option, ctypes.c_ulong(value))


def _call_libc(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


if __name__ == "__main__":
    main()
