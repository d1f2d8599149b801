"""All that is particular to one package, behind one class. Any other package gets that class's own answers."""

from __future__ import annotations

import re

from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError
from ecgen.software.base import Software
from ecgen.software.pytorch import PyTorch

KNOWN: Software = PyTorch()  # what the knowledge is about
_COPYING_EASYBLOCKS = ("Binary", "Conda", "PackedBinary", "Tarball")


def software_of(easyconfig: Easyconfig) -> Software:
    """One that is installed from a wheel or another binary has neither the source nor the tests."""
    if easyconfig.name == KNOWN.name and not easyconfig.is_bundle and not _is_prebuilt(easyconfig):
        return KNOWN
    return Software(easyconfig.name)


def _is_prebuilt(easyconfig: Easyconfig) -> bool:
    if easyconfig.get("easyblock", "") in _COPYING_EASYBLOCKS:
        return True
    try:
        main = next(iter(easyconfig.sources), "")
    except EcgenError:
        main = None
    # The name of a wheel often depends on the architecture, or on a template that only eb knows.
    if main is None:
        return re.search(rb"(?m)^[^#\n]*\.whl['\"]", easyconfig.text) is not None
    return main.endswith(".whl")
