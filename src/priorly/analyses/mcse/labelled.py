"""Chains as ArviZ keeps them: in xarray's arrays with the dimensions `chain` and `draw`, or in a netCDF file."""

import os
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from priorly.analyses.mcse.draws import Chain, check_finite, chosen
from priorly.errors import DataError
from priorly.wording import listing


def is_labelled(data: object) -> bool:
    return _has_groups(data) or bool({"draw", "sample"} & set(getattr(data, "dims", ())) and hasattr(data, "coords"))


def _has_groups(data: object) -> bool:
    return any(kind.__name__ in ("DataTree", "InferenceData") for kind in type(data).__mro__)


def is_netcdf(path: str) -> bool:
    return path.lower().endswith((".nc", ".nc4", ".netcdf"))


def netcdf_chains(path: str, wanted: Sequence[str]) -> list[Chain]:
    if not os.path.isfile(found := os.path.expanduser(path)):
        raise DataError(f"There is no file {path}.")
    try:
        import xarray

        with xarray.open_datatree(os.path.abspath(found)) as tree:
            return labelled_chains(tree, path, wanted)
    except (ImportError, OSError, ValueError) as error:
        raise DataError(
            f"{path} cannot be read as netCDF: {str(error).splitlines()[0].rstrip('.')}. "
            "Check that it is whole, and that priorly's extra [arviz] is installed."
        ) from None


def labelled_chains(data: Any, source: str, wanted: Sequence[str]) -> list[Chain]:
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
