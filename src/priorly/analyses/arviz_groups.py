"""A posterior in the groups that ArviZ reads."""

from collections.abc import Mapping
from functools import partial
from importlib import metadata
from typing import Any

import numpy as np

from priorly.analyses.draws import CHAINS, Chains, count_of
from priorly.analyses.order import Order, order_of
from priorly.analyses.replication import in_order, looks_back
from priorly.analyses.rows import by_draw, cells_at, held
from priorly.errors import QuestionError
from priorly.model.cells import CellValues, Values
from priorly.model.chain import Chain
from priorly.model.graph import Factor
from priorly.numerics.arrays import Floats
from priorly.posterior.posterior import Posterior
from priorly.posterior.predictor import uncensored
from priorly.tables.data import Data

Variable = tuple[Any, Mapping[str, Any]]
"""Values, and the labels along each axis."""


def to_arviz(posterior: Posterior, data: Data, with_rows: bool) -> Any:
    try:
        import xarray
    except ImportError:
        raise QuestionError("to_arviz needs xarray. Install ArviZ, or priorly's extra [arviz].") from None

    def array(values: Any, axes: Mapping[str, Any]) -> Any:
        return xarray.DataArray(np.reshape(values, [len(axis) for axis in axes.values()]), axes, list(axes))

    attributes = {"inference_library": "priorly", "sample_dims": ["chain", "draw"]}
    datasets: dict[str, Any] = {
        group: xarray.Dataset({name: array(*variable) for name, variable in own.items()}, attrs=attributes)
        for group, own in _groups(Chains(posterior), data, with_rows).items()
    }
    if _needs_inference_data():
        from priorly.analyses.inference_data import InferenceData

        return InferenceData(**datasets)
    return xarray.DataTree.from_dict(datasets)


def _needs_inference_data() -> bool:
    return any(found.version.startswith("0.") for found in list(metadata.distributions(name="arviz"))[:1])


def _groups(chains: Chains, data: Data, with_rows: bool) -> dict[str, dict[str, Variable]]:
    posterior, lead = chains.posterior, {"chain": np.arange(CHAINS), "draw": np.arange(chains.length)}
    groups = {"prior" if posterior.is_prior else "posterior": _quantities(chains, lead)}
    factors = posterior.observations if with_rows else []
    is_serial = any(looks_back(factor.law, factors) for factor in factors)
    for factor in factors:
        for group, variable in _rows(factor, chains, lead, not is_serial).items():
            groups.setdefault(group, {})[factor.name] = variable
    if is_serial and isinstance(order := order_of(posterior.model, data), Order):
        rng = np.random.default_rng([posterior.seed, 0, 1])
        new = in_order(factors, order, data, chains.values, CHAINS * chains.length, rng)
        groups["posterior_predictive"] = {
            own.name: (_typed(new[own.name], own), {**lead, **groups["observed_data"][own.name][1]})
            for own in factors
            if new
        }
    groups["sample_stats"] = {
        name: (values > 0 if name == "diverging" else values, lead) for name, values in chains.statistics.items()
    }
    return {group: own for group, own in groups.items() if own}


def _quantities(chains: Chains, lead: Mapping[str, Any]) -> dict[str, Variable]:
    names, variables = dict.fromkeys(quantity.name for quantity in chains.quantities), {}
    for name in names:
        own, axes = [quantity for quantity in chains.quantities if quantity.name == name], dict(lead)
        if (level := own[0].level) is not None:
            axes[f"{name}_index" if level.name in (*lead, "row", *names) else level.name] = list(level.plate.levels)
        axes |= {f"{name}_part": [quantity.part for quantity in own]} if own[0].part else {}
        variables[name] = np.stack(list(map(chains.of, own)), axis=-1), axes
    return dict(variables)


def _rows(factor: Factor, chains: Chains, lead: Mapping[str, Any], with_replicates: bool) -> dict[str, Variable]:
    """By group of ArviZ. A row is there as often as it occurs."""
    advice, parts = " Pass log_likelihood=False.", len(factor.targets)
    if (rows := held(factor)) is None:
        raise QuestionError(f"Pointwise log-likelihoods need the rows of {factor.name} in memory.{advice}")
    chains.refuse_over(round(rows.count), advice)
    repeated = np.repeat(np.arange(len(rows.positions)), rows.times())
    cells, shape = cells_at(factor, repeated), (CHAINS * chains.length, len(repeated))
    by_row = {f"{factor.name}_row": rows.positions[repeated] + 1}
    by_part = by_row | ({f"{factor.name}_part": np.arange(parts) + 1} if parts > 1 else {})
    logs = by_draw(partial(cells.evaluate, factor.log_density), chains.values, shape, shape[1])
    observed = np.column_stack([rows.evaluate(target)[repeated] for target in factor.targets])
    groups: dict[str, Variable] = {
        "log_likelihood": (logs, {**lead, **by_row}),
        "observed_data": (_typed(observed, factor), by_part),
    }
    if factor.law.proper and with_replicates:
        rng = np.random.default_rng([chains.posterior.seed, chains.posterior.model.factors.index(factor), 1])
        replicate, width = partial(_replicates, factor, cells, len(repeated), rng), shape[1] * parts
        new = by_draw(replicate, chains.values or {"": np.empty((shape[0], 1))}, (shape[0], width), width)
        groups["posterior_predictive"] = _typed(new, factor), {**lead, **by_part}
    return groups


def _replicates(factor: Factor, cells: CellValues, size: int, rng: np.random.Generator, values: Values) -> Floats:
    """One new value of each row for each draw, with the parts of a vector side by side."""
    chain, count = Chain(), count_of(values)
    law = uncensored(factor.law).map(lambda expr: chain.constant(cells.evaluate(expr, values)))
    parts = chain.draw(law.represent(range(len(factor.targets)), chain), (count, size), rng)
    return np.stack(parts, axis=-1).reshape(count, -1)


def _typed(values: Floats, factor: Factor) -> Any:
    """ArviZ tells counts from measurements by their type."""
    return values.astype(np.int64) if factor.law.discrete and (np.abs(values) < 2**62).all() else values
