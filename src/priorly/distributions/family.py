"""What the named families share: parameters, a traceable formula, and the handling of points outside the support."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions.base import Distribution, Rearrangement
from priorly.distributions.domain import POSITIVE, Domain
from priorly.numerics.arrays import Floats, Value
from priorly.numerics.elementwise import floats, quiet, spread
from priorly.numerics.namespace import INTERIOR, NUMPY, Namespace

_FORMULA_CANCELS = 1e5
"""Beyond such a parameter, the rounding of a plain formula's terms exceeds 1e-10."""


class Alternative(NamedTuple):
    """Another keyword for a parameter. `convert(xp, value, others)` gives the parameter that it replaces."""

    replaces: str
    domain: Domain
    convert: Callable[[Namespace, Value, Mapping[str, Value]], Value]


def reciprocal_of(parameter: str) -> Alternative:
    return Alternative(parameter, POSITIVE, lambda xp, value, others: 1 / value)


def information_of_location(xp: Namespace, *parameters: Value) -> Value:
    return 0.0


def information_of_scale(position: int) -> Callable[..., Value]:
    """For a scale or a rate, or anything else whose logarithm is a location."""
    return lambda xp, *parameters: -2 * xp.log(parameters[position])


class Family(Distribution):
    """A named family. The constructor takes its parameters by position or keyword, and does not check their values.

    A family writes `support`, `formula`, `_log_tail` and `_moments`. The methods with an underscore run with NumPy's
    warnings off, and what they return for a point outside the support is discarded.
    """

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()
    parameters: ClassVar[dict[str, Domain]]
    alternatives: ClassVar[dict[str, Alternative]] = {}
    attributes: ClassVar[tuple[str, ...]] = ()
    """The attribute of each parameter, for a family with a parameter whose own name is taken by a method."""
    ambiguous: ClassVar[frozenset[str]] = frozenset()
    """The spellings that need keywords, because books disagree on what their arguments mean."""
    remark: ClassVar[str] = ""
    support: ClassVar[Domain]
    """Where an observation may lie, under any parameters."""
    includes_ends: ClassVar[tuple[bool, bool]]
    """Whether an observation may equal each of the `bounds`. It may, if that is a parameter."""
    link: ClassVar[str] = ""
    """The function, "logistic" or "exp", through which `from_link` takes the last parameter, if it does."""

    formula: ClassVar[Callable[..., Value]]
    """(xp, x, *parameters): the log density inside the support, in arithmetic and `xp` alone, without branches."""
    survival_formula: ClassVar[Callable[..., Value] | None] = None
    """(xp, x, *parameters): log P(X > x) inside the support, where that is elementary."""
    mean_formula: ClassVar[Callable[..., Value] | None] = None
    """(xp, *parameters): the mean, where that is elementary and always finite."""
    log_information: ClassVar[Mapping[str, Callable[..., Value]]] = {}
    """By parameter, (xp, *parameters): the log of its Fisher information, less terms that do not hold it."""
    from_moments: ClassVar[Callable[..., tuple[Value, ...]] | None] = None
    """(mean, variance): the parameters, for a family that may be given by `mean=` with `sd=` or `var=`."""
    bounds: ClassVar[Callable[..., tuple[Value, Value]]]
    """(*parameters): the ends of the support, each a float or a parameter. By default, those of `support`."""
    ordered: ClassVar[Callable[..., tuple[tuple[Value, Value], ...]]] = staticmethod(lambda *parameters: ())
    """(*parameters): the (smaller, larger) pairs among the parameters. A discrete family allows them to be equal."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            if "bounds" not in vars(cls):
                cls.bounds = staticmethod(lambda *parameters: (cls.support.lower, cls.support.upper))
            lower, upper = (end in cls.parameters for end in cls.bounds(*cls.parameters))
            cls.includes_ends = lower or cls.support.includes_lower, upper or cls.support.includes_upper
            cls.discrete = cls.support.integer

    def __init__(self, *positional: ArrayLike, **named: ArrayLike) -> None:
        remaining = list(self.parameters)[len(positional) :]
        if len(positional) > len(self.parameters) or named.keys() != set(remaining):
            raise TypeError(f"{self.name} takes {', '.join(self.parameters)}")
        arrays = [floats(value) for value in (*positional, *(named[name] for name in remaining))]
        self.batch = np.broadcast(*arrays).shape
        self.arguments: tuple[Floats, ...] = tuple(spread(array, self.batch) for array in arrays)
        vars(self).update(zip(self.attributes or self.parameters, self.arguments, strict=True))
        self.lower, self.upper = (self._filled(end) for end in self._support())

    @classmethod
    def from_link(cls, eta: Value, *others: Value) -> Self:
        """The law whose last parameter is link(eta), accurate even where that rounds to 0 or 1."""
        raise NotImplementedError

    def _filled(self, value: Value) -> Floats:
        return floats(spread(floats(value), self.batch) if self.batch else value)

    def _support(self) -> tuple[Value, Value]:
        return type(self).bounds(*self.arguments)

    def map(self, function: Rearrangement) -> Self:
        return type(self)(*(function(argument) for argument in self.arguments))

    # Probabilities

    @quiet
    def log_density(self, x: ArrayLike) -> Floats:
        x = floats(x)
        outside = (x < self.lower) | (x > self.upper) | np.isinf(x)
        if self.discrete:
            outside = outside | (x > np.floor(x))
        return np.where(outside, -np.inf, self._log_density(x))

    def _log_density(self, x: Floats) -> Value:
        return type(self).formula(NUMPY, x, *self.arguments)

    @quiet
    def quick_log_density(self, x: Floats, offset: Floats) -> Floats:
        if self.discrete or not self.lower.max() < x.min() <= x.max() < self.upper.min():
            return super().quick_log_density(x, offset)
        logs = floats(self._interior_log_density(x))
        if type(self)._log_density is not Family._log_density:
            largest = np.max([argument.reshape(len(logs), -1).max(axis=1) for argument in self.arguments], axis=0)
            if (cancels := np.flatnonzero(largest > _FORMULA_CANCELS)).size:
                logs[cancels] = self[cancels].log_density(x)
        logs += offset
        return logs

    def _interior_log_density(self, x: Floats) -> Value:
        """The plain formula, for many laws at many points."""
        return type(self).formula(INTERIOR, x, *map(np.ascontiguousarray, self.arguments))

    @quiet
    def log_tail(self, x: Floats, upper: bool) -> Floats:
        before = (x < self.lower) | (x == -np.inf) if self.discrete else x <= self.lower
        after = x >= self.upper
        inside = self._log_tail(np.where(before | after, np.nan, np.floor(x) if self.discrete else x), upper)
        everything, nothing = (before, after) if upper else (after, before)
        return np.where(everything, 0.0, np.where(nothing, -np.inf, inside))

    @abstractmethod
    def _log_tail(self, x: Floats, upper: bool) -> Value:
        """log P(X > x) if `upper`, else log P(X <= x), for an x that is NaN or has some of the support on each side."""

    # Summaries

    @abstractmethod
    def _moments(self) -> tuple[Value, Value]:
        """The mean and the sd."""

    @cached_property
    @quiet
    def _mean_and_sd(self) -> tuple[Floats, Floats]:
        mean, sd = self._moments()
        return self._filled(mean), self._filled(sd)

    @quiet
    def turning_points(self) -> Floats:
        point = self._filled(self._turning_point())
        inside = ((point >= self.lower) if self.discrete else (point > self.lower)) & (point < self.upper)
        return np.where(inside, point, np.nan)[..., None]

    def _turning_point(self) -> Value:
        """The one mode or antimode. A monotone density gives NaN or any point that is not inside the support."""
        return np.nan

    @property
    @quiet
    def tail_indices(self) -> tuple[Floats, Floats]:
        lower, upper = self._tail_indices()
        return self._filled(lower), self._filled(upper)

    def _tail_indices(self) -> tuple[Value, Value]:
        return super().tail_indices

    # Names

    def describe(self) -> str | None:
        return None if self.batch else self.descriptions()[0]

    def descriptions(self) -> list[str | None]:
        template = f"{self.name}({', '.join(f'{name}={{:.14g}}' for name in self.parameters)})"
        return list(map(template.format, *((argument.ravel() + 0.0).tolist() for argument in self.arguments)))

    def to_scipy(self) -> Any:
        from scipy import stats

        frozen = self._scipy(stats)
        return super().to_scipy() if frozen is None else frozen

    def _scipy(self, stats: Any) -> Any:
        """The frozen counterpart from the module `scipy.stats`, or None."""
        return None


def only_stretches(shift: Floats, scale: Floats) -> bool:
    """Whether shift + scale * x maps the positive numbers onto themselves."""
    return bool(np.all(shift == 0) and np.all(scale > 0))


def log_survival(tail: Floats, upper: Value) -> Floats:
    """log P(X > x) at the quantile whose lower or `upper` tail holds `tail`."""
    return np.where(upper, np.log(tail), np.log1p(-tail))


def log_power_at_zero(index: Value, log_coefficient: Value) -> Floats:
    """The limit at 0 of log(coefficient * x^(index - 1))."""
    return np.where(index == 1, log_coefficient, np.where(index < 1, np.inf, -np.inf))
