"""`Fit`: the posterior of a model, and all that can be done with it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from priorly.api.answering import Answering
from priorly.api.frames import Draws, frame_of
from priorly.api.result import Text, several, whole_number
from priorly.binding.scope import Scope
from priorly.display.fit import by_name, fit_record, fit_text, fitted
from priorly.errors import QuestionError
from priorly.inference.points import Scale
from priorly.model.graph import Model
from priorly.numerics.arrays import Floats
from priorly.posterior.answer import Answer
from priorly.posterior.bayes_box import BayesBox, bayes_boxes
from priorly.posterior.marginal import Block, Estimate, Marginal, Marginals, NoSuchName, check_level
from priorly.posterior.posterior import solve
from priorly.progress import stage
from priorly.study import BugsStudy, Study
from priorly.tables.reading import Reading
from priorly.wording import listing, nearest

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from numpy.typing import ArrayLike

    from priorly.analyses.curves.source import Source
    from priorly.analyses.review import Findings
    from priorly.api.predictions import Predictions
    from priorly.api.review import Review
    from priorly.display.plots.picture import Picture
    from priorly.display.report.findings import Subject
    from priorly.posterior.joint_density import JointDensity


class Fit(Answering):
    """A posterior. `fit["rate"]` and `fit["p[A]"]` are marginals; `fit["p"]` holds those of all groups or parts."""

    def __init__(
        self,
        source: Study | BugsStudy | tuple[Model, Scope],
        prior: bool = False,
        method: str | None = None,
        seed: int = 0,
        scale: Scale | None = None,
        monitor: Sequence[str] = (),
    ) -> None:
        model, self.scope = source if isinstance(source, tuple) else source.bound()
        model, self._monitor = model.reporting(monitor), monitor
        self.posterior = solve(model, prior=prior, method=method, seed=whole_number(seed, "The seed"), scale=scale)
        self._scale = scale
        self._study, self._method = None if isinstance(source, tuple) else source, method
        self._quantities = by_name(self.posterior)
        self._blocks: dict[str, list[Block]] = {}
        self._findings: dict[tuple[str, ...], Findings] = {}
        super().__init__(list(self._quantities))

    @property
    def method(self) -> str:
        """The least exact method that the posterior needed."""
        return self.posterior.method

    @property
    def log_evidence(self) -> Estimate | None:
        """None under an improper or a fitted prior."""
        return self.posterior.log_evidence

    @property
    def diagnostics(self) -> dict[str, float]:
        """What vouches for a sampler: the draws, their ESS, Pareto k or R-hat, and so on. Empty if none ran."""
        return self.posterior.diagnostics

    @property
    def estimates(self) -> dict[str, float]:
        """The values fitted to the names that are `Estimated()`."""
        return {name: value for name, (value, _) in fitted(self.posterior).items()}

    def log_density(self, values: Mapping[str, ArrayLike] | ArrayLike | None = None, /, **named: ArrayLike) -> Any:
        """The log of prior × likelihood at these values of all the unknowns; minus infinity outside their support.

        They are given by name, or as one flat list in the order of `names`. Arrays of points give an array.

        >>> from priorly import fit
        >>> round(fit("p ~ Beta(1, 1); x ~ Binomial(2, p); x = 1").log_density(p=0.5), 4)
        -0.6931
        """
        return self._joint_density(named if values is None else values)

    @cached_property
    def _joint_density(self) -> JointDensity:
        from priorly.posterior.joint_density import JointDensity

        return JointDensity(self.posterior, self.scope.simplices)

    def _blocks_of(self, *names: str) -> list[Block]:
        for name in (name for name in names if name not in self._blocks):
            self._blocks[name] = [block for own in self._quantities[name] for block in self.posterior.blocks(own)]
        return [block for name in names for block in self._blocks[name]]

    def __getitem__(self, name: str) -> Any:
        """A `Marginal`; or `Marginals`, for a name with groups or parts."""
        base, _, label = (name := str(name)).partition("[")
        if name in self.names:
            quantity = self._quantities[name][0]
            single = quantity.level is None and not quantity.part
            blocks = self._blocks_of(name)
            return Marginal(blocks[0]) if single else Marginals(name, blocks, self.scope.data.case)
        if base in self.names and label.endswith("]") and isinstance(parts := self[base], Marginals):
            return parts[label[:-1] if label[:-1] in parts else label[:-1].strip('"')]
        if parts_declared := [other for other in self.names if other.startswith(f"{name}[")]:
            return Marginals(name, self._blocks_of(*parts_declared), self.scope.data.case)
        raise NoSuchName(f"The model has no {name}.{nearest(name, self.names)} It has {listing(self.names)}.")

    @cached_property
    def _boxes(self) -> list[BayesBox]:
        return bayes_boxes(self.posterior)

    def _answer(self, question: str) -> Answer:
        from priorly.posterior.asking import ask

        return ask(question, self.posterior, self.scope)

    def _text(self, answers: Sequence[Answer], level: float) -> str:
        return fit_text(self.posterior, self._boxes, answers, level)

    def _record(self, answers: Sequence[Answer], level: float) -> dict[str, Any]:
        return fit_record(self.posterior, self._blocks_of(*self.names), self._boxes, answers, level)

    def update(
        self,
        data: object,
        *,
        again: bool = False,
        decimal: str | None = None,
        sheet: str | int | None = None,
        weights: str | None = None,
        case: str | None = None,
        totals: str | None = None,
    ) -> Fit:
        """A new fit, of these rows together with all so far. A file that was fed before is refused, unless `again`.

        >>> from priorly import fit
        >>> fit("p ~ Beta(1, 1); x ~ Bernoulli(p)", {"x": [1, 1, 0]}).update({"x": [1]})["p"]
        <p: Beta(a=4, b=2)>
        """
        study = self.study.updated(data, Reading(decimal, sheet, weights, case, totals), again)
        return Fit(study, False, self._method, self.posterior.seed, self._scale, self._monitor)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the model and its sufficient statistics as JSON, for `priorly.load` and `priorly update`.

        Only with `force` does it replace a fit of another model, or an updated one that this has not gone on from.
        """
        with stage("saving the fit"):
            self.study.write(path, force)

    @property
    def study(self) -> Study | BugsStudy:
        """The model and its rows, from which a fit goes on."""
        if self._study is None:
            raise QuestionError("A density that is given as a function has no rows to add to, and cannot be saved.")
        if self.posterior.is_prior and self._study.has_data:
            raise QuestionError("This answer leaves out the observations, so it cannot go on from them. Omit --prior.")
        return self._study

    def draws(self, count: int = 1000, *, seed: int | None = None) -> Draws:
        """Joint draws by name: of shape (count,), or (count, k) in the order of `self[name]`."""
        from priorly.analyses.draws import draws_of, refuse_size

        posterior, count = self.posterior, whole_number(count, "The number of draws")
        seed = posterior.seed if seed is None else whole_number(seed, "The seed")
        refuse_size(count, sum(quantity.size for quantity in posterior.quantities))
        values = posterior.draw(count, np.random.default_rng(seed))
        columns: dict[str, list[Floats]] = {}
        for quantity in posterior.quantities:
            drawn, single = draws_of(quantity, values, count), quantity.level is None and not quantity.part
            columns.setdefault(quantity.name, []).append(drawn[:, 0] if single else drawn)
        labels = {name: [label for one in own for label in one.labels()] for name, own in self._quantities.items()}
        return Draws({name: np.concatenate(parts, axis=-1) for name, parts in columns.items()}, labels)

    def to_arviz(self, log_likelihood: bool = True) -> Any:
        """Four chains of draws with labels and, with `log_likelihood`, each row's value, log-likelihood and replicates.

        It is an `xarray.DataTree`, or an `InferenceData` if the ArviZ that is installed is older than 1.0.
        """
        from priorly.analyses.arviz_groups import to_arviz

        return to_arviz(self.posterior, self.scope.data, log_likelihood)

    def write_draws(self, path: str | os.PathLike[str]) -> None:
        """Four chains of draws as a CSV file; or as CODA, if the name ends in index.txt."""
        from priorly.analyses.draws import Chains, write_draws

        write_draws(Chains(self.posterior).by_label(), path)

    def predict(
        self,
        rows: object,
        name: str | None = None,
        *,
        expected: bool = False,
        by: str | None = None,
        weights: str | None = None,
        decimal: str | None = None,
        sheet: str | int | None = None,
        totals: str | None = None,
    ) -> Predictions:
        """A new observation in each of some rows, labelled from 1; or its `expected` value, given the unknowns.

        With `by`, the mean over the rows of each label in that column, under any column of `weights`.
        """
        from priorly.api.predictions import Predictions
        from priorly.posterior.forecaster import indices_of
        from priorly.posterior.row_forecasts import RowForecasts
        from priorly.posterior.row_predictions import RowPredictions

        reading = Reading(decimal, sheet, totals=totals)
        with stage("predicting"):
            kind = RowForecasts if indices_of(self.posterior.model) else RowPredictions
            found = kind(self.posterior, self.scope, rows, reading, name, expected)
            return Predictions(self, found.averaged(by, weights))

    def to_frame(self, level: float = 0.95, library: str | None = None) -> Any:
        """A row for each number, with its summaries in numeric columns. The `library` is "pandas" or "polars"."""
        blocks = self._blocks_of(*self.names)
        labels = [label for block in blocks for label in block.labels]
        return frame_of({"name": labels, **Marginals("", blocks).columns(level)}, library)

    def explain(self, latex: bool = False) -> Text:
        """The derivation with this model's own numbers, as text or as a LaTeX fragment that needs amsmath."""
        from priorly.display.explanation import explain

        return Text(explain(self.posterior, latex))

    def check(self, asks: Sequence[str] = ()) -> Review:
        """Whether the model fits, and how much its prior matters to each parameter and to the questions."""
        from priorly.analyses.review import review
        from priorly.api.review import Review

        answers = self._ask_all(asks)
        if (questions := tuple(answer.question for answer in answers)) not in self._findings:
            with stage("checking the model"):
                self._findings[questions] = review(self.posterior, self.scope, answers)
        return Review(self._findings[questions])

    def plot(
        self,
        kind: str | None = None,
        names: str | Sequence[str] = (),
        *,
        level: float = 0.95,
        ax: Axes | Sequence[Axes] | None = None,
        path: str | os.PathLike[str] | None = None,
        asks: Sequence[str] = (),
    ) -> Figure:
        """The pictures that the model calls for, or those of one `kind` or some `names`.

        They are drawn on the axes `ax`, or else on a new figure, and written to `path` as PNG, SVG or PDF. A
        forecast reaches as far as the questions `asks` do.
        """
        from priorly.display.plots.choice import pictures
        from priorly.display.plots.sheet import figure_of

        check_level(level)
        with stage("drawing"):
            return figure_of(pictures(self._source(asks), level, kind, several(names)), ax, path)

    def report(self, path: str | os.PathLike[str], level: float = 0.95, asks: Sequence[str] = ()) -> None:
        """Write one self-contained HTML page: the result, derivation, plots, checks, and how to repeat it."""
        from priorly.display.report import write_report

        with stage("writing the report"):
            write_report(self._subject(level, asks), self._pictures(level, asks), path)

    def _repr_html_(self) -> str | None:
        from priorly.display.report import notebook_html

        return notebook_html(self._subject(0.95, ()), self._pictures())

    def _pictures(self, level: float = 0.95, asks: Sequence[str] = ()) -> Iterable[Picture]:
        from priorly.display.plots.choice import called_for

        return called_for(self._source(asks), level, equal_tailed=True)

    def _source(self, asks: Sequence[str]) -> Source:
        from priorly.analyses.curves.source import Source

        return Source(self.posterior, self.scope, [row for answer in self._ask_all(asks) for row in answer.times])

    def _subject(self, level: float, asks: Sequence[str]) -> Subject:
        from priorly.display.report.findings import Subject

        check_level(level)
        study, sds = self._study, self._scale
        scale = ",".join(f"{name}={sd}" for name, sd in sds.items()) if isinstance(sds, Mapping) else sds
        return Subject(
            self.posterior,
            self.scope,
            self._boxes,
            self._ask_all(asks),
            level,
            lambda: self.check(asks).sections if self.posterior.observations else [],
            study.text if study else None,
            bool(study and study.has_data),
            study.files if study else [],
            {
                **(study.reading._replace(tables=None)._asdict() if study else {}),
                "method": self._method,
                "scale": scale,
                "monitor": ",".join(self._monitor) or None,
            },
            study.other_files if study else {},
        )
