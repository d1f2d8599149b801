"""Keeps EasyBuild's PyTorch easyconfigs building.

The command line is the interface. Of the Python names, only ``__version__`` is public.
"""

__version__ = "0.1.0"
__all__ = ["__version__"]
