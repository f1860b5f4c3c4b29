"""The command `priorly mcse`."""

from collections.abc import Sequence
from typing import Any

import click

import priorly as library
from priorly.cli.options import file_options, json_option, level_option, shown


@click.command()
@click.argument("chains", nargs=-1, required=True)
@click.option("--parameter", "parameters", multiple=True, metavar="NAME", help="Only this one, or its parts.")
@click.option("--method", default="bm", metavar="NAME", help="bm (default), obm, bartlett, tukey, geyer or dai-jones.")
@click.option("--batch-size", type=int, metavar="N", help="Draws in a batch, or lags in a window.  [default: optimal]")
@click.option("--lugsail", type=int, metavar="R", help="The lugsail ratio; 1 turns it off.  [default: 3]")
@level_option
@click.option("--quantile", "quantiles", type=float, multiple=True, metavar="Q", help="Add a quantile and its error.")
@click.option("--precision", default=0.05, show_default=True, help="The relative precision that the ESS should give.")
@file_options
@json_option
def mcse(chains: Sequence[str], quantiles: Sequence[float], precision: float, as_json: bool, **options: Any) -> str:
    """Monte Carlo errors and effective sample sizes of CHAINS: tables, CmdStan output or CODA files.

    \b
    priorly mcse output_1.csv output_2.csv
    priorly mcse CODAindex.txt CODAchain1.txt CODAchain2.txt
    """
    result = library.mcse(list(chains), **options)
    return shown(result, as_json, quantiles, precision)
