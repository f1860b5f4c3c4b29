"""The draws of several chains, which may differ in length."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from priorly.errors import DataError
from priorly.numerics.arrays import Floats
from priorly.wording import listing, nearest

FEWEST_DRAWS = 10
MEND_CELL = "A chain needs a number at every step, so correct it, or name the other parameters with `--parameter`."
_BLOCK = 1 << 20


class Chain(NamedTuple):
    """One chain as it was read, with a row of `values` for each name. `source` names it in a refusal."""

    source: str
    names: Sequence[str]
    values: Floats
    warm_up: int = 0
    """How many draws were dropped from its start."""


class Draws(NamedTuple):
    """A row of `values` for each name, along which the chains lie end to end."""

    names: Sequence[str]
    values: Floats
    lengths: Sequence[int]
    warm_up: int = 0


def split(values: Floats, lengths: Sequence[int]) -> list[Floats]:
    return np.split(values, np.cumsum(lengths)[:-1], axis=1)


def blocks(values: Floats) -> Iterator[Floats]:
    """A few rows at a time, so that working memory does not grow with the number of parameters."""
    step = max(_BLOCK // values.shape[1], 1)
    return (values[start : start + step] for start in range(0, len(values), step))


def standardised(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row with mean 0 and sd 1, or all zeros if it is constant; and its mean and sd. No raw value is squared."""
    _, exponent = np.frexp(np.abs(values).max(axis=1))
    scores = np.ldexp(values, -exponent[:, None])
    origin = scores[:, 0].copy()
    scores -= origin[:, None]
    mean = scores.mean(axis=1)
    scores -= mean[:, None]
    sd = np.sqrt(np.vecdot(scores, scores) / (scores.shape[1] - 1))
    scores /= np.where(sd > 0, sd, 1)[:, None]
    with np.errstate(over="ignore"):
        return scores, np.ldexp(origin + mean, exponent), np.ldexp(sd, exponent)


def chosen(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """The wanted names and their parts, such as theta[A] or theta.1. By default, all but a sampler's own columns."""
    if not wanted:
        return [name for name in names if name == "lp__" or not name.endswith("__")]
    found = []
    for stem in wanted:
        if not (parts := [name for name in names if name == stem or name.startswith((f"{stem}[", f"{stem}."))]):
            raise DataError(f"There is no parameter {stem}.{nearest(stem, names)} The names are {listing(names)}.")
        found += parts
    return list(dict.fromkeys(found))


def check_finite(values: Floats, names: Sequence[str], place: str, first: int = 1) -> None:
    """`place` is followed by a position, counted from `first`."""
    if not (finite := np.isfinite(values)).all():
        position, row = np.argwhere(~finite.T)[0]
        fault = "missing" if np.isnan(values[row, position]) else "infinite"
        raise DataError(f"{place} {position + first}: `{names[row]}` is {fault}. {MEND_CELL}")


def gathered(chains: Sequence[Chain]) -> Draws:
    """Chains of the same parameters, matched by name."""
    if not chains or not (names := chains[0].names):
        raise DataError("There are no draws of any parameter. Give at least one column of numbers.")
    for chain in chains:
        if odd := sorted(set(names) ^ set(chain.names)):
            raise DataError(
                f"{chains[0].source} and {chain.source} do not both have {listing(odd)}. Give chains of one model, or "
                "name the parameters that they share with `--parameter`."
            )
        if (count := chain.values.shape[1]) < FEWEST_DRAWS:
            raise DataError(
                f"{chain.source} has {count} draw{'s' * (count != 1)}{' after its warm-up' * bool(chain.warm_up)}, "
                f"and an error needs at least {FEWEST_DRAWS}. Run it for longer, or check that each row is a draw."
            )
    lengths = [chain.values.shape[1] for chain in chains]
    values = np.empty((len(names), sum(lengths)))
    rows = {name: row for row, name in enumerate(names)}
    for chain, stretch in zip(chains, split(values, lengths), strict=True):
        stretch[[rows[name] for name in chain.names]] = chain.values
    return Draws(names, values, lengths, sum(chain.warm_up for chain in chains))
