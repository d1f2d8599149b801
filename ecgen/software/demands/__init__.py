"""What a source demands of its dependencies. It is read, and never run."""

from ecgen.software.demands.model import Demand, Need

__all__ = ["Demand", "Need"]
