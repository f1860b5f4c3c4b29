"""The left side of a formula, with its family: what is observed, its law, and its scale under the link."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from priorly.binding.arguments import arguments_of
from priorly.binding.formulas import families, writing
from priorly.binding.formulas.survey import Survey
from priorly.binding.formulas.variables import is_true, labelled, levels_of, text_of
from priorly.errors import DataError, ModelError
from priorly.notation.blackboard.draft import bracketed
from priorly.notation.syntax import Node, Statement
from priorly.tables.numerals import is_numeral
from priorly.tables.table import TRUTHS
from priorly.wording import listing

_ADDITIONS = {"trials": ["n"], "cens": ["x"], "se": ["x", "sigma"], "trunc": ["lb", "ub"]}
_CENSORING = {"left": -1, "none": 0, "right": 1}
_LARGEST = 1e150
"""Beyond this, a square is no double."""


class Response:
    def __init__(self, statement: Statement, family: str | None, survey: Survey) -> None:
        if len(statement.targets) > 1:
            raise ModelError("A formula has one response. Write the others as plain statements.", statement.place)
        self._survey, self._is_default, self.node = survey, family is None, statement.targets[0]
        self.name, self.link = families.find(family or "gaussian")
        self._additions = _additions(statement.given)
        self._trials = text_of(self._additions["trials"]["n"], survey) if "trials" in self._additions else ""
        self._is_a_pair = self.node.callee == "cbind" and len(self.node.children) == 3
        if self._is_a_pair:
            survey.want(self.node)
            self.node, rest = self.node.children[1:]
            self._trials = " + ".join(text_of(own, survey) for own in (self.node, rest))
            if rest.kind == "sum" and rest.words == ("-",) and rest.children[1].source == self.node.source:
                self._trials, self._is_a_pair = text_of(rest.children[0], survey), False
        if self.name == "binomial" and not self._trials:
            self.name = "bernoulli"
        self.family = families.FAMILIES[self.name]
        self._refuse_misfits(statement)
        by_labels = self.family.response in ("ordered", "nominal") and self.node.kind == "name"
        self._labelled = self.node if by_labels else labelled(self.node, survey)
        if self._labelled and not by_labels and survey.categories(survey.column(self._labelled)) is TRUTHS:
            self._labelled = None
        if self._labelled and self.family.response not in ("binary", "ordered", "nominal"):
            raise ModelError(
                f"{self._labelled.word} holds labels, so it needs a family for them: --family bernoulli for two, "
                "cumulative for ordered ones, or categorical (`family=` in Python).",
                self.node.place,
            )
        survey.want(self._labelled or self.node, bool(self._labelled))
        self.text = text_of(self._labelled or self.node, survey)
        self.numbers = [self.text] * (not self._labelled) + [self._trials] * bool(self._trials)
        self.labels = [survey.column(self._labelled)] if self._labelled else []
        """Like `numbers`, what a row must have."""
        for kind, given in self._additions.items():
            for node in (node for keyword, node in given.items() if keyword != "sigma"):
                survey.want(node, as_labels := kind == "cens" and bool(labelled(node, survey)))
                (self.labels if as_labels else self.numbers).append(survey.column(node) if as_labels else node.source)

    def _refuse_misfits(self, statement: Statement) -> None:
        kind = self.family.response
        if bool(self._trials) != (kind == "trials"):
            advice = "Give --family binomial" if self._trials else "Write y | trials(n) ~"
            raise ModelError(f"Only a binomial response has trials, and it needs them. {advice}.", statement.place)
        if ("se" in self._additions and kind != "real") or (
            {"cens", "trunc"} & self._additions.keys() and kind in ("binary", "ordered", "nominal")
        ):
            raise ModelError(f"The family {self.name} takes no {listing([*self._additions])}.", statement.place)

    def measure(self, offset: str) -> None:
        """Finds its levels, or its centre and a usual change, on the scale of the link."""
        survey, kind = self._survey, self.family.response
        self.levels = levels_of(self.node, survey) if self._labelled else []
        self.centre, self.scale, self._sizes = 0.0, 1.0, {}
        if kind in ("ordered", "nominal"):
            self._check_levels()
            return
        if self._labelled:
            if len(self.levels) != 2:
                raise DataError(f"A bernoulli response has two labels, but {self.text} has {listing(self.levels)}.")
            self.text = f"{self.text} == {writing.label(self.levels[1])}"
        least, most = survey.range(self.text)
        if self._is_default and (least, most) == (0, 1) and not survey.range(f"({self.text}) * (1 - ({self.text}))")[1]:
            raise ModelError(
                f"{self.text} is 0 or 1 in every row. Give --family bernoulli, or --family gaussian if that is meant "
                "(`family=` in Python).",
                self.node.place,
            )
        if kind == "binary" and not 0 <= least <= most <= 1:
            raise DataError(
                f"{self.text} is not 0 or 1 in every row. For two other codes, write factor({self.text}) ~; and for "
                f"counts, {self.text} | trials(n) ~ with --family binomial.",
                self.node.place,
            )
        shifted = f"log({self.text})" if self.name == "lognormal" and least > 0 else f"({self.text})"
        plain = self.link == "identity" and offset
        mean, sd = survey.mean_and_sd(f"{shifted} - ({offset})" if plain else shifted)
        if "se" in self._additions:
            sd = math.hypot(sd, survey.mean_and_sd(self._additions["se"]["x"].source)[0])
        if kind in ("real", "positive", "shares") and not sd > 0:
            raise DataError(f"{self.text} is the same in every row that is used, so nothing gives its priors a scale.")
        if not abs(mean) + sd < _LARGEST:
            raise DataError(f"{self.text}, less any offset, is over {_LARGEST:g} in size. Take a larger unit.")
        spread = mean * (1 - mean) if kind == "shares" else mean**2
        self._sizes = {"sd": writing.number(sd), "log_shape": f"{math.log(max(spread / (sd or 1) ** 2, 1e-3)):.3g}"}
        if kind in ("binary", "trials", "counts"):
            trials = survey.mean_and_sd(self._trials)[0] if self._trials else 1
            mean = (mean * survey.count + 0.5) / (trials * survey.count + 1)
        try:
            self.centre = families.LINKS[self.link].function(mean)
        except (ValueError, ZeroDivisionError):
            self.centre = math.nan
        if not math.isfinite(self.centre):
            raise DataError(
                f"The mean of {self.text} is {mean:.6g}, which {self.name} with the {self.link} link cannot have."
            )
        if offset and not plain:
            self.centre -= survey.mean_and_sd(offset)[0]
        self.scale = {"identity": sd or 1, "inverse": abs(self.centre), "sqrt": self.centre}.get(self.link, 1)

    def _check_levels(self) -> None:
        if len(self.levels) < 3:
            raise DataError(f"{self.text} has only {listing(self.levels)}. For two labels, give --family bernoulli.")
        stated = len(self.node.children) > 2 or ((own := self._survey.categories(self.labels[0])) and own.is_ranked)
        if self.name == "cumulative" and not stated and not all(is_numeral(level, ".") for level in self.levels):
            raise ModelError(
                f"Nothing says in which order the labels of {self.text} stand. List them from the lowest, as in "
                f"ordered({self.text}, levels=[{', '.join(map(writing.label, self.levels[:8]))}]) ~.",
                self.node.place,
            )

    def parameters(self) -> dict[str, str]:
        """The default priors of those beside the mean."""
        known = self._additions.get("se", {})
        if known and not is_true(known.get("sigma")):
            return {name: prior for name, prior in self.family.priors.items() if name != "sigma"}
        return {name: prior.format(**self._sizes) for name, prior in self.family.priors.items()}

    def statement(self, predictors: Sequence[str], cutpoints: str, rename: Callable[[str], str]) -> str:
        numeric = all(is_numeral(level, ".") for level in self.levels)
        labels = f"labels=[{', '.join(self.levels if numeric else map(writing.label, self.levels))}]"
        if self.name == "cumulative":
            law = "OrderedLogistic" if self.link == "logit" else "OrderedProbit"
            return f"{self.text} ~ {law}({predictors[0]}, {cutpoints}, {labels})"
        if self.name == "categorical":
            return f"{self.text} ~ Categorical(softmax([0, {', '.join(predictors)}]), {labels})"
        mean = families.LINKS[self.link].inverse.format(predictors[0])
        names = {name: rename(name) for name in self.parameters()}
        if known := self._additions.get("se"):
            se = text_of(known["x"], self._survey)
            names["sigma"] = f"sqrt({se}^2 + {names['sigma']}^2)" if "sigma" in names else se
        mu = mean if self.link in ("log", "logit", "probit") else bracketed(mean)
        law = self.family.law.format(mean=mean, mu=mu, trials=self._trials, **names)
        if bounds := self._additions.get("trunc"):
            ends = (f"{'lower' if keyword == 'lb' else 'upper'}={node.source}" for keyword, node in bounds.items())
            law = f"Truncated({law}, {', '.join(ends)})"
        if "cens" in self._additions and (tests := self._censoring(self._additions["cens"]["x"])):
            law = f"Censored({law}, {tests})"
        # As an expression, the successes may also be part of their own number of trials.
        return f"{'1 * ' * self._is_a_pair}{self.text} ~ {law}"

    def _censoring(self, node: Node) -> str:
        """As in brms, 1 or right marks a row that is censored on the right, and -1 or left one on the left."""
        survey, text = self._survey, text_of(node, self._survey)
        if labelled(node, survey):
            levels = survey.levels(survey.column(node))
            codes: dict[str, float | None] = {
                writing.label(own): {**_CENSORING, "true": 1, "false": 0, "1": 1, "0": 0}.get(own.lower())
                for own in levels
            }
        else:
            codes = {f"{value:g}": value for value in survey.distinct(text)}
        if others := [own for own, code in codes.items() if code not in _CENSORING.values()]:
            raise DataError(
                f"cens takes 1 or right for a row that is censored on the right, -1 or left, and 0 or none, but {text} "
                f"holds {listing(others)}. For intervals, write a plain model with Censored(D, upper=).",
                node.place,
            )
        if not labelled(node, survey):
            return f"right={text} == 1" + f", left={text} == -1" * (-1 in codes.values())
        return ", ".join(f"{'right' if code == 1 else 'left'}={text} == {own}" for own, code in codes.items() if code)


def _additions(given: Sequence[Node]) -> dict[str, dict[str, Node]]:
    """What stands after the bar, with its arguments by name."""
    found: dict[str, dict[str, Node]] = {}
    for node in (own for part in given for own in (part.children if part.kind == "sum" else [part])):
        if node.callee not in _ADDITIONS or node.callee in found or not node.operands:
            advice = " For rows that occur several times, give --weights." * (node.callee == "weights")
            raise ModelError(
                "After the response of a formula can stand | and, joined by +, one each of trials(n), cens(censored), "
                f"se(se, sigma=TRUE) and trunc(lb=, ub=).{advice}",
                node.place,
            )
        keywords = _ADDITIONS[node.callee]
        found[node.callee] = arguments_of(node, keywords, needed=keywords[: node.callee != "trunc"])
    return found
