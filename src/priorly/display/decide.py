"""A decision, as text and as plain data."""

import math
from collections.abc import Sequence

from priorly.analyses.decide.actions import Choice
from priorly.analyses.decide.losses import BayesEstimate
from priorly.display.digits import Record, estimate_record, number, probability
from priorly.display.layout import cut_name, join, table, wrap
from priorly.display.summaries import accuracy
from priorly.inference.points import METHODS
from priorly.posterior.asking import roughest
from priorly.posterior.marginal import Estimate
from priorly.wording import listing


def decision_text(choice: Choice | None, evsi: Estimate | None, estimates: Sequence[BayesEstimate]) -> str:
    rows = [
        [cut_name(name), cut_name(loss), _cell(value), _cell(expected), _accuracy(value, expected)]
        for name, loss, value, expected, _ in estimates
    ]
    heading = ["Bayes estimate", "loss", "estimate", "expected loss", "method"]
    remarks = [f"{cut_name(own.name)} under {cut_name(own.loss)}: {own.remark}" for own in estimates if own.remark]
    lines = [*table([heading, *rows]), *(line for remark in remarks for line in wrap("", remark))] if rows else []
    return join(*(_choice(choice, evsi) if choice else []), lines)


def _choice(choice: Choice, evsi: Estimate | None) -> list[list[str]]:
    rows = [["Action", "expected utility", "chance of being best", "expected regret", "method"]]
    scale = max(action.regret.value for action in choice.actions.values()) or math.nan
    for name, (value, chance, regret) in choice.actions.items():
        odds = probability(chance.value, _unit(chance))
        rows.append([cut_name(name), _cell(value, scale), odds, _cell(regret), _accuracy(value, regret, chance)])
    rivals = f", though {listing(list(choice.rivals))} cannot be told from it" if choice.rivals else ""
    worths = {"Perfect information": choice.evpi, "The further data": evsi}
    lines = [f"{what} would be worth {_cell(worth)}  ({_accuracy(worth)})" for what, worth in worths.items() if worth]
    return [table(rows), [*wrap("", f"The best action is {choice.best}{rivals}."), *lines]]


def _unit(estimate: Estimate) -> float:
    return estimate.error if estimate.method in METHODS[:2] else estimate.error / 5


def _cell(estimate: Estimate, scale: float = math.nan) -> str:
    return number(estimate.value, _unit(estimate), scale)


def _accuracy(first: Estimate, *others: Estimate) -> str:
    """The method of the roughest, and the larger error of the first two, which are in the same units."""
    return accuracy(
        roughest(first, *others), max((own.error for own in (first, *others[:1]) if own.error > 0), default=0)
    )


def decision_record(choice: Choice | None, evsi: Estimate | None, estimates: Sequence[BayesEstimate]) -> Record:
    actions = {
        name: {**estimate_record(value), "probability": estimate_record(chance), "regret": estimate_record(regret)}
        for name, (value, chance, regret) in (choice.actions.items() if choice else ())
    }
    return {
        "best": choice and choice.best,
        "rivals": list(choice.rivals) if choice else [],
        "actions": actions,
        "evpi": choice and estimate_record(choice.evpi),
        "evsi": evsi and estimate_record(evsi),
        "bayes_estimates": [
            {"name": name, "loss": loss, **estimate_record(value), "expected_loss": estimate_record(expected)}
            | ({"remark": remark} if remark else {})
            for name, loss, value, expected, remark in estimates
        ],
    }
