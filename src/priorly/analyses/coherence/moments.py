"""Hausdorff's moment problem: whether numbers are the moments of a distribution on [0, 1], and of which.

They are just when no polynomial w(t) v(t)^2 has a negative expectation. The weight w is 1 or t (1 - t) if the last
moment is of even order, and else t or 1 - t. Orthogonalising 1, t, t^2, ... under each weight decides that exactly.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from priorly.analyses.coherence.prices import Interval
from priorly.analyses.coherence.simplex import Exact, exact

_WEIGHTS = (((1,), (0, 1, -1)), ((0, 1), (1, -1)))


def negative_polynomial(moments: Sequence[Fraction]) -> Exact | None:
    """The coefficients of a polynomial that is not negative on [0, 1], but whose expectation is; if there is one."""
    for weight in _WEIGHTS[(len(moments) - 1) % 2]:
        for products, polynomials in _orthogonalised(moments, weight):
            root = polynomials[0]
            if products[0, 0] == 0 and products[0].any():
                other = np.flatnonzero(products[0])[0]
                root = polynomials[other] - root * (abs(products[other, other]) + 1) / products[0, other]
            elif products[0, 0] >= 0:
                continue
            return np.convolve(exact(weight), np.convolve(root, root))
    return None


def next_moment(moments: Sequence[Fraction]) -> Interval:
    """Its range over all distributions with these moments. It enters only the norm of the last polynomial."""
    lower, upper = (
        [*_orthogonalised([*moments, Fraction(0)], weight)][-1][0][0, 0] for weight in _WEIGHTS[len(moments) % 2]
    )
    return -lower, upper


def distribution(moments: Sequence[Fraction]) -> list[tuple[float, float]]:
    """The points and weights of one with these moments and as few points as any: their Gaussian quadrature rule."""
    if len(moments) % 2:
        moments = [*moments, sum(next_moment(moments), Fraction(0)) / 2]
    norms, shifts = [], []
    for degree, (products, polynomials) in enumerate(_orthogonalised([*moments, Fraction(0)], (1,))):
        shifts.append(polynomials[0, degree - 1] if degree else 0)
        if not products[0, 0] or len(products) == 1:
            break
        norms.append(products[0, 0])
    links = np.sqrt((exact(norms[1:]) / exact(norms[:-1])).astype(float))
    points, vectors = np.linalg.eigh(np.diag(-np.diff(exact(shifts)).astype(float)) + np.diag(links, -1))
    return list(zip(points.clip(0, 1).tolist(), (vectors[0] ** 2).tolist(), strict=True))


def _orthogonalised(moments: Sequence[Fraction], weight: Sequence[int]) -> Iterator[tuple[Exact, Exact]]:
    """At each step, the inner products and the coefficients of the monic polynomials that remain."""
    size = (len(moments) - len(weight)) // 2 + 1
    weighted = [sum(w * moments[at + power] for power, w in enumerate(weight)) for at in range(2 * size - 1)]
    products, polynomials = exact([weighted[at : at + size] for at in range(size)]), exact(np.eye(size, dtype=int))
    for _ in range(size):
        yield products, polynomials
        shares = products[1:, 0] / products[0, 0] if products[0, 0] else products[1:, 0] * 0
        polynomials = polynomials[1:] - np.outer(shares, polynomials[0])
        products = products[1:, 1:] - np.outer(shares, products[0, 1:])
