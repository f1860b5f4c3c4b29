"""What every command returns, and the checks of arguments that several take."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable
from numbers import Integral
from typing import TYPE_CHECKING, Any, SupportsIndex

from priorly.display.layout import Screen, sections_of
from priorly.display.plain import plain
from priorly.errors import QuestionError

if TYPE_CHECKING:
    from priorly.display.plots.picture import Picture


class Text(Screen):
    """A string that shows itself without quotes at a prompt, and can be printed in the encoding of standard output."""

    def __init__(self, text: str) -> None:
        self.sections = text.sections if isinstance(text, Screen) else ()

    def __str__(self) -> str:
        return plain(super().__str__(), getattr(sys.stdout, "encoding", None))

    def __repr__(self) -> str:
        return str(self)


class Result(ABC):
    is_result = True
    """By which the pickler knows one that it is already writing."""

    @abstractmethod
    def summary(self) -> Text:
        """The answer as the command prints it."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The answer as `--json` prints it."""

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str | None:
        """In a notebook: what the summary says, with real tables, and any pictures."""
        from priorly.display.report import sections_html

        return sections_html(sections_of(self.summary()), self._pictures())

    def _pictures(self) -> Iterable["Picture"]:
        return ()

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return pickled(self)


def pickled(result: object) -> tuple[Any, ...]:
    from priorly.api.pickling import reduced

    return reduced(result)


def several(given: object) -> list[Any]:
    """An argument that is one thing, a collection of them, or None."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(given)
    return [] if given is None else [given]


def whole_number(value: object, subject: str) -> int:
    if (isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())) and int(value) >= 0:
        return int(value)
    raise QuestionError(f"{subject} must be a whole number that is not negative, not {value!r}.")
