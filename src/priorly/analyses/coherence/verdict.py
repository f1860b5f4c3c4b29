"""The verdict on an assessment, verified outcome by outcome, and the questions that it answers."""

from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from priorly.analyses.coherence.exchangeable import read_exchangeable
from priorly.analyses.coherence.nearest import nearest
from priorly.analyses.coherence.outcomes import Outcomes
from priorly.analyses.coherence.prices import Book, Interval, Price, bounds, check, in_play, placed
from priorly.analyses.coherence.reading import expectation, is_priced, read_assessment
from priorly.analyses.coherence.simplex import Exact, Mask
from priorly.errors import MethodError, ModelError, QuestionError
from priorly.notation.parser import parse_assessment, parse_question
from priorly.notation.syntax import Node


class Bounds(NamedTuple):
    """The least and the greatest coherent answer to a question."""

    question: str
    exact: Interval
    infinite: Interval | None = None
    """For the next exchangeable event, the bounds if endlessly many can follow."""
    method: str = "exact"

    @property
    def value(self) -> tuple[float, float]:
        return float(self.exact[0]), float(self.exact[1])

    @property
    def error(self) -> float:
        """Of rounding the fractions to floating point."""
        return float(max(abs(end - Fraction(float(end))) for end in self.exact))


class Verdict:
    """Either the `layers` of a probability, or a `book`."""

    def __init__(self, text: str) -> None:
        claims = parse_assessment(text)
        self._sequence = sequence = read_exchangeable(claims)
        self.outcomes, self.prices = sequence.assessment() if sequence else read_assessment(claims)
        found = check(self.prices)
        self.book = found if isinstance(found, Book) else None
        self.layers = [] if isinstance(found, Book) else found
        self.exchangeable = None if self.book else sequence
        if not (self._loses(self.book) if self.book else all(map(self._agrees, self.prices))):
            raise MethodError("The answer failed its own verification. Please report these prices as a bug.")

    @cached_property
    def nearest(self) -> list[Fraction] | None:
        return nearest(self.prices) if self.book else [price.value for price in self.prices]

    def ask(self, text: str) -> Bounds | None:
        """None if the prices are incoherent."""
        node = parse_question(text)
        if not is_priced(node) or node.kind == "comparison":
            raise QuestionError("Ask for a price, such as P(a), P(a | b) or P(a) - P(b).", node.place)
        sequence = self._sequence if any(own.callee == "next" for own in node.within()) else None
        bet = _read(node, sequence.ahead() if sequence else self.outcomes)
        if self.book:
            return None
        if not sequence:
            return Bounds(text, bounds(self.prices, *bet))
        if not sequence.one_more:
            raise QuestionError(
                f"No further event can be exchangeable with these. Ask about {sequence.name}.", node.place
            )
        infinite = sequence.bounds(*bet, sequence.infinite) if sequence.infinite else None
        return Bounds(text, sequence.bounds(*bet, sequence.one_more), infinite)

    def _loses(self, book: Book) -> bool:
        bets = placed(self.prices, book.stakes)
        offered = all(stake * price.side >= 0 for price, stake in bets)
        return offered and bool((book.losses[in_play([price for price, _ in bets])] > 0).all())

    def _agrees(self, price: Price) -> bool:
        excess = price.under(self.layers) - price.value
        return excess * price.side > 0 if excess else not price.strict


def _read(node: Node, outcomes: Outcomes) -> tuple[Exact, Mask]:
    try:
        return expectation(node, outcomes)
    except ModelError as error:
        raise QuestionError(error.message, error.place) from None
