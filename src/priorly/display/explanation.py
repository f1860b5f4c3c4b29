"""`--explain`: the derivation with a fit's numbers, then how its unknowns were integrated, and the evidence."""

from functools import partial

import numpy as np

from priorly.algebra.expression import call
from priorly.algebra.printing import Numeral
from priorly.analyses.derive.derivation import derive
from priorly.analyses.derive.lines import Board, Line
from priorly.display.derivation import write
from priorly.display.derivation.formulas import MOST_SHOWN, name_of
from priorly.display.fit import is_updated
from priorly.display.methods import WORDINGS
from priorly.display.typesetting.latex import LatexPage
from priorly.display.typesetting.page import Page
from priorly.inference.points import Part
from priorly.model.graph import Unknown
from priorly.posterior.posterior import Posterior
from priorly.wording import listing


def explain(posterior: Posterior, latex: bool) -> str:
    return typeset(posterior, LatexPage if latex else Page)


@np.errstate(all="ignore")
def typeset(posterior: Posterior, kind: type[Page]) -> str:
    model = posterior.model
    labels = {q.expr.name: f"{q.name}[{q.part}]" for q in model.quantities if q.part and isinstance(q.expr, Unknown)}
    page = kind(partial(name_of, labels=labels))
    derivation = derive(Board([Line.of(factor) for factor in model.factors], model.parameters), MOST_SHOWN)
    write(page, derivation)
    listed = {own.prior.factor.name for own in derivation.workings if own.values and not derivation.is_conditional(own)}
    for part in posterior.parts[:MOST_SHOWN]:
        values = part.points.heaviest
        for step in part.collapsed.steps if sum(not factor.observed for factor in part.collapsed.factors) > 1 else ():
            page.heading(f"Integrating out {listing([labels.get(name, name) for name in step.leading], 6)}")
            if step.given:
                point = listing([f"{name} = {values[name][0, 0]:.6g}" for name in step.given])
                page.say(f"This is exact for any {listing(list(step.given))}. Any numbers are for {point}.")
            step.report(page, values)
        _remainder(page, part, listed)
    if len(posterior.parts) > MOST_SHOWN:
        page.say(f"The other {len(posterior.parts) - MOST_SHOWN} independent parts are solved apart, in the same way.")
    page.heading("The evidence" if is_updated(posterior) else "The posterior")
    if not is_updated(posterior):
        page.say("Nothing is observed, so the answer is the prior.")
    elif evidence := posterior.log_evidence:
        page.say("The evidence is the integral of likelihood times prior, with all their constants:")
        density = page.function(page.density, [page.word("data")])
        page.show(page.function("log", [density]), "=", page.number(evidence.value))
    else:
        page.say(f"It is undefined: {posterior.no_evidence}.")
    return "\n".join(page.lines)


def _remainder(page: Page, part: Part, listed: set[str]) -> None:
    """`listed` are the discrete unknowns whose values the derivation has gone through."""
    collapsed, points = part.collapsed, part.points
    estimated = [name for name, _, _ in part.estimates]
    if estimated:
        page.heading(f"Fitting {listing(estimated)}")
        page.say(
            "They are set where the marginal likelihood is largest. Its curvature there gives their standard errors."
        )
    summed = [name for name in collapsed.staying if name not in (*points.continuous, *estimated)]
    if set(summed) - listed:
        page.heading(f"Summing over {listing(summed)}")
        page.say("By Bayes' theorem, each value has the probability prior times likelihood, over the sum of all those:")
        chances = np.exp(collapsed.log_density(points.values) - part.log_evidence) if points.lumped else points.weights
        heaviest = np.sort(np.argsort(-chances)[: 0 if points.continuous else MOST_SHOWN])
        for at in heaviest:
            values = points.take(np.array([at]))
            event = ", ".join(f"{page.word(name)} = {page.number(values[name][0, 0])}" for name in summed)
            log_joint = float(collapsed.log_density(values)[0])
            logs = (log_joint, part.log_evidence)
            upper, lower = (
                Numeral(np.exp(x)) if abs(part.log_evidence) < 200 else call("exp", Numeral(x)) for x in logs
            )
            chance = page.function("P", [page.given(event, "data")])
            page.show(chance, "=", page(upper / lower), "=", page.number(float(chances[at])))
        if points.lumped:
            page.say("These are the most probable. Long runs of values are summed through polynomials that match them.")
        elif 0 < len(heaviest) < len(points):
            page.say(f"These are the {len(heaviest)} most probable of {len(points):,}.")
    if points.continuous:
        wording = WORDINGS[part.method]
        page.heading(wording.heading.format(listing(list(points.continuous))))
        for name in points.continuous[:MOST_SHOWN]:
            page.say(f"{name} has no closed form here: {collapsed.obstacles[name]}.")
        for reason in part.passed_over[1:]:
            page.say(f"A more exact method was passed over: {reason}.")
        page.say(wording.working.format(count=len(points), error=part.error, **points.diagnostics))
