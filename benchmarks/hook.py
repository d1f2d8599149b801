"""What the hooks file costs a build of other software."""

from __future__ import annotations

from pathlib import Path

from benchmarks.harness import ecgen, fresh, report, side_by_side

EASYCONFIG = "easyblock = 'Bundle'\nname = 'toy'\nversion = '1'\nhomepage = description = 'x'\ntoolchain = SYSTEM\n"


def run(scratch: Path) -> None:
    (scratch / "toy-1.eb").write_text(EASYCONFIG)
    (scratch / "hooks.py").write_text(ecgen("hook", "--apply", "--rerun")["hooks"])
    build = ["eb", "--prefix=.", "--disable-rpath", scratch / "toy-1.eb"]
    plain, hooked = side_by_side([build, [*build, f"--hooks={scratch}/hooks.py"]], lambda: fresh(scratch), rounds=15)
    ratio = hooked.seconds / plain.seconds
    figure = f"{hooked.seconds:.2f} s with the hook and {plain.seconds:.2f} s without: {ratio:.2f} times"
    report("an empty build of other software", figure, ratio <= 1.05, "at most 1.05")
