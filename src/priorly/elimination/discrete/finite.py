"""Summing out an unknown with a few values in each group: the class of each row, or the state of a hidden chain.

Terms that also hold its values at earlier steps link the groups, and the sum over all paths is then a product of
matrices, the forward algorithm. Without such memory it is a product of one sum for each group.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product

import numpy as np
from scipy.special import softmax

from priorly.algebra.expression import ZERO, Expr, call, head, substitute
from priorly.algebra.operations import OPERATIONS
from priorly.algebra.separation import as_expression, assemble, separate
from priorly.distributions.finite import Finite
from priorly.elimination.bounds import Bounds
from priorly.elimination.conjugate.update import Independent
from priorly.elimination.discrete.paths import Paths
from priorly.elimination.step import Conditional, Declined, Page, Piece, Step
from priorly.model.cells import NUMPY, Arithmetic, CellValues, Values, keys_of
from priorly.model.graph import Parameter, Unknown, is_known, names_in, ranges_in, unknowns_in
from priorly.model.sums import RowSum, total_of
from priorly.numerics import markov
from priorly.numerics.arrays import Floats, Integers, Value
from priorly.numerics.elementwise import TINY, quiet
from priorly.numerics.logarithms import log_sum
from priorly.tables.rows import HeldRows
from priorly.tables.symbols import Level

MAX_VALUES = 1_000
"""Each may take a pass over the rows."""
_FEW_VALUES = 8
"""With more, the passes cost more than the algebra that spares them."""
MAX_STATES, MAX_ENTRIES = 64, 20_000_000
"""Of a chain: the combinations of the values that it remembers, and the entries of the matrices of all its steps."""
_MODERATE = 100.0
"""If no two logs of a step's links differ by more, what underflows in a product is negligible for good."""
_IMPOSSIBLE = -1e200
"""Stands for the log of 0 where a gradient is taken."""


def _guarded(node: Expr) -> Expr | None:
    """A logarithm whose gradient is 0, and not NaN, where a transition is impossible."""
    if head(node) not in ("log", "log1p") or is_known(node):
        return None
    x, edge = substitute(node.args[0], _guarded), -(head(node) == "log1p")
    return call("where", inside := call(">", x, edge), call(head(node), call("where", inside, x, 1)), -np.inf)


class _Link:
    """A piece that holds the unknown at several steps, by the latest of them."""

    def __init__(self, name: str, piece: Piece, unknowns: Sequence[Unknown], parameters: Mapping[str, Parameter]):
        (factor, expr), size = piece, parameters[name].size
        rows, indices = factor.rows, [unknown.index or ZERO for unknown in unknowns]
        if not isinstance(rows, HeldRows) or not any(isinstance(index, Level) for index in indices):
            raise Declined(f"{factor.name} depends on more than one {name} in a row")
        steps = np.array([rows.evaluate(index) for index in indices]).astype(np.intp)
        latest = int(np.argmax(steps.sum(axis=1)))
        gaps = steps[latest] - steps
        lags = gaps.max(axis=1, keepdims=True)
        # A first step has a statement of its own, and stands in there for the earlier one that it does not use.
        if ((gaps != lags) & ((gaps != 0) | (name not in factor.defines))).any():
            raise Declined(f"{factor.name} depends on steps of {name} that are no fixed distance apart")
        self.lags: list[int] = sorted(set(lags[:, 0].tolist()))
        self._names = [f"{name} - {lag}" for lag in self.lags]
        held: dict[Expr, Expr] = {u: Unknown(f"{name} - {lag}") for u, lag in zip(unknowns, lags[:, 0], strict=True)}
        self._expr, self._sum = substitute(expr, held), None
        self.kinds: Integers = np.arange(size)
        """By step. Those of one kind, as all but the first often are, have the same terms."""
        if np.array_equal(steps[latest], self.kinds) and rows.count == size:
            self._expr = substitute(self._expr, _guarded)
            cells = rows.cells(keys := keys_of([self._expr]))
            self._cells = CellValues(dict(zip(keys, cells.keys, strict=True)))
            self.kinds = cells.cell if keys else 0 * self.kinds
            self.cells = int(self.kinds.max()) + 1
        else:
            known = {**parameters, **dict.fromkeys(self._names, parameters[name]._replace(plate=None))}
            self._sum = RowSum(self._expr, rows, known, indices[latest], size)
            self.cells = self._sum.cells

    def __call__(self, values: Values, own: Floats, memory: int, on: Arithmetic) -> Value:
        """With an axis for each step that is remembered and for the step itself, and then by point and kind."""
        terms = []
        for window in product(own, repeat=len(self.lags)):
            given = {**values, **{name: np.full((1, 1), x) for name, x in zip(self._names[::-1], window, strict=True)}}
            terms.append(self._sum(given, on) if self._sum else self._cells.evaluate(self._expr, given, on))
        stacked = on.xp.stack(on.xp.broadcast_arrays(*terms, np.zeros((1, self.kinds.max() + 1)))[:-1])
        axes = [len(own) if lag in self.lags else 1 for lag in range(memory, -1, -1)]
        return on.xp.fmax(stacked, -np.inf).reshape(*axes, *stacked.shape[1:])


