"""Numbers as text, with the digits that are useful and never more than are right; and as plain data for JSON."""

import math
import re
from typing import Any

from priorly.inference.points import SAMPLERS
from priorly.posterior.answer import Answer
from priorly.posterior.marginal import Estimate

_USEFUL = 4
Record = dict[str, Any]


def _digits_of(value: float, error: float, scale: float, useful: int) -> int:
    """Enough significant digits for the value itself and to resolve its scale, down to the place of its error."""
    place = math.floor(math.log10(abs(value)))
    if math.isfinite(scale) and scale > 0:
        useful = max(useful, place - math.floor(math.log10(scale)) + useful - 1)
    right = place - math.ceil(math.log10(2 * error)) + 1 if error > 0 else 15
    return min(useful, right, 15)


def number(value: float, error: float = 0.0, scale: float = math.nan, useful: int = _USEFUL) -> str:
    if math.isnan(value):
        return "undefined"
    if math.isinf(value):
        return "inf" if value > 0 else "-inf"
    error = error if math.isfinite(error) else 0.0
    if abs(value) <= 2 * error:
        return "0"
    digits = max(_digits_of(value, error, scale, useful), 1)
    if value.is_integer() and abs(value) < 1e15 and error < 1e-9 * abs(value) and error < 0.5:
        return f"{value:.0f}"
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    decimals = digits - 1 - int(exponent)
    if int(exponent) >= -5 and (decimals >= 0 or (abs(value) < 1e9 and error < 0.5)):
        return f"{value:.{max(decimals, 0)}f}"
    return f"{mantissa}e{int(exponent)}"


def rounding(error: float, method: str) -> float:
    """What a number is rounded to. A sampler's is shown to about the place of its error, which stands beside it."""
    return error / 5 if method in SAMPLERS else error


def rounded(estimate: Estimate, scale: float = math.nan) -> str:
    return number(estimate.value, rounding(estimate.error, estimate.method), scale)


def percent(level: float) -> str:
    return f"{100 * level:.14g}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def probability(value: float, error: float) -> str:
    """Near 1, the digits that show the complement."""
    return "1" if value >= 1 else number(value, error, 1 - value if value > 0.99 else math.nan)


def from_log(log_value: float, error: float) -> str:
    """A number known by its logarithm, which may lie far outside the range of doubles."""
    if abs(log_value) < 600:
        return number(math.exp(log_value), math.exp(log_value) * error)
    exponent, fraction = divmod(log_value / math.log(10), 1)
    return f"{number(10**fraction, min(10**fraction * error, 0.5))}e{exponent:.0f}"


def shortened(name: str, centre: float = math.nan, sd: float = math.nan) -> str:
    """The name of a law with six digits in its fractions, or more in a location that is far from zero."""

    def shorten(match: re.Match[str]) -> str:
        value = float(match[0])
        scale = sd if abs(value - abs(centre)) < 10 * sd else math.nan
        return (
            f"{value:.{max(_digits_of(value, 0, scale, 6), len(f'{value:.0f}') * (value < 1e15))}g}" if value else "0"
        )

    return re.sub(r"\d+\.\d+(e[-+]\d+)?", shorten, name)


def uncertainty(error: float) -> str:
    """An error, rounded up to one digit."""
    if not 0 < error < math.inf:
        return number(abs(error))
    place = math.floor(math.log10(max(error, 1e-307)))
    first = math.ceil(max(error, 1e-307) / 10.0**place - 1e-9)
    first, place = (1, place + 1) if first == 10 else (first, place)
    return f"{first * 10.0**place:.{max(-place, 0)}f}" if -4 <= place < 5 else f"{first}e{place}"


def json_number(value: float) -> float | str | None:
    """JSON has no infinity or NaN."""
    return value + 0.0 if math.isfinite(value) else None if math.isnan(value) else "inf" if value > 0 else "-inf"


def estimate_record(estimate: Estimate | Answer) -> Record:
    return {"value": json_number(estimate.value), "error": json_number(estimate.error), "method": estimate.method}
