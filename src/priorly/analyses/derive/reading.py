"""A model in which a name with no value is a letter: which letters are observed, and which vary from row to row."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from priorly.algebra.expression import Expr, substitute
from priorly.algebra.logarithms import log_of
from priorly.algebra.ranges import range_of
from priorly.analyses.derive.lines import Board, Letter, Line
from priorly.binding.declared import Binding
from priorly.binding.implied_priors import implied, range_of_use
from priorly.binding.outline import SMOOTHS, Declaration, Outline
from priorly.binding.roles import Header
from priorly.binding.scope import Scope
from priorly.binding.spelling import LawReader
from priorly.binding.targets import observed_targets
from priorly.binding.written import Written
from priorly.distributions.catalogue import find_family
from priorly.errors import ModelError, placed
from priorly.model.conditions import check
from priorly.model.graph import Factor, Parameter, Unknown, data_in, unknowns_in
from priorly.model.laws import Condition, Improper, Law, X
from priorly.model.vector_laws import MatrixLaw, VectorLaw
from priorly.model.vectors import Nested, apply, flatten
from priorly.notation.blackboard import lowered, samples
from priorly.notation.blackboard.draft import Draft, split_subscript, words
from priorly.notation.blackboard.laws import SHORT
from priorly.notation.editing import edited
from priorly.notation.parser import parse_model
from priorly.notation.syntax import Node, Statement
from priorly.tables.data import Data
from priorly.tables.rows import HeldRows, Rows
from priorly.tables.symbols import ROW, Column, Datum

MOST_UNKNOWNS = 50
_TRIALS = ("Binomial", "BetaBinomial", "Hypergeometric", "Multinomial")
_VECTORS = {"Dirichlet": 3, "Categorical": 3, "Multinomial": 3, "MultivariateNormal": 2}
"""The length of a vector that is a letter, if the model has no list."""
_IID = re.compile(r"(?i)\b(?:i\.?i\.?d|ind|indep|independent(?:ly)?|sample)\b")
_MATRICES = ("Wishart", "InverseWishart")


def read(text: str) -> tuple[Board, list[str]]:
    """The statements, and their echo."""
    written = parse_model(text, blackboard=True)
    if edits := list(samples.values(draft := Draft(written, lambda _: False))):  # As n = 10, Σx = 25.
        draft = Draft(written := parse_model(edited(draft.text, edits), blackboard=True), draft.is_column)
    for node in (node for node in draft.nodes if node.kind == "running" or node.callee == "cumsum"):
        subject = "cumsum" if node.callee else "a differential equation"
        raise ModelError(f"derive cannot write {subject} in letters. Use fit, with a table.", node.place)
    subscripted = dict(filter(None, map(_subscripted, draft.nodes)))
    used = {_stem(name) for name in draft.used}
    left = {name for target, s in draft.targets if s.random for name in words(target) if name not in _indices(draft)}
    declared = {_stem(name) for s in written if s.relation in ("~", "=", "∝") for x in s.targets for name in words(x)}
    observed = {split_subscript(name)[0] for name in left if _stem(name) not in used}
    columns = observed | {name for name in subscripted if _stem(name) not in declared}
    columns |= {name.removesuffix("²") for name in columns} | ({"j"} if "ij" in subscripted.values() else set())
    valued = {split_subscript(name)[0] for name in (*draft.definitions, *draft.summarised)}
    statements = lowered(written, (columns - valued).__contains__)
    reader = _Reader(statements, columns & subscripted.keys(), _says_iid(text, draft))
    return reader.board(), reader.echo


def _says_iid(text: str, draft: Draft) -> bool:
    """The parser drops these words. Neither a comment nor a name such as `ind` is one of them."""
    names = {node.word for node in draft.nodes if node.kind == "name"}
    return any(word not in names for word in _IID.findall(re.sub("#.*", "", text)))


def _stem(name: str) -> str:
    return split_subscript(name)[0].removesuffix("²")


def _subscripted(node: Node) -> tuple[str, str] | None:
    if node.kind == "index" and (index := node.children[-1].source) in ("i", "j"):
        return node.base, index
    return parts if node.kind == "name" and (parts := split_subscript(node.word))[1] else None


def _indices(draft: Draft) -> set[str]:
    """The names that pick a group: those in brackets that are given nothing."""
    inside = {x.word for node in draft.nodes if node.kind == "index" for x in node.children[1:] if x.kind == "name"}
    return {name for name in inside if name not in draft.laws}


def _operands(node: Node, draft: Draft) -> list[str]:
    """The names within, through definitions, but not those between which a `where` chooses."""
    branches = {word for own in draft.nodes if own.callee == "where" for x in own.children[2:] for word in words(x)}
    return [name for name in draft.behind(words(node)) if name not in branches]


def _family(node: Node) -> str:
    name = SHORT.get(node.callee, node.callee)
    return family.name if (family := find_family(name)) else name


class _Letters(Scope):
    """`rank` is that of a letter where a vector or a matrix is wanted, and `size` its length."""

    def __init__(self, outline: Outline, indices: set[str]) -> None:
        super().__init__(Data(None), Header(()), outline)
        self.columns: set[str] = set()
        self.indices, self.ranks, self.size = indices, dict[str, int](), 0

    def _name(self, node: Node, vector: bool) -> Nested:
        name = node.word
        if name in self.bindings:
            return self.bindings[name].value
        if name in self.definitions or name in ("pi", "Inf") or self.declared_parts(name):
            return super()._name(node, vector)
        kind, parts = Column if name in self.columns or name == ROW else Letter, range(1, self.size + 1)
        if self.ranks.get(name) == 2:
            return tuple(tuple(kind(f"{name}[{min(i, j)},{max(i, j)}]") for j in parts) for i in parts)
        return tuple(kind(f"{name}[{k}]") for k in parts) if name in self.ranks else kind(name)

    def _index(self, node: Node, vector: bool) -> Nested:
        base, index = node.children[0], node.children[1:]
        if base.kind != "name" or not all(x.kind == "name" and x.word in self.indices for x in index):
            if base.kind == "name" and not self.outline.declares(base.word) and base.word not in self.ranks:
                return Letter(node.compact)
            own = self.bindings.get(node.base)
            if own and any(unknown.index for unknown in unknowns_in(flatten(own.value))):
                raise ModelError(
                    f"In letters, every group of {base.word} is alike, so an index must be a name, as in "
                    f"{base.word}[g]. Give the model a table, and use fit with --explain.",
                    node.place,
                )
            return super()._index(node, vector)
        if not self.outline.declares(base.word):
            return Column(base.word if [x.word for x in index] == [ROW] else node.source)
        group = Datum(tuple(x.word for x in index))

        def indexed(expr: Expr) -> Expr:
            return substitute(expr, {u: Unknown(u.name, group) for u in unknowns_in([expr]) if u.index})

        value = self._name(base, vector)
        if isinstance(value, tuple) and not any(u.index for u in unknowns_in(flatten(value))):
            raise ModelError(f"In letters, declare one for each group, as in {node.source} ~.", node.place)
        return apply(indexed, value)

    def _reduce(self, name: str, argument: Node) -> Expr:
        symbols = [symbol for entry in flatten(self.vector(argument)) for symbol in entry.symbols]
        if any(isinstance(symbol, Datum) and symbol.name not in self.data.typed for symbol in symbols):
            return Letter(f"{name}({argument.source})")
        return super()._reduce(name, argument)


class _Reader:
    def __init__(self, statements: Sequence[Statement], subscripted: set[str], is_iid: bool) -> None:
        draft = Draft(statements, lambda _: False)
        indices = _indices(draft) | {ROW}
        self.outline = outline = Outline(statements, indices.__contains__)
        self.scope, self.subscripted, self.is_iid = _Letters(outline, indices), subscripted, is_iid
        self.echo: list[str] = []
        self.lines: list[Line] = []
        self.conditions: list[Condition] = []
        random = [d for d in outline.declarations if d.random and d.law.callee != "Estimated"]
        for own in (own for own in random if own.law.callee in (*SMOOTHS, "ICAR")):
            raise ModelError(f"derive cannot write {own.law.callee} in letters. Use fit, with a table.", own.place)
        for node, _ in outline.steps:
            if any(own.random or own.groups for own in outline.declaring(node)):
                raise ModelError("derive cannot write lags or series in letters. Use fit, with a table.", node.place)
        self.observed = [d for d in random if not d.names or any(map(self._is_observed, d.names))]
        self.priors = [d for d in random if d not in self.observed]
        if not self.priors:
            raise ModelError(
                "There is nothing to derive. Give an unknown a prior, and use it in the law of an observation, "
                "as in p ~ Beta(a, b); x ~ Binomial(n, p)."
            )
        if len(self.priors) > MOST_UNKNOWNS:
            raise ModelError(f"derive takes {MOST_UNKNOWNS} unknowns at most. Index like ones, as in theta[group].")
        self.samples = [d for d in self.observed if self._is_sample(d)]
        self.scope.columns = subscripted | {name for d in self.samples for name in self._columns(d, draft)}
        self._shape_letters(random)

    def _is_observed(self, name: str) -> bool:
        outline = self.outline
        return name in outline.defined or name in outline.summaries or name.partition("[")[0] not in outline.used

    def _is_sample(self, declaration: Declaration) -> bool:
        """A bare name is one, unless its law already sums up n trials, or it is a capital letter with no predictors."""
        law, names = declaration.law, words(declaration.target)
        if law is not declaration.value:
            return declaration.value.children[1].source != "1"
        behind = [d for d in self.outline.declarations if not d.random and set(d.names) & set(declaration.needs)]
        indexed = self.scope.indices & {*declaration.needs, *(name for d in behind for name in d.needs), *names}
        if indexed or not set(names).isdisjoint([*self.subscripted, *self.outline.summaries]):
            return True
        is_capital = all(len(name) == 1 and name.isupper() for name in names)
        if is_capital and not behind and all(len(words(own)) <= 1 for own in law.children[1:2]):
            return self.is_iid
        return _family(law) not in _TRIALS and "n" not in declaration.needs

    def _columns(self, declaration: Declaration, draft: Draft) -> Iterator[str]:
        """Without subscripts to say so, a letter is a column if it stands beside an unknown in a mean or a rate."""
        yield from (own := words(declaration.target))
        if not self.subscripted.isdisjoint(own) or self.outline.defined.issuperset(own):
            return
        law, unknowns = declaration.law, {name for d in self.priors for name in d.names}
        if law.callee == "Censored":
            yield from (name for _, value in law.arguments()[1] for name in draft.behind(words(value)))
            law = law.children[1]
        if law.kind != "call" or len(law.children) < 2 or _family(law) in (*_VECTORS, "Density"):
            return
        counted = _family(law) in ("Binomial", "NegativeBinomial") and len(law.children) > 2
        trials = words(law.children[1]) if counted and _family(law) == "Binomial" else []
        fixed = {name for d in self.priors for name in draft.behind(d.needs)}
        names = _operands(law.children[1 + counted], draft)
        if unknowns.intersection(names):
            yield from (name for name in names + trials if name not in fixed)

    def _shape_letters(self, random: Sequence[Declaration]) -> None:
        """A letter for a whole vector or matrix has the length of the model's lists, or else a small one."""
        lengths = []
        for declaration in random:
            law, family = declaration.law, _family(declaration.law)
            if family not in _VECTORS and family not in _MATRICES:
                continue
            self.scope.size = self.scope.size or _VECTORS.get(family, 2)
            arguments = [x.children[1] if x.kind == "keyword" else x for x in law.children[1:]]
            ranks = {"Multinomial": [0, 1], "MultivariateNormal": [1, 2], **dict.fromkeys(_MATRICES, (0, 2))}
            shaped = list(zip(arguments, ranks.get(family, [1]), strict=False))
            if declaration in self.observed and family != "Categorical":
                shaped.append((declaration.target, 1))
            for node, rank in shaped:
                while node.kind == "product":
                    node = node.children[-1 if node.words[-1] == "*" else 0]
                if rank and node.kind == "name":
                    self.scope.ranks[node.word] = rank
                typed = [d.value for d in self.outline.declaring(node) if not d.random] or [node]
                lengths += [len(typed[0].children)] if rank and typed[0].kind == "list" else []
        self.scope.size = lengths[0] if lengths else self.scope.size

    def board(self) -> Board:
        scope, echo = self.scope, {}
        for declaration in self.outline.order:
            with placed(declaration.place):
                echo[id(declaration)] = self._declare(declaration)
        self.echo = [echo[id(declaration)] for declaration in self.outline.declarations]
        self.echo += [f"{k}({x}) = {v.source}" for x, own in self.outline.summaries.items() for k, v in own.items()]
        letters = {c.value: (c.domain.lower, c.domain.upper) for c in self.conditions if isinstance(c.value, Datum)}
        board = Board(self.lines, scope.parameters, dict[Expr, tuple[float, float]](letters.items()))
        for line in board.priors:
            law = line.factor.law
            for at, name in enumerate(line.factor.defines):
                lower, upper = law.part_bounds(at) if isinstance(law, VectorLaw) else law.bounds()
                least, most = range_of_use(name, self.conditions)
                ends = max(least, range_of(lower, board.ranges)[0]), min(most, range_of(upper, board.ranges)[1])
                scope.parameters[name] = scope.parameters[name]._replace(range=ends)
        factors = implied([_as_kernel(line.factor, board) for line in self.lines], self.conditions, scope.parameters)
        for at, (line, factor) in enumerate(zip(self.lines, factors, strict=True)):
            self.lines[at] = replace(line, factor=factor)
        self.lines.sort(key=lambda line: line.factor.place.start)
        return board

    def _declare(self, declaration: Declaration) -> str:
        scope, node = self.scope, declaration.law
        if not declaration.random:
            scope.define(declaration.title, declaration.value)
            return f"{declaration.target.source} = {declaration.value.source}"
        if node.callee == "Estimated":
            return f"{declaration.spelling} ~ Estimated()"
        copies = None if node is declaration.value else scope.scalar(declaration.value.children[1])
        reader = LawReader(scope)
        (*earlier, law), text = reader.read_for(declaration)
        self.conditions += reader.required.conditions
        for condition in reader.required.conditions:
            if not condition.value.symbols:
                check(condition, _stand_in([]), {}, declaration.place)
        if earlier and declaration in self.observed:
            raise ModelError("A joint Density is a prior, so other statements must use each of its names.")
        parts = [declaration._replace(names=(name,)) for name in declaration.names] if earlier else [declaration]
        for part, own in zip(parts, [*earlier, law], strict=True):
            (self._observe if declaration in self.observed else self._introduce)(part, own, copies)
        repeated = "" if copies is None else f"^⊗{declaration.value.children[1].source}"
        return f"{declaration.spelling} ~ {text}{repeated}"

    def _introduce(self, declaration: Declaration, law: Law, copies: Expr | None) -> None:
        name, names, groups = declaration.title, declaration.names, [node.word for node in declaration.groups]
        index = Datum(tuple(groups or [ROW])) if groups or copies else None
        parts = law.part_names() if isinstance(law, VectorLaw) else [""]
        if len(names) not in (1, len(parts)):
            raise ModelError(f"{law.name} has {len(parts)} part{'s' * (len(parts) > 1)}, not {len(names)}.")
        keys = names if len(names) == len(parts) else [f"{name}[{part}]" for part in parts]
        targets = tuple(Unknown(key, index) for key in keys)
        self.scope.parameters |= dict.fromkeys(keys, Parameter(None, (-np.inf, np.inf), law.discrete))
        if keys is names:
            self.scope.bindings |= {x.name: Binding(law.value_of(x)) for x in targets}
        else:
            matrix = tuple(map(tuple, law.as_matrix(targets))) if isinstance(law, MatrixLaw) else None
            self.scope.bindings[name] = Binding(matrix or targets)
        if law.name == "Dirichlet":
            self.scope.simplices.append(list(keys))
        if labels := getattr(law, "labels", None):
            self.scope.value_labels[name] = dict(zip(labels, getattr(law, "values", ()), strict=True))
        factor = Factor(name, targets, law, _stand_in(law.expressions), False, declaration.place)
        self.lines.append(Line(factor, bool(index), index, _margins(factor), None, {"n": copies} if copies else {}))

    def _observe(self, declaration: Declaration, law: Law, copies: Expr | None) -> None:
        scope, name, target = self.scope, declaration.title, declaration.target
        if not law.proper and not isinstance(law, Written):
            raise ModelError(f"No other statement uses {name}, so it is observed and needs a proper distribution.")
        typed = all(word in scope.definitions for word in words(target))
        if typed:
            targets = observed_targets(target, name, law, scope, [line.factor for line in self.lines])
        else:
            targets = flatten(scope.entries(target) if isinstance(law, VectorLaw) else scope.scalar(target))
        if len(targets) != getattr(law, "size", 1) or unknowns_in(targets):
            raise ModelError(f"Left of ~ stand data alone, with as many parts as {law.name} has.")
        factor = Factor(name, tuple(targets), law, _stand_in([*targets, *law.expressions]), True, declaration.place)
        columns = [datum for datum in factor.data if not isinstance(datum, Letter)]
        rows: Rows | None = None
        if typed and all(set(datum.columns) <= scope.data.typed and type(datum) is not Datum for datum in columns):
            rows = scope.data.rows(columns)
            for condition in law.support(*targets):
                if all(symbol in columns for part in (condition.value, condition.when) for symbol in part.symbols):
                    check(condition, rows, {}, declaration.place, name)
        summaries = {key: scope.scalar(node) for key, node in self.outline.summaries.get(name, {}).items()}
        summaries |= {"n": copies} if copies else {}
        many = rows.count > 1 if rows else declaration in self.samples
        self.lines.append(Line(factor, many, Datum((ROW,)), _margins(factor), rows, summaries))


