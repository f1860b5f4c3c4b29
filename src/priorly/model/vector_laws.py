"""Laws of vectors and of symmetric matrices."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from priorly.algebra import matrices
from priorly.algebra.arrays import ArrayFunction
from priorly.algebra.expression import INFINITY, ONE, SYMBOLIC, ZERO, Expr, Number, add, call
from priorly.algebra.matrices import Matrix, inner, log_diagonal, numeric_inverse, numeric_root
from priorly.distributions.beta import Beta
from priorly.distributions.binomial import Binomial
from priorly.distributions.domain import COUNT, NON_NEGATIVE, POSITIVE
from priorly.distributions.gamma import Gamma
from priorly.distributions.inverse_gamma import InverseGamma
from priorly.distributions.poisson import Poisson
from priorly.distributions.student_t import StudentT
from priorly.errors import QuestionError
from priorly.model.chain import STANDARD_NORMAL
from priorly.model.laws import Condition, Law, Named, Rewriter, Variables
from priorly.numerics.arrays import Value
from priorly.numerics.logarithms import LOG_ROOT_TWO_PI

SUM_TOLERANCE = 1e-9


class VectorLaw(Law):
    """A law of `size` numbers."""

    size: int

    def part_names(self) -> list[str]:
        return [str(part) for part in range(1, self.size + 1)]

    def part_bounds(self, part: int) -> tuple[Expr, Expr]:
        return self.bounds()

    def expectation(self, part: int = 0) -> Expr:
        raise QuestionError(f"The parts of {self.name} have no formula for their mean. Ask E(next(...)) of one.")

    def support(self, *x: Expr) -> list[Condition]:
        return []

    def non_centred(self, chain: Variables) -> list[Expr]:
        """All parts of one draw, for an engine that only evaluates them."""
        return self.represent(range(self.size), chain)


class MatrixLaw(VectorLaw):
    """A law of symmetric matrices. Its parts are some `entries` on or above the diagonal, and the others are 1."""

    order: int
    entries: Sequence[tuple[int, int]]

    def part_names(self) -> list[str]:
        return [f"{i + 1},{j + 1}" for i, j in self.entries]

    def as_matrix(self, parts: Sequence[Expr]) -> Matrix:
        at = dict(zip(self.entries, parts, strict=True))
        return [[at.get((min(i, j), max(i, j)), ONE) for j in range(self.order)] for i in range(self.order)]


def sums_to(parts: Sequence[Expr], total: Expr, demand: str) -> Condition:
    return Condition(SUM_TOLERANCE - call("abs", add(*parts) - total), NON_NEGATIVE, demand)


def inverse_entry(name: str) -> str:
    """The name of the entry in the same place of a Wishart unknown's inverse."""
    return f"{name}⁻¹"


def _is_latent(x: Sequence[Expr]) -> bool:
    """A vector that is not observed may have a covariance that is singular to within rounding."""
    return not all(symbol.known for part in x for symbol in part.symbols)


class Dirichlet(VectorLaw):
    name = "Dirichlet"

    def __init__(self, concentrations: Sequence[Expr]) -> None:
        self.expressions, self.size = tuple(concentrations), len(concentrations)
        self.proper = ZERO not in concentrations

    def log_density(self, *x: Expr) -> Expr:
        kernel = add(*(SYMBOLIC.xlogy(a - 1, part) for a, part in zip(self.expressions, x, strict=True)))
        normaliser = call("gammaln", add(*self.expressions)) - add(*(call("gammaln", a) for a in self.expressions))
        return kernel + normaliser if self.proper else kernel

    def expectation(self, part: int = 0) -> Expr:
        return self.expressions[part] / add(*self.expressions)

    def map(self, rewrite: Rewriter) -> Law:
        return Dirichlet([rewrite(a) for a in self.expressions])

    def bounds(self) -> tuple[Expr, Expr]:
        return ZERO, ONE

    def support(self, *x: Expr) -> list[Condition]:
        return [*(Condition(part, POSITIVE, "must be positive") for part in x), sums_to(x, ONE, "must sum to 1")]

    def represent(self, parts: Sequence[int], chain: Variables) -> list[Expr]:
        """Each part in turn breaks off a Beta share of what is left."""
        rest, shares = dict(enumerate(self.expressions)), []
        remaining: Expr = ONE
        for part in parts:
            own = rest.pop(part)
            share = chain.variable(Named(Beta, own, add(*rest.values()))) if rest else ONE
            shares.append(remaining * share)
            remaining = remaining * (1 - share)
        return shares


