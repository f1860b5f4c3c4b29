"""The algebra of Wilkinson and Rogers (1973), as R's `terms` does it: a * b is a + b + a:b, and a / b is a + a:b."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from priorly.errors import ModelError
from priorly.notation.syntax import Node

MAX_TERMS = 500
Term = frozenset[str]


class Terms:
    """One side of a formula. A variable is known by its text without spaces."""

    def __init__(self, node: Node, columns: Sequence[str], others: Sequence[str] = ()) -> None:
        """A dot stands for the `others`."""
        self._columns, self._others = columns, others
        self.variables: dict[str, Node] = {}
        self.intercept = True
        self.offsets: list[Node] = []
        self.smooths: list[Node] = []
        self.groups: list[Node] = []
        """The terms with a bar."""
        found = sorted(self._expand(node, True), key=len)
        self.terms = [tuple(name for name in self.variables if name in term) for term in found]

    def _expand(self, node: Node, added: bool | None = None) -> list[Term]:
        """Only what is `added` or taken away at the top can be an intercept, offset, smooth or term with a bar."""
        if node.kind in ("sum", "signed"):
            terms: list[Term] = []
            for sign, child in zip(("+", *node.words)[-len(node.children) :], node.children, strict=True):
                own = self._expand(child, None if added is None else added == (sign == "+"))
                terms = _distinct([*terms, *own]) if sign == "+" else [term for term in terms if term not in own]
            return terms
        if node.kind in ("number", "given") or node.callee in ("offset", "s"):
            if added is None or (not added and node.kind != "number"):
                raise ModelError(f"{node.source} can only be added to a formula, with +.", node.place)
            if node.kind == "number":
                self.intercept = added == (float(node.word) == 1)
            else:
                {"offset": self.offsets, "s": self.smooths, "": self.groups}[node.callee].append(node)
            return []
        if node.kind in ("product", "interaction"):
            terms = self._expand(node.children[0])
            for sign, child in zip(node.words or ":" * len(node.children), node.children[1:], strict=False):
                own = self._expand(child)
                crossed = _crossed([Term().union(*terms)] if sign == "/" else terms, own)
                terms = _distinct({":": crossed, "/": terms + crossed, "*": terms + own + crossed}[sign])
            return terms
        if node.kind == "power":
            return self._power(node)
        if node.kind == "others":
            return [Term([self._variable(Node("name", (column,), (), node.place))]) for column in self._others]
        return self._of(node)

    def _power(self, node: Node) -> list[Term]:
        base, order = node.children
        terms = single = self._expand(base)
        if len(single) < 2 or order.kind != "number" or not order.word.isdigit() or len(order.word) > 2:
            raise ModelError(
                f"In a formula, ^ crosses the terms of a sum, as in (a + b)^2. For a power, write I({node.source}).",
                node.place,
            )
        for _ in range(int(order.word) - 1):
            terms = _distinct(terms + _crossed(terms, single))
        return terms

    def _of(self, node: Node) -> list[Term]:
        """A name such as b_x:z is read as one word, which it is not here unless a column has it."""
        split = node.kind == "name" and node.word not in self._columns and "`" not in node.source
        parts = [node._replace(words=(word,)) for word in node.word.split(":")] if split else [node]
        return [Term(map(self._variable, parts))]

    def _variable(self, node: Node) -> str:
        name = node.word if node.kind == "name" else node.compact
        self.variables.setdefault(name, node)
        return name


def _crossed(first: Sequence[Term], second: Sequence[Term]) -> list[Term]:
    return [a | b for a in first for b in second]


def _distinct(terms: Iterable[Term]) -> list[Term]:
    if len(found := list(dict.fromkeys(terms))) > MAX_TERMS:
        raise ModelError(f"A formula may have {MAX_TERMS} terms. Leave out the interactions of high order.")
    return found
