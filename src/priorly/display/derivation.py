"""A derivation on a page. Letters and numbers take one path: a formula is shown, and then its values are put in."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from priorly.algebra.expression import (
    INFINITY,
    ONE,
    ZERO,
    Call,
    Expr,
    Number,
    Symbol,
    add,
    call,
    evaluate,
    head,
    product,
    substitute,
    walk,
)
from priorly.algebra.letters import computed, simplified, symbols_within, with_numerals
from priorly.algebra.operations import OPERATIONS, Operation
from priorly.algebra.printing import Aggregate, Numeral, Style
from priorly.algebra.products import exponentiate, tidy
from priorly.analyses.derive.derivation import Derivation
from priorly.analyses.derive.lines import LONGEST, Letter, Line
from priorly.analyses.derive.working import Formula, Prediction, Working, expressions_of, shares, whole
from priorly.display.typesetting.notation import Notation
from priorly.display.typesetting.page import Page
from priorly.model.built_laws import Censored, Mixed
from priorly.model.graph import Unknown, unknowns_in
from priorly.model.laws import Categorical, Law, PointMass
from priorly.model.linked import Linked, Series
from priorly.model.vector_laws import MatrixLaw, MultivariateNormal, VectorLaw
from priorly.model.vectors import Nested, apply, flatten
from priorly.tables.neighbours import Neighbour, Timeline
from priorly.tables.symbols import Level, Match, Missing
from priorly.wording import listing

MOST_SHOWN = 8
"""The most like items that a derivation lists."""
_MOST_LINES = 20
_DELTA = Operation("δ", lambda x: (x == 0) * 1.0)
_PI = Symbol("π")
_CONSTANTS = {
    math.pi: _PI,
    math.log(2): call("log", Numeral(2)),
    math.log(math.pi): call("log", _PI),
    math.log(math.pi / 2): call("log", _PI / 2),
    math.log(2 * math.pi) / 2: call("log", call("sqrt", 2 * _PI)),
    math.log(math.pi / 2) / 2: call("log", call("sqrt", _PI / 2)),
}
"""Those that the families' formulas hold as numbers."""

Stage = Callable[[Expr], Expr]


def name_of(symbol: Symbol, labels: Mapping[str, str] | None = None) -> str:
    """`labels` has the names of the parts of vectors, where those are not numbered."""
    if isinstance(symbol, Match):
        return f'({symbol.name} is "{symbol.label}")'
    if isinstance(symbol, Missing):
        return f"({symbol.name} is empty)"
    name = (labels or {}).get(symbol.name, symbol.name)
    if not isinstance(symbol, Unknown) or symbol.index is None:
        return name
    index = _stepped(symbol.index) or format(evaluate(symbol.index + 1, {}), "g")
    return name.replace("[", f"[{index},", 1) if name.endswith("]") else f"{name}[{index}]"


def _stepped(index: Expr) -> str:
    """Its name, with any step in time."""
    if isinstance(index, Neighbour) and index.source:
        return _stepped(index.source)
    if isinstance(index, Neighbour) and isinstance(plate := index.plate, Timeline) and index.steps:
        step = f" {'+' if index.steps > 0 else '-'} {abs(index.steps)}"
        return ", ".join(own + step * (at == plate.axis) for at, own in enumerate(index.columns))
    return getattr(index, "name", "")


def write(page: Page, derivation: Derivation) -> None:
    lines = derivation.board.lines
    taken = {symbol.name for line in lines[:_MOST_LINES] for e in _expressions(line) for symbol in e.symbols}
    page.density = next((letter for letter in "pfg" if letter not in taken), "p")
    page.has_plain_n = "n" not in taken and sum(line.many for line in lines) == 1
    page.heading("The model")
    for line in lines[:_MOST_LINES]:
        _state(page, line)
    if len(lines) > _MOST_LINES:
        page.say(f"The other {len(lines) - _MOST_LINES:,} statements are left out here.")
    for working in derivation.workings:
        _Section(page, working, derivation.is_conditional(working)).write()
    if more := len(derivation.board.priors) - len(derivation.workings):
        page.say(f"The other {more:,} unknowns are left out here.")
    if derivation.marginals:
        _marginals(page, *derivation.marginals)
    for prediction in derivation.predictions:
        _predictive(page, prediction)
    for working in derivation.workings:
        if working.limit and not derivation.is_conditional(working):
            _limit(page, working, working.limit)