class Multinomial(VectorLaw):
    name = "Multinomial"
    discrete = True

    def __init__(self, n: Expr, probabilities: Sequence[Expr]) -> None:
        self.n, self.probabilities = n, tuple(probabilities)
        self.expressions, self.size = (n, *probabilities), len(probabilities)

    def log_density(self, *x: Expr) -> Expr:
        terms = (SYMBOLIC.xlogy(k, p) - call("gammaln", k + 1) for k, p in zip(x, self.probabilities, strict=True))
        return add(call("gammaln", self.n + 1), *terms)

    def expectation(self, part: int = 0) -> Expr:
        return self.n * self.probabilities[part]

    def steady_log_density(self, *x: Expr) -> Expr:
        """Independent Poisson counts, given their sum."""
        counts = [
            Named(Poisson, self.n * p).method("log_density", k) for k, p in zip(x, self.probabilities, strict=True)
        ]
        return add(*counts) - Named(Poisson, self.n).method("log_density", self.n)

    def map(self, rewrite: Rewriter) -> Law:
        return Multinomial(rewrite(self.n), [rewrite(p) for p in self.probabilities])

    def bounds(self) -> tuple[Expr, Expr]:
        return ZERO, self.n

    def support(self, *x: Expr) -> list[Condition]:
        total = f"{self.n.value:.15g}" if isinstance(self.n, Number) else "n"
        counts = [Condition(part, COUNT, "must hold counts") for part in x]
        return [*counts, sums_to(x, self.n, f"must sum to {total}")]

    def represent(self, parts: Sequence[int], chain: Variables) -> list[Expr]:
        counts: list[Expr] = []
        trials, mass = self.n, ONE
        for part in parts:
            p = self.probabilities[part]
            counts.append(chain.variable(Named(Binomial, trials, call("min", p / mass, 1) if counts else p)))
            trials, mass = trials - counts[-1], mass - p
        return counts


class MultivariateNormal(VectorLaw):
    name = "MultivariateNormal"

    def __init__(self, mean: Sequence[Expr], matrix: Matrix, is_precision: bool) -> None:
        self.mean, self.matrix, self.is_precision, self.size = tuple(mean), matrix, is_precision, len(mean)
        self.expressions = (*mean, *(entry for row in matrix for entry in row))

    @property
    def is_numeric(self) -> bool:
        return matrices.is_numeric(self.matrix)

    def expectation(self, part: int = 0) -> Expr:
        return self.mean[part]

    def whitening(self, jitter: bool) -> Matrix:
        return matrices.whitening(self.matrix, self.is_precision, jitter)

    def log_density(self, *x: Expr) -> Expr:
        """A sum of squares of independent residuals, in which a linear mean can be seen."""
        deviations = [value - mean for value, mean in zip(x, self.mean, strict=True)]
        terms = []
        for i, row in enumerate(self.whitening(jitter=_is_latent(x))):
            residual = inner([*row[:i], ONE, *row[i + 1 :]], deviations)
            terms += [-0.5 * call("square", residual) * row[i] ** 2, call("log", row[i])]
        return add(*terms) - self.size * LOG_ROOT_TWO_PI

    def steady_log_density(self, *x: Expr) -> Expr:
        """The same as one operation."""

        def numeric(xp: Any, matrix: Value, value: Value, mean: Value) -> Value:
            root = numeric_root(xp, matrix, jitter=_is_latent(x))
            rows = root.mT if self.is_precision else numeric_inverse(xp, root)
            residuals = xp.einsum("...ij,...j->...i", rows, (value - mean)[..., 0, :], optimize=True)
            return log_diagonal(xp, rows) - xp.square(residuals).sum(axis=-1) / 2 - self.size * LOG_ROOT_TWO_PI

        return ArrayFunction(f"log_density of {self.name}", numeric, self.matrix, [x], [self.mean]).entry()

    def map(self, rewrite: Rewriter) -> Law:
        matrix = [[rewrite(entry) for entry in row] for row in self.matrix]
        return MultivariateNormal([rewrite(mean) for mean in self.mean], matrix, self.is_precision)

    def represent(self, parts: Sequence[int], chain: Variables) -> list[Expr]:
        covariance = matrices.inverse(self.matrix) if self.is_precision else self.matrix
        root = matrices.cholesky(matrices.block(covariance, parts))
        noise = [chain.variable(STANDARD_NORMAL) for _ in parts]
        return [self.mean[part] + inner(row, noise) for part, row in zip(parts, root, strict=True)]

    def non_centred(self, chain: Variables) -> list[Expr]:
        """A numeric factor multiplies the standard Normals in one operation."""
        if not self.is_numeric:
            return super().non_centred(chain)

        def numeric(xp: Any, matrix: Value, noise: Value) -> Value:
            root = numeric_root(xp, matrix, jitter=True)
            return noise @ (numeric_inverse(xp, root) if self.is_precision else root.mT)

        deviations = ArrayFunction("draw", numeric, self.matrix, [[chain.variable(STANDARD_NORMAL) for _ in self.mean]])
        return [mean + deviations.entry(0, at) for at, mean in enumerate(self.mean)]


