"""The command `priorly bootstrap`."""

from collections.abc import Sequence
from typing import Any

import click

import priorly as library
from priorly.cli.options import ask_option, json_option, level_option, reading_options, seed_option, shown, table_of


@click.command()
@click.argument("statistics")
@click.argument("tables", nargs=-1, metavar="[TABLE]...")
@click.option("--by", multiple=True, metavar="COLUMN", help="Answer for each label of this column.")
@ask_option
@level_option
@json_option
@click.option("--replicates", type=int, metavar="N", help="How many sets of weights to draw.  [default: by size]")
@seed_option
@reading_options
def bootstrap(
    statistics: str, tables: Sequence[str], asks: Sequence[str], level: float, as_json: bool, **options: Any
) -> str:
    """The Bayesian bootstrap of STATISTICS of the rows of each TABLE, with no model.

    The statistics are mean(x), median(x), quantile(x, q), sd(x), var(x), cov(x, y), cor(x, y), slope(y, x, ...),
    intercept(y, x, ...), and arithmetic on them.

    \b
    priorly bootstrap "mean(hours); median(hours)" failures.csv --ask "P(mean(hours) > 100)"
    priorly bootstrap 'gap = mean(y | arm == "B") - mean(y | arm == "A")' trial.csv
    """
    result = library.bootstrap(statistics, table_of(tables), **options)
    return shown(result, as_json, level, asks)