def record(derivation: Derivation) -> dict[str, Any]:
    """Each formula is text in the notation, and a law with no name is None."""
    style = Notation(name_of)

    def key(subject: Expr) -> str:
        return name_of(subject) if isinstance(subject, Symbol) else style(subject)

    def entries(workings: Iterable[Working]) -> dict[str, str | None]:
        found: dict[str, str | None] = {}
        for working in workings:
            if working.own_law:
                found[key(working.prior.factor.targets[0])] = spell_law(style, [working.own_law], computed)
            found[key(working.subject)] = spell_law(style, working.law, computed) if working.law else None
        return found

    alone = [working for working in derivation.workings if not derivation.is_conditional(working)]
    unnamed = {w.subject: computed(w.log_kernel) for w in derivation.workings if w.log_kernel and not w.law}
    return {
        "posterior": entries([*alone, *derivation.marginals]),
        "conditionals": entries(derivation.workings if len(derivation.workings) > 1 else []),
        "log_kernels": {key(t): style(_labelled(log)) for t, log in unnamed.items() if _is_spoken(log)},
        "predictive": {
            line.factor.name: spell_law(style, law, computed) if law else None
            for line, law, _ in derivation.predictions
        },
        "limit": {key(w.subject): spell_law(style, [w.limit], computed) for w in alone if w.limit},
    }


def _is_spoken(expr: Expr) -> bool:
    """Whether the notation has all its functions."""
    return all(
        _is_spoken(node.body) if isinstance(node, Aggregate) else head(node) in ("", *OPERATIONS.keys() - {"log_Phi"})
        for node in walk(expr)
    )


def spell_law(style: Style, law: Sequence[Formula], stage: Stage) -> str:
    def nested(value: Nested) -> str:
        if isinstance(value, Expr):
            return style(_labelled(stage(value)))
        one = whole([stage(entry) for entry in flatten(value)]) if isinstance(value[0], Expr) else None
        return style(one) if one else style.vector(list(map(nested, value)))

    def keywords(arguments: Mapping[str, Nested]) -> list[str]:
        return [style.keyword(key, nested(value)) for key, value in arguments.items()]

    terms = []
    for own in law:
        text = style.function(own.name, keywords(own.arguments))
        if own.is_cut:
            ends = {key: end for key, end in (("lower", own.lower), ("upper", own.upper)) if _is_finite(end)}
            text = style.function("Truncated", [text, *keywords(ends)])
        terms.append(text if len(law) == 1 else f"{style.factor(_labelled(stage(own.weight)))}{style.times}{text}")
    return " + ".join(terms)


def _is_finite(end: Expr) -> bool:
    return end not in (-INFINITY, INFINITY)


def _expressions(line: Line) -> list[Expr]:
    return [*line.factor.targets, *line.factor.law.expressions]


def _labelled(expr: Expr) -> Expr:
    """With each test of a label's number as a test of the label."""

    def replace(node: Expr) -> Expr | None:
        if isinstance(node, Aggregate):
            return node.of(_labelled(node.body))
        if head(node) == "==" and head(node.args[0]) == "+" and isinstance(number := node.args[1], Number):
            level = node.args[0].args[0]
            if isinstance(level, Level):
                return Match(level.name, level.plate.levels[int(number.value) - 1])
        return None

    return substitute(expr, replace)


def _stages(spell: Callable[[Stage], str], size: int) -> list[str]:
    """A formula, then with its numbers put in, and then worked out, with = between those that differ."""
    stages: list[Stage] = [lambda expr: expr, with_numerals, computed]
    texts = dict.fromkeys(spell(stage) for stage in stages[0 if size <= LONGEST else 2 :])
    return [part for text in texts for part in ("=", text)][1:]


def _worked(page: Page, expr: Expr) -> list[str]:
    if with_numerals(expr) == expr and not any(isinstance(symbol, Numeral) for symbol in expr.symbols):
        return [page(_labelled(expr))]
    return _stages(lambda stage: page(_labelled(stage(expr))), expr.size)


def _show_law(page: Page, subject: str, law: Sequence[Formula]) -> None:
    parts = expressions_of(law)
    if sum(computed(part).size for part in parts) > 4 * LONGEST:
        page.say(f"It is a {law[0].name} law, whose arguments are too long to write out.")
        return
    stages = _stages(lambda stage: spell_law(page, law, stage), sum(part.size for part in parts))
    values = [computed(part) for part in parts]
    if len(law) == 1 and law[0].name == "Normal" and not law[0].is_cut and not any(v.symbols for v in values):
        sd = values[1] ** (-0.5 if "precision" in law[0].arguments else 0.5)
        stages += ["=", spell_law(page, [Formula("Normal", {"mean": values[0], "sd": sd})], computed)]
    page.show(subject, "~", *stages)


