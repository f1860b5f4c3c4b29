"""A posterior that takes questions, whether it comes from a model or from the bootstrap."""

import copyreg
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from priorly.api.result import Result, Text, pickled, several
from priorly.errors import QuestionError
from priorly.posterior.answer import Answer
from priorly.posterior.forms import separate
from priorly.posterior.marginal import Marginal, Marginals, check_level
from priorly.progress import stage


def _part_html(part: Answer | Marginal | Marginals) -> str | None:
    from priorly.display.report.parts import part_html

    return part_html(part)


# What users take from a result is pickled and displayed as the result is, though its own layer can do neither.
for _part in (Answer, Marginal, Marginals):
    copyreg.pickle(_part, pickled)
    _part._repr_html_ = _part_html  # type: ignore[union-attr]


class Answering(Result):
    """`names` are the quantities that it reports."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self._answers: dict[str, Answer] = {}

    @abstractmethod
    def _answer(self, question: str) -> Answer: ...

    @abstractmethod
    def _text(self, answers: Sequence[Answer], level: float) -> str: ...

    @abstractmethod
    def _record(self, answers: Sequence[Answer], level: float) -> dict[str, Any]: ...

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def ask(self, question: str) -> Answer:
        """Answer P(event), E, SD, Var, median, mode, Cov, Cor, quantile(x, q), pdf(x, at), or a bare expression."""
        if not isinstance(question, str):
            raise QuestionError(f'A question is a text, such as "P(x > 0)", not {type(question).__name__}.')
        if question not in self._answers:
            with stage(f"answering {question}"):
                self._answers[question] = self._answer(question)
        return self._answers[question]

    def _ask_all(self, asks: Sequence[str]) -> list[Answer]:
        return [self.ask(own) for question in several(asks) for own in separate(question)]

    def summary(self, level: float = 0.95, asks: Sequence[str] = ()) -> Text:
        """The answer as the command prints it."""
        check_level(level)
        return Text(self._text(self._ask_all(asks), level))

    def to_dict(self, level: float = 0.95, asks: Sequence[str] = ()) -> dict[str, Any]:
        """The answer as `--json` prints it."""
        check_level(level)
        return self._record(self._ask_all(asks), level)
