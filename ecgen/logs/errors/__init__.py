"""Reads error messages: which line is the error, where the fault lies, and what to do. All functions are pure.

Each tool has a module with its messages, and `readers` lists them.
"""

from ecgen.logs.errors.first import BuildError, first_error
from ecgen.logs.errors.message import Explanation
from ecgen.logs.errors.places import explain_place
from ecgen.logs.errors.readers import explain
from ecgen.logs.errors.signatures import is_telling, signature, subjects

__all__ = [
    "BuildError",
    "Explanation",
    "explain",
    "explain_place",
    "first_error",
    "is_telling",
    "signature",
    "subjects",
]
