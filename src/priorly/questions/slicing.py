"""How to integrate on a grid a quantity that jumps or bends as the unknowns move.

One unknown is given its law along each line of nodes, where the quantity's roots can be solved for:
P(f ≤ x) = Σ w P(f ≤ x | line). The sum is accurate if that probability changes smoothly from line to line. Where it
does not, at a known value of another unknown, the grid is cut there, so that its nodes crowd in from both sides.
"""

from collections.abc import Container, Sequence
from itertools import product
from typing import NamedTuple

from priorly.algebra.calculus import derivative, direction, divisors, zeros
from priorly.algebra.expression import Expr, Number, head, walk
from priorly.algebra.ranges import Ranges, range_of
from priorly.algebra.separation import CONSTANT, separate
from priorly.model.graph import Unknown

Cuts = dict[str, list[float]]


class Slicing(NamedTuple):
    rough: list[str]
    """The last is the one that gets a law."""
    cuts: Cuts
    may_hide: bool = False
    """Whether an event could lie wholly between the lines, where no check would show it."""


def cuts_at(switches: Sequence[Expr], ranges: Ranges) -> Cuts | None:
    """The zeros of the switches, if each is in one unknown and can be solved."""
    found: Cuts = {}
    for switch in switches:
        t, *others = switch.symbols
        if (roots := None if others else zeros(switch, t, ranges)) is None:
            return None
        found.setdefault(t.name, []).extend(root.value for root in roots if isinstance(root, Number))
    return found


def best_slicing(
    rough: Sequence[str], sharp: Sequence[Expr], jumps: Sequence[Expr], given: Container[str], ranges: Ranges
) -> Slicing:
    """The quantity is rough in `sharp`, and jumps at the zeros of `jumps`. A `given` unknown can have no law."""
    if len(rough) < 2:
        return Slicing(list(rough), {})
    options = []
    for name in rough:
        t, others = Unknown(name), [other for other in rough if other != name]
        slopes = [derivative(expr, t) for expr in sharp]
        vanishing = sum(low < 0 < high or low == high == 0 for low, high in (range_of(s, ranges) for s in slopes))
        cuts, slanting = _singular(slopes, others, ranges)
        across = cuts_at([jump for jump in jumps if t not in jump.symbols], ranges)
        may_hide = across is None or _may_enclose([jump for jump in jumps if t in jump.symbols], t, ranges)
        cuts = {other: sorted({*cuts.get(other, ()), *(across or {}).get(other, ())}) for other in others}
        slicing = Slicing([*others, name], {other: own for other, own in cuts.items() if own}, may_hide)
        options.append(((name in given, may_hide, slanting, vanishing), slicing))
    return min(options[::-1], key=lambda option: option[0])[1]


def _singular(slopes: Sequence[Expr], others: Sequence[str], ranges: Ranges) -> tuple[Cuts, bool]:
    """The values of the others at which a slope is 0 or infinite; and whether it is so on a slanting line.

    The slope of (a - b) c in a vanishes at c = 0, where a grid can be cut. That in c does on a = b, where it cannot.
    """
    cuts: Cuts = {}
    slanting = False
    for other, slope in product(map(Unknown, others), slopes):
        for root in (x for expr in [slope, *divisors(slope, other)] for x in zeros(expr, other, ranges) or ()):
            (lower, upper), (first, last) = range_of(root, ranges), range_of(other, ranges)
            if first < lower == upper < last:
                cuts.setdefault(other.name, []).append(lower + 0.0)
            slanting |= lower < upper and lower < last and first < upper
    return cuts, slanting


def _may_enclose(jumps: Sequence[Expr], t: Unknown, ranges: Ranges) -> bool:
    """Whether the roots in t could bound a region that few lines cross.

    That takes a root which exists only on some lines, as on a circle, or three that are not parallel.
    """
    roots: list[Expr] = []
    for jump in jumps:
        if (found := zeros(jump, t, ranges)) is None and not direction(jump, t, ranges):
            return True
        roots += [jump] if found is None else found
    # An even root is written of an absolute value, and is then spurious where that changes the sign.
    radicands = [
        node.args[0]
        for root in roots
        for node in walk(root)
        if head(node) in ("sqrt", "log", "abs") or (head(node) == "^" and range_of(node.args[1], ranges)[0] % 1)
    ]
    if any(radicand.symbols and range_of(radicand, ranges)[0] < 0 for radicand in radicands):
        return True
    gaps = [root - roots[0] for root in dict.fromkeys(roots)]
    return len(gaps) > 2 and any(separate(gap, gap.symbols, ranges).keys() - {CONSTANT} for gap in gaps)