def _as_kernel(factor: Factor, board: Board) -> Factor:
    """A prior's formula that holds letters cannot be normalised by numbers, and a derivation needs only its kernel."""
    law = factor.law
    if factor.observed or not isinstance(law, Written) or law.others:
        return factor
    if unknowns_in(law.expressions) or not data_in(law.expressions):
        return factor
    if data_in(law.bounds()):
        raise ModelError("In letters, the bounds of a Density must be numbers. Name its distribution.", factor.place)
    ends = board.parameters[factor.defines[0]].range
    kernel = log_of(law.formula, lambda node: ends if node == X else board.ranges(node))
    improper = Improper("Density", kernel, *ends)
    improper.strict = law.strict
    return factor._replace(law=improper)


def _stand_in(expressions: Sequence[Expr]) -> Rows:
    """One row in which every letter is positive, for Jeffreys' prior, which asks for the sign of a slope."""
    return HeldRows(dict.fromkeys(data_in(expressions), np.ones(1)), 1)


def _margins(factor: Factor) -> list[Expr]:
    """Of a support whose ends move with an unknown."""
    if isinstance(factor.law, VectorLaw) or not unknowns_in(factor.law.bounds()):
        return []
    conditions = factor.law.support(*factor.targets)
    return [c.value for c in conditions if not c.domain.integer and len(c.value.symbols) > 1]
