"""A patch that writes the version of its release into a file still applies to the next, and is wrong there."""

from __future__ import annotations

import re

from ecgen.patches.patch import Block, Hunk

_COMMENT = re.compile(r"\s*(#(?!\s*define)|//|/?\*|!)")


class Versions:
    """The old and the new version of a package."""

    def __init__(self, name: str, old: str, new: str) -> None:
        self.old = old
        self._new = new
        number = rf"{re.escape(old)}(?![0-9]|\.[0-9])"
        own = rf"(?:(?:{re.escape(name).replace('-', '.')}|fallback|package|project|pkg)_)?_*version_*"
        self._setting = re.compile(rf"""(?i)((?:^|[(,{{]|define)\s*['"]?{own}['"]?(?:\s*[=:]\s*|\s+)['"]?v?){number}""")
        self._mention = re.compile(
            rf"(?i)(?:version\w*['\"]?\s*[=:]?\s*|{re.escape(name)}[-_/]|\.so\.)['\"]?v?{number}"
        )

    def renewed(self, hunk: Hunk) -> Hunk:
        """With the new version wherever the hunk plainly sets the package's own."""
        written = {f"+{line}" for block in hunk.blocks for line in block.added if self._is_written(line, block)}
        return hunk._replace(lines=["+" + self._renewed(line[1:]) if line in written else line for line in hunk.lines])

    def is_mentioned(self, block: Block) -> bool:
        """Whether the block writes the old version in a way that only a person can judge."""
        return any(self._is_written(line, block) and self._mention.search(line) for line in block.added)

    def _renewed(self, line: str) -> str:
        if re.search(r"(?i)minimum|require|cmake_policy", line):
            return line
        return self._setting.sub(lambda found: found[1] + self._new, line)

    def _is_written(self, line: str, block: Block) -> bool:
        is_new = line.strip() not in map(str.strip, block.removed)
        return self.old in line and is_new and not _COMMENT.match(line)
