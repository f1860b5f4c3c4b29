"""Each command is a thin shell around the function of the same name."""

from collections.abc import Sequence
from typing import Any

import click

import priorly as library
from priorly.cli.options import (
    Tables,
    ask_option,
    family_option,
    file_options,
    force_option,
    json_option,
    level_option,
    reading_options,
    seed_option,
    shown,
    table_of,
    tables_argument,
    to_json,
    with_option,
)
from priorly.cli.streams import showing_progress
from priorly.cli.wanted import Wanted, wanted_options
from priorly.errors import ConvergenceError, PriorlyError, printable

REFUSED = 2
INTERRUPTED = 130


class _Commands(click.Group):
    """A command returns its answer, which is printed once the line of progress is gone."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> None:
        try:
            with showing_progress():
                answer = super().invoke(ctx)
        except PriorlyError as refusal:
            click.echo(f"priorly: {refusal}", err=True)
            ctx.exit(REFUSED)
        except KeyboardInterrupt:
            click.echo("priorly: interrupted", err=True)
            ctx.exit(INTERRUPTED)
        click.echo(answer)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(library.__version__)
def priorly() -> None:
    """Bayesian inference from a blackboard model and a table."""


@priorly.command(short_help="The posterior of a model, given a table.")
@click.argument("model")
@tables_argument
@wanted_options
@click.option("--latex", is_flag=True, help="Print only the derivation, as LaTeX.")
@click.option("--prior", is_flag=True, help="Answer before seeing the observations.")
@click.option("--method", metavar="NAME", help="Force exact, quadrature, importance, hmc, nuts or metropolis.")
@click.option("--scale", metavar="SD", help="The sd of metropolis's steps, or a=0.1,b=2. Tuned if left out.")
@click.option("--save", metavar="FILE", help="Keep the model and its statistics, for priorly update.")
@force_option
@click.option("--draws", metavar="FILE", help="Write four chains, even if refused: CSV, or CODA for *index.txt.")
@click.option("--monitor", multiple=True, metavar="NAME", help="Summarise only the names that are given so.")
@seed_option
@family_option
@with_option
@reading_options
def fit(model: str, data: Tables, save: str | None, force: bool, draws: str | None, **options: Any) -> str:
    """The posterior of MODEL, a file or the text itself, given the rows of each TABLE.

    \b
    priorly fit "p ~ Beta(1, 1); x ~ Binomial(20, p); x = 7" --ask "P(p > 0.5)"
    priorly fit "rate ~ Gamma(2, 200); hours ~ Exponential(rate)" failures.csv
    """
    wanted = Wanted.take(options)
    try:
        result = library.fit(model, data, **options)
    except ConvergenceError as refusal:
        if draws is not None:
            from priorly.analyses.draws import write_draws

            write_draws(refusal.draws, draws)
            refusal.message = f"{refusal.message.removesuffix(refusal.HOW_TO_INSPECT)} The draws are in {draws}."
        raise
    answer = wanted.answer(result)
    if draws is not None:
        result.write_draws(draws)
    if save is not None:
        result.save(save, force=force)
    return answer


@priorly.command(short_help="Add rows to a saved fit.")
@click.argument("saved")
@tables_argument
@wanted_options
@click.option("--save", metavar="FILE", help="Write the result here, and leave SAVED as it is.")
@force_option
@click.option("--again", is_flag=True, help="Take a file even if its rows seem to have been fed before.")
@seed_option
@reading_options
def update(saved: str, data: Tables, **options: Any) -> str:
    """Add the rows of each TABLE to a fit that --save wrote, and write it back. With no TABLE, show it.

    \b
    priorly fit "rate ~ Gamma(2, 200); hours ~ Exponential(rate)" january.csv --save failures.json
    priorly update failures.json february.csv
    """
    wanted = Wanted.take(options)
    answers: list[str] = []
    library.update(saved, data, before_writing=lambda result: answers.append(wanted.answer(result)), **options)
    return answers[0]


@priorly.command(short_help="Predict the observation in each of some new rows.")
@click.argument("model")
@tables_argument
@click.option("--new", "rows", required=True, metavar="ROWS", help="The table of new rows.")
@click.option("--expected", is_flag=True, help="The mean of each new observation, without its noise.")
@click.option("--by", metavar="COLUMN", help="Give the mean over the new rows of each label.")
@click.option("--new-weights", metavar="COLUMN", help="The weights of the new rows in that mean.")
@click.option("--name", metavar="NAME", help="What to predict, if several names are observed.")
@click.option("--out", metavar="FILE", help="Write the new rows with their summaries, as CSV.")
@click.option("--draws", metavar="FILE", help="Write joint draws of the predictions, as CSV.")
@click.option("--method", metavar="NAME", help="Force a method for the fit.")
@ask_option
@level_option
@json_option
@seed_option
@family_option
@with_option
@reading_options
def predict(model: str, data: Tables, rows: str, asks: Sequence[str], level: float, **options: Any) -> str:
    """Fit MODEL to each TABLE, and predict the observation in each of some new rows.

    \b
    priorly predict "yield ~ dose" yields.csv --new doses.csv --out predicted.csv
    """
    out, draws, as_json, weights = map(options.pop, ("out", "draws", "as_json", "new_weights"))
    asked = {key: options.pop(key) for key in ("name", "expected", "by")}
    fitted = library.fit(model, data, **options)
    result = fitted.predict(rows, **asked, weights=weights, decimal=options["decimal"], totals=options["totals"])
    if out is not None:
        result.write(out, level)
    if draws is not None:
        result.write_draws(draws)
    return shown(result, as_json, level, asks)


@priorly.command(short_help="The posterior in letters, with its working.")
@click.argument("model")
@click.option("--latex", is_flag=True, help="Print it as LaTeX.")
@json_option
def derive(model: str, latex: bool, as_json: bool) -> str:
    """The posterior of MODEL in letters, with its working. A name that has no value is a letter.

    \b
    priorly derive "p ~ Beta(a, b); x | p ~ Bin(n, p)"
    priorly derive "μ ~ N(m, t^2); σ^2 ~ IG(a, b); y_i ~ N(μ, σ^2)" --latex
    """
    result = library.derive(model)
    if as_json:
        return to_json(result.to_dict() | ({"latex": result.latex()} if latex else {}))
    return result.latex() if latex else result.summary()


def _odds(_: click.Context, __: click.Parameter, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.split(":")]
    except ValueError:
        raise click.BadParameter("write one number for each model, with colons between, as in 3:1") from None


@priorly.command(short_help="Weigh models by their evidences and predictions.")
@click.argument("models", nargs=-1, required=True)
@click.option("--data", multiple=True, callback=table_of, metavar="TABLE", help="The table that all the models read.")
@click.option(
    "--prior-odds", callback=_odds, metavar="A:B", help="The odds of the models before the data.  [default: even]"
)
@click.option("--loo", is_flag=True, help="Compare leave-one-out predictions alone, which improper priors allow.")
@click.option("--plot", metavar="FILE", help="Draw the comparison, as PNG, SVG or PDF.")
@seed_option
@family_option
@with_option
@reading_options
@json_option
def compare(models: Sequence[str], data: Tables, as_json: bool, plot: str | None, **options: Any) -> str:
    """Evidences, Bayes factors and posterior probabilities of MODELS.

    \b
    priorly compare "x ~ Binomial(20, 0.5); x = 15" "p ~ Beta(1, 1); x ~ Binomial(20, p); x = 15"
    """
    result = library.compare(*models, data=data, **options)
    if plot is not None:
        result.plot(path=plot)
    return shown(result, as_json)


@priorly.command(short_help="Choose an action, and value more information.")
@click.argument("model")
@tables_argument
@click.option("--action", "actions", multiple=True, metavar="NAME=UTILITY", help="An action, and what it would bring.")
@click.option("--more", multiple=True, metavar="N", help="Value N more observations in each group, or next(x, n=N).")
@click.option("--estimate", multiple=True, metavar="X", help="Estimate X with the least expected loss.")
@click.option("--loss", multiple=True, metavar="LOSS", help="squared, absolute, 0-1, too low:too high, or a formula.")
@click.option("--prior", is_flag=True, help="Decide before seeing the observations.")
@ask_option
@level_option
@json_option
@seed_option
@family_option
@with_option
@reading_options
def decide(model: str, data: Tables, asks: Sequence[str], level: float, as_json: bool, **options: Any) -> str:
    """The action with the largest expected utility under MODEL, and what more information would be worth.

    \b
    priorly decide "p ~ Beta(1, 1); x ~ Binomial(10, p); x = 7" --action "bet = 2 * p - 1" --action "pass = 0"
    """
    result = library.decide(model, data, **options)
    return shown(result, as_json, level, asks)


@priorly.command(short_help="Find the prior that meets some judgements.")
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


@priorly.command(short_help="Check prices for a Dutch book.")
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


@priorly.command(short_help="The Bayesian bootstrap, which needs no model.")
@click.argument("statistics")
@tables_argument
@click.option("--by", multiple=True, metavar="COLUMN", help="Answer for each label of this column.")
@ask_option
@level_option
@json_option
@click.option("--replicates", type=int, metavar="N", help="How many sets of weights to draw.  [default: by size]")
@seed_option
@reading_options
def bootstrap(statistics: str, data: Tables, asks: Sequence[str], level: float, as_json: bool, **options: Any) -> str:
    """The Bayesian bootstrap of STATISTICS of the rows of each TABLE, with no model.

    The statistics are mean(x), median(x), quantile(x, q), sd(x), var(x), cov(x, y), cor(x, y), slope(y, x, ...),
    intercept(y, x, ...), and arithmetic on them.

    \b
    priorly bootstrap "mean(hours); median(hours)" failures.csv --ask "P(mean(hours) > 100)"
    priorly bootstrap 'gap = mean(y | arm == "B") - mean(y | arm == "A")' trial.csv
    """
    result = library.bootstrap(statistics, data, **options)
    return shown(result, as_json, level, asks)


@priorly.command(short_help="Monte Carlo errors of any program's chains.")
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


@priorly.command(short_help="Choose someone from a roster, favouring the least picked.")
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


@priorly.command(short_help="Write a model and its data for Stan or JAGS.")
@click.argument("model")
@tables_argument
@click.option("--to", required=True, type=click.Choice(["stan", "jags"], case_sensitive=False), help="The target.")
@click.option("--out", metavar="DIRECTORY", help="Write the program, its data and its inits there.")
@click.option("--overwrite", is_flag=True, help="Replace the files of an earlier export.")
@json_option
@family_option
@with_option
@reading_options
def export(model: str, data: Tables, out: str | None, overwrite: bool, as_json: bool, **options: Any) -> str:
    """Write MODEL and its data for Stan or JAGS. Without --out, print the program.

    \b
    priorly export --to jags "m ~ Normal(0, 10); x ~ Normal(m, 2); x = [3, 5]"
    """
    result = library.export(model, data, **options)
    files = [] if out is None else list(map(str, result.write(out, overwrite=overwrite)))
    if as_json:
        return to_json({**result.to_dict(), "files": files})
    return "\n".join(f"Wrote {printable(path)}" for path in files) or result.summary()
