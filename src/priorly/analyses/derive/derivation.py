"""The whole derivation: a posterior and its predictive for one unknown, and full conditionals for several."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from priorly.algebra.expression import INFINITY, ONE, ZERO, Expr, Symbol, add, call, substitute
from priorly.algebra.letters import simplified, symbols_within
from priorly.algebra.separation import CONSTANT, assemble, power_form, separate
from priorly.analyses.derive import continuous, discrete, vectors
from priorly.analyses.derive.lines import LONGEST, Board, Line
from priorly.analyses.derive.predictive import averaged
from priorly.analyses.derive.working import Prediction, TooLong, Working, expressions_of, formula
from priorly.distributions.normal import Normal
from priorly.elimination.conjugate.recognition import TwoEnds
from priorly.elimination.step import Declined
from priorly.errors import ModelError
from priorly.model.graph import Unknown, names_in, unknowns_in
from priorly.model.laws import Categorical, Improper, Named, X
from priorly.model.linked import Linked
from priorly.model.vector_laws import VectorLaw
from priorly.model.vectors import flatten
from priorly.progress import stage

MOST_CHILDREN = 120
MOST_PARTS = 30
_LONGEST_DENSITY = 4 * LONGEST


class Derivation(NamedTuple):
    board: Board
    workings: Sequence[Working]
    """The posterior of each unknown that shares no statement with another, and the full conditional of the rest."""
    predictions: Sequence[Prediction]
    marginals: Sequence[Working]
    """Of a Normal mean and its variance: the variance with the mean integrated out, and then the mean."""

    def is_conditional(self, working: Working) -> bool:
        """Whether it depends on other unknowns. A full conditional that does not is the posterior."""
        if working.law:
            names = {symbol.name for part in expressions_of(working.law) for symbol in symbols_within(part)}
        else:
            names = {u.name for line in [working.prior, *working.children] for u in line.factor.symbols}
        return not (names - set(working.prior.factor.defines)).isdisjoint(self.board.parameters)


def derive(board: Board, most: int | None = None) -> Derivation:
    """For the `most` first unknowns."""
    workings: list[Working] = []
    with stage("deriving the posterior") as progress:
        for prior in (priors := board.priors[:most]):
            progress.done = len(workings) / len(priors)
            workings.append(_working(board, prior))
    derivation = Derivation(board, workings, [], [])
    predictions = [
        prediction
        for working in workings
        if working.law and not derivation.is_conditional(working)
        for line in working.children[:3]
        if set(line.factor.unknowns) <= set(working.prior.factor.defines)
        and (prediction := _prediction(board, working, line))
    ]
    if len(board.priors) == 2:
        for mean, scale in (workings, workings[::-1]):
            with suppress(Declined):
                return _normal_sample(derivation, mean, scale)
    return derivation._replace(predictions=predictions)


def _working(board: Board, prior: Line) -> Working:
    t, is_vector = unknowns_in(prior.factor.targets)[0], isinstance(prior.factor.law, VectorLaw)
    subject = Unknown(prior.factor.name, t.index) if is_vector else t
    working = Working(prior.within(t.index), board.children(prior), subject)
    try:
        if _is_too_long(prior, working.children):
            raise TooLong
        if is_vector:
            vectors.update(board, working)
        else:
            listed = board.parameters[t.name].discrete or discrete.atoms(prior.law)
            (discrete if listed else continuous).update(board, working, t)
    except Declined as reason:
        working.obstacle = str(reason)
        with suppress(ModelError):
            _unnamed(board, working)
    except (TooLong, ModelError):  # The second is the limit on the size of an expression.
        working.too_long = True
    return working


def _is_too_long(prior: Line, children: Sequence[Line]) -> bool:
    return (
        len(children) > MOST_CHILDREN
        or len(prior.factor.targets) > MOST_PARTS
        or any(sum(e.size for e in line.factor.law.expressions) > _LONGEST_DENSITY for line in children)
        or any(isinstance(line.factor.law, Linked) for line in [prior, *children])
    )


def _unnamed(board: Board, working: Working) -> None:
    """The terms that hold the unknown, which is what a Metropolis step needs."""
    logs, names = [], working.prior.factor.defines
    for line in [working.prior, *working.children]:
        own = {unknown for unknown in line.factor.symbols if unknown.name in names}
        log_density = line.factor.law.log_density(*line.factor.targets)
        # Rows that hold two of its groups are not those of one group.
        if log_density.size > _LONGEST_DENSITY or len({unknown.index for unknown in own}) > 1:
            return
        terms = separate(log_density, own, board.ranges)
        terms.pop(CONSTANT, None)
        logs.append(line.total(assemble(terms)))
        if line is not working.prior:
            working.limits += [limit for unknown in own for limit in _limits(board, line, unknown)]
    working.log_kernel = simplified(add(*logs))


def _limits(board: Board, line: Line, t: Unknown) -> list[Expr]:
    try:
        lower, upper = continuous.ends_of(board, line, t)
    except Declined:
        return [call(">=", margin, 0) for margin in line.margins if t in margin.symbols]
    return [call(sign, t, end) for sign, end in ((">=", lower), ("<=", upper)) if end not in (-INFINITY, INFINITY)]


def _prediction(board: Board, working: Working, line: Line) -> Prediction | None:
    law, first = line.factor.law, working.law[0]
    parts = [unknown for unknown in line.factor.symbols if unknown.name in working.prior.factor.defines]
    if first.name == "Dirichlet":
        if not isinstance(law, Categorical) or names_in(parts) != working.prior.factor.defines:
            return None
        if list(law.expressions) != list(parts):
            return None
        a = flatten(first.arguments["concentration"])
        return Prediction(line, [formula("Categorical", p=tuple(own / simplified(add(*a)) for own in a))])
    if len(working.prior.factor.targets) > 1 or working.values or board.parameters[parts[0].name].discrete:
        return None
    t = parts[0]
    subject = substitute(working.subject, {working.prior.factor.targets[0]: t})
    laws = [averaged(board, line.law, t, subject, own) for own in working.law]
    if all(laws):
        return Prediction(line, [a._replace(weight=b.weight) for a, b in zip(laws, working.law, strict=True) if a])
    if len(laws) > 1 or first.is_cut or not isinstance(law, Named):
        return None
    return Prediction(line, (), _ratio_of_integrals(board, working, line, t))


def _ratio_of_integrals(board: Board, working: Working, line: Line, t: Unknown) -> Expr:
    """The integral of the posterior's kernel with a new row, over that without it."""
    columns: dict[Expr, Expr] = {s: Symbol(f"{s.name}_new") for s in line.factor.data if line.varies(s)}
    if not line.many:
        columns |= {symbol: Symbol(f"{symbol.name}_new") for x in line.factor.targets for symbol in x.symbols}

    def renamed(expr: Expr) -> Expr:
        return substitute(expr, columns)

    factor = line.factor._replace(targets=tuple(map(renamed, line.factor.targets)), law=line.factor.law.map(renamed))
    new = Line(factor, False, None, [renamed(margin) for margin in line.margins])
    prior, own = working.prior, unknowns_in(working.prior.factor.targets)[0]
    parts = [continuous.part_of(board, child, own) for child in [*working.children, new]]
    before, after = (continuous.matched(board, prior, prior.law, some, own) for some in (parts[:-1], parts))
    log_density = factor.law.log_density(*factor.targets)
    # What the kernel leaves out of the row's density is found at any one value of the unknown.
    left_out = log_density - add(*(c * statistic.of(t) for statistic, c in parts[-1].coefficients.items()))
    point = (sum(map(float, after.shape.support)) / 2) if isinstance(after.shape, TwoEnds) else 1.0
    rest = simplified(substitute(left_out, {t: ZERO + point}))
    return rest + continuous.log_integral(after) - continuous.log_integral(before)


