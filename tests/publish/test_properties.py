"""Runs, kills at any step, and a user who works in between. No byte of the user's is ever lost."""

import hashlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, event, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from ecgen.errors import EcgenError
from ecgen.publish.atomic import Write, content_of, written
from ecgen.publish.commit import commit
from ecgen.publish.history import is_committed
from ecgen.publish.journal import exclusive, journal_path
from tests.conftest import FUZZ_EXAMPLES
from tests.helpers import git, write
from tests.publish.killing import signalled_at

pytestmark = pytest.mark.slow

FILES = st.sampled_from(["a.eb", "b.eb", "new.eb", "a.patch", "new.patch", "old.patch", "notes"])
JOBS = st.tuples(st.sampled_from(["a", "b", "new", "remove"]), st.sampled_from([None, None, "named", "no branch"]))
HOOKS = {
    "none": "",
    "rejects": "exit 1",
    "spoils": "for f in $(git diff --cached --name-only --diff-filter=A '*.patch'); do echo >> $f; git add $f; done",
}
USERS_COMMANDS = [
    "add --all",
    "add a.eb",
    "commit -am work",
    "commit -m work",
    "commit -m work b.eb",
    "stash",
    "stash --include-untracked",
    "stash pop",
    "switch main",
    "switch -c mine",
    "switch --detach",
    "reset",
    "reset --hard",
    "reset --soft HEAD~",
    "update-index --assume-unchanged a.eb",
]


def listed(name, content):
    return f"{name} {hashlib.sha256(content).hexdigest()}\n".encode()


OLD = listed("old.patch", b"old\n")


def job(root, name, branch):
    """As an editing command: adds a patch to an easyconfig, or takes one out of a.eb and deletes it."""
    try:
        with exclusive([root]):
            easyconfig = root / ("a.eb" if name == "remove" else f"{name}.eb")
            before = content_of(easyconfig)
            if name == "remove":
                patch, after = Write(root / "old.patch", b"old\n", None), (before or b"").replace(OLD, b"")
                if not is_committed(patch.path):
                    return 2
            else:
                patch = Write(root / f"{name}.patch", content_of(root / f"{name}.patch"), b"fix\n")
                line = listed(patch.path.name, patch.after)
                after = before if line in (before or b"") else (before or b"") + line
                if patch.before not in (None, patch.after):
                    return 2
            writes = [patch, Write(easyconfig, before, after)]
            if after == before:
                return 0
            if branch == "no branch":
                with written(writes):
                    return 0
            commit(root, writes, [patch.path, easyconfig], branch or f"ecgen/{name}", bool(branch), "By ecgen")
            return 0
    except EcgenError:
        return 2


def output(root, *arguments):
    return subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True).stdout


