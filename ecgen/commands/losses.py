"""Refuses an edit that takes away what the rest of the easyconfig needs: a template, a variable or a patch."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ecgen.easyconfig import templates
from ecgen.easyconfig.entries import BOTH_LISTS, Dependency
from ecgen.easyconfig.expressions import parts_of
from ecgen.easyconfig.model import Easyconfig
from ecgen.easyconfig.parameter_names import is_helper
from ecgen.easyconfig.step_command import StepCommand, reads_variable
from ecgen.errors import EcgenError
from ecgen.patches.diff import Patch
from ecgen.patches.outline import parse_python
from ecgen.rules.inputs import AppliedSeries
from ecgen.text import listing
from ecgen.workspace.requirements import Environment
from ecgen.workspace.revision import Revision
from ecgen.workspace.series import read_series
from ecgen.workspace.sources import owner_of

# `def name`, `import name`, `from a import name, other` or `name = 1`, at the top level of a Python file.
_DEFINITION = re.compile(r"(?:def|class) (\w+)|(?:from \S+ )?import (?:[\w.]+ as )?([\w, ]+)|(\w+) = ")
_WAY_OUT = "Remove both, or first mend it with `ecgen patch open`"


def refuse_losses(revision: Revision, new: Easyconfig) -> None:
    """Refuse an edit that takes away what is still needed. `new` is the easyconfig, or part, as it was read back."""
    for cause in _find_losses(revision, revision.draft.original, new):
        raise EcgenError(f"the change is refused: {cause}", revision.destination.origin)


def _find_losses(revision: Revision, old: Easyconfig, new: Easyconfig) -> Iterator[str]:
    # What cannot be determined was not edited either.
    with suppress(EcgenError):
        yield from _lost_with_dependencies(revision, old.whole_file, new.whole_file)
    for step in ("test", "build"):
        with suppress(EcgenError):
            for before, after in zip(old.whole_commands(step), new.whole_commands(step)):
                yield from _lost_variables(before, after)
    if any(change.kind == "dropped-patch" for change in revision.changes):
        yield from _lost_with_patches(revision, old, new)


def _lost_variables(old: StepCommand, new: StepCommand) -> Iterator[str]:
    for name in sorted({word.name for word in old.assignments if word.name}):
        if not new.assignments_of(name) and old.reads_own_variable(name):
            for address in (address for address, text in new.texts.items() if reads_variable(text, name)):
                yield f"{address[0]} reads ${name}, which nothing would set any more"


def _lost_with_dependencies(revision: Revision, old: Easyconfig, new: Easyconfig) -> Iterator[str]:
    before, after = _all_dependencies(old), _all_dependencies(new)
    gone = sorted({entry.name for entry in before} - {entry.name for entry in after})
    if not gone:
        return
    unfilled = templates.of_dependencies(before).keys() - templates.of_dependencies(after).keys()
    for parameter, text in _texts_of(new):
        for template in templates.TEMPLATE.finditer(text):
            if templates.fill_in(template[0], dict.fromkeys(unfilled, "")) == "":
                yield f"{parameter} uses {template[0]}, which no dependency would fill in any more"
    for entry in new.dependencies("hiddendependencies"):
        if entry.name in gone:
            yield f"hiddendependencies lists {entry.name}, which must then be a dependency too"
    environment = Environment(new, revision.generation)
    for name in gone:
        suffix = name.replace("+", "plus").replace("-", "min").replace(".", "").upper()  # as EasyBuild spells it
        for variable in (f"EBROOT{suffix}", f"EBVERSION{suffix}"):
            readers = [parameter for parameter, text in _texts_of(new) if reads_variable(text, variable)]
            if readers and not environment.tool(name):
                yield f"{readers[0]} reads ${variable}, and no other dependency is known to load {name}"


def _all_dependencies(easyconfig: Easyconfig) -> list[Dependency]:
    """Return the dependencies, with those of `multi_deps` and the CUDA of a toolchain such as fosscuda."""
    listed = [entry for parameter in BOTH_LISTS for entry in easyconfig.dependencies(parameter)]
    listed += (Dependency(name, "0.0") for name in easyconfig.get("multi_deps", dict[str, object]()))
    if cuda := easyconfig.toolchain.cuda:
        listed.append(Dependency("CUDA", cuda))
    return [entry._replace(version=entry.version or "0.0") for entry in listed]


def _texts_of(easyconfig: Easyconfig) -> Iterator[tuple[str, str]]:
    """Yield each string that EasyBuild reads, with its parameter."""
    for parameter, value in easyconfig.values.items():
        if not is_helper(parameter):
            yield from ((parameter, part) for part in parts_of(value) if isinstance(part, str))


def _lost_with_patches(revision: Revision, old: Easyconfig, new: Easyconfig) -> Iterator[str]:
    series = {spec.name: patch for spec, patch in read_series(old, revision.finder)}
    kept = {name: patch for name, patch in series.items() if name in revision.patch_names}
    dropped = {name: patch for name, patch in series.items() if name not in kept}
    files = {name for patch in dropped.values() for name in _file_names(patch)}
    neighbours = {name: patch for name, patch in kept.items() if files & _file_names(patch)}
    if not neighbours:
        return
    names = listing(dropped)
    applied = _try_series(revision, new)
    for name, patch in neighbours.items():
        problem = applied and applied.results[name].problem
        if applied and problem and not applied.excuse(name) and not _failed_before(revision, old, name):
            yield f"{name} would not apply without {names}: {problem}. {_WAY_OUT}"
        for path, word in _borrowed_names(patch, list(dropped.values()), list(kept.values())):
            if not (applied and _is_bound(word, applied.series.source.read(path))):
                yield f"{name} uses {word} in {path}, which {names} brings. {_WAY_OUT}"
        if not applied and any(patch.builds_on(other) for other in dropped.values()):
            revision.warnings.append(f"{name} expects lines that {names} adds; --source tells whether it still applies")


def _file_names(patch: Patch) -> set[str]:
    """Return the names of its files without their folders, since two patches may start from different ones."""
    return {diff.likely_path.rpartition("/")[2] for diff in patch.files}


def _try_series(revision: Revision, easyconfig: Easyconfig) -> AppliedSeries | None:
    source = revision.workspace.sources.open(easyconfig, revision.finder, of_any_software=True)
    if source and owner_of(source, easyconfig.whole_file) is easyconfig and source.is_of_series(easyconfig.version):
        return AppliedSeries(easyconfig, revision.finder, source)
    return None


def _failed_before(revision: Revision, old: Easyconfig, name: str) -> bool:
    applied = _try_series(revision, old)
    return bool(applied and applied.results[name].problem)


def _borrowed_names(patch: Patch, dropped: Sequence[Patch], kept: Sequence[Patch]) -> Iterator[tuple[str, str]]:
    """Yield each Python file and name that the patch uses and only a dropped one defines. GNU patch would miss it."""
    for path in (diff.likely_path for diff in patch.files if diff.likely_path.endswith(".py")):
        used = {word for line in _lines([patch], path, "+") for word in re.findall(r"(?<![\w.])\w+(?=[.(\[,)])", line)}
        still_defined = _defined_names(_lines(dropped, path, "-")) | _defined_names(_lines(kept, path, "+"))
        yield from ((path, word) for word in sorted(used & _defined_names(_lines(dropped, path, "+")) - still_defined))


def _lines(patches: Sequence[Patch], path: str, sign: str) -> list[str]:
    hunks = (hunk for patch in patches for diff in patch.files if diff.likely_path == path for hunk in diff.hunks)
    return [line[1:].partition("#")[0] for hunk in hunks for line in hunk.lines if line[0] == sign]


def _defined_names(lines: Sequence[str]) -> set[str]:
    definitions = filter(None, map(_DEFINITION.match, lines))
    return {name for definition in definitions for name in re.findall(r"\w+", " ".join(definition.groups("")))}


def _is_bound(name: str, content: bytes | None) -> bool:
    from ecgen.patches.port.imports import bound_in  # the whole porter comes with it

    module = parse_python(content)
    return module is not None and name in bound_in(module)
