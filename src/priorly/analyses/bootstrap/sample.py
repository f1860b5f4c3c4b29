"""Joint draws of some statistics, all from the same weights."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from priorly.algebra.expression import Expr
from priorly.analyses.bootstrap.folding import Folded, Usage
from priorly.analyses.bootstrap.functionals import functional
from priorly.analyses.bootstrap.selection import Selection
from priorly.analyses.bootstrap.statistics import Statistic
from priorly.analyses.bootstrap.weights import Weights
from priorly.errors import QuestionError
from priorly.inference.draws import BATCHES
from priorly.numerics.arrays import Floats
from priorly.numerics.threads import in_threads, sharing_the_cores
from priorly.progress import stage
from priorly.questions.work import MOST_DRAWS

Drawn: TypeAlias = dict[Expr, Floats]
"""Of each statistic, by group and draw."""

FEWEST_REPLICATES = 1_000
MAX_KEPT = 200_000_000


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

    def __init__(self, effort: Effort, affordable: float) -> None:
        """`affordable` is the number of draws that the rows allow by default. Many groups lower it further."""
        usual = np.clip(min(affordable, 4e6 / len(self.levels)), FEWEST_REPLICATES, MOST_DRAWS) // 1000 * 1000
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
        with stage("drawing weights"):
            self._fill(drawn, count, seed)
        return drawn

    @abstractmethod
    def _fill(self, drawn: Drawn, count: int, seed: int) -> None: ...


class FoldedSample(Sample):
    def __init__(self, folded: Folded, effort: Effort) -> None:
        self.statistics, self.selections = list(folded.selections), folded.selections
        self.levels, self.usage, self.usages, self._counts = folded.levels, folded.usage, folded.usages, folded.counts
        self.fewest = min(float(rows.sizes.min()) for rows in self.selections.values())
        self._functionals = {s: functional(s, rows, self.levels) for s, rows in self.selections.items()}
        super().__init__(effort, MOST_DRAWS * (101 / len(self._counts)) ** (2 / 3))

    def _fill(self, drawn: Drawn, count: int, seed: int) -> None:
        weights = Weights(self._counts, count, seed)

        def fill(block: slice) -> None:
            shared = weights.draw(block)
            with np.errstate(all="ignore"):
                for statistic, compute in self._functionals.items():
                    drawn[statistic][:, block] = compute(self.selections[statistic].own(shared)).T

        with sharing_the_cores():
            in_threads(fill, weights.blocks)
