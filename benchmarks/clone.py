"""Upstream's history, from a clone of easybuild-easyconfigs that the user names. The clone is only read."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from benchmarks.harness import report

CLONE = "ECGEN_BENCH_EASYCONFIGS"
_PERIOD = ("--since=2026-01-01T00:00Z", "--until=2026-07-02T00:00Z")


def find_clone(benchmark: str) -> str | None:
    """Return the clone, or else report that the benchmark cannot run."""
    if not os.environ.get(CLONE):
        report(benchmark, f"not measured; set {CLONE} to a clone of easybuild-easyconfigs that has develop")
        return None
    return os.path.abspath(os.environ[CLONE])


class Checkout:
    """A checkout that borrows the clone's objects."""

    def __init__(self, clone: str, folder: Path) -> None:
        self.folder = folder
        self.git("init", "-q")
        [objects] = self.git("-C", clone, "rev-parse", "--path-format=absolute", "--git-path", "objects")
        (folder / ".git/objects/info/alternates").write_text(objects + "\n")
        [self.develop] = self.git("-C", clone, "rev-parse", "develop")

    def git(self, *arguments: str) -> list[str]:
        return subprocess.check_output(["git", *arguments], cwd=self.folder, text=True).splitlines()

    def list_merges(self) -> list[str]:
        """Return the merges of the first half of 2026, oldest first, so that each checkout changes little."""
        return self.git("rev-list", "--first-parent", "--merges", "--reverse", *_PERIOD, self.develop)

    def list_additions(self) -> dict[str, list[str]]:
        """Return the files that each of those merges added."""
        options = ("--first-parent", "--merges", "--reverse", "--no-renames", "--diff-filter=A", "--name-only")
        log = "\n".join(self.git("log", *options, "--format=%x00%H", *_PERIOD, self.develop))
        return {merge: files for merge, *files in map(str.split, log.split("\0")[1:])}

    def list_changes(self, commit: str, kind: str) -> list[str]:
        return self.git("diff-tree", "-r", "--name-only", f"--diff-filter={kind}", f"{commit}^", commit)
