"""Edits to try on any easyconfig, with EasyBuild's own parser as the judge of the result."""

from __future__ import annotations

import copy
import random
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ecgen.easyconfig.draft import Draft
from ecgen.easyconfig.model import Dependency, Easyconfig
from ecgen.easyconfig.parameter_names import by_first_names
from ecgen.easyconfig.rewrite import rewrite
from ecgen.errors import EcgenError
from tests.support import EASYCONFIGS, parsed, style_errors

PATCH, CHECKSUM = "example-1.0_fix-a-problem-with-a-long-name.patch", "5e" * 32
DEPENDENCY = Dependency("example", "1.0")
PARAMETERS = {
    "max_failed_tests": 3,
    "configopts": "-DEXAMPLE='a \"b\"' " * 12,
    "postinstallcmds": ["rm -r %(installdir)s/example && " * 5 + "true", "true"],
    "modextravars": {"EXAMPLE": "1"},
    "osdependencies": [("example-dev", "example-devel")],
    "toolchainopts": {"pic": True},
    "an_option_of_one_easyblock": None,
}
_KEPT = ("name", "version", "versionsuffix", "toolchain", "dependencies", "builddependencies", "patches", "checksums")
_KEPT += ("easyblock", "sources", "data_sources", "crates")
Values = dict[str, Any]


class Trial(NamedTuple):
    """An edit, what it does to the values that EasyBuild reads, and the edit that undoes it."""

    name: str
    do: Callable[[Draft], None]
    expect: Callable[[Values], None]
    undo: Callable[[Draft], None] | None = None


def all_easyconfigs() -> list[Path]:
    return sorted(path for path in EASYCONFIGS.glob("*/*/*.eb") if "__archive__" not in path.parts)


def verdicts(path: Path) -> dict[str, str]:
    """For each trial one of right, refused, restyled, wrong and (if undoing it gives other bytes) inexact."""
    old, values, dice = Easyconfig.read(path), parsed(path), random.Random(path.name)
    found: dict[str, str] = {}
    for trials in (list(_additions(old, values, dice)), list(_changes(values, dice))):
        # All at once is quicker, and most files pass that.
        if _verdict(old, values, trials) == "right":
            found |= {trial.name: "right" for trial in trials}
        else:
            found |= {trial.name: _verdict(old, values, [trial]) for trial in trials}
    if old.parts:
        part = dice.choice([part for part in old.parts if part.sources] or old.parts)
        found["add --patch --extension"] = _verdict(part, values, [_extension_trial(part, dice)])
    return found


def _verdict(old: Easyconfig, values: Values, trials: list[Trial]) -> str:
    try:
        new = _edited(old, [trial.do for trial in trials])
        undone = _edited(new, [trial.undo for trial in trials]) if trials and trials[0].undo else old
    except EcgenError:
        return "refused"
    expected = copy.deepcopy(_parameters(values))
    for trial in trials:
        trial.expect(expected)
    if _plain(parsed(new.text)) != _plain(expected):
        return "wrong"
    if undone.text != old.text:
        return "inexact" if _plain(parsed(undone.text)) == _plain(values) else "wrong"
    errors = set(style_errors(new.text))
    return "restyled" if errors and errors - set(style_errors(old.text)) else "right"


def _edited(old: Easyconfig, verbs: list[Any]) -> Easyconfig:
    draft = Draft(old)
    for verb in verbs:
        verb(draft)
    return rewrite(old, draft.edits)


def _parameters(values: Values) -> Values:
    return {name: value for name, value in values.items() if not name.startswith(("local_", "_")) and len(name) > 1}


def _plain(values: Values) -> Values:
    """Without what means nothing to EasyBuild, and with each new thing in one spelling and place."""
    plain = {name: value for name, value in _parameters(values).items() if value != [] and not callable(value)}
    if checksums := plain.pop("checksums", None):
        plain["checksums"] = [CHECKSUM if entry == {PATCH: CHECKSUM} else entry for entry in checksums]
    if not any(plain.get("checksums", ())):
        plain.pop("checksums", None)
    for name in {"dependencies", "builddependencies"} & set(plain):
        plain[name] = sorted(plain[name], key=lambda entry: entry[0] == DEPENDENCY.name)
    for name in {"exts_list", "components"} & set(plain):
        plain[name] = [_plain_entry(entry) for entry in plain[name]]
    return plain


def _plain_entry(entry: Any) -> Any:
    if isinstance(entry, str) or len(entry) < 2:
        return entry
    return (*entry[:2], _plain(entry[2]) if len(entry) > 2 else {})


@cache
def _is_bundle(easyblock: str | None, name: str) -> bool:
    from easybuild.easyblocks.generic.bundle import Bundle
    from easybuild.framework.easyconfig.easyconfig import get_easyblock_class

    found = get_easyblock_class(easyblock, name=name, error_on_failed_import=False, error_on_missing_easyblock=False)
    return isinstance(found, type) and issubclass(found, Bundle)


