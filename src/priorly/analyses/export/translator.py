"""From a bound model to a program: the part that is the same for every target."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from priorly.algebra.complements import complements
from priorly.algebra.expression import Call, Expr, call, head, walk
from priorly.algebra.operations import TESTS
from priorly.analyses.export.densities import has_point_mass, log_density, log_mass
from priorly.analyses.export.language import Language
from priorly.analyses.export.spelling import Loop, Symbols, Variable
from priorly.analyses.export.starts import starting_values
from priorly.errors import ModelError, placed
from priorly.model.built_laws import Censored
from priorly.model.equations import Solved
from priorly.model.graph import Factor, Model, Quantity, Unknown
from priorly.model.laws import Law
from priorly.model.linked import Differences, Series
from priorly.model.process import Process
from priorly.model.recursion import Scanned
from priorly.model.vector_laws import MatrixLaw, VectorLaw
from priorly.numerics.arrays import Floats
from priorly.tables.rows import HeldRows, Rows
from priorly.tables.symbols import Level

_LABELS_SHOWN = 10


class Program(NamedTuple):
    text: str
    data: dict[str, Any]
    inits: dict[str, Any]
    names: dict[str, str]
    """The program's name for each number that a fit would report."""
    groups: dict[str, list[str]]
    """For each variable that is repeated, the labels of its indices 1, 2, ..."""