def all_bytes(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def users_work(root):
    """Each line of the user's with the place where it is: a file, the index, or git's configuration."""
    files = [path for path in (*root.iterdir(), root / ".git/config") if path.is_file() and ".ecgen-" not in path.name]
    work = {(path.name, line) for path in files for line in re.findall(r"mine \d+", path.read_text())}
    staged = output(root, "grep", "--cached", "mine", "--", ":!.*").splitlines()
    return work | {("index", line) for line in staged}


def refs(root):
    return dict(line.split()[::-1] for line in output(root, "show-ref").splitlines())


class Checkouts(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir=".")).resolve()
        self.root = Path(shutil.copytree("start", self.folder / "0"))
        self.originals = []
        self.lines = 0

    def teardown(self):
        shutil.rmtree(self.folder)

    @rule(name=FILES, is_staged=st.booleans())
    def user_edits(self, name, is_staged):
        self.lines += 1
        with (self.root / name).open("a") as stream:
            stream.write(f"mine {self.lines}\n")
        if is_staged:
            output(self.root, "add", name)

    @rule(command=st.sampled_from(USERS_COMMANDS))
    def user_runs_git(self, command):
        output(self.root, *command.split())

    @rule()
    def user_copies_the_checkout(self):
        self.originals.append(self.root)
        self.root = Path(shutil.copytree(self.root, self.folder / str(len(self.originals))))

    @rule(what=JOBS, step=st.integers(1, 20), hook=st.sampled_from(["none", *HOOKS]))
    def ecgen_is_killed(self, what, step, hook):
        self.run(what, step, hook)

    @rule(what=JOBS, hook=st.sampled_from(["none", *HOOKS]))
    def ecgen_runs(self, what, hook):
        self.run(what, 0, hook)

    @rule(name=st.sampled_from(["a", "new"]), steps=st.lists(st.integers(1, 14), min_size=1, max_size=2))
    def ecgen_is_killed_and_run_again(self, name, steps):
        is_clean = not output(self.root, "status", "--porcelain") and "h " not in output(self.root, "ls-files", "-v")
        is_clean &= not journal_path(self.root).exists() and content_of(self.root / f"{name}.patch") is None
        is_clean &= f"{name}.patch".encode() not in (content_of(self.root / f"{name}.eb") or b"")
        statuses = [self.run((name, None), step, "none") for step in (*steps, 0)]
        if is_clean:
            event("finished the job")
            assert statuses[-1] == 0
            assert output(self.root, "status", "--porcelain") == ""
            assert output(self.root, "show", f"HEAD:{name}.patch") == "fix\n"

    @rule(
        name=st.sampled_from(["a", "b", "new"]),
        suffix=st.sampled_from([".eb", ".eb", ".patch"]),
        is_staged=st.booleans(),
        command=st.sampled_from(["status", "status", "status", "commit -am work", "switch -c mine"]),
    )
    def user_works_on_what_a_killed_run_left(self, name, suffix, is_staged, command):
        """The dangerous order of events, which chance alone seldom gives."""
        self.run((name, None), 1, "none", only="commit")
        event(f"user works after a kill: {journal_path(self.root).exists()}")
        self.user_runs_git(command)
        self.user_edits(name + suffix, is_staged)
        self.run(("b", "no branch"), 0, "none")

    def run(self, what, step, hook, only=None):
        root = self.root
        work, old_refs, originals = users_work(root), refs(root), list(map(all_bytes, self.originals))
        patches = {path for path in root.glob("*.patch") if path.name != "old.patch"}
        was_killed = journal_path(root).exists()
        script = write(root / ".git/hooks/pre-commit", f"#!/bin/sh\n{HOOKS[hook]}\n")
        script.chmod(0o755)
        status = signalled_at(step, lambda: job(root, *what), only=only)
        script.unlink()
        event(f"exit {status}{' after a kill' * was_killed}")

        assert status in (0, 2, -signal.SIGKILL)
        assert work <= users_work(root)
        assert all(map(os.path.exists, patches))
        assert originals == list(map(all_bytes, self.originals))
        new_refs = refs(root)
        for name, tip in old_refs.items():
            assert new_refs[name] == tip or (status != 2 and git("rev-parse", f"{name}^", cwd=root) == tip)
        if status == 2:
            assert new_refs == old_refs
        if status == 0 and what[0] != "remove" and set(new_refs.values()) - set(old_refs.values()):
            assert output(root, "show", f"HEAD:{what[0]}.patch") == "fix\n"
        return status


def test_no_byte_of_the_users_is_ever_lost():
    for name, content in {"a.eb": b"mine 0\n" + OLD, "b.eb": "mine 0\n", "old.patch": "old\n", "notes": ""}.items():
        write(f"start/{name}", content)
    for command in ("init --template=", "add .", "commit -m start"):
        git(*command.split(), cwd="start")
    write("start/.git/config", Path("start/.git/config").read_text() + "# mine 0\n")
    examples = FUZZ_EXAMPLES // 100 or 8  # each is some hundred processes
    phases = list(Phase) if FUZZ_EXAMPLES else [Phase.generate]  # shrinking takes minutes
    run_state_machine_as_test(
        Checkouts, settings=settings(max_examples=examples, stateful_step_count=12, phases=phases)
    )
