"""The command with which a maintainer goes on from a conflict."""

from __future__ import annotations

from ecgen.easyconfig.model import PatchSpec
from ecgen.jobs.bump.releases import Release
from ecgen.publish.handoff import shown
from ecgen.text import shell_command, slug
from ecgen.workspace.revision import Revision


def open_command(spec: PatchSpec, revision: Revision, release: Release) -> str:
    """The new easyconfig no longer lists the patch, so it goes by its path unless its name is enough."""
    path = next(revision.finder.copies(spec))
    locator = revision.workspace.locator
    is_in_reach = path.parent == revision.place.path.parent or locator.is_installed(path)
    folder = slug(f"mend-{revision.software.subject_of(path.name)}")[:60]
    words = ["ecgen", "patch", "open", shown(revision.place.path), folder]
    words += ["--patch", path.name if is_in_reach else shown(path)]
    if release.new is not release.new.whole_file:
        namesakes = [part for part in release.new.whole_file.parts if part.name == release.new.name]
        words += ["--extension", release.new.name + (f"/{release.new.version}" if len(namesakes) > 1 else "")]
    for option, source in (("--source", release.source), ("--old-source", release.old_source)):
        if source:
            words += [option, shown(source.path)]
    if locator.given is not None:
        words += ["--robot-paths", locator.given]
    return shell_command(words)
