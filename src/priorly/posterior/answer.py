"""What a question gives back."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from priorly.posterior.forms import Asked
from priorly.posterior.marginal import Marginal


class Answer(NamedTuple):
    question: str
    value: float
    """For a bare expression, its mean. Infinite or NaN for a moment that does not exist."""
    error: float
    method: str
    marginal: Marginal | None = None
    """The whole posterior of a bare expression."""
    notes: Sequence[str] = ()
    scale: float = math.nan
    """The spread of the quantity, if known, to which its value is worth showing."""
    reason: str | None = None
    """Why a moment is infinite, undefined or not settled; or what else there is to know of a mode."""
    asked: Asked = Asked("", ())
    """The question as it was read."""
    times: Sequence[Mapping[str, float | str]] = ()
    """The rows of a series that it speaks of."""