def _density(law: Law, x: tuple[Expr, ...]) -> list[Expr]:
    """As a textbook would print it: the normalising constant of a continuous law stands in front."""
    if isinstance(law, Mixed):
        parts = zip(law.weights, law.components, strict=True)
        return [add(*(tidy(weight) * product(*_density(part, x)) for weight, part in parts))]
    if isinstance(law, PointMass):
        return [Call(_DELTA, (x[0] - law.value,))]
    log = _labelled(_readable(law.log_density(*x)))
    terms, own = log.args if head(log) == "+" else (log,), {symbol for part in x for symbol in part.symbols}
    constant = exponentiate(add(*(term for term in terms if own.isdisjoint(term.symbols))))
    kernel = exponentiate(add(*(term for term in terms if not own.isdisjoint(term.symbols))))
    return [exponentiate(log)] if law.discrete or head(constant) != "/" or kernel == ONE else [constant, kernel]


def _density_of(line: Line) -> list[Expr]:
    """A letter whose square is a variance is an sd, and so is positive."""

    def root(node: Expr) -> Expr | None:
        if head(node) != "sqrt":
            return None
        columns = [s for s in node.symbols if s.known and line.rows is None and line.varies(s)]
        return simplified(substitute(node, {column: Letter(column.name) for column in columns}))

    return [substitute(factor, root) for factor in _density(line.law, line.factor.targets)]


def _readable(log_density: Expr) -> Expr:
    def replace(node: Expr) -> Expr | None:
        if isinstance(node, Number):
            found = [own for value, own in _CONSTANTS.items() if math.isclose(abs(node.value), value, rel_tol=1e-14)]
            return found[0] if found and node.value > 0 else -found[0] if found else None
        return None

    return substitute(log_density, replace)


def _is_short(line: Line) -> bool:
    law = line.factor.law
    if isinstance(law, MatrixLaw | MultivariateNormal | Linked) or law.estimated:
        return False
    return sum(e.size for e in law.expressions) <= LONGEST and line.factor.log_density.size <= LONGEST


def _state(page: Page, line: Line) -> None:
    """The family of a statement, its range and its density."""
    factor, short = line.factor, _is_short(line)
    law = factor.law.base if isinstance(factor.law, Censored) else factor.law
    family = "a mixture" if isinstance(law, Mixed) else "its own formula" if law.name == "Density" else law.name
    opening = f"The observed {factor.name} follows" if factor.observed else f"The prior of {factor.name} is"
    count, kind = computed(line.n), "rows" if factor.observed else "groups"
    number = f"{count.value:,.0f}" if isinstance(count, Number) else Page(page.name)(count)
    number = "n" if page.has_plain_n and isinstance(count, Aggregate) else number
    manner = "jointly over" if isinstance(law, Linked) else "independently in each of"
    copies = f", {manner} {number} {kind}" * line.many
    censored = ". Where a value is censored, a tail probability stands for its density" * (law is not factor.law)
    page.say(f"{opening} {family}, {_range(law, Page(page.name))}{copies}{censored}{':' if short else '.'}")
    if short:
        given = [page(u) for u in unknowns_in(factor.law.expressions) if u.name not in factor.defines]
        subject = page.word(factor.name) if isinstance(law, Categorical) else ", ".join(map(page, factor.targets))
        subject += f" {page.relation('|')} {', '.join(given)}" if given else ""
        density = [part for own in _density_of(line) for part in ("×", page(own))][1:]
        page.show(page.function(page.density, [subject]), "=" if law.proper else "∝", *density)
    if isinstance(law, Series) and _is_short(usual := Line.of(factor._replace(law=law.usual))):
        page.say("After its start, each step follows from those before:")
        given = [page(unknown) for unknown in unknowns_in(law.usual.expressions)]
        subject = f"{page(factor.targets[0])} {page.relation('|')} {', '.join(given)}"
        density = [part for own in _density_of(usual) for part in ("×", page(own))][1:]
        page.show(page.function(page.density, [subject]), "=", *density)
    if line.many and factor.observed and line.rows is None:
        others = {s: None for e in factor.law.expressions for s in e.symbols if s.known and s not in factor.targets}
        varying, fixed = ([s.name for s in others if isinstance(s, Letter) == kind] for kind in (False, True))
        if varying:
            same = f"; {listing(fixed)} {'is' if len(fixed) == 1 else 'are'} the same in all" * bool(fixed)
            page.say(f"Each row has its own {listing(varying)}{same}.")