def _sources(values: Values) -> int:
    return sum(len(values.get(name, ())) for name in ("sources", "data_sources", "crates"))


def _insert_patch(values: Values, sources: int, position: int, is_in_json: bool) -> None:
    patches = list(values.get("patches", ()))
    checksums = list(values.get("checksums") or [None] * (sources + len(patches)))
    patches.insert(position, PATCH)
    checksums.insert(sources + position, CHECKSUM)
    values.update(patches=patches, checksums=[] if is_in_json and not values.get("checksums") else checksums)


def _additions(old: Easyconfig, values: Values, dice: random.Random) -> Iterator[Trial]:
    if _is_bundle(values.get("easyblock"), "" if "easyblock" in values else values["name"]):
        assert old.is_bundle, old.path
    else:
        position, is_in_json = dice.randint(0, len(values.get("patches", ()))), old.json_checksums is not None
        yield Trial(
            "add --patch",
            lambda draft: draft.add_patch(PATCH, CHECKSUM, position),
            lambda new: _insert_patch(new, _sources(new), position, is_in_json),
            lambda draft: draft.remove_patch(PATCH),
        )
    listing = dice.choice(["dependencies", "builddependencies"])
    yield Trial(
        "add --dependency",
        lambda draft: draft.set_dependency(DEPENDENCY, listing),
        lambda new: new.update({listing: [*new.get(listing, ()), DEPENDENCY[:2]]}),
        lambda draft: draft.remove_dependency(DEPENDENCY.name, listing),
    )
    parameter = dice.choice([name for name in PARAMETERS if name not in by_first_names(values)])
    yield Trial(
        "add --parameter",
        lambda draft: draft.set_parameter(parameter, PARAMETERS[parameter]),
        lambda new: new.update({parameter: PARAMETERS[parameter]}),
        lambda draft: draft.remove_parameter(parameter),
    )


def _extension_trial(part: Any, dice: random.Random) -> Trial:
    listing, at = part.address
    place = dice.random()

    def expect(values: Values) -> None:
        name, version, options = (*values[listing][at], {})[:3]
        is_extension = listing == "exts_list"
        merged = values.get("exts_default_options" if is_extension else "default_component_specs", {}) | options
        sources = 1 if is_extension else _sources(merged)
        _insert_patch(merged, sources, round(place * len(merged.get("patches", ()))), part.json_checksums is not None)
        values[listing][at] = (name, version, options | {key: merged[key] for key in ("patches", "checksums")})

    return Trial(
        "add --patch --extension",
        lambda draft: draft.add_patch(PATCH, CHECKSUM, round(place * len(draft.now.patches))),
        expect,
        lambda draft: draft.remove_patch(PATCH),
    )


def _changes(values: Values, dice: random.Random) -> Iterator[Trial]:
    """Changes and removals of what upstream wrote."""
    if patches := values.get("patches"):
        position = dice.randrange(len(patches))

        def remove_patch(new: Values) -> None:
            del new["patches"][position]
            if new.get("checksums"):
                del new["checksums"][_sources(new) + position]

        yield Trial("remove --patch", lambda draft: draft.remove_patch(draft.now.patches[position].name), remove_patch)

    entries = [(name, entry) for name in ("dependencies", "builddependencies") for entry in values.get(name, ())]
    if entries:
        listing, (gone, *_) = dice.choice(entries)
        yield Trial(
            "remove --dependency",
            lambda draft: draft.remove_dependency(gone, listing),
            lambda new: new.update({listing: [entry for entry in new[listing] if entry[0] != gone]}),
        )
        if others := [(name, entry[0]) for name, entry in entries if entry[0] != gone]:
            yield _version_trial(*dice.choice(others))

    removed, changed = dice.sample([name for name in _parameters(values) if name not in _KEPT], 2)
    value = _changed(values[changed])
    yield Trial("remove --parameter", lambda draft: draft.remove_parameter(removed), lambda new: new.pop(removed))
    yield Trial(
        "add --parameter that is set",
        lambda draft: draft.set_parameter(changed, value),
        lambda new: new.update({changed: value}),
    )


def _version_trial(listing: str, name: str) -> Trial:
    def do(draft: Draft) -> None:
        old = next(dependency for dependency in draft.now.dependencies(listing) if dependency.name == name)
        draft.set_dependency(old._replace(version="9.9.9"), listing)

    def expect(values: Values) -> None:
        values[listing] = [(name, "9.9.9", *entry[2:]) if entry[0] == name else entry for entry in values[listing]]

    return Trial("add --dependency that is there", do, expect)


def _changed(value: object) -> object:
    if isinstance(value, str):
        return f"{value} and more"
    if isinstance(value, list):
        return [*value[1:], "example"]
    if isinstance(value, dict) and "files" in value:
        return {key: _changed(paths) for key, paths in value.items()}
    if isinstance(value, dict):
        return {"example": [1, 2], **dict(list(value.items())[1:])}
    return 1.5
