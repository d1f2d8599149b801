"""`check` on all of upstream's easyconfigs: its errors against EasyBuild's own, what --fix changes, and the cost."""

from __future__ import annotations

import json
import random
import re
import resource
import shutil
import subprocess
import time
from pathlib import Path

from benchmarks.harness import ENVIRONMENT, ecgen, report
from ecgen.files import sha256
from tests.rules.easybuild_judge import complaints
from tests.support import EASYCONFIGS

PLANTED = 500
SAMPLE = 300


def run(scratch: Path) -> None:
    tree = Path(shutil.copytree(EASYCONFIGS, scratch / "easybuild" / "easyconfigs"))
    paths = sorted(tree.rglob("*.eb"))
    _cost(["ecgen", "check", str(paths[0])], scratch / "ours")  # so that its bytecode is there
    ours, megabytes = _cost(["ecgen", "check", str(tree), "--json"], scratch / "ours")
    result = json.loads((scratch / "ours").read_text())
    report(f"check on {result['checked']} easyconfigs", f"{ours:.1f} CPU s")
    report("memory of all its processes", f"{megabytes:.0f} MB", megabytes < 300, "under 300 MB")

    # eb's start is left out, by taking off a run on one file.
    sample = list(map(str, random.Random(1).sample(paths, SAMPLE + 1)))
    eb = ["eb", "--fetch", "--check-contrib", f"--prefix={scratch}"]
    _cost([*eb, *sample], scratch / "theirs")  # eb runs Python with -O, for which pip has compiled nothing
    start, _ = _cost([*eb, sample[0]], scratch / "theirs")
    theirs, _ = _cost([*eb, *sample], scratch / "theirs")
    if len(re.findall(r"(?m)^\[(?:PASS|FAIL)\]", (scratch / "theirs").read_text())) != 2 * len(sample):
        raise RuntimeError(f"eb stopped early: {(scratch / 'theirs').read_text()[-2000:]}")
    per_file = (ours / result["checked"], (theirs - start) / SAMPLE)
    figure = f"{per_file[0] * 1000:.2f} ms against {per_file[1] * 1000:.0f} ms, {per_file[1] / per_file[0]:.0f} times"
    report("CPU time for a file, against eb --check-contrib", figure, per_file[1] >= 20 * per_file[0], "20 times")

    errors = [finding for finding in result["findings"] if finding["severity"] == "error"]
    unconfirmed = [finding["path"] for finding in errors if not _is_confirmed(finding, scratch)]
    report("errors and warnings", f"{len(errors)} and {len(result['findings']) - len(errors)}")
    report("errors that EasyBuild does not confirm", str(unconfirmed or 0), not unconfirmed, "none")

    fixed = ecgen("check", tree, "--fix", cwd=scratch)["fixed"]
    changed = [path for path in paths if path.read_bytes() != (EASYCONFIGS / path.relative_to(tree)).read_bytes()]
    spoilt = [path.name for path, theirs in zip(changed, complaints(changed, scratch)) if any(theirs.values())]
    report("--fix", f"{len(changed)} files changed, for {', '.join(sorted({finding['code'] for finding in fixed}))}")
    report("of those, EasyBuild rejects", str(spoilt or 0), not spoilt, "none")

    _plant_and_mend(tree, paths)


def _plant_and_mend(tree: Path, paths: list[Path]) -> None:
    """Spoil the hash of one patch in each of some files. --fix must give the old bytes back, or leave the file."""
    chance = random.Random(1)
    planted = {}
    for path in chance.sample(paths, len(paths)):
        text = path.read_bytes()
        patches = sorted(path.parent.glob("*.patch")) if b"patch" in text else []
        hashes = [found for patch in patches if text.count(found := sha256(patch.read_bytes()).encode()) == 1]
        if hashes:
            planted[path] = (text, text.replace(chance.choice(hashes), b"0" * 64))
            path.write_bytes(planted[path][1])
        if len(planted) == PLANTED:
            break
    result = ecgen("check", *planted, "--fix", cwd=tree)
    reported = {finding["path"] for finding in result["findings"] if finding["severity"] == "error"}
    left = [path for path, (right, _) in planted.items() if path.read_bytes() != right]
    spoilt = [path.name for path in left if path.read_bytes() != planted[path][1]]
    silent = [path.name for path in left if str(path) not in reported]
    report(f"of {len(planted)} planted hashes, mended to the byte", str(len(planted) - len(left)))
    report("mended wrongly", str(spoilt or 0), not spoilt, "none")
    report("neither mended nor reported", str(silent or 0), not silent, "none")


def _is_confirmed(finding: dict[str, str], scratch: Path) -> bool:
    named = re.search(r"\(on (\w+)", finding["message"])
    (theirs,) = complaints([Path(finding["path"])], scratch, named[1] if named else "x86_64")
    return any(theirs.values())


def _cost(command: list[str], output: Path) -> tuple[float, float]:
    """The CPU seconds of a command and its workers, and the peak of their memory in MB, shared pages counted once."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    peak = 0
    with output.open("w") as stream:
        process = subprocess.Popen(command, env=ENVIRONMENT, cwd=output.parent, stdout=stream, stderr=stream)
        while process.poll() is None:
            peak = max(peak, _kilobytes(process.pid))
            time.sleep(0.2)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, peak / 1024


def _kilobytes(pid: int) -> int:
    try:
        own = re.search(r"Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return 0  # it has just ended
    return (int(own[1]) if own else 0) + sum(_kilobytes(int(child)) for child in children)