def _range(law: Law, plain: Page) -> str:
    if isinstance(law, VectorLaw):
        return f"with {law.size} part{'s' * (law.size > 1)}"
    if isinstance(law, Categorical):
        return f"with {len(law.values)} outcomes"
    lower, upper = (plain(end) if end.size <= LONGEST else "a bound" for end in law.bounds())
    return f"on the {'integers' if law.discrete else 'numbers'} from {lower} to {upper}"


def _given(page: Page, subject: Expr, condition: str = "data") -> str:
    return page.given(page(subject), condition)


class _Section:
    """One unknown."""

    def __init__(self, page: Page, working: Working, conditional: bool) -> None:
        self.page, self.working, self.conditional = page, working, conditional
        targets = working.prior.factor.targets
        self.t = targets[0] if len(targets) == 1 else working.subject
        self.condition, self.name = "rest" if conditional else "data", Page(page.name)(self.t)
        self.density = page.function(page.density, [_given(page, self.t, self.condition)])
        self.title = "full conditional" if conditional else "posterior"
        self.rule = f"By Bayes' rule the {self.title} is proportional to the likelihood times the unnormalised prior"

    def write(self) -> None:
        page, working = self.page, self.working
        page.heading(f"The {self.title} of {self.name}")
        if working.too_long:
            page.say("Its formulas are too long to write out.")
            return
        if isinstance(index := working.prior.group, Level):
            page.say(
                f"Each group is updated by its own rows. The numbers are for {index.name} = {index.plate.levels[0]}."
            )
        elif index is not None and any(line.many for line in working.children):
            page.say("Each group is updated by its own rows, over which the counts and sums below run.")
        self._statistics()
        if working.products:
            self._bayes_rule()
        if working.log_weights:
            self._weights()
        if working.log_kernel is not None and (log := computed(working.log_kernel)).size <= 2 * LONGEST:
            page.say(f"{self.rule}:")
            page.show(self.density, "∝", page(exponentiate(_labelled(log))))
            if limits := [own for own in working.limits if own.size <= LONGEST][:MOST_SHOWN]:
                page.say("It is zero unless")
                page.show(*[part for own in limits for part in (",", page(_labelled(with_numerals(own))))][1:])
        if working.law:
            self._conclusion()
        else:
            step = " A Gibbs sampler needs a Metropolis step for it." * self.conditional
            page.say(
                f"This has no name: {working.obstacle.replace('inf has', '∞ has').replace('-inf to', '-∞ to')}.{step}"
            )

    def _statistics(self) -> None:
        working, page = self.working, self.page
        parts = [*expressions_of(working.law), *working.log_weights]
        found = {s: s.value for part in parts for s in part.symbols if isinstance(s, Aggregate) and s.value}
        shown = [(s, value) for s, value in found.items() if s.body.size <= LONGEST][:MOST_SHOWN]
        if shown:
            summed = any(s.function for s in found)
            page.say("The data enter through these sufficient statistics:" if summed else "The data are")
            pairs = [(",", page(_labelled(s)), "=", page(value)) for s, value in shown]
            page.show(*[part for pair in pairs for part in pair][1:])

    def _kernel(self, kernel: Expr) -> str:
        kernel = computed(kernel)
        return self.page.factor(_labelled(kernel)) if kernel.size <= 2 * LONGEST else self.page.word("...")

    def _bayes_rule(self) -> None:
        page, working = self.page, self.working
        for line, kernel in working.likelihoods[:MOST_SHOWN]:
            page.say(f"As a function of {self.name}, the likelihood from {line.factor.name} is")
            full = page.word("likelihood")
            if _is_short(line):
                density = product(*_density_of(line))
                full = page.over_rows("∏", density) if line.many else page(density)
            page.show(full, "∝", self._kernel(kernel))
        likelihood = self._kernel(product(*(kernel for _, kernel in working.likelihoods)))
        if len(working.likelihoods) > MOST_SHOWN:
            likelihood = page.word("likelihood")
        each = ", in each component that is no point mass" * (len(working.law) > 1)
        page.say(f"{self.rule}{each}:")
        for prior, posterior in working.products[:MOST_SHOWN]:
            sign = "∝" if any(own.name == "Normal" for own in working.law) else "="
            page.show(self.density, "∝", likelihood, "×", self._kernel(prior), sign, self._kernel(posterior))

    def _weights(self) -> None:
        page, working = self.page, self.working
        if working.values:
            page.say("By Bayes' theorem each value has its prior times its likelihood, over the sum of all those:")
            events = [f"{page(self.t)} {page.relation('=')} {page(value)}" for value in working.values]
            subjects = [page.function("P", [page.given(event, self.condition)]) for event in events]
        else:
            page.say("Each weight is multiplied by the component's average of the likelihood's kernel, and normalised:")
            subjects = [page.word(f"w[{k}]") for k in range(1, len(working.law) + 1)]
        for subject, log, share in zip(subjects, working.log_weights, shares(working.log_weights), strict=True):
            log = _readable(substitute(log, _count_or_numeral))
            weight = page(exponentiate(_labelled(log))) if log.size <= LONGEST else page.word("...")
            page.show(subject, "∝", weight, *(() if share.symbols else ("→", page(share))))

    def _conclusion(self) -> None:
        page, working = self.page, self.working
        law, first = list(working.law), working.law[0]
        subject = _given(page, working.subject, self.condition)
        if working.values and any(computed(log).symbols for log in working.log_weights):
            page.say("Its probabilities are those weights divided by their sum.")
            return
        if len(law) > 1 and any(own.weight.symbols for own in law):
            law = [own._replace(weight=Symbol(f"w[{k}]")) for k, own in enumerate(law, 1)]
        cut = ", cut to the range that the prior and the data allow" * first.is_cut
        if working.values or len(law) > 1:
            page.say("So")
        elif first.name == "Normal":
            adding = "The precisions add, and the mean is the average of the means, weighted by their precisions"
            page.say(f"Completing the square gives the kernel of a Normal{cut}. {adding}:")
        elif working.products or working.log_kernel:
            change = f"With the Jacobian of the change to {Page(page.name)(working.subject)}, this"
            opening = change if head(working.subject) in ("^", "square", "sqrt") else "This"
            of = f" for {Page(page.name)(working.subject)}" * (working.subject != self.t and opening == "This")
            page.say(f"{opening} is the kernel of {'an' if first.name[0] == 'I' else 'a'} {first.name}{of}{cut}:")
        elif first.name == "MultivariateNormal":
            page.say("The precision matrices add, and the mean is the average of the means, weighted by them:")
        else:
            scale = "scale" if first.name == "InverseWishart" else "inverse of the scale"
            page.say(f"Each row adds 1 to the degrees of freedom, and the products of its residuals to the {scale}:")
        if working.in_matrices:
            page.show(subject, "~", spell_law(page, [working.in_matrices], lambda expr: expr))
            return
        _show_law(page, subject, law)
        if not working.prior.factor.law.proper and first.name != "Normal" and self._has_letters():
            page.say("The prior may be improper, so this holds only where the arguments are positive.")
        if not self.conditional:
            self._constant_and_mean()

    def _has_letters(self) -> bool:
        symbols = (symbol for part in expressions_of(self.working.law) for symbol in symbols_within(computed(part)))
        return any(line.rows is None for line in self.working.children) or any(isinstance(s, Letter) for s in symbols)

    def _constant_and_mean(self) -> None:
        page, working = self.page, self.working
        if working.integral is not None and (log := computed(working.integral)).size <= LONGEST:
            page.say("Its normalising constant is therefore known:")
            integral = f"{page.relation('∫')} {self._kernel(working.products[0][1])}{page.times}d{page(self.t)}"
            number = ["=", page.exponential(log.value)] if isinstance(log, Number) else []
            page.show(integral, "=", page(exponentiate(_labelled(_with_arguments(working.integral)))), *number)
        if working.law[0].name == "Dirichlet":
            parts = [computed(part) for part in expressions_of(working.law)]
            if (total := simplified(add(*parts))).size <= LONGEST:
                page.say("The mean of a part, which is the chance that a further trial falls in it, is its share:")
                for target, part in list(zip(working.prior.factor.targets, parts, strict=True))[:MOST_SHOWN]:
                    page.show(page.function("E", [_given(page, target)]), "=", page(_labelled(part / total)))
        if working.average:
            (weight, prior, estimate), w = working.average, Symbol("w")
            page.say("The posterior mean is a weighted average of the prior's mean and the data's own estimate:")
            mean, value = w * prior + (1 - w) * estimate, computed(weight * prior + (1 - weight) * estimate)
            numbers = [Numeral(own.value) for own in map(computed, working.average) if isinstance(own, Number)]
            steps = [page(_labelled(mean if mean.size <= LONGEST else computed(mean)))]
            if len(numbers) == 3 and isinstance(value, Number):
                rest = Numeral(1 - numbers[0].value)
                steps += ["=", page(numbers[0] * numbers[1] + rest * numbers[2]), "=", page(value)]
            page.show(page.function("E", [_given(page, working.subject)]), "=", *steps)
            page.show(page(w), "=", *_worked(page, weight))


