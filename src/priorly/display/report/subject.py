"""What a report is about."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from priorly.display.layout import Section
from priorly.posterior.asking import Answer
from priorly.posterior.posterior import Posterior
from priorly.tables.fed import FedFile


class Subject(NamedTuple):
    posterior: Posterior
    answers: Sequence[Answer]
    level: float
    checks: Callable[[], Sequence[Section]]
    """They may take a second or two."""
    model_text: str | None
    """As it was written; None for a density given as a function."""
    has_table: bool
    files: Sequence[FedFile]
    options: Mapping[str, object]
    """The keywords of `fit` that the answer depends on, besides the posterior's seed and `is_prior`; None if unset."""
