"""The new version and toolchain, with the patches still under their old names."""

from __future__ import annotations

import ast
import re

from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.edits import Replace
from ecgen.easyconfig.model import Easyconfig, Part
from ecgen.easyconfig.parameter_names import is_helper
from ecgen.easyconfig.rewrite import rewrite
from ecgen.easyconfig.templates import SYSTEM
from ecgen.errors import EcgenError
from ecgen.software import software_of
from ecgen.target import Toolchain, parse_version
from ecgen.text import plain_name


def with_header(bumped: Easyconfig, version: str | None, toolchain: str | None) -> Easyconfig:
    """Return the whole new file. `bumped` is what gets the version: the easyconfig, or a part of it."""
    old = new = bumped.whole_file
    if version is not None:
        new = _with_version(bumped, _parse_version_of(bumped, version))
    if toolchain is not None:
        new = _with_toolchain(new, toolchain)
    if len(old.parts) != len(new.parts):
        raise old.refusal("the new version would change which extensions there are; make this by hand", "version")
    return new


def with_old_patch_names(old: Easyconfig, new: Easyconfig) -> Easyconfig:
    draft = Draft(new)
    for before, after in zip((old, *old.parts), (new, *new.parts)):
        with draft.within(after):
            draft.keep_patch_names(before)
    return apply_draft(draft)


def apply_draft(draft: Draft) -> Easyconfig:
    """Return the whole file with the edits of the draft."""
    whole = draft.original.whole_file
    return rewrite(whole, draft.edits) if draft.edits else whole


def _parse_version_of(bumped: Easyconfig, spelling: str) -> str:
    """Return the version that the user means. Most software may have one such as 1.1.1w or r2024-1."""
    if software_of(bumped).has_knowledge:
        return parse_version(spelling)
    version = re.sub(rf"(?i)^{re.escape(bumped.name)}[-/]", "", spelling.strip())
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,100}", version) or ".." in version:
        raise EcgenError(f"{spelling!r} is not a version such as {bumped.version or '2.1.2'}")
    if re.match("[vV][0-9]", version) and bumped.version[:1].isdigit():
        return version[1:]  # the name of a tag
    return version


def _with_version(bumped: Easyconfig, version: str) -> Easyconfig:
    whole = bumped.whole_file
    if version == bumped.version:
        return whole
    is_own_entry = isinstance(bumped, Part) and _plain_version(bumped) == whole.version
    if is_own_entry and _is_named_after(whole, bumped) and version.partition("+")[0] != whole.version:
        cause = f"{whole.name} {whole.version} would install {bumped.name} {version}"
        raise EcgenError(f"{cause}; without --extension, both get the new version in a new file", whole.path)
    if helper := _helper_with_version(bumped):
        new = rewrite(whole, [Replace((helper,), version, is_followed=True)])
        if bumped is whole:
            return _with_own_entries(whole, new)
        if new.file_name == whole.file_name:
            return new
    draft = Draft(bumped)
    draft.apply(Replace(("version",), version, is_alone=bumped is not whole))
    new = apply_draft(draft)
    return _with_own_entries(whole, new) if bumped is whole else new


def _with_own_entries(old: Easyconfig, new: Easyconfig) -> Easyconfig:
    """Give the new version to the entry that a bundle stands for, which may spell it as `2.9.1+cu128`."""
    written = [part for part in new.parts if _plain_version(part) == old.version]
    own = [part for part in written if _is_named_after(old, part)]
    has_followed = any(_plain_version(before) != _plain_version(after) for before, after in zip(old.parts, new.parts))
    if not own and not has_followed and "sources" not in new.values:
        own = written[-1:]  # a bundle's own software comes after what it needs
    draft = Draft(new)
    for part in own:
        with draft.within(part):
            draft.apply(Replace(("version",), new.version + part.version.removeprefix(old.version), is_alone=True))
    return apply_draft(draft)


def _plain_version(part: Part) -> str | None:
    version = part.values["version"]
    return version.partition("+")[0] if isinstance(version, str) else None


def _is_named_after(bundle: Easyconfig, part: Easyconfig) -> bool:
    """Whether the bundle has the name of the part, be it as PyYAML has that of yaml."""
    return plain_name(part.name).removeprefix("py") == plain_name(bundle.name).removeprefix("py")


def _helper_with_version(bumped: Easyconfig) -> str | None:
    """Return the variable that is given as the version, so that the URL or a folder can use it too."""
    if isinstance(bumped, Part):
        written = bumped.written_version
    else:
        written = getattr(bumped.statements_of("version")[-1], "value", None)
    return written.id if isinstance(written, ast.Name) and is_helper(written.id) else None


def _with_toolchain(easyconfig: Easyconfig, spelling: str) -> Easyconfig:
    draft, old = Draft(easyconfig), easyconfig.toolchain
    if spelling.strip().lower() in ("system", "system/system"):
        if old.name != "system":
            draft.apply(Replace(("toolchain",), SYSTEM))
    elif old.name == "system":
        draft.apply(Replace(("toolchain",), Toolchain.parse(spelling)._asdict()))
    else:
        for key, was, now in zip(Toolchain._fields, old, Toolchain.parse(spelling)):
            if was != now:
                draft.apply(Replace(("toolchain", key), now))
    return apply_draft(draft)
