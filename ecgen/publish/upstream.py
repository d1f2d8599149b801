"""What upstream's `develop` holds, as far as that can be told without the network.

eb copies the files of a pull request over that branch. A fork has a copy of it. The releases fill in what
that copy is too old to have, and stand in where there is none.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ecgen.easyconfig.search_paths import EASYCONFIGS, Locator
from ecgen.kb.knowledge import Knowledge
from ecgen.publish.repository import Repository, enclosing_checkout, repository_of

_LOCAL = "refs/heads/develop"
_OWN_MOVES = ("commit:", "commit (amend):", "cherry-pick:", "revert:")
_UPSTREAM_URL = re.compile(r"[/:]easybuilders/easybuild-easyconfigs(\.git)?/?$", re.IGNORECASE)
# eb pushes only to a fork that has upstream's name. A clone on the disk may have any.
_FORK_URL = re.compile(r"/easybuild-easyconfigs(\.git)?/?$|^file://|^[^:]*$")


class Develop(NamedTuple):
    """The copy of upstream's `develop` in a checkout."""

    repository: Repository
    ref: str  # or the id of a commit

    @property
    def name(self) -> str:
        return self.ref.split("/", 2)[-1]


class Upstream:
    """Answers for paths as upstream has them, such as easybuild/easyconfigs/z/zlib/zlib-1.3.eb."""

    def __init__(self, own_files: Sequence[Path], locator: Locator, knowledge: Knowledge) -> None:
        """`own_files` are the easyconfigs that were written, and then those that were read."""
        self._knowledge = knowledge
        own_files = [path for path in own_files if not locator.is_installed(path)]
        roots = filter(None, dict.fromkeys(enclosing_checkout(path.parent) for path in own_files))
        repositories = filter(None, map(repository_of, roots))
        self.develop = next(filter(None, map(_find_develop, repositories)), None)
        # A clone of upstream on the robot path is known by its template. It may be newer than the installation.
        copies = [
            tree
            for tree in map(Path.resolve, locator.robot_paths)
            if locator.is_installed(tree / "any.eb")
            or ((tree / "TEMPLATE.eb").is_file() and not any(path.is_relative_to(tree) for path in own_files))
        ]
        self._trees = list(dict.fromkeys([*copies, *locator.installed]))

    @property
    def is_known(self) -> bool:
        """Whether there is anything to go by for any software."""
        return bool(self.develop or self._trees)

    def contents(self, paths: Iterable[Path]) -> dict[Path, bytes]:
        """Return the bytes of those of the files that upstream has."""
        paths = list(paths)
        contents = self.committed(self.develop.ref, paths) if self.develop else {}
        released = {path: copy for path in paths if path not in contents and (copy := self._released_copy(path))}
        return contents | {path: released[path].read_bytes() for path in self._not_archived(set(released))}

    def committed(self, commit: str, paths: Iterable[Path]) -> dict[Path, bytes]:
        """Return the bytes of the files in a commit of the checkout that has `develop`."""
        assert self.develop
        repository = self.develop.repository
        contents = repository.contents(commit, [repository.root / path for path in paths])
        return {path.relative_to(repository.root): content for path, content in contents.items()}

    def easyconfigs_in(self, folder: Path) -> dict[Path, bytes]:
        """Return the bytes of each easyconfig that upstream has in a folder."""
        names = {path.name for tree in self._trees for path in (tree / folder.relative_to(EASYCONFIGS)).glob("*.eb")}
        if self.develop:
            repository, ref = self.develop
            names |= {path.name for path in repository.blobs(ref, [repository.root / folder]) if path.suffix == ".eb"}
        return self.contents(folder / name for name in names)

    def existing_easyconfigs(self, easyconfigs: dict[Path, str | None]) -> set[Path]:
        """Return those of the easyconfigs, each given with its version, that are not new to eb."""
        present = set(self.contents(easyconfigs))
        known = {
            path
            for path, version in easyconfigs.items()
            if path not in present and self._is_known_release(path, version)
        }
        return present | self._not_archived(known)

    def _released_copy(self, path: Path) -> Path | None:
        copies = (tree / path.relative_to(EASYCONFIGS) for tree in self._trees)
        return next((copy for copy in copies if copy.is_file()), None)

    def _is_known_release(self, path: Path, version: str | None) -> bool:
        observations = self._knowledge.observed(version).easyconfigs
        return any(observation.release and observation.file == path.name for observation in observations)

    def _not_archived(self, paths: set[Path]) -> set[Path]:
        """Keep the released files that are newer than the copy of `develop`. It once had the others."""
        if not self.develop or not paths:
            return paths
        repository, ref = self.develop
        options = ("--format=", "--name-only", "-z", "--no-renames", "--no-follow", "--no-show-signature")
        names = repository.run("log", *options, ref, paths=[repository.root / path for path in paths])
        return paths - set(map(Path, names.split("\0")))


def _find_develop(repository: Repository) -> Develop | None:
    """Pick upstream's `develop` if it is a remote, else a fork's, else the local one. A site's repository has none."""
    settings = repository.ask("config", "--get-regexp", r"^remote\..*\.url$").splitlines()
    urls = {key[len("remote.") : -len(".url")]: url for key, _, url in (line.partition(" ") for line in settings)}
    remotes = [remote for remote, url in urls.items() if _FORK_URL.search(url)]
    if urls and not remotes:
        return None
    remotes.sort(key=lambda remote: (not _UPSTREAM_URL.search(urls[remote]), remote != "upstream", remote != "origin"))
    refs = [*(f"refs/remotes/{remote}/develop" for remote in remotes), _LOCAL]
    refs = [ref for ref in refs if repository.find(f"{ref}:{EASYCONFIGS}")]
    if not refs:
        return None
    newest = refs[0]
    for ref in refs[1:]:
        if _is_later_state(repository, ref, newest):
            newest = ref
    return Develop(repository, _before_own_commits(repository) if newest == _LOCAL else newest)


def _before_own_commits(repository: Repository) -> str:
    """Find the local `develop` as it last came from elsewhere. Its reflog tells a pull from the user's commit."""
    entries = repository.run("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", _LOCAL, "--")
    moves = (entry.partition(" ") for entry in entries.splitlines())
    return next((commit for commit, _, move in moves if not move.startswith(_OWN_MOVES)), _LOCAL)


def _is_later_state(repository: Repository, ref: str, other: str) -> bool:
    """Whether a branch is ahead of another by upstream's work, as after GitHub's "Sync fork", and not by the user's."""
    subject = repository.run("log", "-1", "--no-show-signature", "--format=%s", f"{other}..{ref}", "--")
    return subject.startswith("Merge pull request #") and not repository.run("rev-list", "-1", f"{ref}..{other}", "--")