def _normal_sample(derivation: Derivation, mean: Working, scale: Working) -> Derivation:
    """A Normal sample whose mean has a flat prior, or a Normal one with a variance in proportion to the sample's.

    Its density is that of the deviations from its mean times that of its mean, from which the unknown mean drops out.
    """
    board, m, v = derivation.board, mean.subject, scale.prior.factor.targets[0]
    if len(mean.children) != 1 or [own.name for own in mean.law] != ["Normal"] or mean.law[0].is_cut:
        raise Declined
    line, normal = mean.children[0], mean.law[0]
    sample, prior = line.law, mean.prior.law
    if (
        sample.name not in ("Normal", "LogNormal")
        or not isinstance(sample, Named)
        or sample.expressions[0] != m
        or mean.prior.index
    ):
        raise Declined
    if not isinstance(v, Unknown) or v.index or line.varies(sd := sample.expressions[1]) or not line.factor.observed:
        raise Declined
    centre = simplified(substitute(normal("mean"), {v: ONE}))
    priors = [prior.expressions[1]] if prior.name == "Normal" else []
    forms = [power_form(own, v, board.ranges) for own in (sd, *priors)]
    flat = isinstance(prior, Improper) and prior.kernel == ZERO
    if not (flat or priors) or len({form and form[1] for form in forms}) > 1 or not forms[0] or not forms[0][1]:
        raise Declined
    if names_in(prior.expressions[:1]) or m in scale.prior.factor.symbols:
        raise Declined
    (x,), unit = line.factor.targets, [form[0] for form in forms if form]
    x = call("log", x) if sample.name == "LogNormal" else x
    average = line.aggregate("mean", x) if line.many else line.total(x)
    spread = v ** forms[0][1]
    deviations = line.factor._replace(targets=(x,), law=Named(Normal, average, sd))
    kernel = call("log", spread)
    if priors:
        variance = simplified(unit[1] ** 2 + unit[0] ** 2 / line.n)
        kernel = simplified(-((average - prior.expressions[0]) ** 2) / variance / 2) / spread**2
    of_mean = line.factor._replace(
        name=f"the mean of {line.factor.name}", targets=(v,), law=Improper("", substitute(kernel, {v: X}))
    )
    others = [own for own in board.lines if own.factor is not line.factor and own.factor is not mean.prior.factor]
    lines = [*others, replace(line, factor=deviations), Line(of_mean._replace(observed=True), False, None, [])]
    marginal = _working(replace(board, lines=lines), board.priors[derivation.workings[1] is scale])
    if len(marginal.law) != 1:
        raise Declined
    precision = simplified(substitute(normal("precision"), {v: ONE}))
    laws = [
        averaged(board, Named(Normal, centre, spread * call("sqrt", simplified(own))), v, marginal.subject, over)
        for own in (1 / precision, unit[0] ** 2 + 1 / precision)
        for over in marginal.law
    ]
    if laws[0] is None or laws[1] is None:
        raise Declined
    of_m = Working(mean.prior, [], m, [laws[0]])
    return derivation._replace(
        marginals=[marginal, of_m], predictions=[Prediction(line, [laws[1]])] * (sample.name == "Normal")
    )
