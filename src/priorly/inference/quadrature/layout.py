"""From the even coordinates t of a lattice to the unconstrained coordinates u of a density, and the integrand in t."""

from collections.abc import Mapping, Sequence

import numpy as np

from priorly.algebra.calculus import kinks, zeros
from priorly.algebra.expression import call
from priorly.elimination.step import Declined
from priorly.inference.log_density import LogDensity
from priorly.inference.newton import Modes
from priorly.inference.tails import Tails
from priorly.model.graph import Unknown, is_known, ranges_in, unknowns_in
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import quiet
from priorly.numerics.transforms import Stretch

Cuts = Mapping[str, Sequence[float]]
ROW = np.zeros(1, dtype=np.intp)
_WEAK_CORRELATION = 0.45
"""Of an unknown with those before. Below it, shearing saves a tenth of the nodes, and costs it an axis of its own."""
_WIDEST_LOG_MODE = 1.5
"""However flat its top, a density bends within a unit or two of a logarithm, where one term overtakes another."""
_PROBES, _MARGIN, _DEPTH = np.array([-12.0, -6, -3, 3, 6, 12]), 2.0, 30.0
"""In sds; then in the log density, the gain that speaks against a shear, and the fall beyond which nothing does."""
_MOST_JUMPS = 400
FINITE_MARGIN = 0.07
"""A moment is integrated if the index of the tail exceeds its order by this much."""


class Layout:
    """Each axis is stretched about the modes. One correlated mode is also sheared: u = shear · v, lower triangular."""

    def __init__(self, target: LogDensity, tails: Tails, step: float, more_jumps: Cuts, budgeted: bool) -> None:
        self.target, self.tails, self.cuts, self.budgeted = target, tails, more_jumps, budgeted
        modes, names, sds = tails.modes, target.names, np.linalg.norm(tails.modes.basis, axis=2)
        if not (sds > 0).all():
            raise Declined("the posterior is narrower than the digits of its values; centre or rescale them")
        jumps = [_jumps(target, k, modes.u[0, k], more_jumps.get(name, ())) for k, name in enumerate(names)]
        cuts, self.unlisted = [own for own, _ in jumps], np.array([unlisted for _, unlisted in jumps])
        """By axis, whether the density may also jump at places that algebra cannot list."""
        jumpy = self.unlisted | [bool(own) for own in cuts]
        self.shear = _shear(target, modes, jumpy) if len(modes.u) == 1 < len(names) else np.eye(len(names))
        self.sheared = bool(np.tril(self.shear, -1).any())
        centres, widths = np.linalg.solve(self.shear, modes.u.T), _widths(modes, self.shear)
        widths = np.where(target.logarithmic, np.minimum(widths, _WIDEST_LOG_MODE), widths).T
        self.stretches = [Stretch(*_distinct(centres[k], widths[k]), cuts[k], 2 * step) for k in range(len(names))]
        self.seeds = np.column_stack([stretch.inverse(centres[k], ROW) for k, stretch in enumerate(self.stretches)])
        one_sd = np.minimum(sds[0], np.where(target.logarithmic, 1, np.inf))
        x = self._x(np.vstack([modes.u[0], modes.u[0] + np.diag(one_sd)]))
        self._centre, self._spread = x[0], np.where((moved := np.abs(np.diag(x[1:]) - x[0])) > 0, moved, 1.0)
        ends = [np.flatnonzero(np.isinf(target.collapsed.parameters[name].range)).tolist() for name in names]
        indices = np.array([min([np.inf, *(tails.index(k, side) for side in sides)]) for k, sides in enumerate(ends)])
        self.orders = np.clip(np.floor(indices - FINITE_MARGIN), 0, 2)
        """By axis, how many moments exist."""

    def _x(self, u: Floats) -> Floats:
        values = self.target.values(u)
        return np.hstack([values[name] for name in self.target.names])

    def open(self, t: Floats) -> tuple[Floats, Floats]:
        """u and the log Jacobian, for points that need not be nodes."""
        parts = [stretch.forward(own, ROW) for stretch, own in zip(self.stretches, t.T, strict=True)]
        return np.column_stack([part[0] for part in parts]) @ self.shear.T, np.sum([part[1] for part in parts], axis=0)

    def nodes(self, axes: Sequence[Floats], nodes: Integers) -> tuple[Floats, Floats, Floats]:
        """u, the log Jacobian, and the part of that which comes from lingering at jumps."""
        parts = np.zeros((len(axes), 3, nodes.shape[1]))
        for part, stretch, t, at in zip(parts, self.stretches, axes, nodes, strict=True):
            used, back = (t[at], slice(None)) if len(at) < len(t) else (t, at)
            part[:] = np.array(np.broadcast_arrays(*stretch.forward(used, ROW)))[:, back]
        with np.errstate(invalid="ignore"):
            return parts[:, 0].T @ self.shear.T, parts[:, 1].sum(axis=0), parts[:, 2].sum(axis=0)

    def integrand(self, axes: Sequence[Floats], nodes: Integers) -> tuple[Floats, Floats]:
        """A node matters by its mass and by its part in the moments. One on a jump has no weight, but leads on."""
        u, log_jacobian, lingering = self.nodes(axes, nodes)
        typical = sum(np.log(stretch.widths.min()) for stretch in self.stretches)
        with np.errstate(all="ignore"):
            at_u, x = self.target(u), self._x(u)
            leverage = np.log1p((np.abs((x - self._centre) / self._spread) ** self.orders).sum(axis=1))
            logs = np.fmax(at_u + log_jacobian, -np.inf)
            scores = at_u + np.where(np.isfinite(lingering), log_jacobian - lingering, typical) + leverage
        self.target.collapsed.refuse_infinite(logs)
        return logs, np.fmax(scores, -np.inf)


