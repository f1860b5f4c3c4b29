"""Joint draws of some statistics, all from the same Gamma weights, which are Dirichlet once divided by their sum."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from priorly.algebra.expression import Expr
from priorly.analyses.bootstrap.folding import Folded, Selection, Usage
from priorly.analyses.bootstrap.functionals import functional, weighted_sums
from priorly.analyses.bootstrap.statistics import Statistic
from priorly.errors import QuestionError
from priorly.inference.draws import BATCHES
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.numerics.threads import in_threads, sharing_the_cores
from priorly.progress import stage
from priorly.questions.work import MOST_DRAWS

_BLOCK = 1 << 18
"""Weights in a block, which then stays in the processor's cache."""
Drawn: TypeAlias = dict[Expr, Floats]
"""Of each statistic, by group and draw."""

_USUAL_SUMS = 20
"""With more weighted sums in a draw, a row counts as several."""
FEWEST_REPLICATES = 1_000
_USUALLY_KEPT, MAX_KEPT = 4_000_000, 200_000_000
"""Draws × groups by default; and draws × groups × statistics at most."""


class Weights:
    """Each block has a stream of its own, so that no result depends on the order or the number of threads."""

    def __init__(self, counts: Floats, draws: int, seed: int) -> None:
        self._counts, self._seed = counts, seed
        self._tied = np.flatnonzero(counts != 1)
        step = max(_BLOCK // len(counts), 1)
        self.blocks = [slice(start, min(start + step, draws)) for start in range(0, draws, step)]

    def draw(self, block: slice) -> Floats:
        """By draw and row."""
        rng = np.random.Generator(np.random.SFC64([self._seed, block.start]))
        draws, tied = block.stop - block.start, self._tied
        if 2 * len(tied) > len(self._counts):
            return rng.standard_gamma(self._counts, (draws, len(self._counts)))
        weights = _exponentials(rng, draws * len(self._counts)).reshape(draws, -1)
        weights[:, tied] = rng.standard_gamma(self._counts[tied], (draws, len(tied)))
        return weights


def _exponentials(rng: np.random.Generator, count: int) -> Floats:
    """-log(uniform) in single precision, which is faster than NumPy's own. None is 0 or infinite.

    Their cdf is right to about 1e-7, far within any Monte Carlo error. All sums of them are in double precision.
    """
    uniform = rng.bit_generator.random_raw((count + 1) // 2).view(np.uint32)[:count].astype(np.float32)
    uniform += np.float32(0.5)
    uniform *= np.float32(2.0**-32 * (1 - 2.0**-24))
    return np.negative(np.log(uniform, out=uniform), out=uniform).astype(np.float64)


class Effort(NamedTuple):
    replicates: int | None
    seed: int


class Sample(ABC):
    """Nothing is drawn until a summary needs it."""

    statistics: Sequence[Statistic]
    levels: Sequence[str]
    usage: Usage
    usages: Mapping[str, Usage]
    fewest: float
    """The rows of the smallest group of any statistic."""
    selections: Mapping[Statistic, Selection]
    """The rows of those statistics whose form is known."""
    _counts: Floats
    """The shapes of the weights."""

    def __init__(self, effort: Effort, affordable: float) -> None:
        """`affordable` is the number of draws that the rows allow by default. Many groups lower it further."""
        usual = np.clip(min(affordable, _USUALLY_KEPT / len(self.levels)), FEWEST_REPLICATES, MOST_DRAWS) // 1000 * 1000
        self.replicates = -(-(effort.replicates or int(usual)) // BATCHES) * BATCHES
        self.seed = effort.seed

    def holds(self, statistic: Statistic) -> bool:
        return statistic in self.statistics

    @cached_property
    def drawn(self) -> Drawn:
        return self.draw(self.replicates, self.seed)

    def draw(self, count: int, seed: int) -> Drawn:
        widths = {s: len(self.levels) if s.group is None else 1 for s in self.statistics}
        if count * sum(widths.values()) > MAX_KEPT:
            raise QuestionError(
                f"{count:,} draws of {sum(widths.values()):,} statistics exceed the limit of {MAX_KEPT:,} numbers. "
                "Ask for fewer draws, statistics or groups."
            )
        drawn: Drawn = {statistic: np.empty((width, count)) for statistic, width in widths.items()}
        weights = Weights(self._counts, count, seed)

        def fill(block: slice) -> None:
            progress.done = block.start / count
            self._fill(drawn, block, weights.draw(block))

        with stage("drawing weights") as progress:
            self._each(fill, weights.blocks)
        return drawn

    def _each(self, fill: Callable[[slice], None], blocks: Sequence[slice]) -> None:
        with sharing_the_cores():
            in_threads(fill, blocks)

    @abstractmethod
    def _fill(self, drawn: Drawn, block: slice, weights: Floats) -> None: ...


class FoldedSample(Sample):
    def __init__(self, folded: Folded, effort: Effort) -> None:
        self.statistics, self.selections = list(folded.selections), folded.selections
        self.levels, self.usage, self.usages, self._counts = folded.levels, folded.usage, folded.usages, folded.counts
        self.fewest = min(float(rows.sizes.min()) for rows in self.selections.values())
        self._functionals = {s: functional(s, rows, self.levels) for s, rows in self.selections.items()}
        # All the draws up to 100 rows, and beyond that as many as make the work grow with the cube root of the rows.
        rows = len(self._counts) * max(sum(map(weighted_sums, self.statistics)) / _USUAL_SUMS, 1)
        super().__init__(effort, MOST_DRAWS * (101 / rows) ** (2 / 3))

    @quiet
    def _fill(self, drawn: Drawn, block: slice, weights: Floats) -> None:
        for statistic, compute in self._functionals.items():
            drawn[statistic][:, block] = compute(self.selections[statistic].own(weights)).T
