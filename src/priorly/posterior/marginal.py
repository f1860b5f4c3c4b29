"""What users hold: the posterior of one quantity, or of one for each group."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from priorly.errors import QuestionError
from priorly.inference.points import METHODS, SAMPLERS
from priorly.numerics.arrays import EPSILON, Floats, Integers
from priorly.numerics.elementwise import finite_or, floats, quiet
from priorly.numerics.threads import in_threads
from priorly.questions.moments import Moments
from priorly.questions.sampled import Sampled
from priorly.questions.solution import SIMULATION, UNDEFINED, Solution
from priorly.tables.cells import spell
from priorly.tables.labels import Levels
from priorly.wording import listing, nearest

Region = list[tuple[float, float]]
T = TypeVar("T", float, Floats)
R = TypeVar("R")
_STEEP = 0.1
"""A fall of the log density within a quantile's error, beyond which the cdf is not taken to be straight there."""


class Estimate(NamedTuple):
    value: float
    error: float
    method: str


class Summary(NamedTuple, Generic[T]):
    """Numbers for one quantity, or arrays for several."""

    mean: T
    sd: T
    median: T
    lower: T
    upper: T
    error: T
    """Of the mean and the sd."""
    quantile_error: T


class NoSuchName(QuestionError, KeyError):
    """A name or a label that the posterior does not have."""


def check_level(level: float) -> None:
    if not isinstance(level, Real):
        raise QuestionError(f"A level or a quantile is one number between 0 and 1, not {type(level).__name__}.")
    if not 0 < level < 1:
        hint = f" For {level:g}%, write {level / 100:g}." if 1 < level < 100 else ""
        raise QuestionError(f"A level or a quantile must lie strictly between 0 and 1, not {level:g}.{hint}")


def reason_for(moments: Moments, at: int = 0, of_mean: bool = True, of_sd: bool = True) -> str | None:
    drawn = moments.method in (*SAMPLERS, SIMULATION)
    return moments.reason(at, "the draws" if drawn else "the integral", of_mean, of_sd)


