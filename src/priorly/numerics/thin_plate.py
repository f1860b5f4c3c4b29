"""The thin plate regression spline in one input (Wood 2003), which is the default smooth of mgcv and brms.

A natural cubic spline with a knot at each point is Σ δ |x - knot|³ plus a line, and its roughness ∫ f''² is a multiple
of δ' E δ. Keeping δ to the k leading eigenvectors of E changes both as little as any basis of that size can.
"""

import numpy as np

from priorly.numerics.arrays import Floats, Value

_MOST_KNOTS = 400
_AT_ONCE = 2_000


class ThinPlate:
    """k - 2 curves, each of the same roughness, that are orthogonal to a line. Their squares sum to 1 on average."""

    def __init__(self, x: Floats, counts: Floats, k: int) -> None:
        """`x` are distinct and ascending, and occur `counts` times."""
        self._lower, self._width = float(x[0]), float(x[-1] - x[0])
        unit = (x - self._lower) / self._width
        self._knots = knots = unit[np.unique(np.linspace(0, len(x) - 1, _MOST_KNOTS).round().astype(np.intp))]
        spectrum, axes = np.linalg.eigh(np.abs(knots[:, None] - knots) ** 3)
        leading = np.argsort(-np.abs(spectrum))[:k]
        spectrum, axes = spectrum[leading], axes[:, leading]
        natural = np.linalg.qr(axes.T @ np.vander(knots, 2), mode="complete")[0][:, 2:]
        roughness, turn = np.linalg.eigh(natural.T * spectrum @ natural)
        self.is_sound = bool(roughness[0] > 1e-13 * roughness[-1])
        """Whether the points are far enough apart to tell so many curves from each other."""
        self._weights = (axes @ natural @ turn / np.sqrt(np.abs(roughness)))[:, ::-1]
        self._weights *= np.sign(knots**3 @ self._weights + 1e-300)
        self._line = np.zeros((2, k - 2))
        shares = np.sqrt(counts / counts.sum())[:, None]
        curves, line = shares * self(x).T, shares * np.vander(unit, 2)
        self._line = np.linalg.lstsq(line, curves)[0]
        size = np.linalg.norm(curves - line @ self._line)
        self._weights, self._line = self._weights / size, self._line / size

    def __call__(self, x: Value) -> Floats:
        """By curve, and then as x is. Beyond the ends each goes straight on."""
        unit = (np.ravel(x) - self._lower) / self._width
        inside = np.clip(unit, 0, 1)
        blocks = np.array_split(inside, 1 + len(unit) // _AT_ONCE)
        curves = np.vstack([np.abs(own[:, None] - self._knots) ** 3 @ self._weights for own in blocks])
        slope = 3 * self._knots**2 @ self._weights
        curves += np.abs(unit - inside)[:, None] * slope - np.vander(unit, 2) @ self._line
        return curves.T.reshape(-1, *np.shape(x))
