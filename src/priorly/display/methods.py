"""All that the text, the derivation and the report say of each method, and of a sampler's diagnostics."""

from typing import NamedTuple


class Wording(NamedTuple):
    verb: str
    """What it does to the unknowns that were not integrated out."""
    plainly: str
    """For a report, with a place for those unknowns."""
    heading: str = ""
    working: str = ""
    """For a derivation, with places for the count of points, the error and the diagnostics."""


WORDINGS = {
    "exact": Wording(
        "summed over", "exact: the result follows from formulas, and needs no simulation or numerical grid."
    ),
    "quadrature": Wording(
        "integrated over",
        "quadrature: what has no formula ({}) was integrated numerically, without randomness.",
        "Integrating over {} numerically",
        "The trapezoid rule runs over {count:,} nodes in stretched coordinates. Dropping every other node changes the "
        "result by at most {error:.1g}, which is the error stated.",
    ),
    "importance": Wording(
        "sampled",
        "importance sampling: what has no formula ({}) was simulated by weighted random draws.",
        "Sampling {}",
        "A mixture of Student t distributions was fitted at the modes and refitted to its own draws. Each of {count:,} "
        "quasi-random draws from it is weighted by the posterior over the mixture. Their ESS is {ess:,.0f}, "
        "and the Pareto k of the weights is {pareto_k:.2f}. Their mean is the evidence.",
    ),
    "hmc": Wording(
        "sampled",
        "Hamiltonian Monte Carlo (HMC): what has no formula ({}) was simulated by Markov chains.",
        "Sampling {}",
        "A Gaussian working model of the effects gave coordinates in which they are nearly independent. Chains that "
        "move in those, and accept by the exact density, made {count:,} draws, which are worth at least {ess:,.0f} "
        "independent ones. The largest R-hat is {r_hat:.3f}. Any evidence comes from bridge sampling.",
    ),
    "nuts": Wording(
        "sampled",
        "the No-U-Turn sampler (NUTS): what has no formula ({}) was simulated by Markov chains.",
        "Sampling {}",
        "Four chains of the No-U-Turn sampler made {count:,} draws, which are worth at least {ess:,.0f} independent "
        "ones. The largest R-hat is {r_hat:.3f}. Any evidence comes from bridge sampling.",
    ),
    "metropolis": Wording(
        "sampled",
        "random-walk Metropolis: the unknowns ({}) were simulated by Markov chains.",
        "Sampling {}",
        "Four chains each proposed Normal steps, and took one with probability min(1, the ratio of the new density to "
        "the old). They accepted {acceptance_rate:.1%}. Their {count:,} draws are worth at least {ess:,.0f} "
        "independent ones. The largest R-hat is {r_hat:.3f}. Any evidence comes from bridge sampling.",
    ),
}


class Diagnostic(NamedTuple):
    digits: str
    brief: str
    title: str

    def briefly(self, value: float) -> str:
        return self.brief.format(format(value, self.digits))


DIAGNOSTICS = {
    "draws": Diagnostic(",.0f", "{} draws", "Draws"),
    "ess": Diagnostic(",.0f", "ESS {}", "Independent draws that they are worth (ESS)"),
    "tail_ess": Diagnostic(",.0f", "tail ESS {}", "The same in the tails"),
    "pareto_k": Diagnostic(".2f", "Pareto k {}", "Pareto k of the weights (best below 0.5)"),
    "r_hat": Diagnostic(".3f", "R-hat {}", "R-hat (1 if the chains agree)"),
    "divergences": Diagnostic(",.0f", "{} divergent", "Divergent steps"),
    "acceptance_rate": Diagnostic(".1%", "{} accepted", "Acceptance rate"),
}
