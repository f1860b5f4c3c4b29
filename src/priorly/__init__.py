"""Bayesian inference from a blackboard model and a table.

>>> import priorly
>>> fit = priorly.fit("rate ~ Gamma(2, 60); minutes ~ Exponential(rate)", {"minutes": [12, 40, 95]})
>>> fit["rate"]
<rate: Gamma(shape=5, rate=207)>
"""

from importlib import import_module
from typing import TYPE_CHECKING

from priorly.errors import (
    ConvergenceError,
    DataError,
    ImproperError,
    MethodError,
    ModelError,
    NotationError,
    PriorlyError,
    QuestionError,
)

if TYPE_CHECKING:
    from priorly.api.bootstrap import Bootstrap, bootstrap
    from priorly.api.chains import ChainErrors, ess_precision, mcse, minimum_ess
    from priorly.api.coherence import Coherence, coherence
    from priorly.api.comparing import Comparison, compare
    from priorly.api.decide import Decision, decide
    from priorly.api.derive import Derivation, derive
    from priorly.api.elicit import Elicitation, elicit
    from priorly.api.export import Export, export
    from priorly.api.fitting import fit, fit_density, load, update
    from priorly.api.pick import Pick, pick
    from priorly.api.posterior import Fit
    from priorly.api.predictions import Predictions
    from priorly.api.review import Review
    from priorly.posterior.answer import Answer
    from priorly.posterior.marginal import Estimate, Marginal, Marginals

__version__ = "0.1.0"
__all__ = [
    "Answer",
    "Bootstrap",
    "ChainErrors",
    "Coherence",
    "Comparison",
    "ConvergenceError",
    "DataError",
    "Decision",
    "Derivation",
    "Elicitation",
    "Estimate",
    "Export",
    "Fit",
    "ImproperError",
    "Marginal",
    "Marginals",
    "MethodError",
    "ModelError",
    "NotationError",
    "Pick",
    "Predictions",
    "PriorlyError",
    "QuestionError",
    "Review",
    "bootstrap",
    "coherence",
    "compare",
    "decide",
    "derive",
    "elicit",
    "ess_precision",
    "export",
    "fit",
    "fit_density",
    "load",
    "mcse",
    "minimum_ess",
    "pick",
    "update",
]

_HOMES = {
    "api.fitting": ("fit", "fit_density", "load", "update"),
    "api.posterior": ("Fit",),
    "api.predictions": ("Predictions",),
    "api.review": ("Review",),
    "api.comparing": ("Comparison", "compare"),
    "api.chains": ("ChainErrors", "ess_precision", "mcse", "minimum_ess"),
    "api.coherence": ("Coherence", "coherence"),
    "api.bootstrap": ("Bootstrap", "bootstrap"),
    "api.decide": ("Decision", "decide"),
    "api.derive": ("Derivation", "derive"),
    "api.elicit": ("Elicitation", "elicit"),
    "api.export": ("Export", "export"),
    "api.pick": ("Pick", "pick"),
    "posterior.marginal": ("Estimate", "Marginal", "Marginals"),
    "posterior.answer": ("Answer",),
}


def __getattr__(name: str) -> object:
    """NumPy and the rest are imported at first use, so that `--help` is quick."""
    for home in (home for home, names in _HOMES.items() if name in names):
        return getattr(import_module(f"priorly.{home}"), name)
    raise AttributeError(f"module 'priorly' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
