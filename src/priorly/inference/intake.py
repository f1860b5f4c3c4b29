"""A table as the data of a model: read into memory, or summed where it is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from priorly.binding.binder import bind
from priorly.binding.roles import Header
from priorly.binding.script import Script
from priorly.errors import DataError, PriorlyError
from priorly.inference.parts import collapse
from priorly.progress import stage
from priorly.tables.data import Data
from priorly.tables.reading import Reading
from priorly.tables.table import Scan, Table

if TYPE_CHECKING:
    from priorly.tables.summed.data import SummedData
    from priorly.tables.summed.engine import EngineBatch
    from priorly.tables.summed.ledger import Batch

_REHEARSALS = 3


def take_in(script: Script, table: Table | None, reading: Reading, earlier: Sequence[Batch] = ()) -> Data:
    """The table's rows, after any earlier ones."""
    weights, case = weights_in(script.header, reading), reading.case
    scan = None if script.outline.links_rows and not earlier else _scan(table, script.numbers, script.labels, weights)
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


def surveyed(table: Table | None, reading: Reading, numbers: Sequence[str], labels: Sequence[str]) -> Data:
    """Some columns, for questions that come before there is a model."""
    weights = weights_in(Header(table.names if table else ()), reading)
    if table is None or (scan := _scan(table, numbers, labels, weights)) is None:
        return Data(table, weights, reading.case)
    from priorly.tables.summed.data import SummedData
    from priorly.tables.summed.engine import EngineBatch
    from priorly.tables.summed.ledger import Ledger

    return SummedData(
        table.names, Ledger([EngineBatch(table, scan, reading._replace(weights=weights))]), weights, reading.case
    )


def weights_in(header: Header, reading: Reading) -> str | None:
    if (weights := reading.weights) and not header.find(weights):
        raise DataError(f"The weights need a table with a column {weights}.{header.offer(weights)}")
    return header.find(weights) if weights else None


def _scan(table: Table | None, numbers: Sequence[str], labels: Sequence[str], weights: str | None) -> Scan | None:
    if table is None or not (numbers or labels):
        return None
    with stage("reading the table"):
        return table.scan(list(dict.fromkeys([*numbers, *([weights] if weights else [])])), list(dict.fromkeys(labels)))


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
