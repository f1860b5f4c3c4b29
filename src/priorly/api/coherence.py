"""Whether prices are coherent: the function behind `priorly coherence`, and what it returns."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from priorly.analyses.coherence.verdict import Bounds, Verdict
from priorly.api.result import Result, Text, several
from priorly.binding.sources import source_text
from priorly.display.coherence import coherence_record, coherence_text
from priorly.errors import QuestionError
from priorly.progress import stage


def coherence(prices: str | os.PathLike[str]) -> Coherence:
    """A probability that agrees with the prices, or a Dutch book. `prices` is text, or a file that holds it.

    >>> coherence("P(rain) = 0.6; P(wind | rain) = 0.5").ask("P(wind)").value
    (0.3, 0.7)
    >>> coherence("P(rain) = 0.6; P(not rain) = 0.5").coherent
    False
    """
    with stage("checking the prices"):
        return Coherence(Verdict(source_text(prices, "prices", "P(rain) = 0.6; P(wind | rain) = 0.5")))


class Coherence(Result):
    """`coherent` says whether the prices avoid a sure loss. `summary` and `to_dict` hold the proof."""

    def __init__(self, verdict: Verdict) -> None:
        self._verdict = verdict
        self.coherent = verdict.book is None

    def ask(self, question: str) -> Bounds:
        """The coherent bounds on a further price: `value` in floating point, and `exact` in fractions."""
        if answer := self._answers([question])[question]:
            return answer
        raise QuestionError(
            "The prices are incoherent, so no further price is coherent with them. "
            "The summary shows the Dutch book and the nearest coherent prices."
        )

    def summary(self, asks: Sequence[str] = ()) -> Text:
        with stage("summarising the prices"):
            return Text(coherence_text(self._verdict, self._answers(asks)))

    def to_dict(self, asks: Sequence[str] = ()) -> dict[str, Any]:
        with stage("summarising the prices"):
            return coherence_record(self._verdict, self._answers(asks))

    def _answers(self, asks: Sequence[str]) -> dict[str, Bounds | None]:
        questions = several(asks)
        if not all(isinstance(question, str) for question in questions):
            raise QuestionError('A question is text, such as "P(rain)".')
        with stage("finding the bounds"):
            return {question: self._verdict.ask(question) for question in map(str, questions)}
