"""The errors of several means together: their correlations, the multivariate ESS, and a confidence ellipsoid."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri, digamma, fdtri

from priorly.analyses.mcse.autocovariances import dai_jones
from priorly.analyses.mcse.draws import standardised
from priorly.analyses.mcse.estimator import Estimator, positive_integer
from priorly.analyses.mcse.variances import Variances, least_time
from priorly.errors import MethodError, QuestionError
from priorly.numerics.arrays import Floats

MOST_PARAMETERS = 500
_FEWER = "Choose fewer with `--parameter`"


class Joint(NamedTuple):
    error: Floats
    correlation: Floats
    """Of the errors."""
    freedom: float
    ess: float
    size: int
    """The batch size, or the number of lags."""


def with_dai_jones(values: Floats, lengths: Sequence[int], each: Variances) -> Variances:
    """The variances from the diagonal of the multivariate initial sequence."""
    if not (moving := each.sd > 0).any():
        return each
    _check_count(int(moving.sum()))
    estimate, lags = dai_jones(standardised(values[moving])[0], lengths)
    time, total = each.time.copy(), sum(lengths)
    time[moving] = np.diag(estimate).clip(min=least_time("dai-jones", total))
    freedom = np.where(each.between > time, len(lengths) - 1, max(total / (2 * lags - 1), 1))
    return each._replace(time=np.maximum(time, each.between), size=np.where(moving, lags, np.nan), freedom=freedom)


def joint_errors(values: Floats, lengths: Sequence[int], estimator: Estimator, each: Variances) -> Joint:
    """For parameters of which none is constant.

    All share one batch size, and the matrix is not rescaled to each parameter's own error: that would turn the thin
    directions of a correlated posterior. The ESS is that of Vats, Flegal and Jones (2019), less the bias of the log
    determinant of a Wishart matrix, which would inflate it when the batches are few.
    """
    count, total = values.shape
    if count == 1:
        error, ess = each.error(total), total / float(each.time[0])
        return Joint(error, np.ones((1, 1)), float(each.freedom[0]), ess, int(each.size[0]))
    _check_count(count)
    scores = standardised(values)[0]
    if estimator.method == "dai-jones":
        estimate, size = dai_jones(scores, lengths)
        freedom = total / (2 * size - 1)
    else:
        size = estimator.batch_size or round(float(np.cbrt(np.mean(each.best_size**3))))
        estimate, freedom = estimator.window.matrix(scores, lengths, size), estimator.window.freedom(lengths, size)
    if freedom <= count:
        raise MethodError(
            f"The chains give only {freedom:.0f} degrees of freedom, about one for each batch, to {count} parameters. "
            f"{_FEWER}, or run for longer."
        )
    if (spread := _log_volume(scores @ scores.T / (total - 1), total - 1)) is None:
        raise MethodError(f"The parameters are linearly dependent, as the parts of a simplex are. {_FEWER}.")
    if _log_volume(estimate, freedom) is None:
        raise MethodError(f"The estimate of the covariance is not positive definite. {_FEWER}, or another method.")
    if size >= estimator.lugsail > 1:
        estimate = _lugsail(estimate, estimator.window.matrix(scores, lengths, size // estimator.lugsail))
    scale, volume = np.sqrt(np.diag(estimate)), _log_volume(estimate, freedom) or 0.0
    error, correlation = each.sd * (scale / math.sqrt(total)), estimate / np.outer(scale, scale)
    return Joint(error, correlation, freedom, total * math.exp(spread - volume), size)


def _lugsail(plain: Floats, narrow: Floats) -> Floats:
    """2 plain - narrow (Vats and Flegal 2022), except in the directions where that is less than `plain`."""
    root = np.linalg.cholesky(plain)
    ratios, directions = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, narrow).T))
    factor = root @ directions * np.sqrt(np.maximum(2 - ratios, 1))
    return np.asarray(factor @ factor.T)


def _check_count(count: int) -> None:
    if count > MOST_PARAMETERS:
        raise MethodError(f"There are {count:,} parameters, and the limit is {MOST_PARAMETERS} together. {_FEWER}.")


def _log_volume(estimate: Floats, freedom: float) -> float | None:
    """The mean log eigenvalue of a covariance of scores, less its bias; None if the matrix is singular."""
    spectrum = np.linalg.eigvalsh(estimate)
    if spectrum[0] < 1e-12 * max(spectrum[-1], 1):
        return None
    bias = digamma((freedom - np.arange(len(spectrum))) / 2) - math.log(freedom / 2)
    return float(np.mean(np.log(spectrum) - bias))


def _log_ball(count: int) -> float:
    """The log volume of the unit ball in this many dimensions."""
    return count / 2 * math.log(math.pi) - math.lgamma(count / 2 + 1)


def needed_ess(count: int, level: float, precision: float) -> int:
    return round(_unit_ess(count, level) / precision**2)


def relative_precision(count: int, level: float, ess: float) -> float:
    return math.sqrt(_unit_ess(count, level) / ess)


def _unit_ess(count: int, level: float) -> float:
    """The ESS at which the relative precision is 1 (Vats, Flegal and Jones 2019, section 4)."""
    return math.exp(2 * _log_ball(count) / count) * float(chdtri(count, 1 - level))


class Region:
    """Where the true means lie with probability `level`, by Hotelling's T² (Vats, Flegal and Jones 2019)."""

    def __init__(self, names: Sequence[str], centre: Floats, joint: Joint, level: float) -> None:
        self.names, self.centre, self.level = list(names), centre, level
        count, spare = len(names), joint.freedom - len(names) + 1
        radius = math.sqrt(count * joint.freedom / spare * fdtri(count, spare, level))
        self._error, self._axes = joint.error, radius * np.linalg.cholesky(joint.correlation)

    @property
    def log_volume(self) -> float:
        return _log_ball(len(self.names)) + float(np.log(self._error).sum() + np.log(np.diag(self._axes)).sum())

    def contains(self, point: ArrayLike) -> bool:
        """Whether a point is inside. It has a number for each of `names`."""
        try:
            values = np.asarray(point, dtype=float).reshape(self.centre.shape)
        except (TypeError, ValueError):
            raise QuestionError(f"A point is a list of {len(self.names)} numbers, in the order of `names`.") from None
        with np.errstate(over="ignore", invalid="ignore"):
            return bool(np.linalg.norm(np.linalg.solve(self._axes, (values - self.centre) / self._error)) <= 1)

    def ellipse(self, points: int = 100) -> Floats:
        """The closed boundary of a region of two parameters, with the shape (points, 2)."""
        if len(self.names) != 2:
            raise QuestionError("An ellipse has two parameters. Name them, as in `region('a', 'b')`.")
        angles = np.linspace(0, 2 * np.pi, positive_integer(points, "The number of points"))
        return np.asarray(self.centre + self._error * (self._axes @ [np.cos(angles), np.sin(angles)]).T)

    def __repr__(self) -> str:
        return f"<{100 * self.level:.10g}% confidence region for the means of {len(self.names)} parameters>"
