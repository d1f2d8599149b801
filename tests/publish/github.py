"""Runs printed commands with the real eb. GitHub is two bare repositories on the disk, and its API a stand-in."""

import json
import multiprocessing
import os
import shlex
import subprocess
from pathlib import Path
from unittest import mock

from tests.helpers import git

# eb keeps its options in singletons, so each run needs a process. They are forked from one that has imported it.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["easybuild.main", "easybuild.toolchains.foss", __name__])


class GitHub:
    """Upstream and the user's fork, both cloned from a repository."""

    def __init__(self, folder, start):
        self.folder = folder
        self.upstream, self.fork = (folder / name / "easybuild-easyconfigs.git" for name in ("easybuilders", "me"))
        for bare in (self.upstream, self.fork):
            git("clone", "-q", "--bare", start, bare)
        for url in ("https://github.com/", "git@github.com:"):
            git("config", "--global", "--add", f"url.{folder}/.insteadOf", url)

    def run(self, command):
        """Run a line as it is printed, with its placeholders filled in."""
        for part in command.replace("PR_NUMBER", "1").replace("YOUR_FORK", str(self.fork)).split(" && "):
            program, *words = shlex.split(part)
            if program != "eb":
                subprocess.run([program, *words], check=True, capture_output=True)
                continue
            process = _PROCESSES.Process(target=_run_eb, args=(words, self.folder, dict(os.environ)))
            process.start()
            process.join()
            assert process.exitcode == 0, f"{command}\n{(self.folder / 'output').read_text()}"

    @property
    def request(self):
        """What eb has posted to open the pull request."""
        return json.loads((self.folder / "request").read_text())

    def changes(self):
        """What the pull request does to upstream's develop: "A", "M" or "D" for each file."""
        git("fetch", "-q", self.upstream, "+develop:upstream", cwd=self.fork)
        span = f"upstream...{self.request['head'].removeprefix('me:')}"
        lines = git("diff", "--name-status", "--no-renames", span, cwd=self.fork).splitlines()
        return {line[2:].removeprefix("easybuild/easyconfigs/"): line[0] for line in lines}

    def text(self, path):
        branch = self.request["head"].removeprefix("me:")
        return git("show", f"{branch}:easybuild/easyconfigs/{path}", cwd=self.fork)


def _run_eb(words, folder, environment):
    from easybuild.main import main
    from easybuild.tools import github

    def post(body):
        Path(folder, "request").write_text(json.dumps(body))
        return 201, {"html_url": "pull/1"}

    def fetch_pr_data(*_, **__):
        label = json.loads(Path(folder, "request").read_text())["head"]
        return {"head": {"label": label, "repo": {"name": "easybuild-easyconfigs"}}}, None

    os.environ.clear()
    os.environ.update(environment, GIT_ALLOW_PROTOCOL="file", TMPDIR=str(folder))
    with Path(folder, "output").open("w") as output:
        os.dup2(output.fileno(), 1), os.dup2(output.fileno(), 2)
    api = mock.MagicMock()
    api().repos["easybuilders"]["easybuild-easyconfigs"].pulls.post = post
    stand_ins = {"fetch_github_token": lambda _: "token", "post_pr_labels": lambda *_: True}
    with mock.patch.multiple(github, RestClient=api, fetch_pr_data=fetch_pr_data, **stand_ins):
        main([*words, "--github-user=me", "--fetch"])  # with --fetch, eb needs no modules tool
