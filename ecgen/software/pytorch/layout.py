"""What a source of PyTorch looks like, also one without its submodules or from a binary package."""

from __future__ import annotations

import re

from ecgen.errors import EcgenError
from ecgen.patches.source import Layout, Source


class PyTorchLayout(Layout):
    """The layout of PyTorch's releases."""

    top_folders = ("test", "torch")

    def validate(self, source: Source) -> None:
        if not source.has_folder("test") and not source.has_folder("torch"):
            raise EcgenError("is not a PyTorch source: it has neither test/ nor torch/", source.path)

    def version_of(self, source: Source) -> str | None:
        if built := re.search(rb"__version__ = ['\"]([0-9]+\.[0-9]+\.[0-9]+)", source.read("torch/version.py") or b""):
            return built[1].decode()
        # In a release, version.txt may name the first of its series (2.0.0a0 in 2.0.1), so that gives `2.0`.
        stated = re.match(rb"[0-9]+\.[0-9]+(\.[0-9]+(?![0-9a]))?", source.read("version.txt") or b"")
        return stated[0].decode() if stated else None

    def lacks_part(self, source: Source, path: str) -> bool:
        parts = path.split("/")
        if parts[0] == "third_party" and len(parts) > 2:
            return not source.has_folder("/".join(parts[:2]))
        if source.is_file("setup.py"):
            return False
        # What a binary package holds: the tests, and the Python files of some other folders.
        return not source.has_folder(parts[0]) or not (parts[0] == "test" or path.endswith(".py"))

    def is_vendored(self, path: str) -> bool:
        return "/third_party/" in f"/{path}" and not path.endswith("/makefiles/version.mk")  # NCCL's is read

    def neighbourhood(self, path: str) -> str:
        return "torch/testing" if path.startswith("torch/testing/") else super().neighbourhood(path)
