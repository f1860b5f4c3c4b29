"""From the even coordinates t of a lattice to the unconstrained coordinates u of a density, and the integrand in t."""

from collections.abc import Mapping, Sequence

import numpy as np

from priorly.elimination.step import Declined
from priorly.inference.log_density import LogDensity
from priorly.inference.newton import Modes
from priorly.inference.quadrature.jumps import jumps
from priorly.inference.tails import Tails, lines
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.transforms import Stretch

ROW = np.zeros(1, dtype=np.intp)
_WEAK_CORRELATION = 0.45
"""Below this, shearing would save about a tenth of the nodes, and cost each unknown an axis of its own."""
_WIDEST_LOG_MODE = 1.5
"""However flat its top, a density bends within a unit or two of a logarithm, where one term overtakes another."""
_PROBES, _MARGIN, _DEPTH = np.array([-12.0, -6, -3, 3, 6, 12]), 2.0, 30.0
"""In sds; then in the log density, the gain that speaks against a shear, and the fall beyond which nothing does."""
FINITE_MARGIN = 0.07
"""A moment is integrated if the index of the tail exceeds its order by this much."""


class Layout:
    """Each axis is stretched about the modes. One correlated mode is also sheared: u = shear · v, lower triangular."""

    def __init__(
        self, target: LogDensity, tails: Tails, step: float, more_jumps: Mapping[str, Sequence[float]]
    ) -> None:
        self.target, self.tails, modes, size = target, tails, tails.modes, len(target.names)
        self.cuts = more_jumps
        covariances = modes.basis @ modes.basis.transpose(0, 2, 1)
        marginal = np.sqrt(np.einsum("pii->pi", covariances))
        if not (marginal > 0).all():
            raise Declined("the posterior is narrower than the digits of its values; centre or rescale them")
        # In units of each axis, so that one which is far narrower than the others is not lost to rounding.
        units = np.abs(modes.basis).max(axis=2)
        conditional = units / np.linalg.norm(np.linalg.pinv(modes.basis / units[:, :, None]), axis=1)
        cuts = [
            jumps(target, axis, modes.u[0, axis], more_jumps.get(name, ())) for axis, name in enumerate(target.names)
        ]
        self.shear, widths = np.eye(size), np.sqrt(marginal * conditional)
        correlated = (conditional / marginal).min() ** 2 < 1 - _WEAK_CORRELATION**2
        if correlated and len(modes.u) == 1 and _is_straight(target, modes, marginal[0]):
            root = np.asarray(np.linalg.qr(modes.basis[0].T, mode="r")).T
            straight = np.array([len(own) > 0 for own in cuts])
            self.shear = np.where(straight[:, None], self.shear, root / np.diag(root))
            widths = np.abs(np.diag(root))[None]
        self.sheared = bool((self.shear != np.eye(size)).any())
        widths = np.where(target.logarithmic, np.minimum(widths, _WIDEST_LOG_MODE), widths)
        centres: Floats = np.asarray(np.linalg.solve(self.shear, modes.u.T).T)
        self.stretches = [
            Stretch(*_distinct(centres[:, k], widths[:, k]), cuts[k].tolist(), 2 * step) for k in range(size)
        ]
        self.seeds = np.column_stack([stretch.inverse(centres[:, k], ROW) for k, stretch in enumerate(self.stretches)])
        values = target.values(
            np.vstack(
                [modes.u[0], modes.u[0] + np.diag(np.minimum(marginal[0], np.where(target.logarithmic, 1, np.inf)))]
            )
        )
        self._centre = np.array([values[name][0, 0] for name in target.names])
        self._spread = np.array(
            [abs(values[name][k + 1, 0] - values[name][0, 0]) or 1.0 for k, name in enumerate(target.names)]
        )
        ends = [
            [side for side in (0, 1) if np.isinf(target.collapsed.parameters[name].range[side])]
            for name in target.names
        ]
        indices = np.array([min([np.inf, *(tails.index(k, side) for side in sides)]) for k, sides in enumerate(ends)])
        self.orders = np.clip(np.floor(indices - FINITE_MARGIN), 0, 2)
        """By axis, how many moments exist."""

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
            at_u, values = self.target(u), self.target.values(u)
            x = np.hstack([values[name] for name in self.target.names])
            leverage = np.log1p((np.abs((x - self._centre) / self._spread) ** self.orders).sum(axis=1))
            logs = np.fmax(at_u + log_jacobian, -np.inf)
            scores = at_u + np.where(np.isfinite(lingering), log_jacobian - lingering, typical) + leverage
        self.target.collapsed.refuse_infinite(logs)
        return logs, np.fmax(scores, -np.inf)


def _is_straight(target: LogDensity, modes: Modes, sds: Floats) -> bool:
    """Whether the mass follows the mode's correlations. In a funnel they hold only near the mode, and a shear would
    turn the rest into a thin, slanting ridge."""
    moves = _PROBES[:, None, None] * np.array([np.diag(sds), lines(modes.basis[0])])[:, None]
    plain, sheared = target(modes.u[0] + moves.reshape(-1, len(sds))).reshape(2, -1) - modes.log_density[0]
    return not (plain > np.maximum(sheared + _MARGIN, -_DEPTH)).any()


def _distinct(centres: Floats, widths: Floats) -> tuple[Floats, Floats]:
    """Modes that coincide on this axis count once, as the narrowest."""
    kept: list[int] = []
    for at in np.argsort(widths).tolist():
        if all(
            abs(centres[at] - centres[other]) > 3 * widths[other] or widths[at] > 5 * widths[other] for other in kept
        ):
            kept.append(at)
    return centres[None, kept], widths[None, kept]
