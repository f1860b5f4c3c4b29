"""The one way to chains, whatever holds them."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from priorly.analyses.mcse.draws import Chain, Draws, check_finite, chosen, gathered
from priorly.analyses.mcse.labelled import is_labelled, is_netcdf, labelled_chains, netcdf_chains
from priorly.analyses.mcse.tabular import table_chains
from priorly.errors import DataError
from priorly.numerics.arrays import Floats
from priorly.tables.reading import open_table

_SHAPES = "(draws,), (draws, parameters) or (chains, draws, parameters)"


def read_draws(data: object, wanted: Sequence[str], decimal: str | None, sheet: str | int | None) -> Draws:
    items: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        from priorly.analyses.mcse.files import file_chains

        paths = list(map(os.fsdecode, items))
        others = [path for path in paths if not is_netcdf(path)]
        found = [chain for path in paths if path not in others for chain in netcdf_chains(path, wanted)]
        return gathered(found + (file_chains(others, wanted, decimal, sheet) if others else []))
    if sheet is not None:
        raise DataError("Only a spreadsheet file has sheets. Leave out `sheet=`.")
    if items and all(map(is_labelled, items)):
        return gathered([chain for item in items for chain in labelled_chains(item, "The input", wanted)])
    if items and not (_is_table(items[0]) or len(items) <= len(np.atleast_1d(_array(items[0])))):
        items = [data]  # a list of draws, since chains never outnumber their draws
    chains: list[Chain] = []
    for item in items:
        for part in _by_chain(item):
            source = f"Chain {len(chains) + 1}" if chains or len(items) > 1 or part is not item else "The input"
            if _is_table(part):
                chains += table_chains(open_table(part, (), decimal=decimal), source, wanted)
            else:
                chains.append(_array_chain(_array(part), source, wanted))
    return gathered(chains)


def _is_table(data: object) -> bool:
    return isinstance(data, Mapping) or hasattr(type(data), "columns") or hasattr(type(data), "__narwhals_lazyframe__")


def _array(data: Any) -> Floats:
    try:
        array = data if np.ma.isMaskedArray(data) else np.asarray(data)
        if data is not None and array.dtype.kind in "biufO":
            return np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))
    except (TypeError, ValueError, OverflowError):
        pass
    raise DataError(
        f"This {type(data).__name__} is not an array of real numbers. Give paths, a dict, a data frame, an array of "
        f"the shape {_SHAPES}, or a list of chains."
    )


def _by_chain(data: Any) -> list[Any]:
    """The data, split along its axis of chains if it has one."""
    if isinstance(data, Mapping):
        return _flattened(data)
    if _is_table(data) or (array := _array(data)).ndim != 3:
        return [data]
    if array.shape[0] > array.shape[1]:
        raise DataError(
            f"The shape {array.shape} has more chains than draws. Swap the axes into (chains, draws, parameters)."
        )
    return list(array)


def _array_chain(array: Floats, source: str, wanted: Sequence[str]) -> Chain:
    if array.ndim not in (1, 2):
        raise DataError(f"An array of draws has the shape {_SHAPES}, not {array.shape}.")
    columns = _columns("x", array)
    names = chosen(list(columns), wanted)
    values = np.array([columns[name] for name in names]).reshape(len(names), len(array))
    check_finite(values, names, f"{source}, draw")
    return Chain(source, names, values)


def _columns(name: object, array: Floats) -> dict[str, Floats]:
    """A column for each entry of a draw, numbered from 1."""
    return {
        f"{name}[{','.join(str(k + 1) for k in at)}]" if at else str(name): array[:, *at]
        for at in np.ndindex(array.shape[1:])
    }


def _flattened(data: Mapping[Any, Any]) -> list[Mapping[Any, Any]]:
    """A mapping of flat columns for each chain. The first axis is of chains if every value allows it."""
    nested = {name: _array(values) for name, values in data.items() if _is_nested(values)}
    leading = {array.shape[:2] for array in nested.values()}
    if not nested:
        return [data]
    chains = [{**data, **nested}]
    if len(nested) == len(data) and len(leading) == 1 and (shape := leading.pop())[0] <= shape[1]:
        chains = [{name: array[k] for name, array in nested.items()} for k in range(shape[0])]
    return [
        {
            part: column
            for name, values in chain.items()
            for part, column in (_columns(name, values) if name in nested else {name: values}).items()
        }
        for chain in chains
    ]


def _is_nested(values: object) -> bool:
    if isinstance(values, list | tuple):
        return bool(values) and hasattr(values[0], "__len__") and not isinstance(values[0], str)
    return getattr(values, "ndim", 1) > 1