class Wishart(MatrixLaw):
    """The Wishart or inverse-Wishart law. Its parts are the entries on and above the diagonal, row by row."""

    def __init__(self, df: Expr, scale: Matrix, inverse: bool) -> None:
        self.df, self.scale, self.inverse, self.order = df, scale, inverse, len(scale)
        self.name = "InverseWishart" if inverse else "Wishart"
        self.entries = [(i, j) for i in range(self.order) for j in range(i, self.order)]
        self.expressions, self.size = (df, *(entry for row in scale for entry in row)), len(self.entries)

    def part_bounds(self, part: int) -> tuple[Expr, Expr]:
        return ZERO if len(set(self.entries[part])) == 1 else -INFINITY, INFINITY

    def log_density(self, *x: Expr) -> Expr:
        d, sign, value = self.order, -1 if self.inverse else 1, self.as_matrix(x)
        a, b = (self.scale, value) if self.inverse else (value, self.scale)
        trace = matrices.trace_of_quotient(a, b)
        multigamma = add(*(call("gammaln", (self.df - j) / 2) for j in range(d))) + d * (d - 1) / 4 * math.log(math.pi)
        log_x, log_scale = matrices.log_determinant(value), matrices.log_determinant(self.scale)
        powers = (sign * self.df - d - 1) * log_x - sign * self.df * log_scale
        return (powers - trace - self.df * d * math.log(2)) / 2 - multigamma

    def map(self, rewrite: Rewriter) -> Law:
        return Wishart(rewrite(self.df), [[rewrite(entry) for entry in row] for row in self.scale], self.inverse)

    def represent(self, parts: Sequence[int], chain: Variables) -> list[Expr]:
        """Bartlett's decomposition, of the smallest principal block that holds the parts."""
        indices = sorted({index for part in parts for index in self.entries[part]})
        scale = matrices.block(self.scale, indices)
        if self.inverse and len(parts) == 1 and len(indices) == 2:
            return [self._covariance(scale, chain)]
        small = self._inverse_block if self.inverse else self._block
        drawn = (small if len(scale) <= matrices.CLOSED_FORM else self._numeric_block)(scale, chain)
        return [drawn[indices.index(self.entries[p][0])][indices.index(self.entries[p][1])] for p in parts]

    def _block(self, scale: Matrix, chain: Variables) -> Matrix:
        columns = _bartlett(self.df, len(scale), chain)
        root = [[inner(row, column) for column in columns] for row in matrices.cholesky(scale)]
        return [[inner(a, b) for b in root] for a in root]

    def _numeric_block(self, scale: Matrix, chain: Variables) -> Matrix:
        def numeric(xp: Any, scale: Value, upper: Value) -> Value:
            if self.inverse:
                upper = numeric_inverse(xp, xp.where(np.eye(upper.shape[-1]) * (upper == 0), np.nan, upper).mT)
            root = numeric_root(xp, scale) @ upper.mT
            return root @ root.mT

        columns = _bartlett(self.df - self.inverse * (self.order - len(scale)), len(scale), chain)
        return matrices.symmetric(ArrayFunction(self.name, numeric, scale, columns), len(scale))

    def _covariance(self, scale: Matrix, chain: Variables) -> Expr:
        """One entry off the diagonal: a variance times a regression slope, which is an independent Student t."""
        (a, _), (b, c) = matrices.cholesky(scale)
        df = self.df - self.order + 2
        variance = chain.variable(Named(InverseGamma, (df - 1) / 2, a**2 / 2))
        return variance * chain.variable(Named(StudentT, df, b / a, c / a / call("sqrt", df)))

    def _inverse_block(self, scale: Matrix, chain: Variables) -> Matrix:
        """Each coordinate is a regression on the earlier ones, with a normal-inverse-gamma law."""
        root = matrices.cholesky(scale)
        whitening = matrices.transpose(matrices.invert_lower(root))
        drawn: list[list[Expr]] = []
        for j, row in enumerate(root):
            variance = chain.variable(Named(InverseGamma, (self.df - self.order + j + 1) / 2, row[j] ** 2 / 2))
            noisy = [entry + call("sqrt", variance) * chain.variable(STANDARD_NORMAL) for entry in row[:j]]
            slopes = [inner(whitening[i][:j], noisy) for i in range(j)]
            covariances = [inner(earlier, slopes) for earlier in drawn]
            for earlier, covariance in zip(drawn, covariances, strict=True):
                earlier.append(covariance)
            drawn.append([*covariances, variance + inner(slopes, covariances)])
        return drawn


def _bartlett(df: Expr, order: int, chain: Variables) -> Matrix:
    """The columns of the lower triangular A for which A A' is Wishart(df, I)."""
    squares = [chain.variable(Named(Gamma, (df - i) / 2, Number(0.5))) for i in range(order)]
    return [
        [ZERO] * j + [call("sqrt", squares[j])] + [chain.variable(STANDARD_NORMAL) for _ in range(j + 1, order)]
        for j in range(order)
    ]
