"""A maintainer's verbs. Each turns into edits of values, and the draft keeps track of the values that result."""

from __future__ import annotations

from ecgen.easyconfig.verbs.dependencies import DependencyVerbs
from ecgen.easyconfig.verbs.exclusions import ExclusionVerbs
from ecgen.easyconfig.verbs.parameters import ParameterVerbs
from ecgen.easyconfig.verbs.patches import PatchVerbs
from ecgen.easyconfig.verbs.variables import VariableVerbs


class Draft(PatchVerbs, ExclusionVerbs, VariableVerbs, DependencyVerbs, ParameterVerbs):
    """The planned edits of an easyconfig, or of one extension or component. `rewrite` carries them out."""
