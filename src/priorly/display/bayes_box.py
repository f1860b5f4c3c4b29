"""The table of prior, likelihood and posterior of an unknown with few values, as a section and as plain data."""

import math

from priorly.display.digits import Record, from_log, json_number, probability, rounding, uncertainty
from priorly.display.layout import Section, cut_name
from priorly.posterior.bayes_box import BayesBox, Logarithm


def box_section(box: BayesBox) -> Section:
    def cell(own: Logarithm, is_chance: bool = False) -> str:
        if not math.isfinite(own.log):
            return "unsettled" if math.isnan(own.log) else "0"
        unit = max(rounding(own.error, box.method), 1e-15)
        text = probability(math.exp(own.log), unit) if is_chance and own.log > -0.01 else from_log(own.log, unit)
        # A prior of 0.3 is shown as it was typed.
        is_round = abs(own.log) < 9 and own.error < 1e-9 and abs(math.log(float(text)) - own.log) < 1e-12
        return f"{float(text):.12g}" if is_round else text

    rows = [[cut_name(box.name), "prior", "likelihood", "prior × likelihood", "posterior"]]
    rows += [
        [cut_name(row.label), cell(row.prior, True), cell(row.likelihood), cell(row.product), cell(row.posterior, True)]
        for row in box.rows
    ]
    rows.append(["total", "1", "", cell(box.total), "1"])
    error = max(own.error for row in box.rows for own in row[1:] if math.isfinite(own.log))
    remarks = ["The likelihoods are scaled to a largest of 1, since the evidence is undefined."] * box.relative
    remarks += [f"Relative errors are up to {uncertainty(error)} ({box.method})."] * (error > 1e-6)
    remarks += ["An unsettled value is too improbable to be estimated."] * any("unsettled" in row[1:] for row in rows)
    return Section(f"Bayes' theorem for {cut_name(box.name)}", remarks, rows)


def box_record(box: BayesBox) -> Record:
    def record(own: Logarithm) -> Record:
        value = math.inf if own.log > 709 else math.exp(own.log)
        return {"value": json_number(value), "log": json_number(own.log), "relative_error": json_number(own.error)}

    return {
        "rows": [
            {"value": row.value} | dict(zip(row._fields[1:], map(record, row[1:]), strict=True)) for row in box.rows
        ],
        "total": record(box.total),
        "relative": box.relative,
        "method": box.method,
    }
