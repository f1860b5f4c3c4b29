"""Correlation matrices, and Normal vectors that are given by their sds and correlations.

A C-vine (Lewandowski, Kurowicka and Joe 2009) writes a correlation matrix in the partial correlations of i and j given
all before i. They vary freely, are independent under the LKJ law, and give the Cholesky factor as products. Each is
held as a share s of the way from -1 to 1, so that 1 minus its square is 4 s (1 - s), without cancellation.
"""

import math
from collections.abc import Sequence
from itertools import combinations

from priorly.algebra import matrices
from priorly.algebra.expression import ONE, SYMBOLIC, ZERO, Expr, add, call
from priorly.algebra.matrices import Matrix, inner
from priorly.distributions.beta import Beta
from priorly.model.chain import STANDARD_NORMAL
from priorly.model.laws import Law, Named, Rewriter, Variables
from priorly.model.vector_laws import MatrixLaw, MultivariateNormal

MAX_CORRELATED = 10
"""The inverse of the factor doubles its terms with each row."""


class LKJ(MatrixLaw):
    """The density is proportional to det(R)^(eta - 1). Its parts are the entries above the diagonal, row by row."""

    name = "LKJ"

    def __init__(self, order: int, eta: Expr) -> None:
        self.order, self.eta, self.entries = order, eta, list(combinations(range(order), 2))
        self.expressions, self.size = (eta,), len(self.entries)
        self._shapes = [eta + (order - 2 - i) / 2 for i, _ in self.entries]

    def bounds(self) -> tuple[Expr, Expr]:
        return -ONE, ONE

    def log_density(self, *x: Expr) -> Expr:
        masses = ((2 * b - 1) * math.log(2) + 2 * call("gammaln", b) - call("gammaln", 2 * b) for b in self._shapes)
        return (self.eta - 1) * matrices.log_determinant(self.as_matrix(x)) - add(*masses)

    def map(self, rewrite: Rewriter) -> Law:
        return LKJ(self.order, rewrite(self.eta))

    def represent(self, parts: Sequence[int], chain: Variables) -> list[Expr]:
        """Every entry has the law of the first."""
        if len(parts) == 1:
            return [2 * chain.variable(Named(Beta, self._shapes[0], self._shapes[0])) - 1]
        root = _vine_root([chain.variable(Named(Beta, b, b)) for b in self._shapes], self.order)
        return [inner(root[i], root[j]) for i, j in map(self.entries.__getitem__, parts)]


class CorrelatedNormal(MultivariateNormal):
    """The covariance is diag(sd) cor diag(sd). Only the correlations are ever factored."""

    def __init__(self, mean: Sequence[Expr], sd: Sequence[Expr], cor: Matrix) -> None:
        rows = range(len(sd))
        super().__init__(mean, [[sd[min(i, j)] * sd[max(i, j)] * cor[i][j] for j in rows] for i in rows], False)
        self.sd, self.cor, self._root = tuple(sd), cor, _root_of_vine(cor)
        self.expressions = (*mean, *sd, *(entry for row in cor for entry in row))

    @property
    def is_numeric(self) -> bool:
        return self._root is None and matrices.is_numeric(self.cor)

    def whitening(self, jitter: bool) -> Matrix:
        if (root := self._root) is None:
            rows = matrices.whitening(self.cor, False, jitter)
        else:
            unit = matrices.invert_lower(
                [[x / root[j][j] if j < i else ONE for j, x in enumerate(row)] for i, row in enumerate(root)]
            )
            rows = [[1 / root[i][i] if i == j else x for j, x in enumerate(row)] for i, row in enumerate(unit)]
        return [
            [x / own if i == j else x * (own / self.sd[j]) for j, x in enumerate(row)]
            for i, (row, own) in enumerate(zip(rows, self.sd, strict=True))
        ]

    def map(self, rewrite: Rewriter) -> Law:
        cor = [[rewrite(entry) for entry in row] for row in self.cor]
        return CorrelatedNormal([rewrite(mean) for mean in self.mean], [rewrite(sd) for sd in self.sd], cor)

    def represent(self, parts: Sequence[int], chain: Variables) -> list[Expr]:
        whole = self._root if len(parts) == self.size else None
        root = [whole[part] for part in parts] if whole else matrices.cholesky(matrices.block(self.cor, parts))
        noise = [chain.variable(STANDARD_NORMAL) for _ in parts]
        return [self.mean[part] + self.sd[part] * inner(row, noise) for part, row in zip(parts, root, strict=True)]


def _vine_root(shares: Sequence[Expr], order: int) -> Matrix:
    """Each row has length 1, and each entry takes its partial correlation of the length that is left."""
    root = [[ONE if i == j else ZERO for j in range(order)] for i in range(order)]
    for (i, j), share in zip(combinations(range(order), 2), shares, strict=True):
        root[j][i] = (2 * share - 1) * root[j][j]
        root[j][j] *= 2 * SYMBOLIC.sqrt(share * (1 - share))
    return root


def _root_of_vine(cor: Matrix) -> Matrix | None:
    """The factor, if the entries are spelt as `LKJ.represent` spells them. Each then brings in one new share."""
    pairs = list(combinations(range(len(cor)), 2))
    shares = list(dict.fromkeys(symbol for i, j in pairs for symbol in cor[i][j].symbols))
    if len(shares) != len(pairs):
        return None
    root = _vine_root(shares, len(cor))
    return root if all(cor[i][j] == inner(root[i], root[j]) for i, j in pairs) else None
