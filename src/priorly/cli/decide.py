"""The command `priorly decide`."""

from collections.abc import Sequence
from typing import Any

import click

import priorly as library
from priorly.cli.options import ask_option, json_option, level_option, reading_options, seed_option, shown, table_of


@click.command()
@click.argument("model")
@click.argument("tables", nargs=-1, metavar="[TABLE]...")
@click.option("--action", "actions", multiple=True, metavar="NAME=UTILITY", help="An action, and what it would bring.")
@click.option("--more", multiple=True, metavar="N", help="Value N more observations in each group, or next(x, n=N).")
@click.option("--estimate", multiple=True, metavar="X", help="Estimate X with the least expected loss.")
@click.option("--loss", multiple=True, metavar="LOSS", help="squared, absolute, or costs of too low:too high, as 3:1.")
@click.option("--prior", is_flag=True, help="Decide before seeing the observations.")
@ask_option
@level_option
@json_option
@seed_option
@reading_options
def decide(model: str, tables: Sequence[str], asks: Sequence[str], level: float, as_json: bool, **options: Any) -> str:
    """The action with the largest expected utility under MODEL, and what more information would be worth.

    \b
    priorly decide "p ~ Beta(1, 1); x ~ Binomial(10, p); x = 7" --action "bet = 2 * p - 1" --action "pass = 0"
    """
    result = library.decide(model, table_of(tables), **options)
    return shown(result, as_json, level, asks)
