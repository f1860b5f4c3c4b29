"""The modes and antimodes of a law that cannot state them, found by scanning its density."""

import numpy as np
from scipy import special

from priorly.distributions.probabilities import Probabilities
from priorly.distributions.regions import packed
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet

_NOISE = 1e-11
_ZOOMS = 10
_POINTS_PER_SIDE = 8


def spaced_quantiles(law: Probabilities) -> Floats:
    """Points, (count,) + batch, that follow the mass of a law: its ends, and quantiles out to 1e-9."""
    tails = special.ndtr(np.linspace(-6, 0, 33)).reshape((-1,) + (1,) * len(law.batch))
    return np.concatenate([law.lower[None], law.quantile(tails), law.upper_quantile(tails[:-1]), law.upper[None]])


@quiet
def scan_turning_points(law: Probabilities, grid: Floats) -> Floats:
    """The turning points, batch + (m,), that show on a grid of shape (count,) + batch, which may hold NaN."""
    flat = law.flattened()
    grid = np.sort(grid.reshape(len(grid), -1), axis=0)
    grid = np.where(np.isnan(grid), flat.upper, grid)
    logs = flat.log_density(grid)
    change = np.diff(logs, axis=0)
    size = np.nan_to_num(np.minimum(np.abs(logs[1:]), np.abs(logs[:-1])))
    direction = np.where(np.abs(change) > _NOISE * (1 + 1e-3 * size), np.sign(change), 0.0)
    # A turn is a step whose direction is opposite to that of the last step that had one.
    last_move = np.maximum.accumulate(np.where(direction != 0, np.arange(len(change))[:, None], 0), axis=0)[:-1]
    step, row = np.nonzero(direction[1:] * np.take_along_axis(direction, last_move, 0) < 0)
    points = np.full((grid.shape[1], len(grid)), np.nan)
    if row.size:
        before = last_move[step, row]
        around = grid[before, row], grid[step + 1, row], grid[step + 2, row]
        points[row, step] = _zoom(flat.subset(row), *around, direction[before, row])
    points = packed(points)
    return points.reshape(law.batch + points.shape[1:])


def _zoom(law: Probabilities, left: Floats, best: Floats, right: Floats, sign: Floats) -> Floats:
    """The maximum of sign * density between `left` and `right`, given a point between them that beats both."""
    fractions = np.linspace(0, 1, _POINTS_PER_SIDE + 1)[1:, None]
    columns = np.arange(best.size)
    left, right = (np.where(np.isfinite(end), end, best) for end in (left, right))
    for _ in range(_ZOOMS):
        # The best point comes first, so that it survives a tie.
        x = np.vstack([best, best + (left - best) * fractions, best + (right - best) * fractions])
        x = np.clip(np.round(x) if law.discrete else x, left, right)
        best = x[np.argmax(np.fmax(sign * law.log_density(x), -np.inf), axis=0), columns]
        left = np.max(np.where(x < best, x, left), axis=0)
        right = np.min(np.where(x > best, x, right), axis=0)
    return best
