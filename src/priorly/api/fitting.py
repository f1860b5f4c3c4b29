"""`fit` and its kin: the functions that return a `Fit`."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from priorly.api.posterior import Fit
from priorly.api.result import several
from priorly.binding.sources import model_text
from priorly.errors import MethodError
from priorly.inference.points import Scale
from priorly.study import Study
from priorly.tables.reading import Reading

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


ModelSource = str | os.PathLike[str]


def fit(
    model: ModelSource,
    data: object = None,
    *,
    family: str | None = None,
    prior: bool = False,
    method: str | None = None,
    scale: float | str | Mapping[str, float] | None = None,
    seed: int = 0,
    decimal: str | None = None,
    sheet: str | int | None = None,
    weights: str | None = None,
    case: str | None = None,
    totals: str | None = None,
    tables: Mapping[str, object] | None = None,
    monitor: str | Sequence[str] = (),
) -> Fit:
    """The posterior of a model, given as text or as a file.

    `data` is one or more paths, a dict of columns or a data frame; it may be left out if the values are typed into the
    model. `family` is that of a formula. With `prior`, the answer is the one from before the observations. `method`
    forces a method, and `seed` sets the draws of anything that has to be simulated. `decimal` settles the decimal mark
    of a file, `sheet` picks that of a spreadsheet, and `weights` names a column that says how many times each row
    occurs. `case` is "keep" or "ignore", for labels that differ only by letter case, and `totals` is "keep" or "drop",
    for a row that looks like a total. `scale` is the sd of the steps of "metropolis", for all unknowns or by name.
    `tables` gives further tables by name: pairs of neighbours, or columns that belong to groups. `monitor` names
    all that is to be summarised. A BUGS model takes its data as files or as a dict of arrays.

    >>> fit("p ~ Beta(2, 3); x ~ Binomial(20, p); x = 7")["p"]
    <p: Beta(a=9, b=16)>
    """
    (study,) = Study.several([model_text(model)], data, Reading(decimal, sheet, weights, case, totals, tables), family)
    names = [name.strip() for own in several(monitor) for name in str(own).split(",")]
    return Fit(study, prior, method, seed, _scale(scale, method), names)


def fit_density(
    log_density: Callable[..., Any],
    start: Mapping[str, ArrayLike] | ArrayLike,
    *,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    method: str | None = None,
    scale: float | str | Mapping[str, float] | None = None,
    seed: int = 0,
) -> Fit:
    """The posterior whose log density, up to a constant, is a Python function.

    If `start` maps names to numbers or flat lists, the function takes those as keywords. Otherwise it takes one number
    or array, which is called x. `bounds` gives the range of some names, with None for an open end.

    >>> round(fit_density(lambda x: -abs(x - 1) ** 4, 0.0)["x"].mean, 6)
    1.0
    """
    from priorly.binding.given import given_model

    return Fit(given_model(log_density, start, bounds or {}), False, method, seed, _scale(scale, method))


def _scale(scale: float | str | Mapping[str, float] | None, method: str | None) -> Scale | None:
    if scale is None:
        return None
    if method != "metropolis":
        raise MethodError("Only the method metropolis has a scale. Give --method metropolis too, or leave it out.")
    try:
        if isinstance(scale, str) and "=" in scale:
            scale = {name.strip(): float(sd) for name, sd in (own.split("=") for own in scale.split(","))}
        sds = {name: float(sd) for name, sd in (scale.items() if isinstance(scale, Mapping) else [("", scale)])}
    except (TypeError, ValueError):
        sds = {}
    if not sds or not all(0 < sd < math.inf for sd in sds.values()):
        raise MethodError("The scale is a positive number, or one for each unknown, as in a=0.1,b=2.")
    return sds.get("", sds)


def load(path: str | os.PathLike[str], *, method: str | None = None, seed: int = 0) -> Fit:
    """A fit that was saved with `Fit.save` or `--save`."""
    return Fit(Study.read(path), False, method, seed)


def update(
    saved: str | os.PathLike[str],
    data: object = None,
    *,
    save: str | os.PathLike[str] | None = None,
    again: bool = False,
    force: bool = False,
    seed: int = 0,
    decimal: str | None = None,
    sheet: str | int | None = None,
    weights: str | None = None,
    case: str | None = None,
    totals: str | None = None,
    before_writing: Callable[[Fit], object] | None = None,
) -> Fit:
    """Add rows to a saved fit, and write it back, or to `save`. If `before_writing` raises, nothing is written.

    Updates of one file at the same time wait for each other.
    """
    from priorly.saved.files import writing

    target = save or (None if data is None else saved)
    with writing(target) if target else nullcontext():
        study = Study.read(saved)
        if data is not None:
            study = study.updated(data, Reading(decimal, sheet, weights, case, totals), again)
        result = Fit(study, seed=seed)
        if before_writing:
            before_writing(result)
        if target:
            study.write(target, force)
    return result
