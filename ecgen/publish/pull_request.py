"""The files that a pull request needs, and the commands of eb that send them.

eb takes files, not a branch, and copies them over upstream's `develop`. It names an easyconfig after its content, puts
each patch beside the first easyconfig that lists it, and deletes what is given as `:FILE`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ecgen.easyconfig.arch import listed_patches, readings
from ecgen.easyconfig.entries import BOTH_LISTS, last_word
from ecgen.easyconfig.model import CHECKSUMS_JSON, Dependency, Easyconfig
from ecgen.easyconfig.robot import SYSTEM, RobotIndex
from ecgen.easyconfig.search_paths import EASYCONFIGS, Locator, PatchFinder, tree_of, usual_folder
from ecgen.errors import EcgenError, plain_errors
from ecgen.kb.knowledge import Knowledge
from ecgen.publish.commit import Published
from ecgen.publish.message import display_path, git_command
from ecgen.publish.repository import Repository, enclosing_checkout, repository_of
from ecgen.redaction import redact
from ecgen.text import listing, one_line, shell_command

_MAX_MESSAGE = 150  # characters
_LOCAL = "refs/heads/develop"
_OWN_MOVES = ("commit:", "commit (amend):", "cherry-pick:", "revert:")
_UPSTREAM_URL = re.compile(r"[/:]easybuilders/easybuild-easyconfigs(\.git)?/?$", re.IGNORECASE)
# eb pushes only to a fork that has upstream's name. A clone on the disk may have any.
_FORK_URL = re.compile(r"/easybuild-easyconfigs(\.git)?/?$|^file://|^[^:]*$")


class Edit(NamedTuple):
    """What one run has done."""

    files: Sequence[Path]  # written or deleted
    origins: Sequence[Path]  # the easyconfigs that it read
    subject: str


class HandOver(NamedTuple):
    """The commands to run next, and what they leave undone."""

    commands: list[str]
    warnings: list[str]


def hand_over(edit: Edit, published: Published | None, locator: Locator, knowledge: Knowledge) -> HandOver:
    """Return the commands for an edit that is on the disk, and for the rest of its branch if it was committed."""
    try:
        with plain_errors():
            return _PullRequest(edit, published, locator, knowledge).hand_over()
    except EcgenError as error:  # the edit itself stands
        return HandOver([], [f"there is no command to open a pull request: {error}"])


class _PullRequest:
    """The files to send and to delete. A `target` is the path of a file in upstream's repository."""

    def __init__(self, edit: Edit, published: Published | None, locator: Locator, knowledge: Knowledge) -> None:
        easyconfigs = [path for path in edit.files if path.suffix == ".eb"]
        self._upstream = _Upstream([*easyconfigs, *edit.origins], locator, knowledge)
        self._edit = edit
        self._published = published
        self._locator = locator
        self._sites = knowledge.sites
        self._changed = list(edit.files)
        self._subjects = [edit.subject]
        self._repository = repository_of(edit.files[0].parent) if published else None
        if published and self._repository:
            self._changed = sorted({*edit.files, *self._repository.changes(published.start, published.commit)})
            span = f"{published.start}..{published.commit}" if published.start else published.commit
            options = ("--reverse", "--no-merges", "--no-show-signature", "--format=%s")
            self._subjects = self._repository.run("log", *options, span, "--").splitlines()

    def hand_over(self) -> HandOver:
        self._check_shared_patches()
        merge, warnings = self._merge_develop_first()
        for easyconfig in self._easyconfigs.values():
            _, errors = listed_patches(easyconfig)
            warnings += (
                f"the commands may lack patches of {easyconfig.path.name}: {error.message}" for error in errors
            )
        if replaced := self._find_replaced_easyconfigs():
            warnings.append(f"upstream has {listing(replaced)} already, and a pull request would replace that file")
        unsendable = [path.name for target, path in self._files_to_send.items() if not self._can_send(target, path)]
        if unsendable:
            return self._send_branch(merge, warnings, unsendable)
        easyconfigs = sorted(easyconfig.path for easyconfig in self._easyconfigs.values())
        words = list(map(display_path, easyconfigs + sorted(self._files_to_send.values())))
        commands = [*merge, *self._new_pr_commands(words), self._update_pr_command(words)]
        if self._is_empty:
            warnings.append("upstream has these files as they are now, so there is no pull request to open")
        others = (path for path in self._changed if path.suffix != ".eb" and path.exists())
        if left_out := [path.name for path in others if path not in self._files_to_send.values()]:
            warnings.append(f"the eb commands leave out {listing(left_out)}, which no easyconfig in them lists")
        if earlier := [f":{target}" for target in self._deleted_upstream if target not in self._deleted_now]:
            warnings.append(
                f"if the open pull request does not delete it yet, give --update-pr {shell_command(earlier)}"
            )
        return HandOver(commands, warnings)

    # The commands

    def _new_pr_commands(self, words: Sequence[str]) -> list[str]:
        """eb refuses a pull request that changes nothing, and a message if all that it does is add easyconfigs."""
        if self._is_empty:
            return []
        words = [*words, *(f":{target}" for target in self._deleted_upstream)]
        if self._needs_message:
            words += ["--pr-commit-msg", self._message]
        return [shell_command(["eb", "--new-pr", *words])]

    def _update_pr_command(self, words: Sequence[str]) -> str:
        """eb stops at a deletion that the pull request has already, so only those of this run are given."""
        deletions = [f":{target}" for target in self._deleted_now]
        message = _as_message(self._edit.subject)
        return shell_command(["eb", "--update-pr", "PR_NUMBER", *words, *deletions, "--pr-commit-msg", message])

    def _send_branch(self, merge: list[str], warnings: list[str], unsendable: Sequence[str]) -> HandOver:
        """Hand over the branch itself, if it is in a fork and holds the pull request and nothing else."""
        cause = f"`eb --new-pr` cannot send {listing(unsendable)}"
        files = [*self._files_to_send.items(), *((target, file.path) for target, file in self._easyconfigs.items())]
        published, repository = self._published, self._repository
        if not (published and repository and self._fork_point and self._fork_point == published.start):
            return HandOver([], [*warnings, f"{cause}; for a pull request, commit the files on a branch of a fork"])
        committed = repository.contents(published.commit, [repository.root / target for target, _ in files])
        if missing := [path.name for target, path in files if repository.root / target not in committed]:
            return HandOver([], [*warnings, f"{cause}, and the branch lacks {listing(missing)}; commit that, and push"])
        push = git_command(repository.root, "push", "YOUR_FORK", published.branch)
        title = ["--pr-title", self._message] if self._needs_message else []
        command = shell_command(["eb", f"--new-pr-from-branch={published.branch}", *title])
        return HandOver([*merge, f"{push} && {command}"], [*warnings, f"{cause}, so the command pushes the branch"])

    def _merge_develop_first(self) -> HandOver:
        """Ask for a merge if eb would undo what upstream has done to the same files since the fork point."""
        develop, start = self._upstream.develop, self._fork_point
        if not develop or not start:
            return HandOver([], [])
        repository = develop.repository
        paths = [repository.root / target for target in (*self._easyconfigs, *self._files_to_send)]
        before, theirs = repository.blobs(start, paths), repository.blobs(develop.ref, paths)
        # Once an earlier round is merged, upstream has a state of the file that this branch had too.
        ours = repository.run("rev-list", "--objects", f"{start}..HEAD")
        names = [path.name for path, blob in theirs.items() if blob != before.get(path) and blob not in ours]
        if not names:
            return HandOver([], [])
        warning = f"{develop.name} has changes to {listing(names)} that eb would undo; merge it first"
        return HandOver([git_command(repository.root, "merge", develop.name)], [warning])

    @cached_property
    def _fork_point(self) -> str | None:
        """The last commit of upstream's that the checkout with the edit has."""
        develop = self._upstream.develop
        if not develop or not self._edit.files[0].is_relative_to(develop.repository.root):
            return None
        head = develop.repository.head()
        return (develop.repository.ask("merge-base", head, develop.ref) or None) if head else None

    @property
    def _needs_message(self) -> bool:
        return bool(self._existing_easyconfigs or self._deleted_upstream)

    @property
    def _message(self) -> str:
        whole = "; ".join(dict.fromkeys(self._subjects))
        if len(self._subjects) > 1 and len(whole) > _MAX_MESSAGE:
            whole = f"update {listing(sorted(target.name for target in self._easyconfigs))}"
        return _as_message(whole)

    @cached_property
    def _is_empty(self) -> bool:
        if not self._upstream.develop or self._deleted_upstream:
            return False
        contents = {target: easyconfig.text for target, easyconfig in self._easyconfigs.items()}
        contents |= {target: path.read_bytes() for target, path in self._files_to_send.items()}
        return contents == self._upstream.contents(contents)

    # Easyconfigs

    @cached_property
    def _easyconfigs(self) -> dict[Path, Easyconfig]:
        """The changed easyconfigs and their new dependencies, which eb adds only with --robot, less patches."""
        easyconfigs: dict[Path, Easyconfig] = {}
        pending = [Easyconfig.read(path) for path in self._changed if path.suffix == ".eb" and path.exists()]
        while pending:
            easyconfig = pending.pop(0)
            first = easyconfigs.setdefault(_target_of(easyconfig), easyconfig)
            if first is easyconfig:
                pending += self._new_dependencies(easyconfig)
            elif first.text != easyconfig.text:
                raise EcgenError(f"eb would give this file and {first.path.name} the same name", easyconfig.path)
        return easyconfigs

    def _new_dependencies(self, easyconfig: Easyconfig) -> list[Easyconfig]:
        """Read the dependencies that upstream lacks, and that lie in the folder or the tree of the easyconfig."""
        if not self._upstream.is_known:
            return []
        own_root = tree_of(easyconfig.path.parent, easyconfig.name) or easyconfig.path.parent
        paths: dict[Path, Path] = {}
        with suppress(EcgenError):  # `check` tells of what cannot be read
            generation = RobotIndex(easyconfig.toolchain, [own_root, *self._locator.robot_paths])
            for name, version, suffix, toolchain in _dependencies_of(easyconfig):
                path = generation.find(name, easyconfig.resolve(version or ""), easyconfig.resolve(suffix), toolchain)
                if path and path.is_relative_to(own_root):
                    paths[_target(name, path.name)] = path
        existing = self._upstream.existing_easyconfigs(dict.fromkeys(paths))
        return [Easyconfig.read(path) for target, path in paths.items() if target not in existing]

    @cached_property
    def _existing_easyconfigs(self) -> set[Path]:
        versions = {target: easyconfig.version for target, easyconfig in self._easyconfigs.items()}
        return self._upstream.existing_easyconfigs(versions)

    def _find_replaced_easyconfigs(self) -> list[str]:
        """Return the names that upstream has, of easyconfigs which this run made from a file of another name."""
        made = {path.name for path in self._edit.files} - {path.name for path in self._edit.origins}
        return sorted(target.name for target in self._existing_easyconfigs if target.name in made)

    # Patches and other files

    @cached_property
    def _listed_files(self) -> dict[Path, Path]:
        """The files that the easyconfigs need, where EasyBuild would find them here."""
        files: dict[Path, Path] = {}
        for easyconfig in self._easyconfigs.values():
            finder = PatchFinder.of(easyconfig, self._locator, [easyconfig.path.parent, *self._sites])
            for patch in listed_patches(easyconfig)[0]:
                if not patch.is_url and (path := next(finder.copies(patch), None)):
                    target = _target(patch.location or easyconfig.name, patch.name)
                    if target not in files or path in self._changed:
                        files[target] = path
            checksums = easyconfig.path.with_name(CHECKSUMS_JSON)
            if checksums.is_file() and (checksums in self._changed or not easyconfig.values.get("checksums")):
                files[_target(easyconfig.name, CHECKSUMS_JSON)] = checksums
        return files

    @cached_property
    def _files_to_send(self) -> dict[Path, Path]:
        """The listed files that changed, or that upstream does not have as they are."""
        known = [self._upstream.contents(self._listed_files)]
        if self._fork_point:
            known.append(self._upstream.committed(self._fork_point, self._listed_files))
        return {
            target: path
            for target, path in self._listed_files.items()
            if path in self._changed or path.read_bytes() not in [contents.get(target) for contents in known]
        }

    def _can_send(self, target: Path, path: Path) -> bool:
        """Whether eb takes the file for a patch, and puts it where it belongs."""
        content = path.read_bytes()
        if path.suffix == ".py" or not all(re.search(start, content) for start in (rb"(?m)^---\s", rb"(?m)^\+\+\+\s")):
            return False
        software = self._software_of_patches.get(path.name)
        return software is not None and _target(software, path.name) == target

    @cached_property
    def _software_of_patches(self) -> dict[str, str]:
        """For each patch, the software of the first easyconfig in the command that lists it."""
        last_first = sorted(self._easyconfigs.values(), key=lambda easyconfig: easyconfig.path, reverse=True)
        return {patch: easyconfig.name for easyconfig in last_first for patch in _patches_seen_by_eb(easyconfig)}

    def _check_shared_patches(self) -> None:
        """Refuse to change a patch whose old checksum would stay in other easyconfigs of upstream's."""
        for target, theirs in self._upstream.contents(self._files_to_send).items():
            ours = self._files_to_send[target].read_bytes()
            if ours != theirs and (users := self._other_users(target)):
                cause = f"upstream's {listing(users)} would fail with this version of the patch; give it a new name"
                raise EcgenError(cause, self._files_to_send[target])

    def _other_users(self, target: Path) -> list[str]:
        """Name the easyconfigs of upstream's that list a patch, and that the pull request leaves as they are."""
        replaced = {*self._easyconfigs, *self._targets_of_missing(self._changed)}
        others = self._upstream.easyconfigs_in(target.parent).items()
        return sorted(
            other.name for other, text in others if other not in replaced and _may_list_patch(text, target.name)
        )

    # Deletions

    @cached_property
    def _deleted_now(self) -> list[Path]:
        return self._unused_targets(self._targets_of_missing(self._edit.files))

    @cached_property
    def _deleted_upstream(self) -> list[Path]:
        """The files that are gone here, and that upstream has."""
        targets = self._targets_of_missing([*self._changed, *self._dropped_patches()])
        present = set(self._upstream.contents(targets))
        if self._existing_easyconfigs and not self._upstream.develop:
            # A checkout that is laid out as upstream is, and has its easyconfigs, may be newer than any release.
            present |= targets & self._targets_in_trunk(targets)
        return self._unused_targets(present)

    def _targets_in_trunk(self, targets: Iterable[Path]) -> set[Path]:
        if not (self._repository and self._published and self._published.start):
            return set()
        root = self._repository.root
        paths = self._repository.blobs(self._published.start, [root / target for target in targets])
        return {path.relative_to(root) for path in paths}

    def _dropped_patches(self) -> Iterator[Path]:
        """Yield the patches that were listed only at the fork point. One may have been deleted outside any branch."""
        if not self._fork_point:
            return
        for target, text in self._upstream.committed(self._fork_point, self._easyconfigs).items():
            path = self._easyconfigs[target].path
            with suppress(EcgenError):
                names = _patch_names(Easyconfig.parse(path, text)) - _patch_names(self._easyconfigs[target])
                yield from (path.parent / name for name in names if path.as_posix().endswith(target.as_posix()))

    def _targets_of_missing(self, paths: Iterable[Path]) -> set[Path]:
        """Return the targets of the files that are gone. In a folder of several software, a file's name decides."""
        targets = set()
        for path in (path for path in paths if not os.path.lexists(path)):
            names = [file.name for file in self._easyconfigs.values() if file.path.parent == path.parent]
            if tree_of(path.parent, path.parent.name):
                targets.add(_target(path.parent.name, path.name))
            elif names:
                software = max(names, key=lambda name: len(name) * path.name.startswith(f"{name}-"))
                targets.add(_target(software, path.name))
        return targets

    def _unused_targets(self, targets: set[Path]) -> list[Path]:
        """List the targets that no easyconfig will list once the pull request is merged."""
        targets = targets - set(self._listed_files) - set(self._easyconfigs)
        return sorted(target for target in targets if target.suffix == ".eb" or not self._other_users(target))


