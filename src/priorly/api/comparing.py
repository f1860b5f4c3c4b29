"""`compare`, and what it returns."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from priorly.analyses.compare.constants import cancelling_constants
from priorly.analyses.compare.likeness import refuse_unlike
from priorly.analyses.compare.lindley import Lindley, find_paradox
from priorly.analyses.compare.ranking import Prediction, weigh_models, weigh_predictions
from priorly.analyses.order import Order, order_of
from priorly.api.fitting import ModelSource
from priorly.api.posterior import Fit
from priorly.api.result import Result, Text
from priorly.binding.sources import model_text
from priorly.display.comparison import comparison_record, comparison_text
from priorly.errors import QuestionError
from priorly.posterior.posterior import Posterior
from priorly.progress import stage
from priorly.study import Study
from priorly.tables.reading import Reading

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from priorly.display.plots.picture import Picture


def compare(
    *models: ModelSource,
    data: object = None,
    family: str | None = None,
    prior_odds: Sequence[float] | None = None,
    loo: bool = False,
    seed: int = 0,
    decimal: str | None = None,
    sheet: str | int | None = None,
    weights: str | None = None,
    case: str | None = None,
    totals: str | None = None,
    tables: Mapping[str, object] | None = None,
) -> Comparison:
    """The evidence, Bayes factor and posterior probability of each of several models of the same observations.

    Their leave-one-out scores come too, or one-step-ahead scores if a model steps through time. With `loo` there are
    only those, and any prior may be improper.

    >>> fair, bent = "x ~ Binomial(20, 0.5); x = 15", "p ~ Beta(1, 1); x ~ Binomial(20, p); x = 15"
    >>> round(compare(fair, bent).models[0].probability, 3)
    0.237
    """
    studies = Study.several(
        list(map(model_text, models)), data, Reading(decimal, sheet, weights, case, totals, tables), family
    )
    fits = [Fit(study, seed=seed) for study in studies]
    orders = [order_of(fit.posterior.model, fit.scope.data) for fit in fits]
    return Comparison([fit.posterior for fit in fits], prior_odds, loo, orders)


class Comparison(Result):
    """`models` holds the evidence for each model, in the order given; it is empty if only predictions are compared."""

    def __init__(
        self,
        posteriors: Sequence[Posterior],
        prior_odds: Sequence[float] | None,
        loo: bool = False,
        orders: Sequence[Order | str | None] = (),
    ) -> None:
        refuse_unlike(posteriors)
        self._orders = orders or [None] * len(posteriors)
        self.cancelled = [] if loo else cancelling_constants(posteriors)
        """What leaves each log evidence with an arbitrary constant, which is the same in all the models."""
        self.models, self._posteriors = [] if loo else weigh_models(posteriors, prior_odds), posteriors
        if loo and prior_odds is not None:
            raise QuestionError("Prior odds weigh evidences, which --loo leaves out. Give one or the other.")
        if loo and isinstance(self._scores, str):
            raise QuestionError(self._scores)

    @property
    def predictions(self) -> list[Prediction]:
        """Each model's leave-one-out score and its difference from the best; empty if a model has none."""
        return [] if isinstance(self._scores, str) else self._scores

    @cached_property
    def _scores(self) -> list[Prediction] | str:
        with stage("predicting each step" if any(self._orders) else "leaving out each row"):
            return weigh_predictions(self._posteriors, self._orders)

    @cached_property
    def lindley(self) -> Lindley | None:
        """If one of two models is a point null of the other: the p-value, and Bayes factors under other priors."""
        with stage("testing the point null"):
            return find_paradox(self._posteriors) if self.models else None

    def summary(self) -> Text:
        echoes = [posterior.model.echo for posterior in self._posteriors]
        return Text(comparison_text(echoes, self.models, self._scores, self.lindley, self.cancelled))

    def to_dict(self) -> dict[str, Any]:
        return {**comparison_record(self.models, self._scores, self.lindley), "cancelled": self.cancelled}

    def plot(self, *, ax: Axes | None = None, path: str | os.PathLike[str] | None = None) -> Figure:
        """The models' probabilities and, for a point null, its Bayes factor against the width of the other prior."""
        from priorly.display.plots.sheet import figure_of

        if not self.models:
            raise QuestionError("The plot of a comparison shows evidences, which --loo leaves out.")
        return figure_of(self._pictures(), ax, path)

    def _pictures(self) -> list[Picture]:
        from priorly.display.plots.comparison import comparison_pictures

        return comparison_pictures(self.models, self.lindley) if self.models else []
