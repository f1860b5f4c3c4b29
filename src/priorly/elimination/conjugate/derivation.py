"""The working of one conjugate update, read off the kernels that did it."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from priorly.algebra.expression import ONE, SYMBOLIC, ZERO, Expr, Number, Symbol, add, call, evaluate, lift
from priorly.algebra.printing import Numeral, Style
from priorly.algebra.products import exponentiate, tidy
from priorly.algebra.separation import CONSTANT, as_expression, separate
from priorly.distributions.family import Family
from priorly.elimination.bounds import Bounds
from priorly.elimination.conjugate.kernel import Logarithm, Source, Statistic
from priorly.elimination.conjugate.recognition import Coefficients, NormalKernel, Outcome
from priorly.elimination.derivation import LONGEST, MOST_SHOWN, Page, density_of
from priorly.model.cells import Values
from priorly.model.graph import data_in, is_known, names_in
from priorly.numerics.arrays import Floats
from priorly.numerics.logarithms import log_sum


def show_likelihood(
    page: Page, t: Symbol, children: Sequence[Source], bounds: Bounds, values: Values, extra: Coefficients
) -> dict[Statistic, float]:
    """Returns its kernel. `extra` is what another step's integral adds to that."""
    kernels = [{s: _first(total(values)) for s, total in child.sums.items()} for child in children]
    integral = {statistic: _first(c) for statistic, c in extra.items()}
    likelihood = _together([*kernels, integral])
    if extra:
        page.say("The factors in front of the squares, times that integral, make the likelihood:")
        in_front, integrated, whole = (_kernel(page, t, own) for own in (_together(kernels), integral, likelihood))
        page.show(in_front, "×", integrated, "=", whole)
    for child, own in list(zip(children, kernels, strict=True))[:MOST_SHOWN] if not extra else ():
        _likelihood(page, child, t, own)
    if any(child.t.name in names_in(child.factor.law.bounds()) for child in children):
        lower, upper = (_plain(_first(end)) for end in bounds)
        page.say(f"Likelihood times prior is zero unless {t.name} lies between {lower} and {upper}.")
    return likelihood


def show_posterior(
    page: Page, t: Symbol, outcomes: Sequence[Outcome], likelihood: Mapping[Statistic, float], values: Values
) -> None:
    for outcome in outcomes:
        if outcome.component.shape is None:
            page.say(f"A point mass stays where it is: {outcome.law[0, 0].describe()}.")
        else:
            _bayes_rule(page, outcome, t, likelihood, values)
    if len(outcomes) > 1:
        logs = np.array([_first(outcome.log_marginal) for outcome in outcomes])
        page.say("Each component's weight is multiplied by its average of the likelihood's kernel, and normalised:")
        for k, (outcome, log_joint) in enumerate(zip(outcomes, logs, strict=True), 1):
            log_weight = _first(outcome.component.log_weight(values))
            prior, average = page.number(math.exp(log_weight)), page.exponential(log_joint - log_weight)
            product = f"{prior} {page.relation('×')} {average}"
            page.show(page.word(f"weight[{k}]"), "∝", product, "→", page.number(math.exp(log_joint - log_sum(logs))))


def _first(array: object) -> float:
    return float(np.ravel(np.asarray(array))[0])


def _plain(value: float) -> str:
    return Style().number(float(f"{value:.7g}"))


def _together(kernels: Sequence[Mapping[Statistic, float]]) -> dict[Statistic, float]:
    statistics = dict.fromkeys(statistic for kernel in kernels for statistic in kernel)
    return {statistic: sum(kernel.get(statistic, 0.0) for kernel in kernels) for statistic in statistics}


def _kernel(page: Page, t: Expr, coefficients: Mapping[Statistic, float], held_plus_one: bool = False) -> str:
    terms = [Number(c - (held_plus_one and isinstance(s, Logarithm))) * s.of(t) for s, c in coefficients.items()]
    return page.factor(exponentiate(add(*terms)))


