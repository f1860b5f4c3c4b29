"""`elicit`, and the prior that it returns."""

from collections.abc import Sequence
from typing import Any

from priorly.analyses.elicit.reading import read_beliefs
from priorly.analyses.elicit.solving import Ranking, rank
from priorly.api.fitting import ModelSource
from priorly.api.posterior import Fit
from priorly.api.result import Result
from priorly.binding.sources import source_text
from priorly.display.elicit import elicitation_record, elicitation_text, notes
from priorly.posterior.answer import Answer
from priorly.study import Study
from priorly.tables.reading import Reading


def elicit(judgements: ModelSource, *, seed: int = 0) -> "Elicitation":
    """The prior that meets some judgements, given as text or as a file. `seed` serves questions that are simulated.

    >>> elicit("p ~ Beta; mean(p) = 0.3; worth(p) = 20").line
    'p ~ Beta(a=6, b=14)'
    """
    text = source_text(judgements, "judgements", "p ~ Beta; median(p) = 0.3; P(p > 0.5) = 0.1")
    return Elicitation(rank(read_beliefs(text)), seed)


class Elicitation(Fit):
    """The `Fit` of `line` before any data. `misfit` is 0 if it meets every judgement."""

    def __init__(self, ranking: Ranking, seed: int = 0) -> None:
        self._ranking, self.line, self.misfit = ranking, ranking.line, ranking.solutions[0].misfit
        (study,) = Study.several([self.line], None, Reading())
        super().__init__(study, prior=True, seed=seed)

    def _text(self, answers: Sequence[Answer], level: float) -> str:
        return elicitation_text(self._ranking, self[self.names[0]], answers, level)

    def _record(self, answers: Sequence[Answer], level: float) -> dict[str, Any]:
        record = super()._record(answers, level)
        return {**record, **elicitation_record(self._ranking), "notes": [*notes(self._ranking), *record["notes"]]}

    def _repr_html_(self) -> str | None:
        """A fit's own view has neither the line nor the misfits."""
        return Result._repr_html_(self)
