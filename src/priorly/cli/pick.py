"""The command `priorly pick`."""

from typing import Any

import click

import priorly as library
from priorly.cli.options import json_option, shown


@click.command()
@click.argument("roster")
@click.option("--show", is_flag=True, help="Give the current chances, without choosing or writing.")
@click.option("--name", multiple=True, metavar="COLUMN", help="The column of names. Repeat it to join several.")
@click.option("--count", metavar="COLUMN", help="The column of counts.")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="Make the choice repeatable.  [default: random]")
@json_option
def pick(roster: str, as_json: bool, **options: Any) -> str:
    """Choose someone from ROSTER, with a probability proportional to 1/count, and add one to that count in the file.

    \b
    priorly pick class.csv
    priorly pick class.csv --show
    """
    result = library.pick(roster, **options)
    return shown(result, as_json)
