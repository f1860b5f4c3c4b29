"""The command `priorly elicit`."""

from collections.abc import Sequence

import click

import priorly as library
from priorly.cli.options import ask_option, json_option, level_option, seed_option, shown


@click.command()
@click.argument("judgements")
@ask_option
@level_option
@json_option
@click.option("--plot", metavar="FILE", help="Draw the prior, as PNG, SVG or PDF.")
@seed_option
def elicit(judgements: str, asks: Sequence[str], level: float, as_json: bool, plot: str | None, seed: int) -> str:
    """The prior that meets JUDGEMENTS, a file or the text itself: P, quantile, median, mean, sd, mode or worth.

    \b
    priorly elicit "p ~ Beta; P(p < 0.2) = 0.05; P(p < 0.6) = 0.95"
    priorly elicit "t ~ [Gamma, LogNormal]; median(t) = 10; P(t < 4) = 0.1; P(t > 30) = 0.05"
    """
    result = library.elicit(judgements, seed=seed)
    answer = shown(result, as_json, level, asks)
    if plot is not None:
        result.plot(level=level, path=plot)
    return answer
