"""Environment variables of the build and of the tests."""

from __future__ import annotations

from ecgen.easyconfig.edits import Insert, Replace, Splice
from ecgen.easyconfig.shell import ShellWord, cut_word
from ecgen.easyconfig.step_command import StepCommand, spell
from ecgen.easyconfig.verbs.base import Verbs


class VariableVerbs(Verbs):
    """Edits the variables of the step `build` or `test`."""

    def set_variable(self, step: str, name: str, value: str) -> None:
        self._refuse_buried_assignment(self.now.command(step), name)
        if step == "build":
            self._set_build_variable(name, value)
        else:
            self._set_test_variable(name, value)
        if self.now.environment(step).get(name) != value:
            parameter = "buildcmd" if step == "build" else "runtest"
            raise self.now.refusal(f"has no place where {name} would reach the {step} step", parameter)

    def remove_variable(self, step: str, name: str) -> bool:
        """Take out every assignment of it, be it inline, exported or without effect. False if there is none."""
        for command in self.now.whole_commands(step):
            self._refuse_buried_assignment(command, name)
        if not any(word.name for _, word in self._assignments_of(step, name)):
            return False
        while assignments := self._assignments_of(step, name):
            self._cut(*assignments[0])
        return True

    def _assignments_of(self, step: str, name: str) -> list[tuple[StepCommand, ShellWord]]:
        return [(command, word) for command in self.now.whole_commands(step) for word in command.assignments_of(name)]

    def _refuse_buried_assignment(self, command: StepCommand, name: str) -> None:
        if word := command.find_buried_assignment(name):
            cause = f"{word.parameter} sets {name} within {word.text:.100}. Make this change by hand"
            raise self.now.refusal(cause, word.parameter)

    def _set_build_variable(self, name: str, value: str) -> None:
        """The easyblock puts its own value last, unless an item of `custom_opts` begins with the name."""
        option = spell(name, value, "custom_opts")
        command = self.now.command("build")
        words = command.assignments_of(name)
        kept = next((word for word in words if word.parameter == "custom_opts" and word.start == 0), None)
        if surplus := [word for word in words if word != kept]:
            self._cut(command, surplus[0])
            self._set_build_variable(name, value)
        elif kept:
            self._splice(command, Splice(kept.address, kept.start, kept.end, option))
        elif "custom_opts" in self.now.values:
            self.apply(Insert(("custom_opts", len(self.now.values["custom_opts"])), option))
        else:
            self.apply(Insert(("custom_opts",), [option]))

    def _set_test_variable(self, name: str, value: str) -> None:
        command = self.now.test_command
        if command.program is None and command.assignments_of(name) != [command.settings.get(name)]:
            self.remove_variable("test", name)  # any of them might override the new one
            command = self.now.test_command
        if word := command.settings.get(name):
            self.apply(Splice(word.address, word.start, word.end, spell(name, value, word.parameter)))
        elif word := command.program:
            self.apply(Splice(word.address, word.start, word.start, spell(name, value, word.parameter) + " "))
        else:
            export = f"export {spell(name, value, 'pretestopts')} && "
            is_set = "pretestopts" in self.now.values
            self.apply(Splice(("pretestopts",), 0, 0, export) if is_set else Insert(("pretestopts",), export))

    def _cut(self, command: StepCommand, word: ShellWord) -> None:
        self._splice(command, cut_word(word, command.commands, command.texts[word.address]))

    def _splice(self, command: StepCommand, edit: Splice) -> None:
        old = command.texts[edit.at]
        new = old[: edit.start] + edit.text + old[edit.end :]
        if not new.strip():
            self._take_out(edit.at)
        elif len(edit.at) > 1:
            self.apply(Replace(edit.at, new, is_alone=True))
        else:
            self.apply(edit)
