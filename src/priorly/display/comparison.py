"""A comparison of models, as text and as plain data."""

import math
from collections.abc import Sequence

from priorly.analyses.compare.lindley import Lindley
from priorly.analyses.compare.ranking import Contender, Prediction
from priorly.display.digits import (
    Record,
    estimate_record,
    from_log,
    json_number,
    number,
    probability,
    rounded,
    rounding,
    shortened,
    uncertainty,
)
from priorly.display.fit import model_lines
from priorly.display.layout import join, table, wrap
from priorly.display.review import loo_cell, loo_record, score_name
from priorly.wording import listing


def comparison_text(
    models: Sequence[Sequence[str]],
    contenders: Sequence[Contender],
    predictions: Sequence[Prediction] | str,
    lindley: Lindley | None,
    cancelled: Sequence[str],
) -> str:
    echoes = [model_lines(echo, f"Model {k}") for k, echo in enumerate(models, 1)]
    scores = wrap("", predictions) if isinstance(predictions, str) else _scores(predictions)
    evidences = _evidences(contenders) if contenders else []
    if cancelled:
        constant = f"The log evidences share an arbitrary constant, from {listing(cancelled)}."
        evidences += wrap("", f"{constant} It cancels in the Bayes factors.")
    return join(*echoes, evidences, scores, *(_paradox(lindley) if lindley else []))


def _evidences(contenders: Sequence[Contender]) -> list[str]:
    rows = [["", "log evidence", "method", "Bayes factor", "prior", "posterior probability"]]
    for k, c in enumerate(contenders, 1):
        _, error, method = c.log_evidence
        unit, share = rounding(c.error, method), c.probability
        chance = probability(share, share * unit) if share > 0.5 else from_log(c.log_probability, unit)
        evidence = f"{rounded(c.log_evidence, 0.1)} (±{uncertainty(error)})"
        rows.append(
            [f"Model {k}", evidence, method, from_log(c.log_bayes_factor, unit), f"{c.prior_probability:.4g}", chance]
        )
    best = max(range(len(contenders)), key=lambda at: contenders[at].log_evidence.value)
    return [*table(rows), f"Each Bayes factor is against model {best + 1}, which has the largest evidence."]


def _scores(predictions: Sequence[Prediction]) -> list[str]:
    rows = [["", f"{score_name(bool(predictions[0].loo.ahead_in))} score", "method", "against the best"]]
    for k, (loo, difference, error) in enumerate(predictions, 1):
        gap = loo_cell(difference, error) if difference else "best"
        rows.append([f"Model {k}", loo_cell(loo.value, loo.standard_error), loo.method, gap])
    return [*table(rows), "Higher scores predict better. A gap of under two standard errors (se) settles little."]


def _paradox(lindley: Lindley) -> list[list[str]]:
    test = (
        "No p-value is given, since the likelihood ratio's usual limit does not apply."
        if math.isnan(lindley.p_value)
        else f"Its two-sided p-value, by the likelihood ratio, is {number(lindley.p_value, useful=3)} under any prior."
    )
    opening = (
        f"Model {lindley.null + 1} is the point null {lindley.name} = {lindley.value:.10g}. {test} The Bayes factor "
        "depends on the alternative's prior, and a wide enough one always favours the null (Lindley's paradox):"
    )
    width = "width" + "".join(f" at {name} = 1" for name in lindley.given)
    rows = [[f"prior of {lindley.name}", width, "Bayes factor for the null", ""]]
    rows += [
        [
            shortened(w.prior),
            number(w.width, useful=2),
            from_log(w.log_bayes_factor, max(w.error, 1e-5)),
            "as given" * w.given,
        ]
        for w in lindley.widths
    ]
    return [wrap("", opening), table(rows)]


def comparison_record(
    contenders: Sequence[Contender], predictions: Sequence[Prediction] | str, lindley: Lindley | None
) -> Record:
    models = [
        {
            "model": c.model,
            "log_evidence": estimate_record(c.log_evidence),
            "prior_probability": c.prior_probability,
            "log_bayes_factor": c.log_bayes_factor,
            "probability": c.probability,
            "log_probability": c.log_probability,
            "error": c.error * c.probability,
        }
        for c in contenders
    ]
    paradox = lindley and {
        **lindley._asdict(),
        "p_value": json_number(lindley.p_value),
        "widths": [{**w._asdict(), "width": json_number(w.width)} for w in lindley.widths],
    }
    scores = [
        {
            **loo_record(own.loo),
            "difference": json_number(own.difference),
            "difference_error": json_number(own.difference_error),
        }
        for own in (() if isinstance(predictions, str) else predictions)
    ]
    return {"models": models, "loo": scores or None, "lindley": paradox}
