"""The one way to chains, whatever holds them: files, tables, arrays, or xarray's arrays as ArviZ keeps them."""

import os
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from priorly.analyses.mcse.draws import Chain, Draws, check_finite, chosen, gathered
from priorly.analyses.mcse.tabular import table_chains
from priorly.errors import DataError
from priorly.numerics.arrays import Floats
from priorly.tables.reading import as_paths, open_table, refuse_sheet
from priorly.wording import listing

_SHAPES = "(draws,), (draws, parameters) or (chains, draws, parameters)"


def read_draws(data: object, wanted: Sequence[str], decimal: str | None, sheet: str | int | None) -> Draws:
    if paths := as_paths(data):
        from priorly.analyses.mcse.files import file_chains

        others = [path for path in paths if not _is_netcdf(path)]
        found = [chain for path in paths if path not in others for chain in _netcdf_chains(path, wanted)]
        return gathered(found + (file_chains(others, wanted, decimal, sheet) if others else []))
    refuse_sheet(sheet)
    items: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    if items and all(map(_is_labelled, items)):
        return gathered([chain for item in items for chain in _labelled_chains(item, "The input", wanted)])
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


def _is_labelled(data: object) -> bool:
    return _has_groups(data) or bool({"draw", "sample"} & set(getattr(data, "dims", ())) and hasattr(data, "coords"))


def _has_groups(data: object) -> bool:
    return any(kind.__name__ in ("DataTree", "InferenceData") for kind in type(data).__mro__)


def _is_netcdf(path: str) -> bool:
    return path.lower().endswith((".nc", ".nc4", ".netcdf"))


def _netcdf_chains(path: str, wanted: Sequence[str]) -> list[Chain]:
    if not os.path.isfile(found := os.path.expanduser(path)):
        raise DataError(f"There is no file {path}.")
    try:
        import xarray

        with xarray.open_datatree(os.path.abspath(found)) as tree:
            return _labelled_chains(tree, path, wanted)
    except (ImportError, OSError, ValueError) as error:
        raise DataError(
            f"{path} cannot be read as netCDF: {str(error).splitlines()[0].rstrip('.')}. "
            "Check that it is whole, and that priorly's extra [arviz] is installed."
        ) from None


def _labelled_chains(data: Any, source: str, wanted: Sequence[str]) -> list[Chain]:
    """Each entry is named by its coordinates, as in theta[A]."""
    columns: dict[str, Any] = {}
    for name, array in _variables(data, source).items():
        array = array.unstack("sample") if "sample" in array.dims and "draw" in array.coords else array
        if "draw" in array.dims and array.dtype.kind in "biuf":
            array = (array if "chain" in array.dims else array.expand_dims("chain")).transpose(..., "chain", "draw")
            places = product(*(map(str, array[dimension].to_numpy()) for dimension in array.dims[:-2]))
            labels = [f"{name}[{','.join(place)}]" if place else str(name) for place in places]
            if len(set(labels)) < len(labels):
                raise DataError(f"{source} has the same coordinates twice in {name}. Give each entry its own.")
            columns |= dict(zip(labels, array.to_numpy().reshape(-1, *array.shape[-2:]), strict=True))
    if not (names := chosen(list(columns), wanted)):
        raise DataError(f"{source} has no numbers along a dimension `draw`. Name its dimensions `chain` and `draw`.")
    chains = []
    for number, values in enumerate(np.stack([columns[name] for name in names], 1, dtype=float), 1):
        check_finite(values, names, f"{source}, chain {number}, draw")
        chains.append(Chain(f"{source}, chain {number}", names, values))
    return chains


def _variables(data: Any, source: str) -> dict[Any, Any]:
    if _has_groups(data) and (groups := list(getattr(data, "children", data))):
        if (group := next((group for group in ("posterior", "prior") if group in groups), None)) is None:
            raise DataError(f"{source} has no posterior, only {listing(groups)}. Give the group that holds the draws.")
        data = data[group]
    return dict(getattr(data, "data_vars", {getattr(data, "name", None) or "x": data}))
