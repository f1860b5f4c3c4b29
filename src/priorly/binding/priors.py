"""What a prior tells of its unknowns before any data."""

import math
from collections.abc import Sequence

from priorly.algebra.ranges import range_of
from priorly.binding.declared import Declared
from priorly.errors import ModelError
from priorly.model.conditions import is_whole
from priorly.model.graph import Parameter, ranges_in
from priorly.model.laws import Law, PointMass
from priorly.model.ordered import Ordered
from priorly.model.vector_laws import Dirichlet, VectorLaw
from priorly.tables.rows import Rows
from priorly.tables.symbols import Level

_LARGEST_WHOLE = 9e15


def declare_parameters(keys: Sequence[str], law: Law, level: Level | None, rows: Rows, scope: Declared) -> None:
    """`keys` name the parts of the law."""
    ranges = ranges_in(scope.parameters, rows)
    for at, key in enumerate(keys):
        lower, upper = law.part_bounds(at) if isinstance(law, VectorLaw) else law.bounds()
        ends = range_of(lower, ranges)[0], range_of(upper, ranges)[1]
        whole = law.discrete or (isinstance(law, PointMass) and is_whole(law.value, rows, scope.parameters))
        if whole and _LARGEST_WHOLE < max(ends[0], -ends[1]) < math.inf:
            raise ModelError(
                f"{key} is a whole number beyond {_LARGEST_WHOLE:.0e}, so its last digits are lost. Rescale it."
            )
        scope.parameters[key] = Parameter(level.plate if level else None, ends, whole)
    if isinstance(law, Dirichlet | Ordered):
        (scope.simplices if isinstance(law, Dirichlet) else scope.ascending).append(list(keys))
