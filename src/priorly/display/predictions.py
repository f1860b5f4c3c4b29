"""Predictions for new rows, as text and as plain data."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from priorly.display.layout import note_lines, wrap
from priorly.display.summaries import Row, block_records, rows_of, summary_table
from priorly.numerics.arrays import Integers
from priorly.posterior.marginal import Block, over_blocks
from priorly.posterior.row_predictions import RowPredictions

_MOST_SHOWN = 30


def prediction_lines(source: RowPredictions, level: float) -> list[list[str]]:
    """Only those that fit on the screen are computed."""
    count = len(source.labels)
    shown = min(count, max(_MOST_SHOWN // source.width, 1))
    blocks, order = source.blocks(shown)
    rows = [row for block in blocks for row in rows_of(block, level)]
    entries: list[Row | str] = [rows[at] for at in order.tolist()]
    if shown < count:
        entries.append(f"... and {count - shown:,} more, which --out FILE and --json hold")
    table = summary_table(entries, level, "Expected" if source.expected else "Predicted")
    return [wrap("", _meaning(source)), table, note_lines(source.notes)]


def _meaning(source: RowPredictions) -> str:
    name = source.name
    if source.outcomes:
        what = f"the probability of each {name}" if source.expected else f"whether a new {name} has each label"
    else:
        what = f"the mean of a new {name}, without its noise" if source.expected else f"a new {name}"
    if not source.is_averaged:
        return f"For each new row: {what}."
    weighted = f", weighted by {source.weights}" if source.weights else ""
    return f"Averaged over the new rows{f' of each {source.by}' if source.by else ''}{weighted}: {what}."


def prediction_records(source: RowPredictions, blocks: Sequence[Block], order: Integers, level: float) -> Any:
    found = [record for own in over_blocks(partial(block_records, level=level), blocks) for record in own.values()]
    records = [found[at] for at in order.tolist()]
    if source.outcomes:
        starts = range(0, len(records), source.width)
        records = [dict(zip(source.outcomes, records[at : at + source.width], strict=True)) for at in starts]
    return dict(zip(source.labels, records, strict=True)) if source.is_averaged else records
