"""Monte Carlo errors of Markov chains: the functions behind `priorly mcse`, and what they return."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from priorly.analyses.mcse.analysis import Analysis
from priorly.analyses.mcse.draws import chosen
from priorly.analyses.mcse.estimator import choose_estimator, positive_integer
from priorly.analyses.mcse.joint import Region, needed_ess, relative_precision
from priorly.analyses.mcse.sources import read_draws
from priorly.analyses.mcse.variances import Quantile
from priorly.api.result import Result, Text, several
from priorly.display.mcse import errors_record, errors_text
from priorly.errors import QuestionError
from priorly.numerics.arrays import Floats
from priorly.posterior.marginal import check_level
from priorly.progress import stage


def mcse(
    chains: object,
    *,
    parameters: Sequence[str] = (),
    method: str = "bm",
    batch_size: int | None = None,
    lugsail: int | None = None,
    level: float = 0.95,
    decimal: str | None = None,
    sheet: str | int | None = None,
) -> ChainErrors:
    """The Monte Carlo errors of the means and quantiles of Markov chains.

    `chains` is one or more paths, a dict, a data frame, ArviZ's draws, a list of chains, or an array of the shape
    (draws,), (draws, parameters) or (chains, draws, parameters). `parameters` picks some by name. `method` is bm, obm,
    bartlett, tukey, geyer or dai-jones. The first four take a `batch_size`, by default the optimal one for each
    parameter, and a `lugsail` ratio, by default 3; 1 turns it off. `decimal` and `sheet` are as for `fit`.

    >>> mcse([1, 3, 2, 4, 6, 5, 7, 9, 8, 10], batch_size=5, lugsail=1).error.round(6)
    array([2.3])
    """
    check_level(level)
    draws = read_draws(chains, list(map(str, several(parameters))), decimal, sheet)
    with stage("estimating the errors"):
        return ChainErrors(Analysis(draws, choose_estimator(method, batch_size, lugsail, draws.lengths), float(level)))


def minimum_ess(parameters: int, level: float = 0.95, precision: float = 0.05) -> int:
    """The multivariate ESS at which the confidence region of so many means is `precision` posterior sds across.

    Both widths are roots of volumes (Vats, Flegal and Jones 2019).

    >>> minimum_ess(5)
    8605
    """
    check_level(level)
    count = positive_integer(parameters, "The number of parameters")
    return needed_ess(count, level, _positive(precision, "The precision"))


def ess_precision(parameters: int, ess: float, level: float = 0.95) -> float:
    """The precision that a multivariate ESS gives: the inverse of `minimum_ess`.

    >>> round(ess_precision(5, 10_000), 4)
    0.0464
    """
    check_level(level)
    count = positive_integer(parameters, "The number of parameters")
    return relative_precision(count, level, _positive(ess, "The ESS"))


def _positive(value: object, subject: str) -> float:
    if isinstance(value, Real) and 1e-100 < float(value) < 1e100:
        return float(value)
    raise QuestionError(f"{subject} must be a positive number, between 1e-100 and 1e100, not {value!r}.")


def _checked(quantiles: Sequence[float], precision: float) -> tuple[list[float], float]:
    listed = several(quantiles)
    for probability in listed:
        check_level(probability)
    return list(map(float, listed)), _positive(precision, "The precision")


class ChainErrors(Result):
    """`mean`, `sd`, `error`, `ess`, `batch_size` and `mean_interval` are arrays in the order of `names`.

    What is undefined is NaN. `notes` holds the warnings.
    """

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self.names, self.notes = analysis.names, list(analysis.notes())
        self.mean, self.sd, self.batch_size = analysis.each.mean, analysis.each.sd, analysis.each.size
        self.error, self.ess, self.mean_interval = analysis.error, analysis.ess, analysis.mean_interval

    @property
    def covariance(self) -> Floats | None:
        """Of the means, at one batch size for all. If it is None, `summary` and `region` say why."""
        return self._analysis.covariance()

    @property
    def multivariate_ess(self) -> float | None:
        """Of the parameters that are not constant."""
        return None if isinstance(joint := self._analysis.joint, str) else joint.ess

    def quantile(self, probability: float) -> Quantile:
        """The `value` of a quantile of each parameter, and its `error`."""
        check_level(probability)
        return self._analysis.quantile(float(probability))

    def region(self, *names: str) -> Region:
        """The confidence region for the means of these parameters, or of all that are not constant."""
        position = {name: row for row, name in enumerate(self.names)}
        named = [position[name] for name in chosen(self.names, list(map(str, names)))] if names else []
        rows = np.array(named) if names else self._analysis.moving
        joint, level = self._analysis.joint_of(rows), self._analysis.level
        return Region([self.names[row] for row in rows], self.mean[rows], joint, level)

    def summary(self, quantiles: Sequence[float] = (), precision: float = 0.05) -> Text:
        with stage("summarising the chains"):
            return Text(errors_text(self._analysis, *_checked(quantiles, precision)))

    def to_dict(self, quantiles: Sequence[float] = (), precision: float = 0.05) -> dict[str, Any]:
        with stage("summarising the chains"):
            return errors_record(self._analysis, *_checked(quantiles, precision))
