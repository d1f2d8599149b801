"""A copy of the tests, and a view of the installation, that a patch may change."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from pathlib import Path


def copy_tests(source: Path, tests: str, copy: Path, reports: str) -> None:
    """Tests write beside themselves, so theirs are real files. The other folders are links, for them to read."""
    copy.mkdir()
    for entry in source.absolute().iterdir():
        if entry.is_file():
            shutil.copyfile(entry, copy / entry.name)
        elif entry.name != tests and not entry.name.startswith("."):
            (copy / entry.name).symlink_to(entry)
    _copy_folder(source / tests, copy / tests, {"__pycache__", ".pytest_cache", reports}, set())


def _copy_folder(folder: Path, copy: Path, left_out: set[str], above: set[Path]) -> None:
    """Links are followed, or a test could write through one. The copy is writable where the source is not."""
    copy.mkdir()
    above = above | {folder.resolve()}
    for entry in folder.iterdir():
        if entry.name in left_out:
            continue
        if entry.is_file():
            shutil.copyfile(entry, copy / entry.name)
            (copy / entry.name).chmod(entry.stat().st_mode | 0o200)
        elif entry.is_dir() and entry.resolve() not in above:
            _copy_folder(entry, copy / entry.name, left_out, above)


def write_over(copy: Path, changes: Mapping[str, bytes | None]) -> None:
    """None removes a file. No folder on the way may be a link."""
    for path, content in changes.items():
        target = copy / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if content is None or target.is_symlink():
            target.unlink(missing_ok=True)
        if content is not None:
            target.write_bytes(content)


def overlay(site: Path, view: Path, changes: Mapping[str, bytes | None]) -> None:
    """Make `view` hold the packages that these changes touch: links to the installation, but for the changed files."""
    folders = {folder for path in changes for folder in Path(path).parents} - {Path()}
    for folder in sorted(folders):
        (view / folder).mkdir(parents=True)
        for entry in (site / folder).glob("*"):
            # The bytecode beside a changed file is that of the old one.
            if folder / entry.name not in folders and entry.name != "__pycache__":
                (view / folder / entry.name).symlink_to(entry)
    write_over(view, changes)
