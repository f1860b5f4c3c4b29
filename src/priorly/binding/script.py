"""What a model asks of a table, as far as the names of the columns tell."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from priorly.binding.outline import Outline
from priorly.binding.roles import Header, Roles
from priorly.errors import NotationError
from priorly.notation.blackboard import lowered
from priorly.notation.blackboard.draft import split_subscript
from priorly.notation.formulas import is_formula
from priorly.notation.syntax import BUILT_IN, Node, Statement


class Origin(NamedTuple):
    """What a formula leaves behind it."""

    notes: Sequence[str] = ()
    levels: Mapping[str, Sequence[str]] = {}
    """Of each column that became indicators. A label that comes later would pass for the reference level."""


class Script:
    """`numbers` and `labels` are the columns that the model reads in each way, so that one pass can fetch them all."""

    def __init__(self, statements: Sequence[Statement], columns: Sequence[str], origin: Origin | None = None) -> None:
        self.origin = origin or Origin()
        self.text = statements[0].place.text
        self.header = header = Header(columns)
        self.outline = outline = Outline(statements, header.has)
        self.roles = roles = Roles(outline, header)
        self.numbers: list[str] = []
        self.labels: list[str] = []
        is_time = outline.is_step if outline.links_rows else lambda _: False
        for declaration in outline.declarations:
            categorical = declaration.value.callee in ("Categorical", "Cat", "OrderedLogistic", "OrderedProbit")
            uses = [*_uses(declaration.target, categorical, is_time), *_uses(declaration.value, False, is_time)]
            for node, label in uses:
                own = node.word in roles.columns or outline.declares(node.word)
                if column := roles.columns.get(node.word) if own else header.find(node.word, node.place):
                    (self.labels if label else self.numbers).append(column)
        self.columns = list(dict.fromkeys(self.numbers + self.labels))
        self.constants = [d.title for d in outline.declarations if not d.random and not set(d.needs) - {"NA"}]

    @property
    def observed_names(self) -> list[str]:
        """The names left of `~` in observed statements, and those that they are defined from."""
        names = [name.word for declaration in self.roles.observed for name in declaration.target.names()]
        for declaration in reversed(self.outline.order):
            if not declaration.random and declaration.title in names:
                names += declaration.needs
        return list(dict.fromkeys(names))


def mentioned_names(statements: Sequence[Statement]) -> set[str]:
    names = {name.word for s in statements for node in (*s.targets, s.value) for name in node.names()}
    return names | {split_subscript(name)[0] for name in names}


def lone_column(statements: Sequence[Statement]) -> str | None:
    """The one name that a table would have to supply: something observed, or used and given nothing."""
    if formulas := list(filter(is_formula, statements)):
        return names.pop() if len(names := mentioned_names(formulas)) == 1 else None
    try:
        statements = lowered(statements, lambda _: False)
    except NotationError:
        return None
    if any(target.kind == "index" for statement in statements for target in statement.targets):
        return None
    outline = Outline(statements, lambda _: False)
    unused = {name for d in outline.declarations if d.random for name in d.names} - outline.used
    undeclared = {name for name in outline.used if not outline.declares(name)}
    wanted = (unused | undeclared).difference(outline.defined, outline.summaries, BUILT_IN, ["row"])
    return wanted.pop() if len(wanted) == 1 else None


def _uses(node: Node, label: bool, is_step: Callable[[Node], bool]) -> Iterator[tuple[Node, bool]]:
    """Each name, and whether it stands where labels are meant."""
    if node.kind == "name":
        yield node, label
    with_text = node.kind == "comparison" and any(child.kind == "text" for child in node.children)
    for at, child in enumerate(node.children):
        if node.kind == "index" and at and is_step(child):
            yield child.children[0], True
        elif child.kind == "index" and with_text:
            yield from ((name, True) for name in child.names())
        elif at or node.kind not in ("call", "keyword"):
            yield from _uses(child, child.kind == "name" and (with_text or (node.kind == "index" and at > 0)), is_step)
