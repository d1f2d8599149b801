"""All that is particular to one package, behind one class. Any other package gets that class's own answers."""

from __future__ import annotations

from ecgen.easyconfig.model import Easyconfig
from ecgen.software.base import Software
from ecgen.software.pytorch import PyTorch

KNOWN: Software = PyTorch()  # what the knowledge is about


def software_of(easyconfig: Easyconfig) -> Software:
    """A bundle of the same name installs wheels, so it has neither the source nor the tests."""
    if easyconfig.name == KNOWN.name and not easyconfig.is_bundle:
        return KNOWN
    return Software(easyconfig.name)
