"""A posterior as chains of draws, for other programs."""

from __future__ import annotations

import csv
import io
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from priorly.analyses.rows import by_draw, cells_at, held
from priorly.errors import DataError, QuestionError
from priorly.model.graph import Factor, Quantity
from priorly.numerics.arrays import Floats
from priorly.output import write_file
from priorly.posterior.drawn import Draws
from priorly.posterior.posterior import Posterior, evaluate_by_group
from priorly.tables.rows import HeldRows

if TYPE_CHECKING:
    from xarray import DataTree

CHAINS = 4
MAX_NUMBERS = 1_000_000_000
_LENGTH = 1_000


class Chains:
    """The draws of NUTS as they were made, and otherwise independent ones."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self._quantities = posterior, posterior.quantities
        markov = [part.points.statistics for part in posterior.parts if isinstance(part.points, Draws)]
        lengths = [own["lp"].shape[1] for own in markov if own]
        self.length = min(lengths, default=_LENGTH)
        self.statistics: Mapping[str, Floats] = next(filter(None, markov)) if len(lengths) == 1 else {}
        self._refuse_over(sum(quantity.size for quantity in self._quantities))
        self.values = posterior.draw(CHAINS * self.length, np.random.default_rng(posterior.seed), in_order=True)

    def _refuse_over(self, width: int, advice: str = "") -> None:
        if CHAINS * self.length * width > MAX_NUMBERS:
            raise QuestionError(f"These draws would take over {MAX_NUMBERS:,} numbers.{advice}")

    def of(self, quantity: Quantity) -> Floats:
        """By chain, draw and group."""
        drawn = evaluate_by_group(quantity.expr, quantity.level, quantity.rows, self.values)
        return np.broadcast_to(drawn, (CHAINS * self.length, quantity.size)).reshape(CHAINS, self.length, -1)

    def by_label(self) -> dict[str, Floats]:
        flags = {"divergent__": self.statistics["diverging"]} if self.statistics else {}
        return flags | {
            label: column
            for quantity in self._quantities
            for label, column in zip(quantity.labels(), np.moveaxis(self.of(quantity), 2, 0), strict=True)
        }

    def to_arviz(self, log_likelihood: bool) -> DataTree:
        try:
            import xarray
        except ImportError:
            raise QuestionError("to_arviz needs xarray. Install ArviZ, or priorly's extra [arviz].") from None
        lead = {"chain": np.arange(CHAINS), "draw": np.arange(self.length)}

        def array(values: Any, axes: Mapping[str, Any]) -> Any:
            return xarray.DataArray(np.reshape(values, [len(axis) for axis in axes.values()]), axes, list(axes))

        groups: dict[str, dict[str, Any]] = {"posterior": {}, "log_likelihood": {}, "observed_data": {}}
        for name in dict.fromkeys(quantity.name for quantity in self._quantities):
            own = [quantity for quantity in self._quantities if quantity.name == name]
            axes: dict[str, Any] = dict(lead)
            if (level := own[0].level) is not None:
                free = level.name not in (*lead, "row") and level.name not in {q.name for q in self._quantities}
                axes[level.name if free else f"{name}_index"] = list(level.plate.levels)
            axes |= {f"{name}_part": [quantity.part for quantity in own]} if own[0].part else {}
            groups["posterior"][name] = array(np.stack(list(map(self.of, own)), axis=-1), axes)
        groups["sample_stats"] = {
            name: array(values > 0 if name == "diverging" else values, lead) for name, values in self.statistics.items()
        }
        observed = [factor for factor in self.posterior.model.factors if factor.observed and factor.data]
        for factor in observed if log_likelihood and not self.posterior.is_prior else ():
            rows = self._rows_of(factor)
            repeated = np.repeat(np.arange(len(rows.positions)), rows.times())
            axes = {f"{factor.name}_row": rows.positions[repeated] + 1}
            logs = self._pointwise(factor, len(rows.positions))
            groups["log_likelihood"][factor.name] = array(logs[:, repeated], lead | axes)
            axes |= {f"{factor.name}_part": np.arange(len(factor.targets)) + 1} if len(factor.targets) > 1 else {}
            values = np.column_stack([rows.evaluate(target)[repeated] for target in factor.targets])
            groups["observed_data"][factor.name] = array(values, axes)
        named = {
            "prior" if self.posterior.is_prior and g == "posterior" else g: own for g, own in groups.items() if own
        }
        attributes = {"inference_library": "priorly", "sample_dims": list(lead)}
        return xarray.DataTree.from_dict({group: xarray.Dataset(own, attrs=attributes) for group, own in named.items()})

    def _rows_of(self, factor: Factor) -> HeldRows:
        advice = " Pass log_likelihood=False."
        if (rows := held(factor)) is None:
            raise QuestionError(f"Pointwise log-likelihoods need the rows of {factor.name} in memory.{advice}")
        self._refuse_over(round(rows.count), advice)
        return rows

    def _pointwise(self, factor: Factor, size: int) -> Floats:
        log_density = partial(cells_at(factor).evaluate, factor.log_density)
        return by_draw(log_density, self.values, (CHAINS * self.length, size), size)


def write_draws(draws: Mapping[str, Floats], path: str | os.PathLike[str]) -> None:
    """From draws by chain and draw, a CSV file with a row for each."""
    chain, draw = np.indices(next(iter(draws.values())).shape) + 1
    # A spreadsheet would run a name that begins like a formula.
    names = ["chain", "draw", *(f"'{name}" if name[0] in "=+-@\t\r" else name for name in draws)]
    if _holds_something_else(os.path.expanduser(path)):
        raise DataError(f"{path} is there already, and holds no draws. Choose another name, or remove it.")
    write_file("draws", path, _lines(names, np.array([chain, draw, *draws.values()]).reshape(len(names), -1).T))


def _holds_something_else(path: str) -> bool:
    with suppress(OSError):  # Writing will name the cause.
        if os.path.isfile(path):
            with open(path, "rb") as old:
                return old.read(11) not in (b"", b"chain,draw,")
    return False


def _lines(names: list[str], rows: Floats) -> Iterator[bytes]:
    csv.writer(header := io.StringIO(), lineterminator="\n").writerow(names)
    yield header.getvalue().encode()
    line = b",".join([b"%.17g"] * len(names)) + b"\n"
    yield from (line % tuple(row) for row in rows)