def _target(software: str, name: str) -> Path:
    return usual_folder(Path(), software) / name


def _target_of(easyconfig: Easyconfig) -> Path:
    with suppress(EcgenError):  # where the name cannot be worked out, the file is taken to have the right one
        if "%(" not in easyconfig.file_name:
            return _target(easyconfig.name, easyconfig.file_name)
    return _target(easyconfig.name, easyconfig.path.name)


def _patch_names(easyconfig: Easyconfig) -> set[str]:
    return {patch.name for patch in listed_patches(easyconfig)[0]}


def _patches_seen_by_eb(easyconfig: Easyconfig) -> set[str]:
    """Name the patches that eb can place on any machine. It reads the file for the architecture that it runs on."""
    by_arch = (listed_patches(reading)[0] for reading in readings(easyconfig))
    names = ({patch.name for patch in patches if patch.parameter.endswith("patches")} for patches in by_arch)
    return set.intersection(*names)


def _may_list_patch(text: bytes, patch: str) -> bool:
    """Whether the text of an easyconfig lists a patch, or may."""
    if last_word(patch).encode() not in text:
        return False
    try:
        patches, errors = listed_patches(Easyconfig.parse(Path(), text))
    except EcgenError:
        return True
    return bool(errors) or any(listed.name == patch for listed in patches)


