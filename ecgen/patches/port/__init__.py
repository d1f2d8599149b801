"""Judges a patch on a new source, and refreshes it where it no longer fits."""

from ecgen.patches.port.porter import Judgement, Porter

__all__ = ["Judgement", "Porter"]
