"""What `--refs` costs with all of upstream's pull requests, and what it offered a new easyconfig on its first day."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

from benchmarks.clone import Checkout, find_clone
from benchmarks.harness import ecgen, fresh, report, side_by_side
from benchmarks.replay import patches_of, without_fixes

FOLDER = "easybuild/easyconfigs/p/PyTorch"
REFS = ("--refs", "origin/pr/*")


def run(scratch: Path) -> None:
    if not (clone := find_clone("--refs")):
        return
    checkout = Checkout(clone, fresh(scratch))
    checkout.git("sparse-checkout", "set", FOLDER)
    tips = checkout.git("-C", clone, "for-each-ref", "--format=%(objectname) %(refname)", "refs/pull/*/head")
    _set_refs(checkout, [tip.replace("refs/pull", "refs/remotes/origin/pr").removesuffix("/head") for tip in tips])
    checkout.git("checkout", "-q", checkout.develop)
    update = ["ecgen", "update", max((checkout.folder / FOLDER).glob("PyTorch-2.9.1-foss-2024a*.eb")), "--dry-run"]
    plain, with_refs = side_by_side([update, [*update, *REFS]], lambda: scratch, rounds=3)
    added = with_refs.seconds - plain.seconds
    report(f"--refs with {len(tips):,} refs", f"adds {added:.1f} s", added < 5, "under 5 s")

    log = checkout.git("log", "--full-history", "--no-merges", "--format=%H %ct", "--remotes", "--", FOLDER)
    times = {commit: int(time) for commit, time in map(str.split, log)}
    count: Counter[str] = Counter()
    for merge in checkout.git("rev-list", "--first-parent", "--merges", "--since=2023-01-01", "HEAD", "--", FOLDER):
        for file in checkout.list_changes(merge, "A"):
            if file.startswith(f"{FOLDER}/") and file.endswith(".eb") and "-whl" not in file:
                count += _replay(checkout, merge, file, times)
    report("new easyconfigs", f"{count['files']}, with {count['final']} patches in the end")
    report("of those, offered from develop", f"{count['from develop']} ({count['from develop'] / count['final']:.0%})")
    report("with --refs", f"{count['with refs']} ({count['with refs'] / count['final']:.0%})")
    report("offers from refs", f"{count['offers']}, of which {count['with refs'] - count['from develop']} were right")


def _set_refs(checkout: Checkout, lines: list[str]) -> None:
    by_name = sorted(lines, key=lambda line: line.split()[1])
    (checkout.folder / ".git/packed-refs").write_text("".join(f"{line}\n" for line in by_name))


def _replay(checkout: Checkout, merge: str, file: str, times: dict[str, int]) -> Counter[str]:
    """Offer patches to one file, with develop and the other pull requests as they were at its first commit."""
    path = checkout.folder / file
    own = checkout.git("rev-list", f"{merge}^..{merge}^2")
    day = min(map(int, checkout.git("log", "--format=%at", f"{merge}^..{merge}^2", "--", file)))
    checkout.git("checkout", "-qf", merge)
    final, text = patches_of(path), without_fixes(path)

    [develop] = checkout.git("rev-list", "-1", "--first-parent", f"--before={day}", checkout.develop)
    checkout.git("checkout", "-qf", develop)
    closed = {*own, *checkout.git("rev-list", "--full-history", "--no-merges", develop, "--", FOLDER)}
    commits = [commit for commit, time in times.items() if time < day and commit not in closed]
    tips = set(commits).difference(checkout.git("rev-list", *(f"{commit}^@" for commit in commits), f"^{develop}"))
    _set_refs(checkout, [f"{tip} refs/remotes/origin/pr/{number}" for number, tip in enumerate(sorted(tips))])

    path.write_text(text)
    result = ecgen("update", path, "--dry-run", "--no-builtin-knowledge", "--robot-paths", "", *REFS)["easyconfigs"][0]
    path.unlink()
    offers = [change for change in (*result["changes"], *result["suggestions"]) if change["kind"] == "patch"]
    from_develop = {change["value"] for change in offers if not change["ref"]}
    from_refs = {change["value"] for change in offers} - from_develop
    scores = {"from develop": len(from_develop & final), "with refs": len((from_develop | from_refs) & final)}
    return Counter(files=1, final=len(final), offers=len(from_refs), **scores)
