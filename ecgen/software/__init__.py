"""All that is particular to one package, behind one class. Any other package gets that class's own answers."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.software.base import Software
from ecgen.software.pytorch import PyTorch

if TYPE_CHECKING:  # it is slow to import
    from ecgen.software.pytorch.tests import Tests as Tests

KNOWN = PyTorch()  # what the knowledge is about
_COPYING_EASYBLOCKS = ("Binary", "Conda", "PackedBinary", "Tarball")


def software_of(easyconfig: Easyconfig) -> Software:
    """Return what ecgen knows of the package. A prebuilt PyTorch has no source or tests, so it is like any other."""
    if easyconfig.name == KNOWN.name and not easyconfig.is_bundle and not _is_prebuilt(easyconfig):
        return KNOWN
    return Software(easyconfig.name)


def _is_prebuilt(easyconfig: Easyconfig) -> bool:
    if easyconfig.get("easyblock", "") in _COPYING_EASYBLOCKS:
        return True
    try:
        main_source = next(iter(easyconfig.sources), "")
    except EcgenError:
        main_source = None
    # The name of a wheel often depends on the architecture, or on a template that only eb knows.
    if main_source is None:
        return re.search(rb"(?m)^[^#\n]*\.whl['\"]", easyconfig.text) is not None
    return main_source.endswith(".whl")
