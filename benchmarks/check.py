"""`check` on all of upstream's easyconfigs: its errors against EasyBuild's own, what --fix changes, and the cost."""

from __future__ import annotations

import random
import re
import shutil
import subprocess
from pathlib import Path

from benchmarks.harness import ENVIRONMENT, cost, ecgen, report
from ecgen.files import sha256
from tests.rules.easybuild_judge import complaints
from tests.support import EASYCONFIGS

PLANTED = 500
SAMPLE = 300


def run(scratch: Path) -> None:
    tree = Path(shutil.copytree(EASYCONFIGS, scratch / "easybuild" / "easyconfigs"))
    paths = sorted(tree.rglob("*.eb"))
    result = ecgen("check", tree)
    ours = cost(["ecgen", "check", tree], scratch, may_fail=True)
    report(f"check on {result['checked']} easyconfigs", f"{ours.seconds:.1f} s, {ours.megabytes:.0f} MB")

    # eb's start is left out, by taking off a run on one file.
    sample = random.Random(1).sample(paths, SAMPLE + 1)
    eb = ["eb", "--fetch", "--check-contrib", f"--prefix={scratch}"]
    output = subprocess.run([*eb, *sample], env=ENVIRONMENT, cwd=scratch, capture_output=True, text=True).stdout
    if len(re.findall(r"(?m)^\[(?:PASS|FAIL)\]", output)) != 2 * len(sample):
        raise RuntimeError(f"eb stopped early: {output[-2000:]}")
    start, theirs = (cost([*eb, *files], scratch, may_fail=True).seconds for files in (sample[:1], sample))
    per_file = (ours.seconds / result["checked"], (theirs - start) / SAMPLE)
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
