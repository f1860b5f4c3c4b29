"""The command `priorly coherence`."""

from collections.abc import Sequence

import click

import priorly as library
from priorly.cli.options import json_option, shown


@click.command()
@click.argument("prices")
@click.option("--ask", "asks", multiple=True, metavar="QUESTION", help="Bound a further price: P(a), P(a | b) or E(x).")
@json_option
def coherence(prices: str, asks: Sequence[str], as_json: bool) -> str:
    """A probability that agrees with PRICES, or a Dutch book. PRICES is a file or the text itself.

    \b
    priorly coherence "P(rain) = 0.6; P(wind | rain) = 0.5" --ask "P(wind)"
    priorly coherence "ball = [red, black, yellow]; P(red) > P(black); P(not red) > P(not black)"
    priorly coherence "k ~ Exchangeable([1/3, 1/3, 1/3])" --ask "P(next(k) | k == 2)"
    """
    result = library.coherence(prices)
    return shown(result, as_json, asks)