class Block:
    """The summaries of a solution, by group. Each is computed when it is first asked for."""

    def __init__(self, labels: Callable[[], Sequence[str]], solution: Solution | None, size: int) -> None:
        """An improper prior has no solution, and so no summaries."""
        self._labels, self.solution, self.size = labels, solution, size
        self._quantiles: dict[tuple[float, bool], Floats] = {}
        self._summaries: dict[float, Summary[Floats]] = {}
        self._regions: dict[float, Floats] = {}

    @cached_property
    def labels(self) -> Sequence[str]:
        return self._labels()

    @property
    def solved(self) -> Solution:
        if self.solution is None:
            raise QuestionError(f"{self.labels[0]} has an improper prior and no data, so it has no probabilities.")
        return self.solution

    @cached_property
    def moments(self) -> Moments:
        try:
            return self.solved.moments(with_sd=True)
        except QuestionError:
            return Moments.of(np.full(self.size, np.nan), np.full(self.size, np.nan), np.inf)

    def reason(self, at: int) -> str | None:
        """Why the mean or the sd is not a number."""
        if self.solution is None:
            return "Its prior is improper, and no data bear on it."
        return UNDEFINED if np.isinf(self.moments.mean_error[at]) else reason_for(self.moments, at)

    @cached_property
    def error(self) -> Floats:
        return np.where(np.isinf(self.moments.mean_error), np.nan, self.moments.error)

    def quantiles(self, *wanted: tuple[float, bool]) -> list[Floats]:
        """For each tail, and whether it is the upper one. One search for several is much quicker than one for each."""
        for tail, _ in wanted:
            check_level(tail)
        if new := [key for key in dict.fromkeys(wanted) if key not in self._quantiles]:
            tails, upper = np.array(new, dtype=float).T[:, :, None]
            law = self.solution and self.solution.spread.law
            found = law.either_quantile(tails, upper > 0) if law else np.full((len(new), self.size), np.nan)
            self._quantiles.update(zip(new, found, strict=True))
        return [self._quantiles[key] for key in wanted]

    def quantile(self, tail: float, upper: bool = False) -> Floats:
        return self.quantiles((tail, upper))[0]

    def interval(self, level: float) -> list[Floats]:
        check_level(level)
        return self.quantiles(((1 - level) / 2, False), ((1 - level) / 2, True))

    def quantile_error(self, tail: float, upper: bool = False) -> Floats:
        return floats(self.quantile_errors((tail, upper))[0])

    @quiet
    def quantile_errors(self, *wanted: tuple[float, bool]) -> Floats:
        """How far each quantile moves if the cdf is off by its error."""
        x = np.array(self.quantiles(*wanted))
        if self.solution is None:
            return x
        law, cdf_error, _ = self.solution.spread
        if isinstance(law, Sampled):
            return np.array([law.quantile_error(1 - tail if upper else tail) for tail, upper in wanted])
        if law.discrete:
            return floats(8 * EPSILON * np.abs(x))
        tails, upper = np.array(wanted, dtype=float).T[:, :, None]
        slack, log_density = cdf_error(x), law.log_density(x)
        error = finite_or(slack / np.exp(log_density), 0.0)
        # Between two modes the density is far from constant over that distance, so the cdf is inverted in full.
        in_gap = ~(law.log_density(np.array([x - error, x + error])).min(axis=0) > log_density - _STEEP)
        if (in_gap := in_gap & (slack > 0) & (slack < np.minimum(tails, 1 - tails))).any():
            gap = np.where(in_gap, slack, 0.0)
            moved = np.abs(law.either_quantile(np.array([tails - gap, tails + gap]), upper > 0) - x).max(axis=0)
            error = np.where(in_gap, np.fmax(error, moved), error)
        return floats(error + 8 * EPSILON * np.abs(x))

    def hpd(self, level: float) -> Floats:
        check_level(level)
        if self.solution is None:
            return np.empty((self.size, 0, 2))
        if level not in self._regions:
            self._regions[level] = self.solution.spread.law.hpd(level, np.array(self.interval(level)))
        return self._regions[level]

    def summary(self, level: float) -> Summary[Floats]:
        check_level(level)
        if level not in self._summaries:
            tail, mean, sd, error = (1 - level) / 2, self.moments.mean, self.moments.sd, self.error
            median, lower, upper = self.quantiles((0.5, False), (tail, False), (tail, True))
            errors = self.quantile_errors((tail, False), (tail, True)).max(axis=0)
            self._summaries[level] = Summary(mean, sd, median, lower, upper, error, errors)
        return self._summaries[level]

    def names(self) -> list[str | None]:
        """Each group's law by name, where it has one."""
        law = self.solution.spread.law if self.solution else None
        if law is None or law[0].describe() is None:
            return [None] * self.size
        return law.descriptions()

    @property
    def method(self) -> str:
        """Of the whole summary, which is a simulation if its moments or its quantiles are."""
        if self.solution is None:
            return METHODS[0]
        return SIMULATION if self.moments.method == SIMULATION else self.solution.spread.method


def over_blocks(function: Callable[[Block], R], blocks: Sequence[Block]) -> list[R]:
    """Those that share no state are given to the cores."""
    if all(block.solution and block.solution.is_independent for block in blocks):
        return in_threads(function, blocks)
    return list(map(function, blocks))


