"""`check --contrib` on the first commits of real pull requests, with upstream's own tests as the judge."""

from __future__ import annotations

import json
import os
import random
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import ecgen
from benchmarks.clone import Checkout, find_clone
from benchmarks.harness import ENVIRONMENT, cost, report
from tests.support import ROOT

PULL_REQUESTS = slice(0, 250)  # of the shuffled ones
MOST_FILES = 20  # in one pull request
TIMED_EVERY = 10
OF_DEVELOP = 400
VERDICTS = ROOT / ".cache" / "contrib-verdicts"


class Replay(Checkout):
    """A checkout with upstream's tests running in it, cut off from the network."""

    def __init__(self, clone: str, folder: Path) -> None:
        super().__init__(clone, folder)
        unshare = ["unshare", "-n"] if os.getuid() == 0 else ["unshare", "-rn"]
        command = [*unshare, sys.executable, "-m", "benchmarks.contrib_judge"]
        environment = ENVIRONMENT | {"PYTHONPATH": str(ROOT), "PATH": f"{ENVIRONMENT['PATH']}:{folder}/test/bin"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.judge = subprocess.Popen(command, cwd=folder, env=environment, text=True, **pipes)

    def sample_merges(self) -> list[str]:
        merges = self.list_merges()
        sample = random.Random(1).sample(merges, len(merges))[PULL_REQUESTS]
        return [merge for merge in merges if merge in sample]

    def lay_over(self, base: str, commit: str) -> list[Path]:
        """Check out the base with the commit's files, and return the easyconfigs among those."""
        self.git("read-tree", "-u", "--reset", base)
        files = self.list_changes(commit, "AM")
        easyconfigs = [self.folder / file for file in files if file.endswith(".eb") and "__archive__" not in file]
        if not 0 < len(easyconfigs) <= MOST_FILES:
            return []
        self.git("restore", "--staged", "--worktree", f"--source={commit}", "--", *files)
        if deleted := self.list_changes(commit, "D"):
            self.git("rm", "-qf", "--ignore-unmatch", "--", *deleted)
        return easyconfigs

    def find_failures(self, commit: str, tree: str) -> dict[str, str]:
        """Return the tests that fail on the tree, which is checked out."""
        saved = VERDICTS / f"{tree}.json"
        if not saved.exists():
            changes = [self.list_changes(commit, kind) for kind in "AM"]
            print(json.dumps(changes), file=self.judge.stdin, flush=True)
            verdict = json.loads(self.judge.stdout.readline())
            VERDICTS.mkdir(parents=True, exist_ok=True)
            saved.write_text(json.dumps(verdict))
        return json.loads(saved.read_text())


class Outcome(NamedTuple):
    """What the two say of one commit."""

    commit: str
    failures: dict[str, str]
    errors: list[str]


def run(scratch: Path) -> None:
    if not (clone := find_clone("check --contrib")):
        return
    replay = Replay(clone, scratch)
    with replay.judge:
        _replay_pull_requests(replay)
    replay.git("read-tree", "-u", "--reset", replay.develop)
    paths = random.Random(1).sample(sorted(scratch.glob("easybuild/easyconfigs/?/*/*.eb")), OF_DEVELOP)
    errors = _find_errors(paths)
    report(f"errors in {OF_DEVELOP} easyconfigs of develop", "\n  ".join([str(len(errors)), *errors]))


def _replay_pull_requests(replay: Replay) -> None:
    firsts, merged, seconds, by_tree = [], [], [], {}
    for number, merge in enumerate(replay.sample_merges()):
        first = replay.git("rev-list", "--no-merges", "--topo-order", f"{merge}^..{merge}")[-1]
        for commit, outcomes in ((first, firsts), (merge, merged)):
            if paths := replay.lay_over(f"{merge}^", commit):
                [tree] = replay.git("write-tree")
                if tree not in by_tree:  # half are merged as they came
                    by_tree[tree] = Outcome(commit, replay.find_failures(commit, tree), _find_errors(paths))
                outcomes.append(by_tree[tree])
        if paths and number % TIMED_EVERY == 0:
            seconds.append(cost(["ecgen", "check", "--contrib", *paths], replay.folder, may_fail=True).seconds)

    failing = [outcome for outcome in firsts if outcome.failures]
    missed = [outcome for outcome in failing if not outcome.errors]
    passing = [outcome for outcome in merged if not outcome.failures]
    alarms = [outcome for outcome in passing if outcome.errors]
    for outcome in missed + alarms:
        print(f"  {outcome.commit:.10}: {outcome.failures or outcome.errors}")
    figure = f"{len(failing) - len(missed)} of the {len(failing)} that fail, of {len(firsts)}"
    report("first commits stopped", figure, len(missed) <= 0.1 * len(failing), "90%")
    figure = f"{len(alarms)} of the {len(passing)} that pass, of {len(merged)}"
    report("merged pull requests with an error", figure, len(alarms) <= 0.02 * len(passing), "2%")
    figure = f"median {statistics.median(seconds):.2f} s, at most {max(seconds):.2f} s, of {len(seconds)}"
    report("CPU time for a pull request", figure, max(seconds) < 2, "2 s")


def _find_errors(paths: list[Path]) -> list[str]:
    try:
        findings = ecgen.check(paths, contrib=True).findings
    except ecgen.EcgenError as error:
        return [str(error)]
    errors = (finding for finding in findings if finding.severity == "error")
    return [f"{Path(error.path).name}: {error.code}: {error.message}" for error in errors]
