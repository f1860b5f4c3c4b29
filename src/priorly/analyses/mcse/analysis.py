"""All that is known of the errors of some chains. What is costly is computed when it is first asked for."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from priorly.analyses.mcse.draws import Draws
from priorly.analyses.mcse.estimator import Estimator
from priorly.analyses.mcse.joint import Joint, joint_errors, with_dai_jones
from priorly.analyses.mcse.variances import Quantile, Variances, long_run_variances, quantile
from priorly.errors import MethodError
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.wording import listing

FEWEST_EFFECTIVE = 50
_FALSE_ALARM = 0.001
"""The chance that chains which agree are said not to, over all parameters."""


class Analysis:
    """Arrays have an entry for each of `names`."""

    def __init__(self, draws: Draws, estimator: Estimator, level: float) -> None:
        self.draws, self.estimator, self.level = draws, estimator, level
        self.names, self.total = list(draws.names), sum(draws.lengths)
        each = long_run_variances(draws.values, draws.lengths, estimator)
        if estimator.method == "dai-jones":
            each = with_dai_jones(draws.values, draws.lengths, each)
        self.each = each
        self.error = each.error(self.total)
        self.ess: Floats = self.total / each.time
        self.moving = np.flatnonzero(each.sd > 0)
        self.apart: Booleans = each.agreement < _FALSE_ALARM / len(self.names)
        self.short: Booleans = ~self.apart & (self.total / np.maximum(each.time, each.pilot) < FEWEST_EFFECTIVE)
        self.narrow: Booleans = (each.size < each.best_size) & (each.time < each.pilot / 2) & bool(estimator.batch_size)

    @property
    def mean_interval(self) -> Floats:
        half = self.error * stdtrit(self.each.freedom, (1 + self.level) / 2)
        return np.stack([self.each.mean - half, self.each.mean + half], axis=1)

    def quantile(self, probability: float, rows: Integers | slice = slice(None)) -> Quantile:
        return quantile(self.draws.values[rows], self.draws.lengths, self.estimator, probability)

    def joint_of(self, rows: Integers) -> Joint:
        if not len(rows):
            raise MethodError("Every parameter is constant.")
        if constant := [self.names[row] for row in rows if self.each.sd[row] == 0]:
            raise MethodError(f"A constant has no error, so leave out {listing(constant)}.")
        if self.apart[rows].any():
            raise MethodError("The chains disagree.")
        each = Variances(*(field[rows] for field in self.each))
        return joint_errors(self.draws.values[rows], self.draws.lengths, self.estimator, each)

    @cached_property
    def joint(self) -> Joint | str:
        """Of all parameters that are not constant; or the reason why there is none."""
        try:
            return self.joint_of(self.moving)
        except MethodError as refusal:
            return refusal.message

    def covariance(self) -> Floats | None:
        """Of the means. An entry is NaN for a constant, and where it is beyond the range of doubles."""
        if isinstance(self.joint, str):
            return None
        matrix, error = np.full((len(self.names),) * 2, np.nan), self.joint.error
        with np.errstate(over="ignore"):
            product = np.outer(error, error)
        product[(product < np.finfo(float).tiny) | np.isinf(product)] = np.nan
        matrix[np.ix_(self.moving, self.moving)] = product * self.joint.correlation
        return matrix

    def notes(self) -> Iterator[str]:
        sentences = {
            "The chains disagree on {}. The errors allow for the gap, but the chains have not converged: run them for "
            "longer, or drop more of their start.": self.apart,
            f"The run is too short for the autocorrelation of {{}}. With fewer than {FEWEST_EFFECTIVE} effective draws "
            "the true error may be much larger, so run for longer.": self.short,
            "The batch size is too small for the autocorrelation of {}, so the error is too low. Leave it out, for the "
            "optimal one.": self.narrow,
            "The draws of {} are constant, so the error is undefined: a fixed value and a stuck chain look the "
            "same.": self.each.sd == 0,
        }
        for sentence, applies in sentences.items():
            if applies.any():
                yield sentence.format(listing([self.names[row] for row in np.flatnonzero(applies)], 4))
