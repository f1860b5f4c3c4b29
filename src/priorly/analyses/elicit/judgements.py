"""What someone may say about an unknown, and what a law says in its place."""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import special

from priorly.distributions.family import Family
from priorly.distributions.truncated import log_mass_between
from priorly.errors import ModelError, Place
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.numerics.logarithms import log_complement
from priorly.wording import listing

_LEAST_COMPLEMENT = 1e-2
"""An upper tail below this is computed for itself."""
Tails = dict[float, tuple[Floats, Floats]]
"""By value, the logarithms of the cdf and of its complement."""


class Observation(NamedTuple):
    """The family of the data, if it was named, and their sd, if the unknown is their mean."""

    family: str | None = None
    sd: float | None = None


_WORTHS: dict[str, dict[str, Callable[..., Floats]]] = {
    "Beta": dict.fromkeys(("Bernoulli", "Binomial"), lambda a, b: a + b),
    "Gamma": {
        "Poisson": lambda shape, rate: rate,
        "Exponential": lambda shape, rate: shape,
        "Normal": lambda shape, rate: 2 * shape,
    },
    "InverseGamma": {"Normal": lambda shape, scale: 2 * shape, "Exponential": lambda shape, scale: shape},
    "Normal": {"Normal": lambda mean, sd: sd**-2},
}
"""By the family of the prior, and then of the data. For a Normal mean, it is in observations whose sd is 1."""


def is_conjugate(family: type[Family]) -> bool:
    return family.name in _WORTHS


def _worth_of(law: Family, observation: Observation) -> Floats:
    """The number of observations whose likelihood has the kernel of this conjugate prior."""
    if law.name not in _WORTHS:
        raise ModelError(f"A worth has a meaning for {', '.join(_WORTHS)}, but not for {law.name}. Judge its sd.")
    worths, of_mean = _WORTHS[law.name], law.name == "Normal"
    data = observation.family or (next(iter(worths)) if len(set(worths.values())) == 1 else "")
    if data not in worths or of_mean != (observation.sd is not None):
        ways = " or ".join(f"worth(..., {name}{', sd=...' * of_mean})" for name in worths)
        raise ModelError(f"The worth of {law.name} depends on what is observed. Write {ways}.")
    return worths[data](*law.arguments) * np.float64(observation.sd or 1.0) ** 2


class Event(NamedTuple):
    """The unknown lies between two ends, each of which may be included."""

    lower: float = -math.inf
    upper: float = math.inf
    closed: tuple[bool, bool] = (False, True)

    def cuts(self, discrete: bool) -> tuple[float, float]:
        """The a and b for which this is a < x <= b."""
        if not discrete:
            return self.lower, self.upper
        lower = np.ceil(self.lower) - 1 if self.closed[0] else np.floor(self.lower)
        return float(lower), float(np.floor(self.upper) if self.closed[1] else np.ceil(self.upper) - 1)


class Judgement(NamedTuple):
    """`kind` is probability, quantile, mean, sd, mode or worth. The first two give `event` its `probability`."""

    text: str
    place: Place
    kind: str
    value: float
    event: Event = Event()
    probability: Fraction | None = None
    observation: Observation = Observation()

    @property
    def is_certain(self) -> bool:
        """Whether it states the range, and so is no equation for the parameters."""
        return self.probability in (0, 1)

    @property
    def points(self) -> list[float]:
        """The values of the unknown that it mentions."""
        return [self.value] if self.kind in ("mean", "mode") else list(filter(math.isfinite, self.event[:2]))

    @quiet
    def implied(self, law: Family) -> Floats:
        """What stands right of the = under each law."""
        match self.kind:
            case "probability":
                return np.exp(self._log_masses(law, log_tails(law, [self]))[0])
            case "quantile":
                assert self.probability is not None
                upper = self.probability > 0.5
                tail = float(1 - self.probability if upper else self.probability)
                return law.upper_quantile(tail) if upper else law.quantile(tail)
            case "mode":
                return _mode(law)
            case "worth":
                return _worth_of(law, self.observation)
        return law.mean if self.kind == "mean" else law.sd

    def normal_score_error(self, law: Family, tails: Tails) -> Floats:
        """The law's probability less the judged one, each as a quantile of N(0, 1), which resolves both tails."""
        assert self.probability is not None
        inside, outside = self._log_masses(law, tails)
        implied = np.where(inside < outside, 1, -1) * special.ndtri_exp(np.minimum(inside, outside))
        judged = special.ndtri(float(min(self.probability, 1 - self.probability)))
        return np.asarray(implied - (judged if self.probability < 0.5 else -judged))

    def cuts(self, discrete: bool) -> tuple[float, float]:
        """Those of its event; for a quantile of a count, those of its own value."""
        lower, upper = self.event.cuts(discrete)
        return (upper - 1 if discrete and self.kind == "quantile" else lower), upper

    def _log_masses(self, law: Family, tails: Tails) -> tuple[Floats, Floats]:
        """Inside the event and outside it. A quantile of a count splits the mass of its own value in half."""
        lower, upper = self.cuts(law.discrete)
        (before, beyond), (below, above) = tails[lower], tails[upper]
        if self.kind == "quantile" and law.discrete:
            return np.logaddexp(below, before) - math.log(2), np.logaddexp(above, beyond) - math.log(2)
        if lower == -math.inf or upper == math.inf:
            return (below, above) if lower == -math.inf else (beyond, before)
        inside = log_mass_between(law, (np.asarray(lower), before, beyond), (np.asarray(upper), below, above))
        return inside, np.logaddexp(before, above)


def log_tails(law: Family, judgements: Iterable[Judgement]) -> Tails:
    """At all the cuts in one array, since a family's special functions cost far more by the call than by the value."""
    cuts = sorted({cut for own in judgements for cut in own.cuts(law.discrete) if math.isfinite(cut)})
    none, every = np.full(law.batch, -np.inf), np.zeros(law.batch)
    tails = {-math.inf: (none, every), math.inf: (every, none)}
    if cuts:
        at = np.add.outer(cuts, every)
        above = log_complement(below := law.log_cdf(at))
        if (small := below > -_LEAST_COMPLEMENT).any():
            above[small] = law.broadcast(at.shape)[small].log_sf(at[small])
        tails |= zip(cuts, zip(below, above, strict=True), strict=True)
    return tails


def _mode(law: Family) -> Floats:
    """The highest of the turning point and the ends; NaN if two are level, as for a Uniform."""
    points = np.array([law.turning_points()[..., 0], law.lower, law.upper])
    logs = np.nan_to_num(law.log_density(points), nan=-np.inf)
    mode = np.take_along_axis(points, logs.argmax(axis=0)[None], axis=0)[0]
    return np.where((logs == logs.max(axis=0)).sum(axis=0) > 1, np.nan, mode)


def named(judgements: Iterable[Judgement]) -> str:
    return listing([f"`{judgement.text}`" for judgement in judgements], 6)
