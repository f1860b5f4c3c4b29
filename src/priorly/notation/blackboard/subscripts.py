"""The subscripts i and j. On data they stand for the rows; on an unknown that shares one with data, for one in each."""

from collections import defaultdict
from collections.abc import Iterator

from priorly.errors import NotationError
from priorly.notation.blackboard.draft import Draft, spelt, split_subscript, words
from priorly.notation.editing import Edit, after, before
from priorly.notation.syntax import Node, Statement


def groups(draft: Draft) -> Iterator[Edit]:
    """Where the rows pick from α by α[sex[i]], α_j stands for each of those groups."""
    pickers = defaultdict[str, set[str]](set)
    for node in (node for node in draft.nodes if node.kind == "index" and len(node.children) == 2):
        index = node.children[1]
        if index.kind == "index" and index.children[1].source == "i" and draft.has_values(index.base):
            pickers[node.base].add(index.base)
    for target, _ in (pair for pair in draft.targets if pair[1].random and not draft.has_values("j")):
        _, base, subscript = _split(target, draft) or ("", "", "")
        if subscript == "j" and len(pickers[base]) == 1:
            yield target.place, f"{spelt(base)}[{spelt(*pickers[base])}]"


def rows(draft: Draft) -> Iterator[Edit]:
    found = [(node, *parts) for node in draft.nodes if (parts := _split(node, draft))]
    loops = [statement for statement in draft.statements if statement.relation == "for"]
    if found or loops:
        yield from _Subscripts(draft, found, loops).edits()


def _split(node: Node, draft: Draft) -> tuple[str, str, str] | None:
    """The name, its base and its subscript: of x_i, or of x[i] if i has no values."""
    if node.kind == "name":
        base, subscript = split_subscript(node.word)
        return (node.word, base, subscript) if subscript and "`" not in node.source else None
    if node.kind == "index" and (base := node.base) and len(node.children) == 2:
        subscript = node.children[1].source
        return (base, base, subscript) if subscript in ("i", "j") and not draft.has_values(subscript) else None
    return None


class _Subscripts:
    def __init__(self, draft: Draft, found: list[tuple[Node, str, str, str]], loops: list[Statement]) -> None:
        self.draft, self.found, self.loops = draft, found, loops
        self.parts = {name: (base, subscript) for _, name, base, subscript in found}
        self.data = {name: own for name, (base, _) in self.parts.items() if (own := self._values_of(name, base))}
        """The name under which each has values."""
        self.shared = {each for name, own in self.data.items() if self._has_rows(own) for each in self.parts[name][1]}
        self.grouped = {subscript for subscript in "ij" if draft.has_values(subscript)}

    def _sources(self, name: str) -> list[str]:
        """What it is defined from, with the subscripts of data left off."""
        draft = self.draft
        return [word if draft.has_values(word) else split_subscript(word)[0] for word in draft.behind([name])]

    def _values_of(self, name: str, base: str) -> str:
        draft = self.draft
        if name in draft.definitions:
            return name if all(draft.has_values(word) or word == "NA" for word in self._sources(name)) else ""
        if draft.has_values(name) and base not in draft.summarised:
            return name
        if name != base and name in draft.laws and (base in draft.laws or {name, base} <= draft.used):
            return ""
        in_function = base in draft.on_the_left and not draft.declares(base)
        return (
            base
            if in_function or (draft.has_values(base) and not any(map(draft.is_unknown, draft.behind([base]))))
            else ""
        )

    def _has_rows(self, name: str) -> bool:
        """Whether it may have more than one value."""
        definitions = self.draft.definitions
        return any(
            word not in definitions or any(node.kind == "list" for node in definitions[word].value.within())
            for word in self._sources(name)
        )

    def edits(self) -> Iterator[Edit]:
        draft, repeated = self.draft, self._repeated()
        for node, name, base, subscript in self.found:
            if name in self.data:
                new = spelt(self.data[name])
            elif name in repeated or (name == base and subscript in self.shared):
                alone = name == base or not (draft.knows(base) or [*self.parts.values()].count((base, "ij")) > 0)
                index = subscript if subscript in self.grouped else "row"
                new = spelt(base if alone else name) + f"[{index}]" * (name in repeated)
            else:
                continue
            if new != node.source.strip("() "):
                yield node.place, f"({new})" if node.source.startswith("(") else new
        for node in draft.nodes:
            if node.kind == "name" and node.word in self.shared and not draft.knows(node.word):
                yield node.place, "row"
        yield from self._counts()

    def _repeated(self) -> set[str]:
        """The unknowns, and what is defined from them. A definition from the data alone has rows without an index."""
        draft, free = self.draft, {name: own for name, (_, own) in self.parts.items() if name not in self.data}
        paired = any(self.parts[name][1] == "ij" for name in self.data)
        # Beside rows that are written with a subscript, an unknown with another one is surely not meant as one number.
        meant = any(own != name for name, own in self.data.items()) or bool(self.loops)
        for name, subscript in free.items():
            stray = subscript != "ij" if paired else meant and self.shared and not self.shared & set(subscript)
            if stray and name in draft.laws and subscript not in self.grouped:
                base = self.parts[name][0]
                raise NotationError(
                    f"Nothing says which {subscript} each row belongs to. Write {base}[group], with the column that "
                    f"holds the groups, or give values to {subscript}. If there is only one, write {base}.",
                    next(node.place for node, own, *_ in self.found if own == name),
                )
        varying = {
            name
            for name, subscript in free.items()
            if subscript[-1] in self.shared or (self.shared and subscript in self.grouped)
        }
        unknowns = varying & draft.laws.keys()
        return {name for name in varying if not unknowns.isdisjoint(draft.behind([name]))}

    def _counts(self) -> Iterator[Edit]:
        """A range becomes a count of the values, which is checked. It is of the statement before it, or else of all."""
        draft, counted = self.draft, dict[Statement, str]()
        observed = [
            (statement, self.parts[name][1])
            for target, statement in draft.targets
            for name in words(target)
            if statement.random and name in self.data and statement.value.kind in ("call", "sum")
        ]
        for loop in self.loops:
            yield loop.place, ""
            own = [statement for statement, subscript in observed if subscript == loop.targets[0].word]
            last = max((s.place.start for s in own if s.place.start < loop.place.start), default=-1)
            if (count := loop.value.word).isdigit() or count in draft.definitions:
                counted |= {s: count for s in own if s.place.start == last or s not in counted}
        for statement, count in counted.items():
            mixture = statement.value.kind == "sum"
            yield before(statement.value.place), "(" * mixture
            yield after(statement.value.place), f"{')' * mixture}^⊗{count}"
