"""`Predictions`: what `fit.predict` returns."""

from __future__ import annotations

import csv
import io
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from priorly.analyses.draws import CHAINS, refuse_size, write_draws
from priorly.api.answering import Answering
from priorly.api.frames import Draws, frame_of
from priorly.api.result import Result, Text, whole_number
from priorly.display.layout import join
from priorly.display.predictions import prediction_lines, prediction_records
from priorly.output import as_text, refuse_other, write_file
from priorly.posterior.joint_draws import JointDraws
from priorly.posterior.marginal import Marginals, Summary, check_level
from priorly.posterior.row_predictions import RowPredictions
from priorly.progress import stage

_SUMMARIES = (*Summary._fields, "method")


class Predictions(Marginals, Result):
    """The posteriors for new rows, labelled from 1, or for their labels. Outcomes that are labels each have theirs."""

    def __init__(self, fit: Answering, source: RowPredictions) -> None:
        blocks, order = source.blocks()
        super().__init__(source.name, blocks, source.case, order)
        self._fit, self._source = fit, source
        self.notes: Sequence[str] = source.notes

    def _names(self) -> list[str]:
        return self._source.all_names()

    def summary(self, level: float = 0.95, asks: Sequence[str] = ()) -> Text:
        """The fit, and the first predictions."""
        return Text(join(self._fit.summary(level, asks), *prediction_lines(self._source, level)))

    def _repr_html_(self) -> str | None:
        from priorly.display.report import sections_html

        return sections_html(join(*prediction_lines(self._source, 0.95)).sections)

    def to_dict(self, level: float = 0.95, asks: Sequence[str] = ()) -> dict[str, Any]:
        record = self._fit.to_dict(level, asks)
        with stage("summarising the predictions"):
            predictions = prediction_records(self._source, self.blocks, self._order, level)
        return record | {"predictions": predictions, "notes": [*record["notes"], *self.notes]}

    def to_frame(self, level: float = 0.95, library: str | None = None) -> Any:
        """A row for each prediction: its row's number or its label, any outcome, and its summaries."""
        source = self._source
        rows = np.array(source.labels) if source.is_averaged else np.arange(1, len(source.labels) + 1)
        return frame_of(self._beside({source.by or "row": rows}, level), library)

    def _beside(self, keys: dict[str, Any], level: float) -> dict[str, Any]:
        """A column of the user's that has the name of a summary gains a `_`."""
        check_level(level)
        source = self._source
        with stage("summarising the predictions"):
            own = {"outcome": np.tile(source.outcomes, len(source.labels))} if source.outcomes else {}
            own |= self.columns(level)
        renamed = {}
        for name, column in keys.items():
            while name in own or name in renamed:
                name += "_"
            renamed[name] = np.repeat(column, source.width)
        return renamed | own

    def write(self, path: str | os.PathLike[str], level: float = 0.95) -> None:
        """As CSV: the columns of the new rows, or the labels, with the summaries beside them."""
        refuse_other("predictions", path, lambda header: header.rstrip().endswith(",".join(_SUMMARIES).encode()))
        source = self._source
        if source.is_averaged:
            keys = {source.by or "row": np.array(source.labels, dtype=object)}
        else:
            cells = source.table.read([], list(dict.fromkeys(source.table.names))).labels
            keys = {name: np.array([*levels, ""], dtype=object)[codes] for name, (codes, levels) in cells.items()}
        columns = self._beside(keys, level)
        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        writer.writerow(map(as_text, columns))
        writer.writerows(zip(*(_cells(column) for column in columns.values()), strict=True))
        write_file("predictions", path, text.getvalue().encode())

    def draws(self, count: int = 1000, *, seed: int | None = None) -> Draws:
        """Joint draws, under the predicted name, of shape (count, k) in the order of the predictions."""
        return self._draws(whole_number(count, "The number of draws"), seed, in_order=False)

    def _draws(self, count: int, seed: int | None, in_order: bool) -> Draws:
        source = self._source
        refuse_size(count, len(self))
        rng = np.random.default_rng(source.posterior.seed if seed is None else whole_number(seed, "The seed"))
        drawn = source.draws(JointDraws(source.posterior, count, rng, in_order))
        return Draws({self.name: drawn.reshape(-1, count).T}, {self.name: self._names()})

    def write_draws(self, path: str | os.PathLike[str]) -> None:
        """Four chains of joint draws as a CSV file."""
        columns = self._draws(CHAINS * 1_000, None, in_order=True).by_label()
        write_draws({label: column.reshape(CHAINS, -1) for label, column in columns.items()}, path)


def _cells(column: Any) -> list[Any]:
    """A summary that is no number is an empty cell."""
    if column.dtype.kind == "f":
        return ["" if value != value else f"{value:.12g}" for value in column.tolist()]
    safe = {cell: as_text(cell) for cell in set(column.tolist())}
    return [safe[cell] for cell in column.tolist()]
