"""The derivation of a posterior, with the model's own numbers: what was integrated out, how, and what was left."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from priorly.algebra.expression import Expr, Symbol, call, evaluate
from priorly.algebra.printing import Numeral
from priorly.display.fit import fitted
from priorly.display.methods import WORDINGS
from priorly.display.typesetting.latex import LatexPage
from priorly.display.typesetting.page import Page
from priorly.elimination.derivation import LONGEST, MOST_SHOWN, density_of
from priorly.inference.points import Part
from priorly.model.built_laws import Mixed
from priorly.model.graph import Factor, Unknown, unknowns_in
from priorly.model.laws import Categorical, Law
from priorly.model.vector_laws import VectorLaw
from priorly.posterior.posterior import Posterior
from priorly.posterior.predictions import uncensored
from priorly.tables.symbols import Match, Missing
from priorly.wording import listing

_MOST_FACTORS = 20


def explain(posterior: Posterior, latex: bool) -> str:
    return typeset(posterior, LatexPage if latex else Page)


@np.errstate(all="ignore")
def typeset(posterior: Posterior, kind: type[Page]) -> str:
    model = posterior.model
    labels = {q.expr.name: f"{q.name}[{q.part}]" for q in model.quantities if q.part and isinstance(q.expr, Unknown)}
    page = kind(partial(_name, labels))
    taken = {*model.parameters, *(factor.name for factor in model.factors)}
    page.density = next((letter for letter in "pfg" if letter not in taken), "p")
    page.heading("The model")
    estimated = set(fitted(posterior))
    for factor in model.factors[:_MOST_FACTORS]:
        _state(page, factor, density_of(factor) if estimated.isdisjoint(factor.defines) else None)
    if len(model.factors) > _MOST_FACTORS:
        page.say(f"The other {len(model.factors) - _MOST_FACTORS:,} statements are left out here.")
    for part in posterior.parts[:MOST_SHOWN]:
        values = part.points.heaviest
        for step in part.collapsed.steps:
            page.heading(f"Integrating out {listing([labels.get(name, name) for name in step.leading], 6)}")
            if step.given:
                point = listing([f"{name} = {values[name][0, 0]:.6g}" for name in step.given])
                page.say(f"This is exact for any {listing(list(step.given))}. The numbers are for {point}.")
            step.derive(page, values)
        _remainder(page, part)
    if len(posterior.parts) > MOST_SHOWN:
        page.say(f"The other {len(posterior.parts) - MOST_SHOWN} independent parts are solved apart, in the same way.")
    page.heading("The evidence" if posterior.parts else "The posterior")
    if not posterior.parts:
        page.say("Nothing is observed, so the answer is the prior.")
    elif evidence := posterior.log_evidence:
        page.say("The evidence is the integral of likelihood times prior, with all their constants:")
        density = page.function(page.density, [page.word("data")])
        page.show(page.function("log", [density]), "=", page.number(evidence.value))
    else:
        page.say(f"It is undefined: {posterior.no_evidence}.")
    return "\n".join(page.lines)


def _name(labels: Mapping[str, str], symbol: Symbol) -> str:
    if isinstance(symbol, Match):
        return f'({symbol.name} is "{symbol.label}")'
    if isinstance(symbol, Missing):
        return f"({symbol.name} is empty)"
    name = labels.get(symbol.name, symbol.name)
    if not isinstance(symbol, Unknown) or symbol.index is None:
        return name
    index = getattr(symbol.index, "name", None) or format(evaluate(symbol.index + 1, {}), "g")
    return name.replace("[", f"[{index},", 1) if symbol.name in labels else f"{name}[{index}]"


def _state(page: Page, factor: Factor, density: Expr | None) -> None:
    """The family of a statement, its range and its density."""
    law = uncensored(factor.law)
    family = "a mixture" if isinstance(law, Mixed) else law.name
    opening = f"The observed {factor.name} follows" if factor.observed else f"The prior of {factor.name} is"
    count = int(factor.rows.count)
    copies = f", independently in each of {count:,} {'rows' if factor.observed else 'groups'}" if count > 1 else ""
    censored = ". Where a value is censored, a tail probability stands for its density" * (law is not factor.law)
    page.say(f"{opening} {family}, {_range(law, Page(page.name))}{copies}{censored}{':' if density else '.'}")
    if density:
        given = [page(u) for u in unknowns_in(factor.law.expressions) if u.name not in factor.defines]
        subject = page.word(factor.name) if isinstance(law, Categorical) else ", ".join(map(page, factor.targets))
        subject += f" {page.relation('|')} {', '.join(given)}" if given else ""
        page.show(page.function(page.density, [subject]), "=" if law.proper else "∝", page(density))


def _range(law: Law, plain: Page) -> str:
    if isinstance(law, VectorLaw):
        return f"with {law.size} part{'s' * (law.size > 1)}"
    if isinstance(law, Categorical):
        return f"with {len(law.values)} outcomes"
    lower, upper = (plain(end) if end.size <= LONGEST else "a bound" for end in law.bounds())
    return f"on the {'integers' if law.discrete else 'numbers'} from {lower} to {upper}"


def _remainder(page: Page, part: Part) -> None:
    collapsed, points = part.collapsed, part.points
    estimated = [name for name, _, _ in part.estimates]
    if estimated:
        page.heading(f"Fitting {listing(estimated)}")
        page.say(
            "They are set where the marginal likelihood is largest. Its curvature there gives their standard errors."
        )
    summed = [name for name in collapsed.staying if name not in (*points.continuous, *estimated)]
    if summed:
        page.heading(f"Summing over {listing(summed)}")
        page.say("By Bayes' theorem, each value has the probability prior times likelihood, over the sum of all those:")
        heaviest = np.sort(np.argsort(-points.weights)[: 0 if points.continuous else MOST_SHOWN])
        for at in heaviest:
            values = points.take(np.array([at]))
            event = ", ".join(f"{page.word(name)} = {page.number(values[name][0, 0])}" for name in summed)
            log_joint = float(collapsed.log_density(values)[0])
            logs = (log_joint, part.log_evidence)
            upper, lower = (
                Numeral(np.exp(x)) if abs(part.log_evidence) < 200 else call("exp", Numeral(x)) for x in logs
            )
            chance = page.function("P", [page.given_data(event)])
            page.show(chance, "=", page(upper / lower), "=", page.number(float(points.weights[at])))
        if 0 < len(heaviest) < len(points):
            page.say(f"These are the {len(heaviest)} most probable of {len(points):,}.")
    if points.continuous:
        wording = WORDINGS[part.method]
        page.heading(wording.heading.format(listing(list(points.continuous))))
        for name in points.continuous[:MOST_SHOWN]:
            page.say(f"{name} has no closed form here: {collapsed.obstacles[name]}.")
        for reason in part.passed_over[1:]:
            page.say(f"A more exact method was passed over: {reason}.")
        page.say(wording.working.format(count=len(points), error=part.error, **points.diagnostics))