def _count_or_numeral(node: Expr) -> Expr | None:
    """A power of 0 or 1 is worked out, and other values stay in view."""
    if not isinstance(node, Aggregate):
        return None
    return node.value if node.value in (ZERO, ONE) else with_numerals(node)


def _with_arguments(log: Expr) -> Expr:
    """With the arguments of its logarithms and their multipliers worked out, and nothing else."""

    def replace(node: Expr) -> Expr | None:
        if any(head(inner) in ("gammaln", "log") for inner in walk(node)):
            return None
        value = computed(node)
        return Numeral(value.value) if isinstance(value, Number) and node.symbols else value

    return substitute(log, replace)


def _marginals(page: Page, scale: Working, mean: Working) -> None:
    m, v = (Page(page.name)(working.prior.factor.targets[0]) for working in (mean, scale))
    page.heading(f"The marginal posteriors of {v} and {m}")
    page.say(f"The joint density is Normal in {m}, which is integrated out. That leaves the kernel")
    page.show(page(computed(scale.products[0][1])))
    _show_law(page, _given(page, scale.subject), scale.law)
    page.say(f"Averaged over {v}, the Normal conditional of {m} becomes a Student t:")
    _show_law(page, _given(page, mean.subject), mean.law)


def _predictive(page: Page, prediction: Prediction) -> None:
    line, law, log_density = prediction
    factor = line.factor
    if not law and (log_density is None or computed(log_density).size > 2 * LONGEST):
        return
    page.heading(f"The predictive of {factor.name}")
    columns = [s.name for e in factor.law.expressions for s in e.symbols if s.known and line.varies(s)]
    own = f", with its own {listing(list(dict.fromkeys(columns)))}," * bool(columns)
    opening = f"The density of a new value{own} is its likelihood averaged over the posterior"
    new = Symbol(f"{factor.name}_new" if factor.name.isidentifier() else "new")
    if law:
        page.say(f"{opening}{', with the same weights' * (len(law) > 1)}:")
        lettered = len(law) > 1 and any(part.weight.symbols for part in law)
        parts = [part._replace(weight=Symbol(f"w[{k}]")) if lettered else part for k, part in enumerate(law, 1)]
        _show_law(page, _given(page, new), [_computed_law(part) for part in parts])
    elif log_density is not None:
        page.say(f"{opening}. That is a ratio of normalising constants, with the new value and without:")
        density = exponentiate(_labelled(_with_arguments(_readable(log_density))))
        page.show(page.function(page.density, [_given(page, new)]), "=", page(density))


def _computed_law(law: Formula) -> Formula:
    return law._replace(arguments={key: apply(computed, value) for key, value in law.arguments.items()})


def _limit(page: Page, working: Working, limit: Formula) -> None:
    page.heading("As the data grow")
    subject = Page(page.name)(working.subject)
    if limit.name == "Point":
        page.say(f"The prior counts for less and less, and {subject} is pressed against the bound that the data set:")
        page.show(page(working.subject), "→", *_worked(page, limit("value")))
        return
    fading = "The weight w of the prior falls to 0" if working.average else "The prior counts for less and less"
    inside = " If that lies within the prior's bounds," if any(own.is_cut for own in working.law) else ""
    inside = " Unless that is at a point mass," if any(own.name == "Point" for own in working.law) else inside
    page.say(
        f"{fading}, and {subject} settles at the data's own estimate.{inside} {'the' if inside else 'The'} posterior "
        "approaches a Normal about it, whose sd shrinks as one over the root of the amount of data:"
    )
    page.show(_given(page, working.subject), "≈", spell_law(page, [limit], computed))