def _likelihood(page: Page, child: Source, t: Symbol, coefficients: Mapping[Statistic, float]) -> None:
    factor, index = child.factor, child.t.index
    rows = factor.rows if index is None else factor.rows.where(call("==", index, 0))
    parts = [separate(c, set(data_in([c])), lambda _: None, lambda e: not e.args) for c in child.coefficients.values()]
    statistics = [ONE, *(as_expression(monomial) for terms in parts for monomial in terms)]
    statistics = [statistic for statistic in dict.fromkeys(statistics) if is_known(statistic)]
    density, one_row = density_of(factor), rows.count == 1
    spelt = []
    for statistic in statistics[one_row:MOST_SHOWN]:
        shown = tidy(statistic)
        name = page(shown) if one_row else page.word("n") if statistic == ONE else page.sum("Σ", shown)
        spelt += [",", name, "=", page.number(float(rows.totals([], statistic)[0]))] if shown.size <= LONGEST else []
    if factor.observed and spelt:
        product = f"The product of the densities of {factor.name} needs only these sufficient statistics:"
        page.say(f"The density of {factor.name} is taken at the one row:" if one_row else product)
        page.show(*spelt[1:])
    page.say(f"As a function of {t.name}, the likelihood from {factor.name} is")
    whole = page.word("likelihood") if density is None else page(density) if one_row else page.sum("∏", density)
    page.show(whole, "∝", _kernel(page, t, coefficients))


def _bayes_rule(page: Page, outcome: Outcome, t: Symbol, likelihood: Mapping[Statistic, float], values: Values) -> None:
    prior = {statistic: _first(total(values)) for statistic, total in outcome.component.prior.sums.items()}
    posterior = {statistic: _first(c) for statistic, c in outcome.coefficients.items()}
    page.say("By Bayes' rule the posterior is proportional to the likelihood times the unnormalised prior:")
    result = _kernel(page, t, posterior, True)
    subject = page.function(page.density, [page.given_data(page(t))])
    page.show(subject, "∝", _kernel(page, t, likelihood), "×", _kernel(page, t, prior, True), "=", result)
    law = outcome.law[0, 0]
    square = "Completing the square shows that this" if isinstance(outcome.component.shape, NormalKernel) else "This"
    lower, upper = _plain(float(law.lower)), _plain(float(law.upper))
    page.say(f"{square} is the kernel of a known family, for {t.name} from {lower} to {upper}:")
    page.show(
        page.given_data(page(t)), "~", page.law(law.describe() or "that family, shifted, scaled or cut to this range")
    )
    x = law.median
    terms = [(c - isinstance(s, Logarithm)) * float(evaluate(s.of(t), {t: x})) for s, c in posterior.items()]
    log_constant = math.fsum(terms) - float(law.log_density(x))
    page.say("Its normalising constant is therefore known:")
    integral = f"{page.relation('∫')} {result}{page.times}d{page(t)}"
    page.show(integral, *_formula_of_constant(page, law, log_constant), "=", page.exponential(log_constant))


def _formula_of_constant(page: Page, law: object, log_constant: float) -> list[str]:
    """The reciprocal of the family's own constant, where that is the integral of the kernel that was shown."""
    if not isinstance(law, Family) or len(law.arguments) > 2:  # With more, the formula is no help to a reader.
        return []
    x, arguments = Symbol("x"), [Numeral(float(argument)) for argument in law.arguments]
    constant = separate(lift(type(law).formula(SYMBOLIC, x, *arguments)), {x}, lambda _: (0.0, 1.0)).get(CONSTANT, ZERO)
    value = -float(evaluate(constant, {argument: argument.value for argument in arguments}))
    agrees = constant.symbols and math.isclose(value, log_constant, rel_tol=1e-7, abs_tol=1e-7)
    return ["=", page(exponentiate(-constant))] if agrees else []


def show_means(page: Page, t: Symbol, prior_mean: Floats, posterior_mean: Floats, prior_share: Floats) -> None:
    before, after, share = _first(prior_mean), _first(posterior_mean), _first(prior_share)
    if math.isnan(before + after):
        return
    if not (0 <= share < 1 and math.isfinite(before)):
        page.say(f"The data move the mean of {t.name} from {_plain(before)} to {_plain(after)}.")
        return
    page.say(
        f"The posterior mean is a weighted average, with {100 * share:.3g}% on the prior's and the rest on the data's:"
    )
    own = (after - share * before) / (1 - share)
    own = 0.0 if abs(own) < 1e-12 * abs(after) else own
    average = Numeral(share) * Numeral(before) + Numeral(1 - share) * Numeral(own)
    page.show(page.function("E", [page.given_data(page(t))]), "=", page(average), "=", page.number(after))
