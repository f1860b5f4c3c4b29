"""The Monte Carlo errors of chains, as text and as plain data."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from priorly.analyses.mcse.analysis import Analysis
from priorly.analyses.mcse.estimator import TITLES
from priorly.analyses.mcse.joint import needed_ess, relative_precision
from priorly.analyses.mcse.variances import shortest_interval
from priorly.display.digits import Record, counted, json_number, number, percent, uncertainty
from priorly.display.layout import MOST_ROWS, cut_name, join, left_out, note_lines, table, wrap
from priorly.numerics.arrays import Floats


def errors_text(analysis: Analysis, quantiles: Sequence[float], precision: float) -> str:
    notes = note_lines(analysis.notes())
    return join([*_heading(analysis)], _table(analysis, quantiles), _together(analysis, precision), notes)


def _span(values: Sequence[float] | Floats) -> str:
    return f"{min(values):,.0f}" + f" to {max(values):,.0f}" * bool(max(values) > min(values))


def _heading(analysis: Analysis) -> Iterator[str]:
    lengths, warm_up, estimator = analysis.draws.lengths, analysis.draws.warm_up, analysis.estimator
    dropped = f", after dropping {warm_up:,} of warm-up in all" * bool(warm_up)
    yield from wrap("Draws   ", f"{counted(len(lengths), 'chain')} of {_span(lengths)}{dropped}")
    parts = [TITLES[estimator.method], *[f"lugsail {estimator.lugsail}"] * (estimator.lugsail > 1)]
    if len(sizes := analysis.each.size[analysis.moving]):
        optimal = " (optimal)" * (estimator.batch_size is None)
        parts.append(f"{_span(sizes)} lags" if estimator.is_sequence else f"batch size {_span(sizes)}{optimal}")
    yield from wrap("Method  ", ", ".join(parts))


def _with_error(value: float, error: float, sd: float) -> str:
    """Down to the place of the error's one digit, or of the sd's if the error is undefined."""
    if not 0 < (unit := sd if math.isnan(error) else error) < math.inf:
        return f"{value:.15g}"
    return number(value, 0.4 * 10.0 ** math.floor(math.log10(float(uncertainty(unit)))), useful=15)


def _table(analysis: Analysis, quantiles: Sequence[float]) -> list[str]:
    """Of many parameters, those with the least ESS."""
    shown = np.sort(np.argsort(analysis.ess, kind="stable")[:MOST_ROWS])
    probabilities = sorted({round((1 - analysis.level) / 2, 15), 0.5, round((1 + analysis.level) / 2, 15), *quantiles})
    found = [analysis.quantile(probability, shown) for probability in probabilities]
    rows = [["", "mean", "error", "ESS", "sd", *map(percent, probabilities)]]
    for at, row in enumerate(shown):
        sd, error, ess = float(analysis.each.sd[row]), float(analysis.error[row]), float(analysis.ess[row])
        cells = [_with_error(float(analysis.each.mean[row]), error, sd), uncertainty(error), _rough(ess)]
        cells.append(_with_error(sd, sd / math.sqrt(2 * min(ess, analysis.total)), sd) if sd else "0")
        for values, errors in found:
            value, own = float(values[at]), float(errors[at])
            cells.append(_with_error(value, own, sd) + f" ±{uncertainty(own)}" * (own > 0))
        rows.append([cut_name(analysis.names[row]), *cells])
    if more := len(analysis.names) - len(shown):
        rows.append([left_out(f"{more:,} more, with no lower ESS")])
    return table(rows)


def _rough(ess: float) -> str:
    return "undefined" if math.isnan(ess) else f"{float(f'{ess:.2g}'):,.0f}"


def _together(analysis: Analysis, precision: float) -> list[str]:
    if isinstance(joint := analysis.joint, str):
        return wrap("Multivariate ESS  ", f"undefined. {joint}")
    count, level = len(analysis.moving), analysis.level
    return wrap("Multivariate ESS  ", f"{_rough(joint.ess)}, for {count} parameters") * (count > 1) + wrap(
        "Precision         ",
        f"{relative_precision(count, level, joint.ess):.2g} sd at {percent(level)} confidence; "
        f"{precision:g} needs an ESS of {needed_ess(count, level, precision):,}",
    )


def _json_numbers(values: Floats) -> list[object]:
    return [_json_numbers(row) for row in values] if values.ndim > 1 else list(map(json_number, values.tolist()))


def _joint_record(analysis: Analysis, precision: float) -> Record:
    if isinstance(joint := analysis.joint, str) or (covariance := analysis.covariance()) is None:
        return {"multivariate": None, "no_multivariate": joint}
    record = {
        "names": [analysis.names[row] for row in analysis.moving],
        "ess": joint.ess,
        "precision": relative_precision(len(analysis.moving), analysis.level, joint.ess),
        "minimum_ess": needed_ess(len(analysis.moving), analysis.level, precision),
        "batch_size": joint.size,
        "covariance": _json_numbers(covariance[np.ix_(analysis.moving, analysis.moving)]),
        "correlation": _json_numbers(joint.correlation),
    }
    return {"multivariate": record, "no_multivariate": None}


def errors_record(analysis: Analysis, quantiles: Sequence[float], precision: float) -> Record:
    each, level = analysis.each, analysis.level
    lower, median, upper = map(analysis.quantile, ((1 - level) / 2, 0.5, (1 + level) / 2))
    extra = {str(probability): analysis.quantile(probability) for probability in quantiles}
    columns = {
        "mean": each.mean,
        "sd": each.sd,
        "median": median.value,
        "interval": np.stack([lower.value, upper.value], axis=1),
        "hpd": shortest_interval(analysis.draws.values, level)[:, None],
        "error": analysis.error,
        "median_error": median.error,
        "interval_error": np.maximum(lower.error, upper.error),
        "mean_interval": analysis.mean_interval,
        "ess": analysis.ess,
    }
    listed, parameters = {field: _json_numbers(column) for field, column in columns.items()}, {}
    trusted = (each.sd > 0) & ~(analysis.apart | analysis.short | analysis.narrow)
    for row, name in enumerate(analysis.names):
        parameters[name] = {
            "distribution": None,
            **{field: column[row] for field, column in listed.items()},
            **({} if each.sd[row] else {"mean_interval": None}),
            "batch_size": int(each.size[row]) if each.sd[row] else None,
            "quantiles": {
                key: {"value": json_number(float(value[row])), "error": json_number(float(error[row]))}
                for key, (value, error) in extra.items()
            },
            "reliable": bool(trusted[row]),
            "method": "simulation",
        }
    return {
        "method": analysis.estimator.method,
        "lugsail": analysis.estimator.lugsail,
        "draws": list(analysis.draws.lengths),
        "warm_up": analysis.draws.warm_up,
        "level": level,
        "parameters": parameters,
        **_joint_record(analysis, precision),
        "notes": list(analysis.notes()),
    }
