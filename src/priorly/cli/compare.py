"""The command `priorly compare`."""

from collections.abc import Sequence
from typing import Any

import click

import priorly as library
from priorly.cli.options import json_option, reading_options, seed_option, shown, table_of


def _odds(context: click.Context, option: click.Parameter, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.split(":")]
    except ValueError:
        raise click.BadParameter("write one number for each model, with colons between, as in 3:1") from None


@click.command()
@click.argument("models", nargs=-1, required=True)
@click.option("--data", multiple=True, metavar="TABLE", help="The table that all the models read.")
@click.option(
    "--prior-odds", callback=_odds, metavar="A:B", help="The odds of the models before the data.  [default: even]"
)
@click.option("--loo", is_flag=True, help="Compare leave-one-out predictions alone, which improper priors allow.")
@click.option("--plot", metavar="FILE", help="Draw the comparison, as PNG, SVG or PDF.")
@seed_option
@reading_options
@json_option
def compare(models: Sequence[str], data: Sequence[str], as_json: bool, plot: str | None, **options: Any) -> str:
    """Evidences, Bayes factors and posterior probabilities of MODELS.

    \b
    priorly compare "x ~ Binomial(20, 0.5); x = 15" "p ~ Beta(1, 1); x ~ Binomial(20, p); x = 15"
    """
    result = library.compare(*models, data=table_of(data), **options)
    if plot is not None:
        result.plot(path=plot)
    return shown(result, as_json)
