"""What `priorly fit` and `priorly update` are asked to do with a fit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from priorly.cli.options import ask_option, json_option, level_option, to_json, together
from priorly.progress import stage

if TYPE_CHECKING:
    from priorly.api.posterior import Fit

wanted_options = together(
    ask_option,
    level_option,
    json_option,
    click.option("--explain", is_flag=True, help="Show the derivation too."),
    click.option("--check", is_flag=True, help="Check the fit of the model, and the weight of its prior."),
    click.option("--plot", metavar="FILE", help="Draw the answer, as PNG, SVG or PDF."),
    click.option("--picture", metavar="KIND", help="Plot only these kinds of picture, with commas between."),
    click.option("--report", metavar="FILE", help="Write a report, as one HTML page."),
)


class Wanted(NamedTuple):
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
    def take(cls, options: dict[str, Any]) -> "Wanted":
        wanted = cls(**{name: options.pop(name) for name in cls._fields if name in options})
        if wanted.latex and (wanted.asks or wanted.check) and not wanted.as_json:
            raise click.UsageError("--latex prints only the derivation, so it cannot answer --ask or --check.")
        if wanted.picture and not wanted.plot:
            raise click.UsageError("--picture chooses what --plot FILE draws, so give that too.")
        for what, path in (("plot", wanted.plot), ("report", wanted.report)):
            if path is not None:
                from priorly.output import format_of

                format_of(what, path)  # A wrong name is refused before the fit, which may be long.
        return wanted

    def answer(self, result: "Fit") -> str:
        with stage("summarising the posterior"):
            text = to_json(self._record(result)) if self.as_json else self._text(result)
        if self.plot is not None:
            result.plot(self.picture, level=self.level, path=self.plot, asks=self.asks)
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
