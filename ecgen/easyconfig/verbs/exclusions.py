"""The suites in `excluded_tests`."""

from __future__ import annotations

from collections.abc import Sequence

from ecgen.easyconfig.edits import Insert, Remove, RenameKey, Replace, Split
from ecgen.easyconfig.verbs.base import Verbs


class ExclusionVerbs(Verbs):
    """Edits `excluded_tests`."""

    def exclude(self, suite: str, arch: str, comment: tuple[str, ...]) -> None:
        self._create("excluded_tests", {})
        if arch not in self.now.exclusions:
            self.apply(Insert(("excluded_tests", arch), []))
        self.apply(Insert(("excluded_tests", arch, len(self.now.exclusions[arch])), suite, comment))

    def remove_exclusion(self, suite: str, arch: str) -> None:
        """Every mention of the suite under that key, also where one string names several."""
        names = self.now.exclusions.get(arch, [])
        for position, name in reversed(list(enumerate(names))):
            others = [word for word in name.split() if word != suite]
            if not others and suite in name:
                self._take_out(("excluded_tests", arch, position))
            elif others != name.split():
                self.apply(Replace(("excluded_tests", arch, position), " ".join(others), is_alone=True))

    def replace_exclusion(self, arch: str, old: str, new: Sequence[str]) -> None:
        """Put other names, or none, in place of the last mention of `old`. Its comments stay."""
        names = self.now.exclusions[arch]
        at = ("excluded_tests", arch)
        position = len(names) - 1 - names[::-1].index(old)
        self.apply(Replace((*at, position), new[0]) if new else Remove((*at, position)))
        self.apply(*(Insert((*at, position + offset), name) for offset, name in enumerate(new) if offset))

    def split_exclusion(self, arch: str, joined: str, pieces: Sequence[str]) -> None:
        self.apply(Split(("excluded_tests", arch, self.now.exclusions[arch].index(joined)), tuple(pieces)))

    def move_exclusions(self, old: str, new: str) -> None:
        """From one architecture key to another."""
        if new not in self.now.exclusions:
            self.apply(RenameKey(("excluded_tests", old), new))
            return
        for suite in self.now.exclusions[old]:
            self.exclude(suite, new, ())
        self.apply(Remove(("excluded_tests", old)))
