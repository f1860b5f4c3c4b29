"""Refusals: each names its cause and says what to do."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple


class Place(NamedTuple):
    """A stretch of the text of a model or a question."""

    text: str
    start: int
    end: int

    @property
    def quote(self) -> str:
        return self.text[self.start : self.end]

    def pointer(self, width: int = 100) -> str:
        """The line that holds this place, cut to `width`, with carets beneath the place."""
        line_start = self.text.rfind("\n", 0, self.start) + 1
        line_end = self.text.find("\n", self.start)
        first = max(line_start, self.start - width // 2)
        last = min(len(self.text) if line_end < 0 else line_end, first + width)
        number = self.text.count("\n", 0, self.start) + 1
        margin = f"  line {number}: " + ("..." if first > line_start else "")
        line = printable(self.text[first:last].replace("\t", " ").rstrip("\r"))
        indent = len(margin) + len(printable(self.text[first : self.start].replace("\t", " ")))
        return f"{margin}{line}\n{' ' * indent}{'^' * max(1, min(self.end, last) - self.start)}"


def printable(text: str) -> str:
    """The text with its control characters spelt out, so that it cannot steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class PriorlyError(Exception):
    """No trustworthy answer exists for this input."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.place = place

    def __str__(self) -> str:
        message = printable(self.message)
        return f"{message}\n{self.place.pointer()}" if self.place else message


@contextmanager
def placed(place: Place) -> Iterator[None]:
    """A refusal that points nowhere points here."""
    try:
        yield
    except PriorlyError as error:
        error.place = error.place or place
        raise


class NotationError(PriorlyError):
    """The text of a model or a question cannot be read."""


class ModelError(PriorlyError):
    """The model can be read, but does not make sense."""


class DataError(PriorlyError):
    """The table cannot be read, or its values do not suit the model."""


class ImpossibleError(DataError):
    """The data have no probability, whatever the unknowns are."""


class QuestionError(PriorlyError):
    """A question has no answer under this model."""


class ImproperError(PriorlyError):
    """The posterior does not integrate to a finite number."""


class MethodError(PriorlyError):
    """No method can solve this model to a stated accuracy."""


class ConvergenceError(MethodError):
    """The chains of a sampler cannot be trusted. `draws` has each sampled unknown's, by chain and draw."""

    HOW_TO_INSPECT = " To inspect the draws, add --draws FILE; in Python they are the `draws` of this error."

    def __init__(self, message: str, draws: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.draws = draws or {}
