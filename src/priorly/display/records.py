"""Numbers as plain data, ready for JSON."""

import math
from typing import Any

from priorly.posterior.asking import Answer
from priorly.posterior.marginal import Estimate

Record = dict[str, Any]


def plain(value: float) -> float | str | None:
    """JSON has no infinity or NaN."""
    return value + 0.0 if math.isfinite(value) else None if math.isnan(value) else "inf" if value > 0 else "-inf"


def estimate_record(estimate: Estimate | Answer) -> Record:
    return {"value": plain(estimate.value), "error": plain(estimate.error), "method": estimate.method}
