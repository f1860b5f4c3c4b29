"""The statements of an assessment: facts, definitions, lists of values, and prices as expectations of payoffs."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from priorly.analyses.coherence.outcomes import EVENT, Outcomes, Values, combine
from priorly.analyses.coherence.prices import RELATIONS, Price
from priorly.analyses.coherence.simplex import Exact, Mask, exact
from priorly.analyses.definitions import in_order
from priorly.errors import MethodError, ModelError
from priorly.notation.syntax import Node

MOST_EVENTS = 12
MOST_PRICES = 60
_EXAMPLE = '"P(rain) = 0.6; P(wind | rain) = 0.5"'
_MIRRORED = str.maketrans("<>", "><")


class Assessment(NamedTuple):
    outcomes: Outcomes
    prices: list[Price]


def read_assessment(claims: Sequence[Node]) -> Assessment:
    named: dict[str, Node] = {}
    tests = []
    for claim in claims:
        first, last = claim.children[0], claim.children[-1]
        if claim.words == ("=",) and first.kind == "name" and not is_priced(last):
            _name(first, last, named)
        else:
            tests.append(claim._replace(kind="comparison", words=("==",) * len(claim.words)) if claim.words else first)
    variables = {name: _values(node) for name, node in named.items() if node.kind == "list"}
    for name in variables:
        for item in (item for item in named[name].children if item.kind == "name"):
            sides = (item._replace(words=(name,)), item._replace(kind="text"))
            _name(item, Node("comparison", ("==",), sides, item.place), named)
    definitions = {name: node for name, node in named.items() if name not in variables}
    mentioned = (name.word for claim in claims for name in claim.names())
    variables |= {name: EVENT for name in mentioned if name not in named}
    if math.prod(map(len, variables.values())) > 2**MOST_EVENTS:
        raise MethodError(
            f"These {len(variables):,} events and lists have too many outcomes; the limit is {MOST_EVENTS} events, or "
            f"{2**MOST_EVENTS:,} outcomes. Check unrelated events apart, and list exclusive ones, as in "
            "winner = [ann, bob, cy]."
        )
    outcomes = Outcomes(variables)
    for name in in_order(definitions, "To state a fact, use ==."):
        outcomes.named[name] = outcomes.evaluate(definitions[name])
    for fact in (test for test in tests if not is_priced(test)):
        if not (possible := outcomes.event(fact)).any():
            raise ModelError("No outcome fits this fact and those before it. Correct one of them.", fact.place)
        outcomes.keep(possible)
    return Assessment(outcomes, _prices([test for test in tests if is_priced(test)], outcomes))


def _name(name: Node, meaning: Node, named: dict[str, Node]) -> None:
    if name.word in named:
        raise ModelError(f"{name.word} is defined twice. Rename one; to state a fact, use ==.", name.place)
    named[name.word] = meaning


def _values(node: Node) -> Values:
    """Of a list of texts and names, or of numbers."""
    items, nothing = node.children, Outcomes({})
    values: Values = (
        [item.word for item in items]
        if all(item.kind in ("name", "text") for item in items)
        else [nothing.constant(item) for item in items]
    )
    if not values or len(set(values)) < len(values):
        raise ModelError(
            "List each possible value once. For the probabilities of 0 to n successes, write k ~ Exchangeable([...]).",
            node.place,
        )
    return values


def _prices(tests: Sequence[Node], outcomes: Outcomes) -> list[Price]:
    if not tests:
        raise ModelError(
            f"There is no price to check. Write prices such as {_EXAMPLE}, "
            "or the probabilities of 0 to n successes as k ~ Exchangeable([1/4, 1/2, 1/4])."
        )
    prices: list[Price] = []
    for test in tests:
        if test.kind != "comparison":
            raise ModelError(
                "This states no price. Write one in each statement, as in P(a) = 0.6, or ask with --ask.", test.place
            )
        for price in _read_prices(test, outcomes):
            if len(prices) == MOST_PRICES:
                raise MethodError(f"The limit is {MOST_PRICES} prices. Check unrelated ones apart.", test.place)
            prices.append(price)
    return prices


def is_priced(node: Node) -> bool:
    return any(own.callee in ("P", "E") for own in node.within())


def _read_prices(comparison: Node, outcomes: Outcomes) -> Iterator[Price]:
    """One for each link of a chain such as 0.2 <= P(a) <= 0.4."""
    sides = comparison.children
    for word, left, right in zip(comparison.words, sides, sides[1:], strict=False):
        relation = word.replace("==", "=")
        if relation not in RELATIONS:
            raise ModelError("No bet expresses !=. Say which side is greater, with < or >.", comparison.place)
        if not is_priced(left):
            left, right, relation = right, left, relation.translate(_MIRRORED)
        if not is_priced(left):
            raise ModelError("This compares no price. Write a range as 0.2 <= P(a) <= 0.4.", comparison.place)
        if is_priced(right):
            subject = f"{left.source} - " + (f"({right.source})" if right.kind == "sum" else right.source)
            difference = Node("sum", ("-",), (left, right), comparison.place)
            yield Price(subject, relation, Fraction(0), *expectation(difference, outcomes))
        else:
            yield Price(left.source, relation, outcomes.constant(right), *expectation(left, outcomes))


def expectation(node: Node, outcomes: Outcomes) -> tuple[Exact, Mask]:
    """A sum of multiples of P(...) and E(...), as one payoff under one condition."""
    conditions: list[Mask] = []
    payoff = _payoff(node, outcomes, conditions)
    if any((condition != conditions[0]).any() for condition in conditions):
        raise ModelError(
            "Prices under different conditions cannot be added or compared, as no one bet does that. "
            "Compare each with a number, as in P(a | b) > 0.5; P(a) < 0.5.",
            node.place,
        )
    return np.broadcast_to(payoff, len(outcomes.rows)), conditions[0]


def _payoff(node: Node, outcomes: Outcomes, conditions: list[Mask]) -> Exact:
    if not is_priced(node):
        return exact([outcomes.constant(node)])
    if node.callee in ("P", "E"):
        if len(node.children) != 2:
            raise ModelError(f"Write {node.callee}(a) or {node.callee}(a | b). Join events with and.", node.place)
        inner = node.children[1]
        subject, *given = inner.children if inner.kind == "given" else [inner]
        conditions.append(outcomes.event(given[0]) if given else np.ones(len(outcomes.rows), dtype=bool))
        if not conditions[-1].any():
            raise ModelError("This condition is logically impossible. Condition on what can happen.", given[0].place)
        return exact(outcomes.event(subject)) if node.callee == "P" else outcomes.numbers(subject)
    if node.kind == "signed":
        return _payoff(node.children[0], outcomes, conditions) * (-1 if node.word == "-" else 1)
    factors = [word for word, part in zip(("*", *node.words), node.children, strict=False) if is_priced(part)]
    if node.kind != "sum" and (node.kind != "product" or factors != ["*"]):
        raise ModelError(
            "Prices can only be added, subtracted and multiplied by numbers. "
            "State independence or a ratio by a conditional price, as in P(a | b) = 0.3.",
            node.place,
        )
    total = _payoff(node.children[0], outcomes, conditions)
    for word, part in zip(node.words, node.children[1:], strict=True):
        total = combine(total, word, _payoff(part, outcomes, conditions), node)
    return total
