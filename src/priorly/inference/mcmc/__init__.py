"""The last engine: the No-U-Turn sampler. It alone needs JAX, which some platforms lack."""

import numpy as np

from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.inference.points import Part
from priorly.model.process import Process


def solve(collapsed: Collapsed, rng: np.random.Generator) -> Part:
    for prior in map(collapsed.prior, collapsed.free):
        if isinstance(prior.law, Process) and prior.law.knots.covariance.is_analytic:
            raise Declined(f"the GP of {prior.name} is so smooth that NUTS cannot cross its prior; try Matern32")
    try:
        import blackjax  # noqa: F401
    except (ImportError, RuntimeError) as error:  # JAX raises the second on a processor that it was not built for.
        raise Declined(
            f"NUTS needs JAX and BlackJAX, which cannot be imported here ({' '.join(str(error).split())[:120]}); "
            "install them with `pip install jax blackjax`, or, where JAX has no wheels (Intel Macs, Windows on ARM, "
            "Alpine), use another machine or `priorly export` the model to Stan or JAGS"
        ) from None
    from priorly.inference.mcmc import run

    return run.solve(collapsed, rng)
