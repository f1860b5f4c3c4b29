"""The columns of a design matrix, as R's `model.matrix` has them with treatment contrasts.

Priors are put on the coefficients that the same model has once its numbers are centred: c = W b. So they do not depend
on the origin of any predictor, in an interaction or a power either.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from priorly.binding.formulas import writing
from priorly.binding.formulas.survey import Survey
from priorly.binding.formulas.terms import MAX_TERMS, Terms
from priorly.binding.formulas.variables import Factor, Numbers, Powers, variable
from priorly.errors import ModelError
from priorly.numerics.arrays import Floats
from priorly.wording import listing

INTERCEPT = "Intercept"
_ALIASED = 1e-9
"""The share of a column's spread that the earlier ones leave."""


class Column(NamedTuple):
    name: str
    levels: Mapping[str, tuple[str, bool]]
    """For each factor, the level, and whether this is its contrast with the reference."""
    powers: Powers
    text: str
    """Empty for the intercept."""

    @property
    def is_contrast(self) -> bool:
        return any(contrast for _, contrast in self.levels.values())


class Design:
    def __init__(self, terms: Terms, survey: Survey) -> None:
        self._survey = survey
        used = {name for term in terms.terms for name in term}
        found = {name: variable(node, survey) for name, node in terms.variables.items() if name in used}
        self.factors = {name: own for name, own in found.items() if isinstance(own, Factor)}
        self.columns = [Column(INTERCEPT, {}, {}, "")] * terms.intercept
        self.columns += itertools.islice(self._columns(terms, found), MAX_TERMS + 1)
        if len(self.columns) > MAX_TERMS:
            widest = max(self.factors, key=lambda name: len(self.factors[name].tests), default="group")
            raise ModelError(f"A formula may have {MAX_TERMS} coefficients. For many groups, write (1 | {widest}).")
        for name, count in Counter(column.name for column in self.columns).most_common(1):
            if count > 1:
                raise ModelError(f"Two coefficients would both be called b_{name}. Rename a column or a label.")
        texts = list(dict.fromkeys(text for column in self.columns for text in column.powers))
        means, root = survey.moments(texts)[:2] if texts else (np.zeros(0), np.zeros((0, 0)))
        self._sds = dict(zip(texts, np.linalg.norm(root, axis=0).tolist(), strict=True))
        self._means = {text: writing.rounded(float(m), self._sds[text]) for text, m in zip(texts, means, strict=True)}
        self.has_level = any(not column.powers for column in self.columns)
        """Whether it spans the constants."""

    def _columns(self, terms: Terms, found: Mapping[str, Factor | Numbers]) -> Iterator[Column]:
        """A factor keeps its reference level in a term whose other variables are in no earlier term."""
        spanned = terms.intercept
        for at, term in enumerate(terms.terms):
            choices = []
            for name in term:
                own, title = found[name], writing.short(name)
                if isinstance(own, Factor):
                    rest = set(term) - {name}
                    contrast = spanned and (not rest or any(rest <= set(other) for other in terms.terms[:at]))
                    levels, spanned = list(own.tests.items())[contrast:], True
                    choices.append([Column(title + writing.short(k), {name: (k, contrast)}, {}, t) for k, t in levels])
                else:
                    choices.append([Column(title + suffix, {}, powers, "") for suffix, powers in own.items()])
            for parts in (chosen[::-1] for chosen in itertools.product(*choices[::-1])):
                powers = sum((Counter(part.powers) for part in parts), Counter[str]())
                numbers = [text + f"^{power}" * (power > 1) for text, power in powers.items()]
                yield Column(
                    ":".join(part.name for part in parts),
                    {name: level for part in parts for name, level in part.levels.items()},
                    powers,
                    writing.product([*(part.text for part in parts), *numbers]),
                )

    def centring(self) -> Floats:
        """W: by centred coefficient and plain one."""
        weights = np.eye(len(self.columns))
        for at, higher in ((at, column) for at, column in enumerate(self.columns) if column.powers):
            for row, lower in enumerate(self.columns):
                if lower.powers != higher.powers and lower.powers.keys() <= higher.powers.keys():
                    weights[row, at] = self._weight(lower, higher)
        return weights

    def _weight(self, lower: Column, higher: Column) -> float:
        """What a higher column adds to a lower one at the means: by the binomial theorem, in the lower one's cell."""
        weight = 1.0
        for text, power in higher.powers.items():
            own = lower.powers.get(text, 0)
            weight *= math.comb(power, own) * self._means[text] ** max(power - own, 0)
        for name in {*lower.levels, *higher.levels}:
            reference = next(iter(self.factors[name].tests))
            level, contrast = lower.levels.get(name, (reference, False))
            holds = [name not in higher.levels or higher.levels[name][0] == own for own in (level, reference)]
            weight *= holds[0] - contrast * holds[1]
        return weight

    def unit(self, column: Column) -> float:
        """A usual change in a column, once it is centred. That of a contrast is the sd of an even split."""
        sizes = {
            text: sd if self.has_level and sd else math.hypot(sd, self._means[text]) for text, sd in self._sds.items()
        }
        return (math.prod(sizes[text] ** power for text, power in column.powers.items()) or 1) / (
            1 + column.is_contrast
        )

    def aliased(self, excused: Container[str]) -> list[str]:
        """The columns that repeat earlier ones. Only those of a factor's interaction may, as where a cell is empty."""
        if not self.columns:
            return []
        means, root, _ = self._survey.moments([column.text or "1" for column in self.columns])
        # The constant goes first in the triangle, so that a column's origin costs it no digits.
        matrix, basis, kept, found = np.vstack([means, root]), np.zeros((len(means) + 1, 0)), list[int](), []
        for at, column in enumerate(self.columns):
            left = matrix[:, at]
            for _ in range(2):
                left = left - basis @ (basis.T @ left)
            if (size := np.linalg.norm(left)) > _ALIASED * np.linalg.norm(root[:, at]) + 1e-14 * abs(means[at]):
                basis = np.column_stack([basis, left / size])
                kept.append(at)
            elif column.name in excused or (column.levels and len(column.levels) + len(column.powers) > 1):
                found.append(column.name)
            else:
                sizes = np.linalg.norm(matrix, axis=0)
                shares = np.linalg.lstsq(matrix[:, kept] / sizes[kept], matrix[:, at] / (sizes[at] or 1))[0]
                others = [self.columns[k].name for k, share in zip(kept, shares, strict=True) if abs(share) > 1e-6]
                what = f"made up of {listing(others)}" if others else "0"
                raise ModelError(
                    f"{column.name} is aliased: in these rows it is {what}, "
                    f"so its effect cannot be told apart. Leave a term out, or give b_{column.name} a prior."
                )
        return found
