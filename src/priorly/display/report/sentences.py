"""Estimates and answers in words that need no statistics."""

import math
from collections.abc import Sequence

from markupsafe import Markup

from priorly.display.digits import number, percent, rounding
from priorly.display.summaries import Row, is_unsettled, rows_of
from priorly.errors import printable
from priorly.notation.syntax import Node
from priorly.posterior.answer import Answer
from priorly.posterior.bayes_box import BayesBox
from priorly.posterior.forms import FORMS
from priorly.questions.sampled import Sampled

_USEFUL = 3
_NEGLIGIBLE = 1e-7
_RELATIONS = {"<": "is below", ">": "is above", "<=": "is at most", ">=": "is at least", "==": "is", "!=": "is not"}


def sentence(pattern: str, *fillings: str) -> Markup:
    """The pattern, which is never a user's text, with each {} filled in turn. What is not markup yet is escaped."""
    return Markup(pattern).format(*(own if isinstance(own, Markup) else printable(own) for own in fillings))


def code(text: str) -> Markup:
    return sentence("<code>{}</code>", text)


def strong(text: str) -> Markup:
    return sentence("<strong>{}</strong>", text)


def listed(phrases: Sequence[Markup]) -> Markup:
    phrases = [*phrases[:6], sentence("{} more", f"{len(phrases) - 6:,}")] if len(phrases) > 7 else phrases
    return Markup(" and ").join(filter(None, [Markup(", ").join(phrases[:-1]), *phrases[-1:]]))


def figures(row: Row) -> list[str]:
    """The mean, sd, median and both ends, written out."""
    scales = [math.nan if row.rests_on_a_tail else row.scale] * 2 + [row.scale] * 3
    texts = [written(x, rounding(error, method), own) for (x, error, method), own in zip(row[1:], scales, strict=True)]
    moments = ["unsettled" if is_unsettled(own) else text for own, text in zip((row.mean, row.sd), texts, strict=False)]
    return [*moments, *texts[2:]]


def written(value: float, error: float, scale: float = math.nan) -> str:
    text = number(value, error, scale, _USEFUL)
    return {"inf": "infinite", "-inf": "minus infinity"}.get(text, text.replace("-", "−"))


def estimate(subject: Markup, row: Row, level: float) -> Markup:
    """The mean, unless it is a poor guide; then the median."""
    marginal, mean, sd, median, lower, upper = row
    mean_text, sd_text, median_text, lower_text, upper_text = figures(row)
    if math.isnan(median.value):
        why = "its prior is improper, and no data bear on it" if marginal.block.solution is None else "it is undefined"
        return sentence("{} has no estimate: {}.", subject, why)
    if lower.value == upper.value:
        return sentence("{} is {}, with a probability of at least {}.", subject, strong(median_text), percent(level))
    law = marginal.block.solved.spread.law
    lumpy = law.discrete or (not isinstance(law, Sampled) and law.atoms()[0].size > 0)
    by_mean = math.isfinite(sd.value) and abs(mean.value - median.value) < row.scale / 2
    lacking = f"standard deviation is {sd_text}" if math.isfinite(mean.value) else f"mean is {mean_text}"
    return sentence(
        "{} is about {} ({}), and lies between {} and {} with a probability of {}.{}",
        subject,
        strong(mean_text if by_mean else median_text),
        "mean" if by_mean else "median",
        strong(lower_text),
        strong(upper_text),
        "at least " * lumpy + percent(level),
        "" if math.isfinite(mean.value + sd.value) else f" Extreme values are likely enough that its {lacking}.",
    )


def likeliest(box: BayesBox) -> Markup:
    best = max(box.rows, key=lambda row: -math.inf if math.isnan(row.posterior.log) else row.posterior.log)
    before, after = (
        _chance(math.exp(log), math.exp(log) * rounding(error, box.method))
        for log, error in (best.prior, best.posterior)
    )
    pattern = "No value of {} is more probable than {}, whose probability has gone from {} to {}."
    return sentence(pattern, code(box.name), strong(best.label), before, strong(after))


def reply(answer: Answer, level: float) -> Markup:
    kind, condition = answer.asked.kind, answer.asked.condition
    phrases = [_phrase(own, kind == "P") for own in answer.asked.arguments]
    given = sentence(", given that {},", _phrase(condition, True)) if condition else ""
    if answer.marginal:
        level = answer.asked.level or level
        words = estimate(phrases[0] + given, rows_of(answer.marginal.block, level)[0], level)
        return words[0].upper() + words[1:]
    error = rounding(answer.error, answer.method)
    value = strong(_chance(answer.value, error) if kind == "P" else written(answer.value, error, answer.scale))
    remark = f" {answer.reason}" if answer.reason and kind in ("mode", "Cor") else ""
    return sentence("{}{} is {}.{}", sentence(FORMS[kind].words, *phrases), given, value, remark)


def _chance(probability: float, error: float) -> str:
    if not error and probability in (0, 1):
        return percent(probability)
    if min(probability, 1 - probability) < max(_NEGLIGIBLE, 2 * error):
        return "practically 0%" if probability < 0.5 else "practically 100%"
    decimals = max(1, 1 - math.floor(math.log10(100 * (1 - probability))))
    return f"{number(100 * probability, 100 * error, useful=_USEFUL if probability < 0.9 else 2 + decimals)}%"


def _phrase(node: Node, event: bool = False) -> Markup:
    """An event or a quantity: in words as far as they are plain, and otherwise as it was typed."""
    parts = node.children
    if event and node.kind in ("both", "either") and all(part.kind == "comparison" for part in parts):
        return Markup(" and " if node.kind == "both" else " or ").join(_phrase(part, True) for part in parts)
    if event and node.kind == "comparison" and node.words == ("<", "<"):
        return sentence("{} lies between {} and {}", *(_phrase(parts[at]) for at in (1, 0, 2)))
    if event and node.kind in ("comparison", "keyword"):
        signs = node.words if node.kind == "comparison" else ["=="]
        links = zip(parts, signs, parts[1:], strict=False)
        return Markup(" and ").join(
            sentence("{} {} {}", _phrase(a), _RELATIONS[sign], _phrase(b)) for a, sign, b in links
        )
    if event:
        return sentence("{} holds", code(node.source))
    if node.callee == "next":
        positional, keywords = node.arguments()
        if len(positional) == 1 and all(name.word != "n" for name, _ in keywords):
            where = Markup(", ").join(code(f"{name.source} = {value.source}") for name, value in keywords)
            return sentence(
                "a new value of {}" + " (with {})" * bool(where),
                code(parts[1].word if parts[1].kind == "name" else parts[1].source),
                where,
            )
    return sentence("{}", node.source) if node.kind == "number" else code(node.source)
