"""The log of prior × likelihood as a function of all the unknowns, in their own units, for samplers of the user's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from priorly.elimination.collapse import Collapsed
from priorly.errors import QuestionError
from priorly.model.graph import Unknown
from priorly.model.vector_laws import SUM_TOLERANCE
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.posterior.posterior import Posterior
from priorly.wording import listing


class JointDensity:
    """Nothing is integrated out. An unknown has the shape that it has in one of a fit's draws."""

    def __init__(self, posterior: Posterior, simplices: Sequence[Sequence[str]]) -> None:
        model, self._simplices = posterior.model, simplices
        factors = [factor for factor in model.factors if not (factor.observed and posterior.is_prior)]
        self._collapsed = Collapsed(factors, model.parameters, list(model.parameters))
        self._parts: dict[str, list[str]] = {}
        """For each name that the user gives, the unknowns in it."""
        self._single: set[str] = set()
        declared = model.unknown_names()
        for quantity in model.quantities:
            own = quantity.expr.name if isinstance(quantity.expr, Unknown) else ""
            if own and quantity.name in declared and own not in self._parts.get(quantity.name, ()):
                self._parts.setdefault(quantity.name, []).append(own)
                self._single.update([quantity.name] * (quantity.level is None and not quantity.part))
        if hidden := set(self._collapsed.staying).difference(*self._parts.values()):
            raise QuestionError(
                f"The model holds {listing(sorted(hidden))} in another form than it reports, so it has no log density "
                "to call. Write the unknown with a distribution of plain numbers."
            )
        self._sizes = {name: sum(model.parameters[own].size for own in parts) for name, parts in self._parts.items()}

    @quiet
    def __call__(self, given: Mapping[str, ArrayLike] | ArrayLike) -> float | Floats:
        try:
            arrays = self._by_name(given)
            shape = np.broadcast_shapes(*(own.shape[:-1] for own in arrays.values()))
        except (TypeError, ValueError):
            raise QuestionError(f"Give numbers, or arrays of points of one shape, for {self._wanted}.") from None
        parameters, values = self._collapsed.parameters, dict[str, Floats]()
        for name, parts in self._parts.items():
            flat = np.broadcast_to(arrays[name], (*shape, self._sizes[name])).reshape(-1, self._sizes[name])
            edges = np.cumsum([parameters[own].size for own in parts])[:-1]
            values.update(zip(parts, np.split(flat, edges, axis=1), strict=True))
        inside = np.ones(int(np.prod(shape)), dtype=bool)
        for name, x in values.items():
            lower, upper = self._collapsed.bounds[name]
            whole = (x == np.floor(x)) | (not parameters[name].discrete)
            inside &= (np.isfinite(x) & (lower <= x) & (x <= upper) & whole).all(axis=1)
        for simplex in self._simplices:
            inside &= (np.abs(np.sum([values[name] for name in simplex], axis=0) - 1) <= SUM_TOLERANCE).all(axis=1)
        logs = np.full(len(inside), -np.inf)
        if inside.any():
            logs[inside] = self._collapsed.log_density({name: x[inside] for name, x in values.items()})
        return logs.reshape(shape) if shape else float(logs[0])

    @property
    def _wanted(self) -> str:
        sized = [name + f" ({size:,} numbers)" * (size > 1) for name, size in self._sizes.items()]
        return listing(sized, 20) or "nothing"

    def _by_name(self, given: Mapping[str, ArrayLike] | ArrayLike) -> dict[str, Floats]:
        """Each with its parts along the last axis."""
        if not isinstance(given, Mapping):
            flat, total = np.asarray(given, dtype=float), sum(self._sizes.values())
            flat = flat[..., None] if total == 1 and flat.shape[-1:] != (1,) else flat
            arrays = dict(zip(self._sizes, np.split(flat, np.cumsum([*self._sizes.values()])[:-1], -1), strict=True))
        elif not given.keys() >= self._sizes.keys():
            raise QuestionError(f"The log density needs a value for each of {self._wanted}.")
        else:
            arrays = {name: np.asarray(given[name], dtype=float) for name in self._sizes}
            arrays |= {name: arrays[name][..., None] for name in self._single}
        if any(arrays[name].shape[-1:] != (size,) for name, size in self._sizes.items()):
            raise QuestionError(f"The log density takes {self._wanted}, in that order.")
        return arrays
