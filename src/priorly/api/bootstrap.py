"""Rubin's Bayesian bootstrap: the function behind `priorly bootstrap`, and what it returns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from priorly.analyses.bootstrap.analysis import Analysis
from priorly.analyses.bootstrap.function import Weighted
from priorly.analyses.bootstrap.sample import FEWEST_REPLICATES, Effort
from priorly.analyses.bootstrap.source import Source
from priorly.analyses.bootstrap.statistics import parse_request
from priorly.api.answering import Answering
from priorly.api.result import several, whole_number
from priorly.display.bootstrap import bootstrap_record, bootstrap_text
from priorly.errors import NotationError, QuestionError
from priorly.numerics.arrays import Floats
from priorly.posterior.answer import Answer
from priorly.posterior.marginal import Marginal, Marginals
from priorly.tables.reading import Reading


def bootstrap(
    statistics: str | Weighted,
    data: object = None,
    *,
    by: str | Sequence[str] = (),
    replicates: int | None = None,
    seed: int = 0,
    decimal: str | None = None,
    sheet: str | int | None = None,
    weights: str | None = None,
    case: str | None = None,
    totals: str | None = None,
) -> Bootstrap:
    """The posterior of statistics of a table, under Dirichlet weights on its rows.

    `statistics` is a text such as "mean(x); cor(x, y)", or a function of the columns by name and of weights that sum
    to 1. `by` names the columns whose labels make groups, and `replicates` says how many sets of weights to draw. The
    other arguments are as for `fit`.

    >>> bootstrap("mean(x > 2)", {"x": [1, 2, 3, 4, 5]})["mean(x > 2)"]
    <mean(x > 2): Beta(a=3, b=2)>
    """
    if not isinstance(statistics, str) and not callable(statistics):
        raise NotationError(f'Give a text such as "mean(x)", or a function, not {type(statistics).__name__}.')
    replicates = None if replicates is None else whole_number(replicates, "The number of replicates")
    if replicates is not None and replicates < FEWEST_REPLICATES:
        raise QuestionError(f"Monte Carlo errors need at least {FEWEST_REPLICATES:,} replicates, not {replicates}.")
    request = parse_request(statistics) if isinstance(statistics, str) else statistics
    groups = list(map(str, several(by)))
    entries = [] if callable(request) else request
    names = {name.word for entry in entries for name in entry.value.names()} - {entry.name for entry in entries}
    reading = Reading(decimal, sheet, weights, case, totals)
    table = reading.open(data, {*names, *groups}, min(names) if len(names) == 1 else None)
    effort = Effort(replicates, whole_number(seed, "The seed"))
    return Bootstrap(Analysis(request, Source(table, reading, groups), effort))


class Bootstrap(Answering):
    """`result["mean(x)"]` is a marginal, for any expression in statistics. With groups it holds one for each."""

    def __init__(self, analysis: Analysis) -> None:
        super().__init__(list(analysis.quantities))
        self._analysis = analysis
        self._marginals: dict[str, Marginal | Marginals] = {}

    def __getitem__(self, expression: str) -> Any:
        """A `Marginal`, or `Marginals` by group."""
        if (text := str(expression)) not in self._marginals:
            name, _, label = text.rpartition("[")
            if name in self.names and isinstance(groups := self[name], Marginals) and label[:-1] in groups:
                return groups[label[:-1]]
            quantity = self._analysis.quantities.get(text) or self._analysis.quantity(text)
            blocks = list(quantity.blocks())
            for block in blocks:
                block.solved.moments(with_sd=True)  # What is undefined is refused now, and not given as NaN later.
            self._marginals[text] = Marginals(text, blocks) if quantity.grouped else Marginal(blocks[0])
        return self._marginals[text]

    def _answer(self, question: str) -> Answer:
        return self._analysis.ask(question)

    def _text(self, answers: Sequence[Answer], level: float) -> str:
        return bootstrap_text(self._analysis, answers, level)

    def _record(self, answers: Sequence[Answer], level: float) -> dict[str, Any]:
        return bootstrap_record(self._analysis, answers, level)

    def draws(self, count: int = 1000, *, seed: int | None = None) -> dict[str, Floats]:
        """Joint draws by name: of shape (count,), or (count, groups) in the order of `self[name]`."""
        if not (count := whole_number(count, "The number of draws")):
            raise QuestionError("Ask for at least one draw.")
        sample = self._analysis.sample
        drawn = sample.draw(count, sample.seed if seed is None else whole_number(seed, "The seed"))
        return {
            name: quantity.draws(drawn, slice(None)).T[:, slice(None) if quantity.grouped else 0]
            for name, quantity in self._analysis.quantities.items()
        }
