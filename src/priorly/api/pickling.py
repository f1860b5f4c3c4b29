"""Results as pickles that hold all that was computed, and no file, frame or connection.

A posterior is full of closures, which cloudpickle keeps. Its bytes go inside the ordinary pickle.
"""

import copyreg
import io
import pickle
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

import cloudpickle

import priorly
from priorly.algebra.expression import Expr
from priorly.algebra.operations import OPERATIONS, Operation
from priorly.display.explanation import explain
from priorly.display.fit import row_records
from priorly.errors import DataError, PriorlyError
from priorly.posterior.posterior import Posterior
from priorly.tables.summed.ledger import Batch
from priorly.tables.table import Table
from priorly.wording import listing


def reduced(result: object) -> tuple[Any, ...]:
    pickler = _Pickler(file := io.BytesIO())
    pickler.dump(result)
    if pickler.left_an_engine:
        for posterior in pickler.posteriors:  # What these ask of the rows has to be asked while they are there.
            with suppress(PriorlyError):
                row_records(posterior)
                explain(posterior, False)
        _Pickler(file := io.BytesIO()).dump(result)
    return restored, (_versions(), file.getvalue())


def restored(versions: str, content: bytes) -> Any:
    if versions != _versions():
        raise DataError(
            f"This pickle is from {versions}, and cannot be loaded by {_versions()}. "
            "Load it there, or keep a fit with `save`, which every later version reads."
        )
    return pickle.loads(content)


def _versions() -> str:
    return f"priorly {priorly.__version__} under Python {sys.version_info.major}.{sys.version_info.minor}"


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.left_an_engine = False
        self.posteriors: list[Posterior] = []
        self._constants = _constants()

    def reducer_override(self, thing: Any) -> Any:
        kind = type(thing)
        if id(thing) in self._constants:
            return _constant, self._constants[id(thing)]
        if isinstance(thing, Expr):
            state: Any = thing.__getstate__()
            del state[1]["_hash"]
            return _expression, (kind, thing._identity), state
        if (kind in copyreg.dispatch_table and kind.__module__.startswith("priorly.")) or hasattr(kind, "is_result"):
            return object.__reduce_ex__(thing, pickle.HIGHEST_PROTOCOL)
        if isinstance(thing, Batch) and thing.may_change:
            self.left_an_engine = True
            return Batch, (thing.stored,)
        if hasattr(kind, "read") and hasattr(kind, "scan"):
            return _AbsentTable, (list(thing.names),)
        if isinstance(thing, Posterior):
            self.posteriors.append(thing)
        return super().reducer_override(thing)


def _constants() -> dict[int, tuple[str | None, str]]:
    """Where to find the objects that are compared by identity, and so must not be copied."""
    modules = {name: module for name, module in sys.modules.copy().items() if name.startswith("priorly.")}
    return {
        id(value): (home, name)
        for home, names in [*((home, vars(module)) for home, module in modules.items()), (None, OPERATIONS)]
        for name, value in names.copy().items()
        if isinstance(value, Operation)
    }


def _constant(module: str | None, name: str) -> object:
    return OPERATIONS[name] if module is None else getattr(import_module(module), name)


def _expression(kind: type[Expr], identity: Any) -> Expr:
    """Hashes differ between processes, and are needed before the rest is loaded."""
    expr = object.__new__(kind)
    expr._identity, expr._hash = identity, hash(identity)
    return expr


class _AbsentTable(Table):
    """The columns that a result uses have been read. The others stay out of its pickle."""

    def __init__(self, names: list[str]) -> None:
        self.names = names

    def read(self, numbers: Sequence[str], labels: Sequence[str]) -> NoReturn:
        raise DataError(
            f"This needs {listing([*numbers, *labels])} from the table, which a pickle does not hold. "
            "Ask before pickling, or start from the table again."
        )

    def files(self) -> tuple[()]:
        return ()
