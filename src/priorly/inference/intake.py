"""A table as the data of a model: read into memory, or summed where it is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from priorly.binding.binder import bind
from priorly.binding.script import Script
from priorly.errors import DataError, PriorlyError
from priorly.inference.parts import collapse
from priorly.progress import stage
from priorly.tables.data import Data
from priorly.tables.reading import Reading
from priorly.tables.table import Table

if TYPE_CHECKING:
    from priorly.tables.summed.data import SummedData
    from priorly.tables.summed.engine import EngineBatch
    from priorly.tables.summed.ledger import Batch

_REHEARSALS = 3


def take_in(script: Script, table: Table | None, reading: Reading, earlier: Sequence[Batch] = ()) -> Data:
    """The table's rows, after any earlier ones."""
    weights, case = reading.weights, reading.case
    if weights and not script.header.find(weights):
        raise DataError(f"The weights need a table with a column {weights}.{script.header.offer(weights)}")
    weights = script.header.find(weights) if weights else None
    numbers = list(dict.fromkeys([*script.numbers, *([weights] if weights else [])]))
    with stage("reading the table"):
        scan = table.scan(numbers, list(dict.fromkeys(script.labels))) if table and script.columns else None
    if scan is None and not earlier:
        return Data(table, weights, case)
    from priorly.tables.summed.data import SummedData
    from priorly.tables.summed.ledger import Ledger

    offset = len(Ledger(earlier)) if earlier else 0
    if table is None or scan is None:
        batches = [*earlier, *batches_of(script, Data(table, weights, case), offset)]
        return SummedData(script.header.names, Ledger(batches), weights, case)
    from priorly.tables.summed.engine import EngineBatch

    batch = EngineBatch(table, scan, reading._replace(weights=weights), offset)
    data = SummedData(script.header.names, Ledger([*earlier, batch]), weights, case)
    _rehearse(script, data, batch)
    return data


def batches_of(script: Script, data: Data, offset: int = 0) -> Sequence[Batch]:
    from priorly.tables.summed.data import SummedData
    from priorly.tables.summed.ledger import HeldBatch

    if isinstance(data, SummedData):
        return data.ledger.batches
    if data.table is None:
        return []
    data.fetch(script.numbers, script.labels)
    return [HeldBatch(data, data.length(script.columns[0]), offset)]


def _rehearse(script: Script, data: SummedData, batch: EngineBatch) -> None:
    """Collapse the model on a sample, to learn what it will ask, and have the engine compute all of that together.

    Nothing depends on this but speed: what the model asks beyond it takes a pass of its own.
    """
    from priorly.tables.summed.data import StandIn
    from priorly.tables.summed.ledger import Ledger

    sample = batch.sample()
    for _ in range(_REHEARSALS):
        stand_in = StandIn(data, asked := Ledger([sample]))
        try:
            collapse(bind(script, stand_in)[0])
            settled = not stand_in.guessed
        except PriorlyError:
            settled = False  # A sample may lack a label, or be too small for a flat prior.
        wanted = [request for request in asked.asked if not batch.knows(request)]
        batch.fetch(wanted)
        if settled or not wanted:
            return