class Translator(ABC):
    language: ClassVar[Language]
    loop_type: ClassVar[type[Loop]] = Loop

    def __init__(self, model: Model) -> None:
        self.model, self.symbols = model, Symbols(self.language)
        self.priors = [factor for factor in model.factors if not factor.observed]
        self.inits: dict[str, Floats] = {}

    def translate(self) -> Program:
        for factor in self.model.factors:
            with placed(factor.place):
                self._refuse(factor)
        variables = self._name_variables()
        for factor in self.priors:
            with placed(factor.place):
                self.declare(factor, self._loop(factor.rows, level_of(factor)))
        definitions = [line for quantity, variable in variables for line in self._define(quantity, variable)]
        starts, statements = starting_values(self.model), []
        for factor in self.model.factors:
            with placed(factor.place):
                statements += [line for loop in self._loops(factor, starts) for line in loop.text()]
        variables.sort(key=lambda pair: self.model.quantities.index(pair[0]))
        groups = {v.name: list(q.level.plate.levels[:]) for q, v in variables if q.level}
        return Program(
            self.assemble(_remarks(groups), definitions, statements),
            {name: _listed(array.values, array.whole) for name, array in self.symbols.data.items()},
            {name: values.tolist() for name, values in self.inits.items()},
            {
                label: variable.at(str(at) if quantity.level else "")
                for quantity, variable in variables
                for at, label in enumerate(quantity.labels(), 1)
            },
            groups,
        )

    def _refuse(self, factor: Factor) -> None:
        if isinstance(factor.law, Series | Differences):
            raise ModelError(f"{factor.name} is {factor.law.name}, which cannot be exported to {self.language.name}.")
        if isinstance(factor.law, Process):
            raise ModelError(f"A GP cannot be exported to {self.language.name}. A Spline can, with its basis as data.")
        for node in (node for expr in factor.law.expressions for node in walk(expr) if isinstance(node, Call)):
            if isinstance(node.operation.compute, Scanned | Solved):
                raise ModelError(
                    f"{factor.name} rests on {head(node)}, which cannot be exported to {self.language.name}."
                )
        if factor.law.estimated:
            raise ModelError(
                f"{self.language.name} cannot express Estimated(). Give {factor.name} a prior, or its fitted value."
            )
        if factor.summarised or factor.name in self.model.incomplete:
            raise ModelError(f"{self.language.name} cannot express summaries. Give the values of {factor.name}.")
        if isinstance(law := factor.law, Censored) and law.upper and has_point_mass(law):
            raise ModelError(f"{self.language.name} cannot express intervals of a mixture with a point mass.")
        self.refuse(factor)

    def _name_variables(self) -> list[tuple[Quantity, Variable]]:
        """What is reported gets the first choice of names. A definition comes after those within it."""
        names, unknowns = self.symbols.names, self.symbols.unknowns
        for factor in self.priors:
            whole = isinstance(factor.law, VectorLaw)
            name = names.new(factor.name if whole else factor.defines[0])
            parts = factor.law.part_names() if isinstance(factor.law, VectorLaw) else [""]
            unknowns |= {key: Variable(name, part) for key, part in zip(factor.defines, parts, strict=True)}
        variables = []
        for quantity in sorted(self.model.quantities, key=lambda quantity: quantity.expr.size):
            expr = quantity.expr
            if isinstance(expr, Unknown) and expr.index == quantity.level:
                variables.append((quantity, unknowns[expr.name]))
            else:
                variables.append((quantity, Variable(names.new(f"{quantity.name} {quantity.part}"))))
        self.symbols.counter = names.new("i")
        return variables

    def _loop(self, rows: Rows, level: Level | None = None) -> Loop:
        assert isinstance(rows, HeldRows)
        return self.loop_type(self.symbols, rows, level)

    def _define(self, quantity: Quantity, variable: Variable) -> list[str]:
        if variable in self.symbols.unknowns.values():
            return []
        loop = self._loop(quantity.rows or HeldRows({}, 1), quantity.level)
        self.define(variable, quantity.expr, loop)
        indices = [None, *(getattr(symbol, "index", symbol) for symbol in quantity.expr.symbols)]
        if quantity.level in indices and head(quantity.expr) not in TESTS:  # As a variable, a test would be a real.
            self.symbols.definitions.setdefault(quantity.expr, (variable, quantity.level))
        return loop.text()

    def _loops(self, factor: Factor, starts: Mapping[str, Floats]) -> Iterator[Loop]:
        """One for the factor's rows, and one for the rows of each kind of censoring."""
        factor = factor._replace(law=factor.law.map(complements))
        law, rows, x = factor.law, factor.rows, factor.targets
        if factor.restrictions:
            loop = self._loop(rows, level_of(factor))
            for margin, strict in factor.restrictions:
                self.require(call(">" if strict else ">=", margin, 0), loop)
            yield loop
        if not factor.observed:
            loop = self._loop(rows, level_of(factor))
            self.prior(factor, loop, starts.get(factor.defines[0]))
            yield loop
            return
        if isinstance(law, Censored):
            for condition, lower, upper in law.intervals(x[0]):
                if (censored := rows.where(condition)).count:
                    loop = self._loop(censored)
                    term = log_mass(self.language, law.base, lower + law.discrete, upper)
                    self.refuse_tail(term, factor._replace(rows=censored), starts)
                    self._add_rows(term, loop)
                    yield loop
            rows = rows.where(law.exact(x[0]))
            law = law.base
        if rows.count:
            loop = self._loop(rows)
            if rows.count != loop.size or not self.observe(factor.name, x, law, loop):
                self._add_rows(log_density(self.language, law, *x), loop)
            yield loop

    def _add_rows(self, term: Expr, loop: Loop) -> None:
        weighted = loop.rows.count != loop.size
        self.add(term, loop, loop.column("weight", loop.rows.times().astype(float)) if weighted else "")

    def variable_of(self, factor: Factor) -> Variable:
        """The unknown, with all its parts, of which this is the prior."""
        return Variable(self.symbols.unknowns[factor.defines[0]].name)

    def start(self, name: str, values: Floats | None, loop: Loop) -> None:
        if values is not None:
            self.inits[name] = values if loop.length else values[0]

    def whole_vector(self, entries: Sequence[Expr]) -> tuple[Factor, Expr | None] | None:
        """The prior and the group of the unknown whose parts, in order, these are."""
        unknowns = list(dict.fromkeys(entry for entry in entries if isinstance(entry, Unknown)))
        for factor in self.priors if unknowns else ():
            if isinstance(law := factor.law, VectorLaw):
                own: list[Expr] = [Unknown(name, unknowns[0].index) for name in factor.defines]
                if isinstance(law, MatrixLaw):
                    own = [entry for row in law.as_matrix(own) for entry in row]
                if list(entries) == own:
                    return factor, unknowns[0].index
        return None

    @abstractmethod
    def refuse(self, factor: Factor) -> None:
        """Raise if the target cannot express the factor."""

    def refuse_tail(self, term: Expr, censored: Factor, starts: Mapping[str, Floats]) -> None:  # noqa: B027
        """Raise if the target would lose the probability of these censored rows."""

    def declare(self, factor: Factor, loop: Loop) -> None:  # noqa: B027
        """Introduce an unknown, in a language that needs it."""

    @abstractmethod
    def define(self, variable: Variable, value: Expr, loop: Loop) -> None: ...

    @abstractmethod
    def prior(self, factor: Factor, loop: Loop, start: Floats | None) -> None: ...

    @abstractmethod
    def observe(self, name: str, x: Sequence[Expr], law: Law, loop: Loop) -> bool:
        """Write the statement with `~`, and say whether the target has one."""

    @abstractmethod
    def add(self, term: Expr, loop: Loop, weight: str = "") -> None:
        """Add a term to the log density."""

    @abstractmethod
    def require(self, test: Expr, loop: Loop) -> None:
        """Make the density zero unless the test holds."""

    @abstractmethod
    def assemble(self, remarks: Sequence[str], definitions: Sequence[str], statements: Sequence[str]) -> str: ...

    @staticmethod
    @abstractmethod
    def files(program: Program) -> dict[str, str]:
        """The text of each file that a run needs."""


def level_of(factor: Factor) -> Level | None:
    index = getattr(factor.targets[0], "index", None)
    return index if isinstance(index, Level) else None


def block(title: str, lines: Sequence[str]) -> list[str]:
    return [f"{title} {{", *(f"  {line}" for line in lines), "}"] if lines else []


def _remarks(groups: Mapping[str, Sequence[str]]) -> list[str]:
    """As JSON, a label has only printable ASCII, and so cannot leave its comment."""
    return [
        f"The indices of {name} stand for {json.dumps([label[:40] for label in labels[:_LABELS_SHOWN]])[1:-1]}"
        + ", ..." * (len(labels) > _LABELS_SHOWN)
        for name, labels in groups.items()
    ]


def _listed(values: Floats, whole: bool) -> Any:
    return (values.astype(int) if whole else values).tolist()
