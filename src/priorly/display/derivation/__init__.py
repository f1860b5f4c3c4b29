"""A derivation on a page. Letters and numbers take one path: a formula is shown, and then its values are put in."""

from priorly.algebra.expression import Symbol
from priorly.algebra.letters import computed
from priorly.algebra.products import exponentiate
from priorly.analyses.derive.derivation import Derivation
from priorly.analyses.derive.lines import LONGEST
from priorly.analyses.derive.working import Formula, Prediction, Working
from priorly.display.derivation.formulas import (
    conditioned,
    labelled,
    lettered,
    readable,
    show_law,
    spell_law,
    with_arguments,
    worked,
)
from priorly.display.derivation.statements import state
from priorly.display.derivation.unknown import Section
from priorly.display.typesetting.page import Page
from priorly.model.vectors import apply
from priorly.wording import listing

_MOST_LINES = 20


def write(page: Page, derivation: Derivation) -> None:
    lines = derivation.board.lines
    shown = (expr for line in lines[:_MOST_LINES] for expr in (*line.factor.targets, *line.factor.law.expressions))
    taken = {symbol.name for expr in shown for symbol in expr.symbols}
    page.density = next((letter for letter in "pfg" if letter not in taken), "p")
    page.has_plain_n = "n" not in taken and sum(line.many for line in lines) == 1
    page.heading("The model")
    for line in lines[:_MOST_LINES]:
        state(page, line)
    if len(lines) > _MOST_LINES:
        page.say(f"The other {len(lines) - _MOST_LINES:,} statements are left out here.")
    for working in derivation.workings:
        Section(page, working, derivation.is_conditional(working)).write()
    if more := len(derivation.board.priors) - len(derivation.workings):
        page.say(f"The other {more:,} unknowns are left out here.")
    if derivation.marginals:
        _marginals(page, *derivation.marginals)
    for prediction in derivation.predictions:
        _predictive(page, prediction)
    for working in derivation.workings:
        if working.limit and not derivation.is_conditional(working):
            _limit(page, working, working.limit)


def _marginals(page: Page, scale: Working, mean: Working) -> None:
    m, v = (page.plain(working.prior.factor.targets[0]) for working in (mean, scale))
    page.heading(f"The marginal posteriors of {v} and {m}")
    page.say(f"The joint density is Normal in {m}, which is integrated out. That leaves the kernel")
    page.show(page(computed(scale.products[0][1])))
    show_law(page, conditioned(page, scale.subject), scale.law)
    page.say(f"Averaged over {v}, the Normal conditional of {m} becomes a Student t:")
    show_law(page, conditioned(page, mean.subject), mean.law)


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
        show_law(page, conditioned(page, new), [_computed_law(part) for part in lettered(law)])
    elif log_density is not None:
        page.say(f"{opening}. That is a ratio of normalising constants, with the new value and without:")
        density = exponentiate(labelled(with_arguments(readable(log_density))))
        page.show(page.function(page.density, [conditioned(page, new)]), "=", page(density))


def _computed_law(law: Formula) -> Formula:
    return law._replace(arguments={key: apply(computed, value) for key, value in law.arguments.items()})


def _limit(page: Page, working: Working, limit: Formula) -> None:
    page.heading("As the data grow")
    subject = page.plain(working.subject)
    if limit.name == "Point":
        page.say(f"The prior counts for less and less, and {subject} is pressed against the bound that the data set:")
        page.show(page(working.subject), "→", *worked(page, limit("value")))
        return
    fading = "The weight w of the prior falls to 0" if working.average else "The prior counts for less and less"
    inside = " If that lies within the prior's bounds," if any(own.is_cut for own in working.law) else ""
    inside = " Unless that is at a point mass," if any(own.name == "Point" for own in working.law) else inside
    page.say(
        f"{fading}, and {subject} settles at the data's own estimate.{inside} {'the' if inside else 'The'} posterior "
        "approaches a Normal about it, whose sd shrinks as one over the root of the amount of data:"
    )
    page.show(conditioned(page, working.subject), "≈", spell_law(page, [limit], computed))
