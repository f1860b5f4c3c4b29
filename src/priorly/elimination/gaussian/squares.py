"""Finding the unknowns that enter the log density only through squares of linear forms."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from priorly.algebra.expression import ONE, ZERO, Call, Expr, head, walk
from priorly.algebra.norms import Norm
from priorly.algebra.ranges import Ranges
from priorly.algebra.separation import CONSTANT, affine_form, power_form, separate
from priorly.elimination.step import Piece
from priorly.errors import ModelError
from priorly.model.graph import Factor, Parameter, Unknown, names_in, ranges_in, unknowns_in


class Square(NamedTuple):
    """In each row of a factor, -precision (intercept + Σ slope × unknown)² / 2."""

    factor: Factor
    precision: Expr
    intercept: Expr
    slopes: Mapping[Unknown, Expr]
    root: Expr | None = None
    """If there is one, the square is that of |W u|: u are all the groups of one unknown, and this gives W."""

    @property
    def inputs(self) -> list[str]:
        return names_in([self.precision, self.intercept, *self.slopes.values(), self.root or ZERO])


def find_squares(
    names: Sequence[str], pieces: Sequence[Piece], parameters: Mapping[str, Parameter]
) -> tuple[list[Square], list[Piece]] | None:
    """The squares that hold these unknowns and what remains, unless one of them occurs in any other way."""
    squares, left = [], []
    for piece in pieces:
        own = {unknown for unknown in unknowns_in([piece.expr]) if unknown.name in names}
        ranges = ranges_in(parameters, piece.factor.rows)
        found = None
        with suppress(ModelError):  # Hundreds of cases, one within another, exceed the depth of an expression.
            found = _squares(piece, own, ranges, False)
        if (found := found or _squares(piece, own, ranges, True)) is None:
            return None
        squares += found[0]
        left.append(Piece(piece.factor, found[1]))
    return squares, left


def _squares(piece: Piece, own: set[Unknown], ranges: Ranges, whole: bool) -> tuple[list[Square], Expr] | None:
    """A square that chooses among unknowns gives one for each case; or, if `whole`, one with a slope for each."""
    terms = separate(piece.expr, own, ranges, lambda node: whole and head(node) == "square")
    rest, squares = terms.pop(CONSTANT, ZERO), []
    for monomial, coefficient in terms.items():
        (atom, power), *others = monomial
        plain = head(atom) == "square" and power == 1 and not others
        if plain and (dense := _dense(piece.factor, -2 * coefficient, atom.args[0], own)):
            squares.append(dense)
            continue
        if not plain or (form := affine_form(atom.args[0], own, ranges, by_branch=whole)) is None:
            return None
        slopes = {unknown: slope for unknown, slope in form[1].items() if isinstance(unknown, Unknown)}
        squares.append(Square(piece.factor, -2 * coefficient, form[0], slopes))
    return squares, rest


def _dense(factor: Factor, precision: Expr, norm: Expr, own: set[Unknown]) -> Square | None:
    if not (isinstance(norm, Call) and isinstance(operation := norm.operation, Norm) and operation.root):
        return None
    arguments, entries = norm.args[: -operation.count], norm.args[-operation.count :]
    if own != set(entries):
        return None
    slopes = dict.fromkeys(unknowns_in(entries), ONE)
    return Square(factor, precision * factor.rows.count, ZERO, slopes, Call(operation.root, arguments))


def linear_unknowns(
    candidates: Sequence[str], pieces: Sequence[Piece], parameters: Mapping[str, Parameter]
) -> tuple[list[str], list[Square], list[Piece]]:
    """As many candidates as are jointly Gaussian, the earlier ones by preference; their squares, and what remains."""
    nodes = (node for piece in pieces for node in walk(piece.expr, lambda node: head(node) == "square"))
    outside_squares = {node.name for node in nodes if isinstance(node, Unknown)}
    candidates = [name for name in candidates if name not in outside_squares]
    if candidates and (together := find_squares(candidates, pieces, parameters)):
        return list(candidates), *together
    chosen: list[str] = []
    barred: set[str] = set()
    for name in candidates if len(candidates) > 1 else ():
        found = None if name in barred else find_squares([name], [p for p in pieces if p.holds([name])], parameters)
        if found is not None:
            chosen.append(name)
            barred.update(names_in(e for square in found[0] for e in (square.precision, *square.slopes.values())))
    together = find_squares(chosen, pieces, parameters) if chosen else None
    return (chosen, *together) if together else ([], [], [])


def common_scale(squares: Sequence[Square], name: str, parameters: Mapping[str, Parameter]) -> Fraction | None:
    """The power of this unknown to which every precision is proportional, if it enters in no other way."""
    powers = set()
    for square in squares:
        own = [unknown for unknown in unknowns_in([square.precision]) if unknown.name == name]
        if len(own) != 1 or name in names_in([square.intercept, *square.slopes.values()]):
            return None
        if own[0].index is not None and any(unknown.index != own[0].index for unknown in square.slopes):
            return None
        form = power_form(square.precision, own[0], ranges_in(parameters, square.factor.rows))
        powers.add(form[1] if form else None)
    return powers.pop() if len(powers) == 1 else None
