"""The commands `priorly fit` and `priorly update`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import priorly as library
from priorly.cli.options import (
    ask_option,
    json_option,
    level_option,
    reading_options,
    seed_option,
    table_of,
    to_json,
    together,
)
from priorly.errors import ConvergenceError
from priorly.progress import stage

if TYPE_CHECKING:
    from priorly.api.posterior import Fit

_answering = together(
    ask_option,
    level_option,
    json_option,
    click.option("--explain", is_flag=True, help="Show the derivation too."),
    click.option("--check", is_flag=True, help="Check the fit of the model, and the weight of its prior."),
    click.option("--plot", metavar="FILE", help="Draw the answer, as PNG, SVG or PDF."),
    click.option("--picture", metavar="KIND", help="Plot only these kinds of picture, with commas between."),
    click.option("--report", metavar="FILE", help="Write a report, as one HTML page."),
)


class _Wanted(NamedTuple):
    """The options that say what to do with a fit."""

    asks: Sequence[str]
    level: float
    as_json: bool
    explain: bool
    check: bool
    plot: str | None
    picture: str | None
    report: str | None
    latex: bool = False

    @classmethod
    def take(cls, options: dict[str, Any]) -> "_Wanted":
        wanted = cls(**{name: options.pop(name) for name in cls._fields if name in options})
        if wanted.latex and (wanted.asks or wanted.check) and not wanted.as_json:
            raise click.UsageError("--latex prints only the derivation, so it cannot answer --ask or --check.")
        if wanted.picture and not wanted.plot:
            raise click.UsageError("--picture chooses what --plot FILE draws, so give that too.")
        return wanted

    def answer(self, result: "Fit") -> str:
        with stage("summarising the posterior"):
            text = to_json(self._record(result)) if self.as_json else self._text(result)
        if self.plot is not None:
            result.plot(self.picture, level=self.level, path=self.plot)
        if self.report is not None:
            result.report(self.report, self.level, self.asks)
        return text

    def _record(self, result: "Fit") -> dict[str, Any]:
        record = result.to_dict(self.level, self.asks)
        record |= {"explanation": result.explain(self.latex)} if self.explain or self.latex else {}
        return record | (result.check(self.asks).to_dict() if self.check else {})

    def _text(self, result: "Fit") -> str:
        if self.latex:
            return result.explain(latex=True)
        parts = [result.summary(self.level, self.asks)]
        parts += [result.check(self.asks).summary()] if self.check else []
        return "\n\n".join(parts + ([result.explain()] if self.explain else []))


@click.command()
@click.argument("model")
@click.argument("tables", nargs=-1, metavar="[TABLE]...")
@_answering
@click.option("--latex", is_flag=True, help="Print only the derivation, as LaTeX.")
@click.option("--prior", is_flag=True, help="Answer before seeing the observations.")
@click.option("--method", metavar="NAME", help="Force a method: exact, quadrature, importance or nuts.")
@click.option("--save", metavar="FILE", help="Keep the model and its statistics, for priorly update.")
@click.option("--draws", metavar="FILE", help="Write four chains of draws as CSV, even if NUTS is refused.")
@seed_option
@reading_options
def fit(model: str, tables: Sequence[str], save: str | None, draws: str | None, **options: Any) -> str:
    """The posterior of MODEL, a file or the text itself, given the rows of each TABLE.

    \b
    priorly fit "p ~ Beta(1, 1); x ~ Binomial(20, p); x = 7" --ask "P(p > 0.5)"
    priorly fit "rate ~ Gamma(2, 200); hours ~ Exponential(rate)" failures.csv
    """
    wanted = _Wanted.take(options)
    try:
        result = library.fit(model, table_of(tables), **options)
    except ConvergenceError as refusal:
        if draws is not None:
            from priorly.analyses.draws import write_draws

            write_draws(refusal.draws, draws)
            refusal.message = f"{refusal.message.partition(' To inspect')[0]} The draws are in {draws}."
        raise
    answer = wanted.answer(result)
    if draws is not None:
        result.write_draws(draws)
    if save is not None:
        result.save(save)
    return answer


@click.command()
@click.argument("saved")
@click.argument("tables", nargs=-1, metavar="[TABLE]...")
@_answering
@click.option("--save", metavar="FILE", help="Write the result here, and leave SAVED as it is.")
@click.option("--again", is_flag=True, help="Take a file even if one with the same content was fed before.")
@seed_option
@reading_options
def update(saved: str, tables: Sequence[str], **options: Any) -> str:
    """Add the rows of each TABLE to a fit that --save wrote, and write it back. With no TABLE, show it.

    \b
    priorly fit "rate ~ Gamma(2, 200); hours ~ Exponential(rate)" january.csv --save failures.json
    priorly update failures.json february.csv
    """
    wanted = _Wanted.take(options)
    answers: list[str] = []
    library.update(
        saved, table_of(tables), before_writing=lambda result: answers.append(wanted.answer(result)), **options
    )
    return answers[0]
