"""Environment variables of the build and of the tests."""

from __future__ import annotations

import re
from typing import Any

from ecgen.easyconfig.edits import Insert, Replace, Splice
from ecgen.easyconfig.runtest import ShellWord, assignment, spell
from ecgen.easyconfig.verbs.base import Verbs

_EXPORT_BEFORE = re.compile(r"(?:^|(?<=[\s;&(]))(?:export +)?$")
_SEPARATOR_AFTER = re.compile(r" *(?:&&|;|\n) *")


class VariableVerbs(Verbs):
    """Edits `custom_opts` for the step `build`, and the test command for the step `test`."""

    def set_variable(self, step: str, name: str, value: str) -> None:
        if step == "build":
            self._set_build_variable(name, value)
        else:
            self._set_test_variable(name, value)
        if self.now.environment(step).get(name) != value:
            raise self.now.refusal(f"has no place where {name} would reach the {step} step", "runtest")

    def remove_variable(self, step: str, name: str) -> None:
        """Every assignment of it, be it inline, exported or without effect."""
        if step == "build":
            for position, other in reversed(list(enumerate(self._build_variables()))):
                if other == name:
                    self._take_out(("custom_opts", position))
            return
        while word := self._assignment_of(name):
            self._cut(word)
        for parameter in ("pretestopts", "runtest"):
            text = self.now.values.get(parameter)
            if isinstance(text, str) and (export := re.search(rf"(?<=\bexport ){name}(?= *(?:&&|;))", text)):
                self._cut(ShellWord(parameter, export.start(), name))

    def sets_variable(self, step: str, name: str) -> bool:
        """Also without effect."""
        return name in self._build_variables() if step == "build" else self._assignment_of(name) is not None

    def _build_variables(self) -> list[str]:
        """The name that each of `custom_opts` sets."""
        options: list[Any] = self.now.whole("custom_opts", [])
        return [(assignment(str(option)) or ("", ""))[0] for option in options]

    def _set_build_variable(self, name: str, value: str) -> None:
        option, names = spell(name, value, "custom_opts"), self._build_variables()
        if name in names:
            self.apply(Replace(("custom_opts", names.index(name)), option))
        elif "custom_opts" in self.now.values:
            self.apply(Insert(("custom_opts", len(names)), option))
        else:
            self.apply(Insert(("custom_opts",), [option]))

    def _set_test_variable(self, name: str, value: str) -> None:
        command = self.now.test_command
        if word := command.settings.get(name):
            self.apply(Splice((word.parameter,), word.start, word.end, spell(name, value, word.parameter)))
        elif word := command.program:
            self.apply(Splice((word.parameter,), word.start, word.start, spell(name, value, word.parameter) + " "))
        else:
            export = f"export {spell(name, value, 'pretestopts')} && "
            is_set = "pretestopts" in self.now.values
            self.apply(Splice(("pretestopts",), 0, 0, export) if is_set else Insert(("pretestopts",), export))

    def _assignment_of(self, name: str) -> ShellWord | None:
        command = self.now.test_command
        words = [*command.settings.values(), *command.lost]
        return next((word for word in words if word.text.startswith(f"{name}=")), None)

    def _cut(self, word: ShellWord) -> None:
        text = self.now.get(word.parameter, "")
        start, end = _extent(text, word)
        if (text[:start] + text[end:]).strip():
            self.apply(Splice((word.parameter,), start, end, ""))
        else:
            self._take_out((word.parameter,))


def _extent(text: str, word: ShellWord) -> tuple[int, int]:
    """The characters that go with an assignment: a blank, or all of its command if it is alone there."""
    export = _EXPORT_BEFORE.search(text, 0, word.start)
    start = export.start() if export else word.start
    begins_command = not text[:start].strip(" ") or text[:start].rstrip(" ")[-1] in "&;(\n"
    separator = _SEPARATOR_AFTER.match(text, word.end)
    if begins_command and separator:
        return start, separator.end()
    if text[word.end : word.end + 1] == " ":
        return word.start, word.end + 1
    return word.start - text[: word.start].endswith(" "), word.end