class Marginal:
    """The posterior of one number."""

    def __init__(self, block: Block, at: int = 0, name: str | None = None) -> None:
        self.block, self._at, self._name = block, at, name

    @property
    def name(self) -> str:
        return self._name or self.block.labels[self._at]

    @property
    def mean(self) -> float:
        """Infinite or NaN if it does not exist or is not settled; `reason` then says why."""
        return float(self.block.moments.mean[self._at])

    @property
    def sd(self) -> float:
        return float(self.block.moments.sd[self._at])

    @property
    def error(self) -> float:
        """A bound on the error of the mean and sd or, if they were simulated, their standard error."""
        return float(self.block.error[self._at])

    @property
    def reason(self) -> str | None:
        """Why the mean or the sd is infinite, undefined or not settled; None if both are numbers."""
        return self.block.reason(self._at)

    @property
    def method(self) -> str:
        return self.block.method

    @property
    def median(self) -> float:
        return self.quantile(0.5)

    def quantile(self, p: float) -> float:
        return float(self.block.quantile(p)[self._at])

    def quantile_error(self, p: float) -> float:
        return float(self.block.quantile_error(p)[self._at])

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The equal-tailed interval."""
        lower, upper = self.block.interval(level)
        return float(lower[self._at]), float(upper[self._at])

    def hpd(self, level: float = 0.95) -> Region:
        """The smallest region with this probability, as a list of intervals."""
        return [(lower, upper) for lower, upper in self.block.hpd(level)[self._at].tolist() if lower == lower]

    def summary(self, level: float = 0.95) -> Summary[float]:
        return Summary(*(float(column[self._at]) for column in self.block.summary(level)))

    def cdf(self, x: ArrayLike) -> Floats:
        return self.block.solved.spread.law[self._at].cdf(x)

    def pdf(self, x: ArrayLike) -> Floats:
        """The density, or the probability of each value of a count."""
        law = self.block.solved.spread.law[self._at]
        return np.asarray(law.density(x)[0] if isinstance(law, Sampled) else np.exp(law.log_density(x)))

    @property
    def distribution(self) -> str | None:
        """The law by name, such as Gamma(shape=52, rate=6698), if it has one."""
        solution = self.block.solution
        return solution.spread.law[self._at].describe() if solution else None

    def to_scipy(self) -> Any:
        """The same law as a frozen `scipy.stats` distribution, if it has a name there."""
        return self.block.solved.spread.law[self._at].to_scipy()

    def __repr__(self) -> str:
        return f"<{self.name}: {self.distribution or f'mean {self.mean:.4g}, sd {self.sd:.4g}'}>"


class Marginals(Mapping[str, Marginal]):
    """The posteriors of a repeated or vector quantity, by label. Its summaries are arrays, in that order."""

    def __init__(
        self, name: str, blocks: Sequence[Block], case: str | None = None, order: Integers | None = None
    ) -> None:
        """`order` picks from the groups of all the blocks."""
        self.name, self.blocks, self._case = name, blocks, case
        self._order = np.arange(sum(block.size for block in blocks)) if order is None else order

    def _joined(self, column: Callable[[Block], Floats]) -> Floats:
        return np.concatenate(over_blocks(column, self.blocks))[self._order]

    def _names(self) -> list[str]:
        labels = [label for block in self.blocks for label in block.labels]
        return [labels[at] for at in self._order.tolist()]

    @cached_property
    def _places(self) -> dict[str, tuple[Block, int, str]]:
        skip, places = len(self.name) + 1, [(block, at) for block in self.blocks for at in range(block.size)]
        chosen = zip(self._names(), map(places.__getitem__, self._order.tolist()), strict=True)
        return {name[skip:-1]: (block, at, name) for name, (block, at) in chosen}

    @cached_property
    def _levels(self) -> Levels:
        return Levels(list(self._places), self._case)

    def __getitem__(self, label: object) -> Marginal:
        labels, label = self._levels, spell(label)
        if (position := labels.find(label)) < 0:
            raise NoSuchName(f"{self.name} has no {label}.{nearest(label, labels[:1000])} It has {listing(labels)}.")
        return Marginal(*self._places[labels.values[position]])

    def __contains__(self, label: object) -> bool:
        return self._levels.find(spell(label)) >= 0

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._order)

    @property
    def mean(self) -> Floats:
        return self._joined(lambda block: block.moments.mean)

    @property
    def sd(self) -> Floats:
        return self._joined(lambda block: block.moments.sd)

    @property
    def error(self) -> Floats:
        return self._joined(lambda block: block.error)

    @property
    def median(self) -> Floats:
        return self.quantile(0.5)

    def quantile(self, p: float) -> Floats:
        return self._joined(lambda block: block.quantile(p))

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        return self._joined(lambda block: block.interval(level)[0]), self._joined(
            lambda block: block.interval(level)[1]
        )

    def hpd(self, level: float = 0.95) -> list[Region]:
        return [marginal.hpd(level) for marginal in self.values()]

    def columns(self, level: float = 0.95) -> dict[str, Any]:
        """Each field of the summary, and the method."""
        summaries = zip(*over_blocks(lambda block: block.summary(level), self.blocks), strict=True)
        methods = np.repeat([block.method for block in self.blocks], [block.size for block in self.blocks])
        found = dict(zip(Summary._fields, map(np.concatenate, summaries), strict=True)) | {"method": methods}
        return {name: column[self._order] for name, column in found.items()}

    def __repr__(self) -> str:
        return f"<{self.name}: {len(self):,} posteriors>"
