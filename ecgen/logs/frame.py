"""Takes EasyBuild's frame off the lines of a failed step."""

from __future__ import annotations

import re

from ecgen.logs.model import Line

_RECORD = re.compile(r"== \d{4}-\d\d-\d\d [\d:,]{8,12} \S{1,80} (?P<level>[A-Z]{4,10}) ?(?P<text>.*)")
_ERROR = re.compile(r"EasyBuild (?:crashed with|encountered) an \w+(?: \(at [^)]{1,300}\))? ?: (.*)")
_REPEAT = re.compile(r"build failed \(first 300|(?:Build|Installation) of \S+ failed")
_TRAILER = re.compile(r" ?\(at \S{1,300} in \w{1,80}\)$")


class Frame:
    """What EasyBuild's records say of the step that failed."""

    def __init__(self, lines: list[Line]) -> None:
        self.output: list[Line] = []
        self.message: list[Line] = []
        self.command: str | None = None
        self.extension: str | None = None
        body = self.output
        for line in lines:
            if record := _RECORD.match(line.text):
                body = self._read_record(line.number, record["text"])
            elif line.text.startswith("Callstack:"):
                body = []
            elif not line.text.startswith("Output (stdout"):
                body.append(Line(line.number, _TRAILER.sub("", line.text)))

    def _read_record(self, number: int, text: str) -> list[Line]:
        """Give the list that the lines below the record belong in."""
        if extension := re.match(r"(?:installing extension|Installing component) (\S+)", text):
            self.extension = extension[1]
        if command := re.match(r"shell command '(.*)' failed", text):
            self.command = command[1]
        if "command FAILED" in text:
            self.output = []
            return self.output
        error = _ERROR.match(text)
        if not error or _REPEAT.match(error[1]):
            return []
        self.message = [Line(number, _TRAILER.sub("", error[1]))]
        if command := re.match(r'cmd "(.*?)(?:" exited with exit code|$)', error[1]):
            self.command, self.output = command[1].strip(), []
            return self.output
        return self.message