class FiniteSum(Step):
    def __init__(self, name: str, pieces: Sequence[Piece], parameters: Mapping[str, Parameter], bounds: Bounds) -> None:
        self.name, self.names, self.bounds, size = name, [name], bounds, parameters[name].size
        if not parameters[name].discrete or not bounds.upper.max() - bounds.lower.min() < MAX_VALUES:
            raise Declined(f"{name} has more than {MAX_VALUES:,} values")
        self.values = np.arange(bounds.lower.min(), bounds.upper.max() + 1)
        self.left = [piece for piece in pieces if not piece.holds([name])]
        self.sums: list[RowSum] = []
        self._products: list[tuple[Floats, Callable[[Values, Arithmetic], Floats]]] = []
        """Terms that are a table by value and group, times a function of the other unknowns."""
        self.links: list[_Link] = []
        used = [piece for piece in pieces if piece.holds([name])]
        for piece in used:
            own = [unknown for unknown in unknowns_in([piece.expr]) if unknown.name == name]
            if len(own) > 1:
                self.links.append(_Link(name, piece, own, parameters))
                continue
            total = partial(RowSum, rows=piece.factor.rows, parameters=parameters, by=own[0].index, size=size)
            rest = piece.expr
            if len(self.values) > _FEW_VALUES:
                rest = self._take_products(piece, own[0], parameters, total)
            self.sums += [total(rest)] if rest != ZERO else []
        self.given = [other for other in names_in(piece.expr for piece in used) if other != name]
        self.memory = max((max(link.lags[-1], 1) for link in self.links), default=0)
        """How many steps back the terms look."""
        count = len(self.values)
        self.states = count ** min(self.memory, MAX_STATES)
        if self.states > MAX_STATES or self.states**2 * size > MAX_ENTRIES:
            raise Declined(
                f"the {self.memory} step{'s' * (self.memory > 1)} that {name} looks back on can take over "
                f"{min(MAX_STATES, int((MAX_ENTRIES / size) ** 0.5))} combinations of values"
            )
        self.cells = count * (size * (1 + len(self._products) // 4) + sum(row_sum.cells for row_sum in self.sums))
        self.cells += sum(count ** len(link.lags) * link.cells + self.states**2 * size // 2 for link in self.links)

    def _take_products(
        self, piece: Piece, own: Unknown, parameters: Mapping[str, Parameter], total: Callable[[Expr], RowSum]
    ) -> Expr:
        """Those in which one of the two factors is the same in every row, as in N log(1 - p). It gives the rest."""
        value, every, rest = Unknown(self.name), {self.name: self.values[:, None]}, {}
        expr, ranges = substitute(piece.expr, {own: value}), ranges_in(parameters, piece.factor.rows)
        terms = separate(expr, set(unknowns_in([expr])), ranges, whole=lambda node: value not in node.symbols)
        for monomial, data in terms.items():
            holding = frozenset(item for item in monomial if value in item[0].symbols)
            first, second = as_expression(holding), as_expression(monomial - holding)
            if len(names_in([first])) > 1 or (keys_of([first]) and keys_of([second])):
                rest[monomial] = data
            elif keys_of([first]):
                self._products.append((total(data * first)(every), partial(CellValues({}).evaluate, second)))
            else:
                self._products.append((CellValues({}).evaluate(first, every), total(data * second)))
        return assemble(rest)

    def _by_value(self, values: Values, on: Arithmetic) -> Value:
        """The terms without memory, by value, point and group."""
        own, weigh = self.values[:, None, None], on.function(OPERATIONS["weigh"])
        terms = [total_of(self.sums, {**values, self.name: value}, on) for value in (own if self.sums else own[:1])]
        joint = on.xp.stack(on.xp.broadcast_arrays(*terms))
        for table, function in self._products:
            joint = joint + weigh(on.constant(table[:, None]), function(values, on))
        return on.xp.where(
            (self.bounds.lower <= own) & (own <= self.bounds.upper) & ~on.xp.isnan(joint), joint, -np.inf
        )

    def _terms(self, values: Values, on: Arithmetic) -> tuple[Value, list[Value]]:
        return self._by_value(values, on), [link(values, self.values, self.memory, on) for link in self.links]

    def _log_steps(self, own: Value, links: Sequence[Value], xp: Value = np) -> Value:
        """By earlier state, later state, point and step. Before a series starts, its state makes no difference."""
        count, states = len(self.values), np.arange(self.states)
        windows = sum((terms[..., link.kinds] for link, terms in zip(self.links, links, strict=True)), own)
        windows = xp.broadcast_to(windows, (*[count] * (self.memory + 1), *windows.shape[-2:]))
        steps = windows.reshape(self.states, count, *windows.shape[-2:])
        follows = states[:, None] % (self.states // count) == states // count
        return steps if self.memory == 1 else xp.where(follows[:, :, None, None], steps[:, states % count], -np.inf)

    def _scaled_steps(self, own: Floats, links: Sequence[Floats]) -> tuple[Floats, Floats] | None:
        """The steps without logarithms, and by point the log of what they were divided by; if that is safe."""
        if self.memory > 1 or not all((np.ptp(terms, axis=(0, 1)) < _MODERATE / len(links)).all() for terms in links):
            return None
        top = own.max(axis=0)
        steps, scale = np.exp(own - np.where(top > -np.inf, top, 0.0)), top.sum(axis=-1)
        for link, terms in zip(self.links, links, strict=True):
            top = terms.max(axis=(0, 1))
            steps, scale = steps * np.exp(terms - top).take(link.kinds, axis=-1), scale + top @ np.bincount(link.kinds)
        return np.broadcast_to(steps, (self.states, self.states, *steps.shape[2:])), scale

    @quiet
    def log_marginal(self, values: Values, on: Arithmetic = NUMPY) -> Value:
        own, links = self._terms(values, on)
        if not self.memory:
            return log_sum(own, 0, on.xp).sum(axis=1)
        if on.xp is not np:
            total = markov.log_total(on.xp.maximum(self._log_steps(own, links, on.xp), _IMPOSSIBLE), on.xp)
            return on.xp.where(total > _IMPOSSIBLE / 2, total, -np.inf)
        if scaled := self._scaled_steps(own, links):
            return markov.scaled_log_total(scaled[0]) + scaled[1]
        return markov.log_total(self._log_steps(own, links))

    def report(self, page: Page, values: Values) -> None:
        summed = f"prior times likelihood is summed over the {len(self.values)} values of {self.name}."
        page.say(f"Step by step, by the forward algorithm, {summed}" if self.memory else f"In each group, {summed}")

    @quiet
    def condition(self, values: Values) -> Conditional:
        own, links = self._terms(values, NUMPY)
        if not self.memory:
            shares = np.moveaxis(softmax(own, axis=0), 0, -1)
            return Independent(self.name, lambda groups: Finite(self.values, shares[:, groups]))
        scaled = self._scaled_steps(own, links)
        steps = scaled[0] if scaled else self._log_steps(own, links)
        start = np.zeros((1, self.states, steps.shape[2], 1)) + np.eye(self.states, 1)[:, :, None]
        start = start if scaled else np.log(start)
        filtered = markov.running(start, steps, markov.scaled_product if scaled else markov.log_product)
        before, last = np.concatenate([start, filtered[..., :-1]], axis=-1).swapaxes(0, 1), filtered[..., -1:]
        if scaled:
            pairs = before * steps
        else:  # A state that cannot be reached may have any predecessor.
            pairs, last = softmax(np.maximum(before + steps, _IMPOSSIBLE), axis=0), softmax(last, axis=1)
        pairs = np.maximum(pairs, TINY * (pairs.max(axis=0) < TINY))
        return Paths(self.name, self.values, last, (pairs / pairs.sum(axis=0)).swapaxes(0, 1)[..., ::-1])