def _jumps(target: LogDensity, axis: int, centre: float, given: Sequence[float]) -> tuple[list[float], bool]:
    """Where the density jumps or bends whatever the others are, nearest the centre; and whether more such are unknown.

    Those that move with other unknowns need small steps.
    """
    t, found, unlisted = Unknown(target.names[axis]), [np.array(given, dtype=float)], False
    for factor in target.collapsed.factors if not target.coupled else ():
        tests = [call("<", restriction.margin, 0) for restriction in factor.restrictions]
        for switch in (switch for expr in [factor.log_density, *tests] for switch in kinks(expr, t)):
            roots = zeros(switch, t, ranges_in(target.collapsed.parameters, factor.rows))
            found += [factor.rows.keys([root])[0] for root in roots or () if is_known(root)]
            unlisted |= roots is None and unknowns_in([switch]) == [t]
    u = target.transforms[axis].unconstrain(np.concatenate(found))
    u = np.unique(u[(u > target.lowest[axis]) & (u < target.highest[axis])])
    return np.sort(u[np.argsort(np.abs(u - centre))[:_MOST_JUMPS]]).tolist(), unlisted


@quiet
def _shear(target: LogDensity, modes: Modes, jumpy: Booleans) -> Floats:
    """Each unknown follows its regression on those before, unless it jumps or the mass does not follow.

    In a funnel, correlations hold only near the mode, and a shear would turn the rest into a thin, slanting ridge.
    """
    root = np.asarray(np.linalg.qr(modes.basis[0].T, mode="r")).T
    shear, sds = root / np.diag(root), np.linalg.norm(root, axis=1)
    for k in range(1, len(root)):
        held = shear.copy()
        held[:, :k] -= np.outer(shear[:, k], shear[k, :k])
        if not jumpy[k] and np.linalg.norm(root[k, :k]) > _WEAK_CORRELATION * sds[k]:
            moves = np.multiply.outer(_PROBES, [(own * np.diag(root)).T[:k] for own in (held, shear)])
            logs = target(modes.u[0] + moves.reshape(-1, len(root))).reshape(-1, 2, k) - modes.log_density[0]
            if not (logs[:, 0] > np.maximum(logs[:, 1] + _MARGIN, -_DEPTH)).any():
                continue
        shear = held
    return np.asarray(shear)


def _widths(modes: Modes, shear: Floats) -> Floats:
    """By mode and axis, the geometric mean of the marginal and the conditional sd."""
    # In units of each axis, so that one which is far narrower than the others is not lost to rounding.
    sds = np.linalg.norm(basis := np.linalg.solve(shear, modes.basis), axis=2)
    return np.asarray(sds / np.sqrt(np.linalg.norm(np.linalg.pinv(basis / sds[:, :, None]), axis=1)))


def _distinct(centres: Floats, widths: Floats) -> tuple[Floats, Floats]:
    """Modes that coincide on this axis count once, as the narrowest."""
    kept: list[int] = []
    for at in np.argsort(widths).tolist():
        alike = (np.abs(centres[at] - centres[kept]) <= 3 * widths[kept]) & (widths[at] <= 5 * widths[kept])
        if not alike.any():
            kept.append(at)
    return centres[None, kept], widths[None, kept]
