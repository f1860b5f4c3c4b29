"""What the data determine of an expression, in every turn of its loops at once. NaN stands for the rest."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import Expr, evaluate
from priorly.binding.bugs.templates import HOLES, OF_VECTORS, entrywise, formula_of
from priorly.errors import DataError, ModelError, placed
from priorly.notation.syntax import Node
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import quiet
from priorly.tables.arrays.limits import MAX_CELLS, too_many_cells

NEUTRAL = {"sum": 0.0, "mean": 0.0, "sd": 0.0, "prod": 1.0, "min": math.inf, "max": -math.inf}
"""The reductions, and what stands in for an entry that a row lacks."""


class Value(NamedTuple):
    """By row and entry, with one row if all agree. As in JAGS, its `shape` has no extent of 1."""

    numbers: Floats
    shape: tuple[int, ...] = ()
    inside: Booleans | None = None
    """For a vector whose length varies by row, the entries that each has."""

    @property
    def size(self) -> int:
        return int(self.numbers.shape[1])

    @property
    def lengths(self) -> Floats:
        return np.full(1, float(self.size)) if self.inside is None else self.inside.sum(axis=1).astype(float)


def shaped(numbers: Floats, shape: Sequence[int] = (), inside: Booleans | None = None) -> Value:
    return Value(numbers.reshape(len(numbers), math.prod(shape)), tuple(own for own in shape if own != 1), inside)


class Values:
    """`counters` have a value in each row, and `arrays` gives the known values of a variable."""

    def __init__(self, arrays: Callable[[Node], Floats], counters: Mapping[str, Floats]) -> None:
        self._arrays, self.counters = arrays, counters
        self._found: dict[int, Value] = {}

    def __call__(self, node: Node) -> Value:
        if id(node) not in self._found:
            with placed(node.place):
                value = self._value(node)
            if value.numbers.size > 1 and np.isnan(value.numbers).all():  # Most are, and then need no memory.
                value = value._replace(numbers=np.broadcast_to(np.nan, value.numbers.shape))
            self._found[id(node)] = value
        return self._found[id(node)]

    @quiet
    def _value(self, node: Node) -> Value:
        match node.kind:
            case "number":
                if math.isinf(number := float(node.word)):
                    raise ModelError(f"{node.word} is too large: numbers end near 1e308.")
                return shaped(np.full(1, number))
            case "name" if node.word in self.counters:
                return shaped(self.counters[node.word])
            case "name" | "index":
                return self._reference(node)
            case "group":
                return self(node.children[0])
            case "range":
                return self._range(node)
            case "chain":
                value = self(node.children[0])
                for word, other in zip(node.words, node.children[1:], strict=True):
                    value = _entry_by_entry(operator_of(word), [value, self(other)], node)
                return value
        if node.callee in OF_VECTORS:
            return self._of_vectors(node)
        return _entry_by_entry(formula_of(node), list(map(self, node.children[1:])), node)

    def whole(self, node: Node, role: str) -> Value:
        """One that has to be known, and made of whole numbers."""
        numbers = (value := self(node)).numbers
        if np.isnan(numbers).any():
            raise ModelError(f"{node.source} is {role}, so the data must give its value, and not as NA.", node.place)
        _refuse_fractions(numbers, node, role)
        return value

    def _range(self, node: Node) -> Value:
        first, last = (self.whole(end, "the end of a range") for end in node.children)
        if first.size != 1 or last.size != 1:
            raise ModelError("Each end of a range is one number.")
        lengths = np.maximum(last.numbers - first.numbers + 1, 0)
        longest = int(lengths.max(initial=0))
        refuse_large(longest * len(lengths), node)
        inside = np.arange(longest) < lengths
        if inside.all():
            return shaped(first.numbers + np.arange(longest), [longest])
        numbers = np.broadcast_to(first.numbers + np.arange(longest), inside.shape)
        return shaped(np.where(inside, numbers, numbers[inside][0]), [longest], inside)

    def indices(self, node: Node, shape: Sequence[int]) -> list[Value]:
        """For each dimension of a variable, the positions that are picked, from 1."""
        given = node.children[1:]
        if not given or (len(given) == 1 and given[0].kind == "all"):
            return [shaped(np.arange(1.0, extent + 1)[None], [extent]) for extent in shape]
        if len(given) != len(shape) and (len(given) > 1 or shape):
            told = f"{len(shape)} ind{'ex' if len(shape) == 1 else 'ices'}"
            raise DataError(f"{node.base} has {told} in the data or in its own relation, but here {len(given)}.")
        found = []
        for index, extent in zip(given, shape or [1], strict=True):
            value = shaped(np.arange(1.0, extent + 1)[None], [extent]) if index.kind == "all" else self(index)
            _refuse_fractions(value.numbers, index, "an index")
            if (outside := (value.numbers < 1) | (value.numbers > extent)).any():
                raise DataError(
                    f"The index {index.source} reaches {value.numbers[outside][0]:.15g}, but {node.base} has "
                    f"only 1 to {extent:,} there.{' BUGS counts from 1.' * bool((value.numbers == 0).any())}",
                    index.place,
                )
            found.append(value)
        return found if shape else []

    def _reference(self, node: Node) -> Value:
        array = self._arrays(node)
        cells, shape, inside = cells_of(self.indices(node, array.shape), array.shape, node)
        return shaped(np.where(cells < 0, np.nan, array.ravel()[np.maximum(cells, 0)]), shape, inside)

    def _of_vectors(self, node: Node) -> Value:
        """Computed once for each combination of the counters that it holds."""
        name, arguments, (least, most) = node.callee, node.children[1:], OF_VECTORS[node.callee]
        if not least <= len(arguments) <= most:
            raise ModelError(f"{name} cannot take {len(arguments)} argument{'s' * (len(arguments) != 1)}.")
        used = {own.word: self.counters[own.word] for own in node.names() if own.word in self.counters}
        if used and len(used) < len(self.counters):
            distinct, rows = np.unique(list(used.values()), axis=1, return_inverse=True)
            numbers, shape, inside = Values(self._arrays, dict(zip(used, distinct, strict=True)))(node)
            refuse_large(len(rows := rows.ravel()) * numbers.shape[1], node)
            return Value(numbers[rows] if len(numbers) > 1 else numbers, shape, inside)
        values = list(map(self, arguments))
        if name in NEUTRAL:
            return shaped(_reduced(name, values))
        if name == "length":
            return shaped(values[0].lengths)
        if name in ("inprod", "inprod2"):
            if values[0].size != values[1].size:
                raise ModelError(
                    f"inprod takes two vectors of one length, not of {values[0].size} and {values[1].size}."
                )
            return shaped(_reduced("sum", [_entry_by_entry(operator_of("*"), values, node)]))
        if any(value.inside is not None for value in values):
            raise ModelError(f"{name} cannot take a range whose length changes within a loop.")
        if name == "rep":
            times = self.whole(arguments[1], "a number of repeats").numbers
            if times.size > 1 or times.item() < 0:
                raise ModelError("rep takes one number of repeats, the same in every turn of a loop.")
            refuse_large(values[0].numbers.size * int(times.item()), node)
            return shaped(repeated := np.tile(values[0].numbers, int(times.item())), repeated.shape[1:])
        return _of_matrices(name, values, node) if name in _OF_MATRICES else _of_lists(name, values, node)


_OF_MATRICES = ("dim", "t", "%*%", "inverse", "logdet")


def operator_of(word: str) -> Expr:
    found = entrywise(word)
    assert found is not None
    return found[0]


def refuse_large(count: float, node: Node) -> None:
    if count > MAX_CELLS:
        raise too_many_cells(node.source[:60], node.place)


def _refuse_fractions(numbers: Floats, node: Node, role: str) -> None:
    if (wrong := (numbers % 1 > 0) | np.isinf(numbers)).any():
        raise DataError(f"{node.source} is {role}, but has the value {numbers[wrong][0]:.15g}.", node.place)


def cells_of(
    indices: Sequence[Value], extents: Sequence[int], node: Node
) -> tuple[Integers, list[int], Booleans | None]:
    """By row and entry, the position in the flattened array, or -1 where an index is not known."""
    shape = [index.size for index in indices]
    refuse_large(math.prod(shape) * max((len(index.numbers) for index in indices), default=1), node)
    ragged = [index for index in indices if index.inside is not None]
    if len(ragged) > 1 or (ragged and ragged[0].size != math.prod(shape)) or any(len(i.shape) > 1 for i in indices):
        raise ModelError("An index is a number or a vector; and if its length changes within a loop, the only vector.")
    cells: Floats = np.zeros((1, 1))
    for index, extent in zip(indices, extents, strict=True):
        cells = cells[:, :, None] * extent + (index.numbers[:, None, :] - 1)
        cells = cells.reshape(len(cells), cells.shape[1] * cells.shape[2])
    return np.nan_to_num(cells, nan=-1).astype(np.intp), shape, ragged[0].inside if ragged else None


def _entry_by_entry(formula: Expr, values: Sequence[Value], node: Node) -> Value:
    arrays = [value for value in values if value.shape or value.inside is not None] or values[:1]
    first = arrays[0]
    if any(own.shape != first.shape or (own.lengths != first.lengths).any() for own in arrays):
        sizes = " and ".join(" by ".join(map(str, own.shape)) for own in arrays)
        raise ModelError(f"Arrays of different shapes ({sizes}) cannot be combined here.", node.place)
    refuse_large(first.size * max(len(own.numbers) for own in values), node)
    lacking = np.any(np.broadcast_arrays(*(np.isnan(value.numbers) for value in values)), axis=0)
    given: dict[Expr, Floats] = {hole: value.numbers for hole, value in zip(HOLES, values, strict=False)}
    return first._replace(numbers=np.where(lacking, np.nan, 0.0 if lacking.all() else evaluate(formula, given)))


def _reduced(name: str, values: Sequence[Value]) -> Floats:
    count = max(len(own) for value in values for own in (value.numbers, value.lengths))
    inside = np.hstack([np.broadcast_to(True if v.inside is None else v.inside, (count, v.size)) for v in values])
    numbers = np.hstack([np.broadcast_to(value.numbers, (count, value.size)) for value in values])
    numbers, lengths = np.where(inside, numbers, NEUTRAL[name]), inside.sum(axis=1)
    if name in ("mean", "sd"):
        mean = numbers.sum(axis=1) / lengths
        squares = np.square(inside * (numbers - mean[:, None])).sum(axis=1)
        return np.asarray(mean if name == "mean" else np.sqrt(squares / (lengths - 1)))
    return np.asarray(getattr(numbers, name)(axis=1, initial=NEUTRAL[name]))


def product_shape(left: Value, right: Value) -> tuple[int, int, int]:
    """The rows of the first, the length that they share, and the columns of the second. A vector is what fits."""
    inner = left.shape[1] if len(left.shape) == 2 else right.shape[0] if len(right.shape) == 2 else left.size
    inner = inner if len(left.shape) == 2 or len(right.shape) == 2 or left.size == right.size else 1
    fits = all(len(own.shape) == 2 or own.size == inner or inner == 1 for own in (left, right))
    if not fits or not inner or max(len(left.shape), len(right.shape)) > 2 or right.shape[:-1] not in ((), (inner,)):
        raise ModelError("In %*%, the first needs as many columns as the second has rows.")
    return left.size // inner, inner, right.size // inner


def _of_matrices(name: str, values: Sequence[Value], node: Node) -> Value:
    numbers, shape, _ = first = values[0]
    if name == "dim":
        return shaped(np.array([shape or (1,)], dtype=float), [len(shape) or 1])
    if name == "%*%":
        rows, inner, columns = product_shape(*values)
        refuse_large(rows * columns * max(len(own.numbers) for own in values), node)
        return shaped(numbers.reshape(-1, rows, inner) @ values[1].numbers.reshape(-1, inner, columns), (rows, columns))
    if name == "t" and len(shape) <= 2:
        return shaped(numbers.reshape(-1, *shape).swapaxes(1, 2), shape[::-1]) if len(shape) == 2 else first
    if shape and (len(shape) != 2 or shape[0] != shape[1]):
        raise ModelError(f"{name} takes a {'square ' * (name != 't')}matrix.")
    order = math.isqrt(first.size)
    lacking = np.asarray(~np.isfinite(numbers).all(axis=1))
    matrices = np.where(lacking[:, None, None], np.eye(order), numbers.reshape(-1, order, order))
    signs, logs = np.linalg.slogdet(matrices)
    if (signs <= 0).any():
        raise DataError(f"{name} takes a matrix that is positive definite, which {node.children[1].source} is not.")
    if name == "logdet":
        return shaped(np.where(lacking, np.nan, logs))
    inverse = np.where(lacking[:, None, None], np.nan, np.linalg.inv(matrices))
    is_symmetric = np.allclose(matrices, matrices.mT, rtol=1e-12, atol=0)
    return shaped((inverse + inverse.mT) / 2 if is_symmetric else inverse, shape)


def _of_lists(name: str, values: Sequence[Value], node: Node) -> Value:
    if any(len(value.shape) > 1 for value in values):
        raise ModelError(f"{name} takes vectors, not matrices.")
    count = max(len(value.numbers) for value in values)
    refuse_large(count * sum(value.size for value in values), node)
    first, *others = arrays = [np.broadcast_to(value.numbers, (count, value.size)) for value in values]
    if name == "c":
        return shaped(joined := np.hstack(arrays), joined.shape[1:])
    lacking = np.asarray(np.isnan(np.hstack(arrays)).any(axis=1, keepdims=True))
    if name == "interp.lin":
        if first.shape[1] != 1 or others[0].shape != others[1].shape or not others[0].size:
            raise ModelError("interp.lin takes one number, and two vectors of one length.")
        return shaped(
            np.array(
                [math.nan if bad else np.interp(*row)[0] for bad, *row in zip(lacking[:, 0], *arrays, strict=True)]
            )
        )
    found = np.sort(first) if name != "rank" else np.argsort(np.argsort(first, kind="stable")) + 1.0
    if others:
        at = np.nan_to_num(others[0], nan=1)
        if at.shape[1] != 1 or (at % 1).any() or not ((at >= 1) & (at <= first.shape[1])).all():
            raise ModelError(f"The second argument of {name} is a position in its first, from 1 to {first.shape[1]}.")
        picked = np.take_along_axis(first if name == "rank" else found, at.astype(np.intp) - 1, axis=1)
        found = (first <= picked).sum(axis=1, keepdims=True) if name == "rank" else picked
    return shaped(np.where(lacking, np.nan, found), found.shape[1:])
