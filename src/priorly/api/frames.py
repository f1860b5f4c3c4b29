"""Results as tidy data frames."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from priorly.errors import QuestionError
from priorly.numerics.arrays import Floats

_LIBRARIES = ("pandas", "polars")


def frame_of(columns: Mapping[str, Any], library: str | None) -> Any:
    """By default, of the first library that is installed."""
    if library not in (None, *_LIBRARIES):
        raise QuestionError(f'A frame is of "pandas" or "polars", not {library!r}.')
    wanted = _LIBRARIES if library is None else (library,)
    if not (installed := [name for name in wanted if find_spec(name)]):
        raise QuestionError(f"A frame needs {' or '.join(wanted)}. Run pip install {wanted[0]}.")
    return import_module(installed[0]).DataFrame(dict(columns))


class Draws(dict[str, Floats]):
    """Joint draws by name."""

    def __init__(self, by_name: Mapping[str, Floats], labels: Mapping[str, Sequence[str]]) -> None:
        super().__init__(by_name)
        self._labels = labels

    def by_label(self) -> dict[str, Floats]:
        columns = {name: np.reshape(own, (len(own), -1)).T for name, own in self.items()}
        pairs = (zip(self._labels.get(name, [name]), own, strict=True) for name, own in columns.items())
        return {label: column for own in pairs for label, column in own}

    def to_frame(self, library: str | None = None) -> Any:
        """A row for each draw, and a column for each number."""
        return frame_of(self.by_label(), library)
