"""From the text of a model and a table to a `Model`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

from priorly.algebra.expression import ONE, ZERO, Expr, call, evaluate, head, walk
from priorly.algebra.operations import COMPARISONS
from priorly.algebra.ranges import EVERYTHING
from priorly.binding.attributes import among_complete, as_attributes, group_rows, refuse_lacking
from priorly.binding.declared import Binding
from priorly.binding.implied_priors import implied
from priorly.binding.imputation import Imputation
from priorly.binding.linked.series import BoundPrior, SeriesBinder
from priorly.binding.outline import SMOOTHS, Declaration, Outline
from priorly.binding.overrides import Overrides
from priorly.binding.plates import MAX_COPIES, Plates
from priorly.binding.priors import declare_parameters
from priorly.binding.requirements import Requirements
from priorly.binding.roles import Roles
from priorly.binding.scope import Scope, refuse_infinite, refuse_undefined
from priorly.binding.script import Script
from priorly.binding.spelling import LawReader
from priorly.binding.summaries import spelt, summary_rows, with_sd
from priorly.binding.targets import observed_targets, with_open_starts
from priorly.binding.written import Written
from priorly.errors import DataError, ModelError, PriorlyError, placed
from priorly.model.built_laws import Bounded, Censored
from priorly.model.graph import Factor, Model, Quantity, Unknown, data_in, unknowns_in
from priorly.model.laws import Categorical, Law, Named
from priorly.model.likelihood import Likelihood
from priorly.model.vector_laws import MatrixLaw, VectorLaw
from priorly.model.vectors import Nested, apply, flatten, part_names
from priorly.tables.data import Data
from priorly.tables.neighbours import FullPlate, Timeline
from priorly.tables.symbols import Column, Level, Match
from priorly.wording import listing

MAX_ALL_COPIES = 10 * MAX_COPIES
MAX_COMPARISONS = 200


def bind(script: Script, data: Data) -> tuple[Model, Scope]:
    """The model, and the scope in which questions about it are read."""
    outline, header, roles = script.outline, script.header, script.roles
    data.fetch(script.numbers, script.labels)
    plates = Plates(script, data)
    while True:
        binder = _Binder(outline, roles, plates, Scope(data, header, outline))
        binder.notes += script.origin.notes
        for block in outline.blocks:
            binder.declare_block(block)
        if not plates.drop_idle_groups(binder.factors):
            binder.scope.terms = 0  # Each question has the whole limit to itself.
            return binder.finish(script.origin.levels), binder.scope


class _Binder:
    def __init__(self, outline: Outline, roles: Roles, plates: Plates, scope: Scope) -> None:
        self.outline, self.roles, self.plates, self.scope, self.data = outline, roles, plates, scope, scope.data
        self.factors: list[Factor] = []
        self.required: list[Requirements] = []
        """By factor."""
        self.parameters = scope.parameters
        self.quantities: dict[int, list[Quantity]] = {}
        self.echo: dict[int, str] = {}
        self.formulas: dict[int, str] = {}
        """The last name of each statement with a Density."""
        self.notes: list[str] = []
        self.copies = 0.0
        self._unreported: list[int] = []
        """The first steps of recursions, which are reported among the others."""
        self.imputation = Imputation(scope, self.notes, self._impute)

    def _impute(self, observed: Factor, prior: Factor, quantity: Quantity) -> None:
        self.required.append(self.required[self.factors.index(observed)])
        self.factors.append(prior)
        self.quantities[next(id(d) for d in self.roles.observed if d.title == observed.name)] = [quantity]

    def _is_by_row(self, declaration: Declaration) -> bool:
        return len(declaration.groups) == 1 and self.data.is_row_number(declaration.groups[0].word)

    def declare_block(self, block: Sequence[Declaration]) -> None:
        """One declaration, or several that look back at each other."""
        series: dict[str, SeriesBinder] = {}
        if len(block) > 1 or block[0].title in block[0].lags:
            block = self._without_recursion(block)
        if self.outline.looks_back(block):
            for declaration in (own for own in block if own.random and own.groups):
                with placed(declaration.place):
                    level = self.plates.level(declaration, self.scope)
                    if level is None or not isinstance(level.plate, Timeline):
                        raise ModelError(f"{declaration.title} takes no step in its own index, so this is circular.")
                    series[declaration.title] = SeriesBinder(declaration, level, self.scope)
            for name, own in series.items():
                with placed(next(own.place for own in block if own.title == name)):
                    own.prepare()
        for declaration in block:
            with placed(declaration.place):
                if declaration.title in series:
                    self._add(declaration, series.pop(declaration.title).bind(list(series)))
                elif not self.outline.starts_series(declaration):
                    self.declare(declaration)

    def _without_recursion(self, block: Sequence[Declaration]) -> Sequence[Declaration]:
        """What is left to declare, once any definitions that look back at each other are bound."""
        from priorly.binding.linked.recursions import bind_recursion, recursive

        if not (members := recursive(block)):
            return block
        self.scope.bindings |= bind_recursion(block, self.plates, self.scope)
        for own in members:
            value, level, _ = self.scope.bindings[own.title]
            self.echo[id(own)] = f"{own.target.source} = {own.value.source}"
            self._report(own, value, level)
        rest = [own for own in block if own not in members]
        self._unreported += [id(start) for own in members for start in self.outline.overrides(own)]
        return sorted(rest, key=lambda own: own.random)

    def _add(self, declaration: Declaration, prior: BoundPrior) -> None:
        self.factors.append(prior.factor)
        self.required.append(prior.required)
        self.quantities[id(declaration)] = [prior.quantity]
        self.echo |= prior.echo
        self.notes += prior.notes
        for own in self.outline.overrides(declaration):
            self.quantities.pop(id(own), None)

    def declare(self, declaration: Declaration) -> None:
        if not declaration.random:
            self.echo[id(declaration)] = f"{declaration.target.source} = {declaration.value.source}"
            self._define(declaration)
            return
        if declaration.value.callee == "ICAR" and (level := self.plates.level(declaration, self.scope)):
            from priorly.binding.linked.icar import bind_icar

            self._add(declaration, bind_icar(declaration, level, self.scope))
            return
        if declaration.value.callee in SMOOTHS and (level := self.plates.level(declaration, self.scope)):
            from priorly.binding.linked.smooths import bind_smooth

            self._add(declaration, bind_smooth(declaration, level, self.scope, self.factors))
            return
        node, copies = declaration.law, None
        if node is not declaration.value:
            copies = self.scope.constant(declaration.value.children[1])
            if copies < 1 or not copies.is_integer():
                raise ModelError("The number of copies must be a whole number from 1.")
        observed = declaration in self.roles.observed
        for name in declaration.names if observed else ():
            if name not in self.scope.definitions:
                self.scope.bindings[name] = Binding(Column(self.roles.columns.get(name, name)))
        reader = LawReader(self.scope)
        (*earlier, law), text = reader.read_for(declaration)
        if copies:
            given = declaration.value.children[1]
            count = given.source if given.kind == "name" else int(copies)
            text = f"{text if node.kind == 'call' else f'({text})'}^⊗{count}"
        self.echo[id(declaration)] = f"{declaration.spelling} ~ {text}{reader.comment}"
        if observed or self._is_by_row(declaration):
            complete = self.imputation.completion(law.expressions, self.factors, law)
            law = law.map(complete) if any(complete(expr) != expr for expr in law.expressions) else law
            reader.required.rewrite(complete)
        level = None if observed else self.plates.level(declaration, self.scope, copies)
        if level and isinstance(level.plate, FullPlate):
            unused = Overrides(declaration, level, self.scope).groups
            law = law.map(by_group := as_attributes(level, self.data, declaration.title, unused))
            reader.required.rewrite(by_group)
            refuse_lacking(level, law.expressions, declaration.title)
        if earlier and observed:
            raise ModelError("Observed values have no joint Density. Give each its own, given the earlier ones.")
        parts = [declaration._replace(names=(name,)) for name in declaration.names] if earlier else [declaration]
        for part, own in zip(parts, [*earlier, law], strict=True):
            self.factors.append((self._observe if observed else self._introduce)(part, own, copies))
            self.required.append(reader.required)
        if earlier:
            self.quantities[id(declaration)] = [own for part in parts for own in self.quantities.pop(id(part))]
        if isinstance(law, Written):
            self.formulas[id(declaration)] = self.factors[-1].name

    def _define(self, declaration: Declaration) -> None:
        name, level = declaration.title, self.plates.level(declaration, self.scope)
        overrides = self._overrides(declaration, level)
        if level is None:
            self.scope.define(name, declaration.value)
            if name in self.scope.header.names:
                self.notes.append(f"{name} is as the model defines it; the table's column {name} is not used.")
            if name not in self.roles.uncertain or name in self.outline.running:
                return
        try:
            value: Nested = self.scope.scalar(declaration.value)
        except PriorlyError:
            value = self.scope.vector(declaration.value)
        if self._is_by_row(declaration):
            value = apply(self.imputation.completion(flatten(value), self.factors), value)
        value = apply(as_attributes(level, self.data, name, overrides.groups), value) if level else value
        self._report(declaration, overrides.applied(value, linear=False), level)

    def _report(self, declaration: Declaration, value: Nested, level: Level | None) -> None:
        name, entries, rows = declaration.title, flatten(value), None
        if name in self.roles.uncertain:
            refuse_undefined(entries, declaration.value)
        if level is not None:
            self.scope.bindings[name] = Binding(value, level)
            level, rows = among_complete(level, entries, group_rows(level, entries, self.data, name))
        if name in self.roles.uncertain and (level is not None or not data_in(entries)):
            parts = part_names(value)
            self.quantities[id(declaration)] = [
                Quantity(name, entry, part, level, rows) for entry, part in zip(entries, parts, strict=True)
            ]

    def _overrides(self, declaration: Declaration, level: Level | None) -> Overrides:
        """They are reported among the other groups."""
        overrides = Overrides(declaration, level, self.scope)
        for own in overrides.declarations:
            self.quantities.pop(id(own), None)
        return overrides

    def _introduce(self, declaration: Declaration, law: Law, copies: float | None) -> Factor:
        name, names = declaration.title, declaration.names
        level = self.plates.level(declaration, self.scope, copies)
        if isinstance(law, Censored):
            raise ModelError(
                f"Only observed values can be censored, and {name} has none.{self.scope.header.offer(name)}"
            )
        if level is None and (columns := data_in(law.expressions)):
            raise ModelError(
                f"The distribution of {name} varies with {columns[0].name}, but {name} has no values."
                f"{self.scope.header.offer(name)} For one unknown in each row, write {name}[row]."
            )
        overrides = self._overrides(declaration, level)
        law = overrides.made_proper(law)
        needed = [*law.expressions, *overrides.tests]
        rows = group_rows(level, needed, self.data, name) if level else self.data.rows([])
        parts = law.part_names() if isinstance(law, VectorLaw) else [""]
        if len(names) not in (1, len(parts)):
            raise ModelError(f"{law.name} has {len(parts)} part{'s' * (len(parts) > 1)}, not {len(names)}.")
        named = len(names) == len(parts) and (len(names) > 1 or not isinstance(law, VectorLaw))
        keys = names if named else [f"{name}[{part}]" for part in parts]
        self.copies += len(keys) * (copies or 0)
        if self.copies > MAX_ALL_COPIES:
            raise ModelError(f"A model may have at most {MAX_ALL_COPIES:,} copies of unknowns in all.")
        targets = tuple(Unknown(key, level) for key in keys)
        declare_parameters(keys, law, level, rows, self.scope)
        applied = partial(overrides.applied, linear=self.parameters[keys[0]].range == EVERYTHING and not law.discrete)
        if named:
            values = {target.name: flatten(applied(law.value_of(target)))[0] for target in targets}
            self.scope.bindings |= {key: Binding(own, level, copies is not None) for key, own in values.items()}
            quantities = [Quantity(key, own, "", level, rows) for key, own in values.items()]
        else:
            value = applied(tuple(map(tuple, law.as_matrix(targets))) if isinstance(law, MatrixLaw) else targets)
            entries = dict(zip(part_names(value), flatten(value), strict=True))
            self.scope.bindings[name] = Binding(value, level)
            quantities = [Quantity(name, entries[part], part, level, rows) for part in parts]
        if isinstance(law, Categorical) and law.labels:
            self.scope.value_labels[name] = dict(zip(law.labels, law.values, strict=True))
        self.quantities[id(declaration)] = quantities
        return Factor(name, targets, law, rows, False, declaration.place)

    def _observe(self, declaration: Declaration, law: Law, copies: float | None) -> Factor:
        name, target = declaration.title, declaration.target
        if not law.proper and not isinstance(law, Written):
            raise ModelError(f"{name} has values, so it needs a proper distribution, which {law.name} is not.")
        if name in self.outline.summaries:
            summaries = {key: self.scope.constant(node) for key, node in self.outline.summaries[name].items()}
            summaries.setdefault("n", copies or 0)
            given = [f"{spelt(key, declaration.spelling)} = {value:.15g}" for key, value in summaries.items()]
            self.echo[id(declaration)] += "\n" + "; ".join(given)
            if isinstance(law, VectorLaw | Categorical):
                raise ModelError(f"Under {law.name}, no summaries can stand in for the values of {name}.")
            targets: list[Expr] = [Column(name)]
            rows = self.data.rows([])
            self.scope.summaries[name] = with_sd(summaries, name)
            count = summaries["n"]
        else:
            targets = observed_targets(target, name, law, self.scope, self.factors)
            if (value := self.scope.definitions.get(name)) and value.kind in ("name", "signed"):
                refuse_infinite([self.scope.vector(value)], value)
            if isinstance(law, Likelihood) and data_in(law.expressions):
                targets = [ONE]  # In each row of its data.
            if isinstance(law, Censored):
                targets[0], law = with_open_starts(targets[0], law, self.scope)
            rows = self.data.rows(data_in([*targets, *law.expressions]))
            if isinstance(law, Censored) and law.upper and law.left.symbols:
                rows = rows.where(call("not", call("and", law.left, law.right)))
            count = rows.count
            if not count:
                none = " or a weight of 0" * bool(self.data.weights)
                raise DataError(f"No row has all the values that {name} needs: each has an empty cell{none}.")
        if copies and copies != count:
            raise DataError(f"The model says that {name} has {copies:.0f} values, but it has {count:.0f}.")
        return Factor(
            name, tuple(targets), law, rows, True, declaration.place, summarised=name in self.outline.summaries
        )

    def finish(self, levels: Mapping[str, Sequence[str]]) -> Model:
        """`levels` are those of a formula's factors, in its order."""
        conditions = [condition for required in self.required for condition in required.conditions]
        factors, incomplete = [], []
        for factor, required in zip(implied(self.factors, conditions, self.parameters), self.required, strict=True):
            if summaries := self.scope.summaries.get(factor.name):
                (x,) = factor.targets
                assert isinstance(x, Column)
                rows, left_open = summary_rows(x, summaries, factor.law, self.parameters, factor.place)
                factor = factor._replace(rows=rows, summarised=summaries["n"] > 1, left_open=left_open)
                incomplete += [] if left_open == ZERO else [factor.name]
            factor, remarks = required.enforce(factor, support=not summaries)
            _refuse_many_jumps(factor)
            factors.append(factor)
            self.notes += remarks
        for key, name in self.formulas.items():
            law = next(factor.law for factor in factors if factor.name == name)
            if isinstance(law, Named | Bounded) and self.echo[key][0] != "[":
                self.echo[key] += f"  # {law.realise(partial(evaluate, values={})).describe()}"
        written = [id(declaration) for declaration in self.outline.declarations]
        reported = [self.quantities.get(key, []) for key in written if key not in self._unreported]
        quantities = [self._labelled(quantity) for own in reported for quantity in own]
        if not quantities and not self.roles.observed:
            raise ModelError("The model gives nothing a distribution. Add a statement with ~, as in p ~ Beta(1, 1).")
        if self.data.names and all(
            set(d.columns) <= {*self.data.typed, *self.outline.summaries} for f in factors for d in f.data
        ):
            raise ModelError(f"The model uses no column of the table, which has {listing(self.scope.header.names)}.")
        used = [column for factor in factors if factor.observed for d in factor.data for column in self.data.behind(d)]
        if self.data.weights and any(map(self.data.is_row_number, used)):
            raise ModelError(
                "With weights, a row stands for several, so it has no one number or unknown. "
                "Index the unknown by a column of labels, or write each row out."
            )
        typed = frozenset([*self.data.typed, *self.outline.summaries])
        echo = "\n".join(self.echo[key] for key in written).split("\n")
        notes = tuple(dict.fromkeys(self.notes))
        compared = {d.name for factor in factors if factor.observed for d in factor.data if isinstance(d, Match)}
        labels = {name: levels.get(name) or self.data.labels((name,)).levels for name in compared}
        return Model(
            tuple(factors), self.parameters, tuple(quantities), tuple(echo), notes, tuple(incomplete), typed, labels
        )

    def _labelled(self, quantity: Quantity) -> Quantity:
        labels = self.scope.part_labels.get(quantity.name)
        return quantity._replace(part=labels[int(quantity.part) - 1]) if labels else quantity


def _refuse_many_jumps(factor: Factor) -> None:
    long = [expr for expr in factor.law.expressions if expr.size > MAX_COMPARISONS]
    compared = Counter(
        u for expr in long for node in walk(expr) if head(node) in COMPARISONS for u in unknowns_in([node])
    )
    for unknown, count in compared.most_common(1):
        if count > MAX_COMPARISONS:
            raise ModelError(
                f"This compares {unknown.name} {count:,} times; the limit is {MAX_COMPARISONS}. "
                "Put the thresholds in a column, and compare with that.",
                factor.place,
            )
