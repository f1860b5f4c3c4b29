"""The options that commands share."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from priorly.api.result import Result

F = TypeVar("F", bound=Callable[..., Any])
Tables = str | list[str] | None


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    return lambda command: reduce(lambda so_far, option: option(so_far), reversed(options), command)


def _checked(_: click.Context, __: click.Parameter, level: float) -> float:
    from priorly.posterior.marginal import check_level

    check_level(level)
    return level


def table_of(_: click.Context, __: click.Parameter, paths: Sequence[str]) -> Tables:
    return list(paths) if len(paths) > 1 else next(iter(paths), None)


def _named_tables(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, str] | None:
    tables = {name.strip(): path for name, _, path in (own.partition("=") for own in given)}
    if len(tables) < len(given) or not all(name.isidentifier() and path for name, path in tables.items()):
        raise click.BadParameter("give each table a name of its own, as in borders=pairs.csv")
    return tables or None


tables_argument = click.argument("data", nargs=-1, callback=table_of, metavar="[TABLE]...")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, with all digits and nothing left out.")
seed_option = click.option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="The seed of anything simulated."
)
file_options = together(
    click.option("--sheet", metavar="NAME", help="The sheet of a spreadsheet, by name or number."),
    click.option("--decimal", type=click.Choice([".", ","]), metavar="MARK", help="The table's decimal mark, . or ,"),
)
reading_options = together(
    click.option("--weights", metavar="COLUMN", help="The column that says how many times each row occurs."),
    file_options,
    click.option("--case", type=click.Choice(["keep", "ignore"]), help="For labels that differ only by letter case."),
    click.option("--totals", type=click.Choice(["keep", "drop"]), help="For a row that looks like a total."),
)
with_option = click.option(
    "--with",
    "tables",
    multiple=True,
    callback=_named_tables,
    metavar="NAME=FILE",
    help="A second table: pairs of neighbours, or columns that belong to groups.",
)
family_option = click.option(
    "--family", metavar="NAME", help="That of a formula, such as bernoulli or poisson.  [default: gaussian]"
)
force_option = click.option("--force", is_flag=True, help="Let --save replace an updated fit, or one of another model.")
ask_option = click.option(
    "--ask", "asks", multiple=True, metavar="QUESTION", help="P(event), E(x), Var(x), mode(x), Cor(x, y), x, etc."
)
level_option = click.option(
    "--level", type=float, default=0.95, show_default=True, callback=_checked, help="The probability of the intervals."
)


def to_json(record: Mapping[str, Any]) -> str:
    return json.dumps(record, allow_nan=False)


def shown(result: "Result", as_json: bool, *arguments: object) -> str:
    """The arguments are those of the result's `summary`."""
    return to_json(result.to_dict(*arguments)) if as_json else result.summary(*arguments)