def _dependencies_of(easyconfig: Easyconfig) -> Iterator[Dependency]:
    yield Dependency(*easyconfig.toolchain, "", SYSTEM)
    for reading in readings(easyconfig):
        for parameter in BOTH_LISTS:
            yield from reading.dependencies(parameter)


def _as_message(text: str) -> str:
    """Make text fit to be published. eb rejects the value of an option if it begins with a dash."""
    return one_line(redact(text)).lstrip("- ")


class _Develop(NamedTuple):
    """The copy of upstream's `develop` in a checkout."""

    repository: Repository
    ref: str  # or the id of a commit

    @property
    def name(self) -> str:
        return self.ref.split("/", 2)[-1]


class _Upstream:
    """What upstream's `develop` holds, by paths such as easybuild/easyconfigs/z/zlib/zlib-1.3.eb, with no network.

    A fork has a copy of that branch. The releases fill in what it is too old to have, and stand in where there is none.
    """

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
        self._walked_folders: set[Path] = set()
        self._once_had: set[Path] = set()  # all the files that `develop` has ever had in those folders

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

    def existing_easyconfigs(self, easyconfigs: Mapping[Path, str | None]) -> set[Path]:
        """Return those of the easyconfigs, each given with its version, that are not new to eb."""
        present = set(self.contents(easyconfigs))
        known = {path for path in easyconfigs.keys() - present if self._is_known_release(path, easyconfigs[path])}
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
        # A walk through the history is slow, so each answers for whole folders.
        if folders := {path.parent for path in paths} - self._walked_folders:
            options = ("--format=", "--name-only", "-z", "--no-renames", "--no-follow", "--no-show-signature")
            places = [repository.root / folder for folder in folders]
            names = repository.run("log", "--first-parent", "-m", *options, ref, paths=places)
            self._once_had.update(map(Path, names.split("\0")))
            self._walked_folders |= folders
        return paths - self._once_had


def _find_develop(repository: Repository) -> _Develop | None:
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
    return _Develop(repository, _before_own_commits(repository) if newest == _LOCAL else newest)


def _before_own_commits(repository: Repository) -> str:
    """Find the local `develop` as it last came from elsewhere. Its reflog tells a pull from the user's commit."""
    entries = repository.run("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", _LOCAL, "--")
    moves = (entry.partition(" ") for entry in entries.splitlines())
    return next((commit for commit, _, move in moves if not move.startswith(_OWN_MOVES)), _LOCAL)


def _is_later_state(repository: Repository, ref: str, other: str) -> bool:
    """Whether a branch is ahead of another by upstream's work, as after GitHub's "Sync fork", and not by the user's."""
    subject = repository.run("log", "-1", "--no-show-signature", "--format=%s", f"{other}..{ref}", "--")
    return subject.startswith("Merge pull request #") and not repository.run("rev-list", "-1", f"{ref}..{other}", "--")
