"""The expected utility of each action, its chance of being best, and what is lost by not knowing the truth."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from priorly.algebra.expression import Expr
from priorly.analyses.decide.regret import chances_and_regret
from priorly.binding.scope import Scope
from priorly.errors import QuestionError, placed
from priorly.notation.parser import parse_model
from priorly.notation.syntax import Node, Statement
from priorly.posterior.asking import Question
from priorly.posterior.marginal import Estimate
from priorly.posterior.names import respelt
from priorly.posterior.posterior import Posterior
from priorly.posterior.replicates import question_scope

MAX_ACTIONS = 50


class Action(NamedTuple):
    value: Estimate
    """The expected utility."""
    probability: Estimate
    """That no other action would turn out better."""
    regret: Estimate
    """The expected shortfall from the action that would turn out best."""


class Choice(NamedTuple):
    actions: Mapping[str, Action]
    best: str
    rivals: Sequence[str]
    """The other actions whose expected utilities cannot be told from the best."""
    utilities: Mapping[str, Expr]

    @property
    def evpi(self) -> Estimate:
        return self.actions[self.best].regret


def choose(posterior: Posterior, scope: Scope, texts: Sequence[str]) -> Choice:
    statements = {name: own._replace(value=respelt(own.value, scope)) for name, own in _statements(texts).items()}
    together = Node("list", (), tuple(own.value for own in statements.values()), next(iter(statements.values())).place)
    question = Question(posterior, question_scope(posterior, scope, together))
    utilities = {name: question.bind(own.value) for name, own in statements.items()}
    values = {name: _value(question, utilities[name], own) for name, own in statements.items()}
    best = max(values, key=lambda name: values[name].value)
    chances, evpi = chances_and_regret(question, list(utilities.values()), list(utilities).index(best))
    actions, rivals = {}, []
    for (name, value), chance in zip(values.items(), chances, strict=True):
        gap, error = values[best].value - value.value, (values[best].error + value.error) * (name != best)
        actions[name] = Action(value, chance, evpi._replace(value=evpi.value + gap, error=evpi.error + error))
        rivals += [name] * (name != best and gap <= 2 * error)
    return Choice(actions, best, rivals, utilities)


def _statements(texts: Sequence[str]) -> dict[str, Statement]:
    found: dict[str, Statement] = {}
    for text in texts:
        if "=" not in text:
            raise QuestionError(f'An action is a name and its utility, as in "keep = 0"; {text!r} has no =.')
        for statement in parse_model(text):
            target, *others = statement.targets
            if statement.random or others or target.kind not in ("name", "text"):
                raise QuestionError("An action is one name and its utility, as in keep = 0.", statement.place)
            if found.setdefault(target.word, statement) is not statement:
                raise QuestionError(f"Two actions are called {target.word}. Rename one.", target.place)
    if not 2 <= len(found) <= MAX_ACTIONS:
        raise QuestionError(f'Give 2 to {MAX_ACTIONS} actions. Doing nothing is one too, as in "keep = 0".')
    return found


def _value(question: Question, utility: Expr, statement: Statement) -> Estimate:
    with placed(statement.value.place):
        if not math.isfinite((value := question.expectation(utility)).value):
            raise QuestionError(
                "This utility has no finite expectation that can be computed, so it cannot rank the action. "
                "Bound it with min(...) or max(...), or use a prior with lighter tails."
            )
    return value
