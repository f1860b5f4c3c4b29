"""`decide`, and what it returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from priorly.analyses.decide.actions import Action, Choice, choose
from priorly.analyses.decide.experiments import experiments
from priorly.analyses.decide.information import value_of_information
from priorly.analyses.decide.losses import BayesEstimate, bayes_estimate
from priorly.api.fitting import ModelSource, fit
from priorly.api.posterior import Fit
from priorly.api.result import Result, Text, several
from priorly.display.decide import decision_record, decision_text
from priorly.display.layout import join
from priorly.errors import QuestionError
from priorly.posterior.marginal import Estimate
from priorly.progress import stage


def decide(
    model: ModelSource | Fit,
    data: object = None,
    *,
    actions: str | Sequence[str] | Mapping[str, str | float] = (),
    more: str | int | Sequence[str | int] = (),
    estimate: str | Sequence[str] = (),
    loss: str | Sequence[str] = (),
    **options: Any,
) -> Decision:
    """The action with the largest expected utility, under a model or a `Fit`. The `options` are those of `fit`.

    Each action is `name = utility`. `more` gives further observations to value: a number in every group, or calls of
    `next`. `estimate` names quantities to estimate, under each `loss`: squared, absolute, 0-1, the costs of each unit
    too low and too high, as in "3:1", or an expression with one new name for the estimate, as in "(p - a)^2 / p".

    >>> decision = decide("p ~ Beta(1, 1); x ~ Binomial(10, p); x = 7", actions={"bet": "2 * p - 1", "pass": 0})
    >>> decision.best, round(decision.evpi.value, 4)
    ('bet', 0.016)
    """
    if isinstance(model, Fit) and (data is not None or options):
        raise QuestionError("A fit already has its data and options. Leave them out, or give the model's text.")
    if isinstance(actions, Mapping):
        actions = [f"`{name}` = {utility}" for name, utility in actions.items()]
    texts, further, names, losses = (list(map(str, several(own))) for own in (actions, more, estimate, loss))
    if not (texts or names):
        raise QuestionError('Give actions, as in --action "ship = p - 0.1" --action "keep = 0", or --estimate p.')
    if (further and not texts) or (losses and not names):
        raise QuestionError("--more needs actions to choose among, and --loss needs something to --estimate.")
    result = model if isinstance(model, Fit) else fit(model, data, **options)
    posterior, scope = result.posterior, result.scope
    planned = experiments(posterior, scope, further)
    with stage("weighing the actions"):
        losses = losses or ["squared", "absolute"]
        estimates = [bayes_estimate(posterior, scope, name, own) for name in names for own in losses]
        choice = choose(posterior, scope, texts) if texts else None
    evsi = value_of_information(posterior, choice, planned) if choice and planned else None
    return Decision(result, choice, evsi, estimates)


class Decision(Result):
    """`fit` is the posterior. `evpi` and `evsi` are the values of perfect information and of the further data."""

    def __init__(
        self, fit: Fit, choice: Choice | None, evsi: Estimate | None, estimates: Sequence[BayesEstimate]
    ) -> None:
        self.fit, self._choice, self.evsi, self.bayes_estimates = fit, choice, evsi, estimates
        self.best = choice.best if choice else None
        self.evpi = choice.evpi if choice else None
        self.actions: Mapping[str, Action] = choice.actions if choice else {}

    def summary(self, level: float = 0.95, asks: Sequence[str] = ()) -> Text:
        decision = decision_text(self._choice, self.evsi, self.bayes_estimates)
        return Text(join(self.fit.summary(level, asks), decision))

    def to_dict(self, level: float = 0.95, asks: Sequence[str] = ()) -> dict[str, Any]:
        return {**self.fit.to_dict(level, asks), **decision_record(self._choice, self.evsi, self.bayes_estimates)}
