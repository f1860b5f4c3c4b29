"""How the numbers were made, and how far they can be off."""

from collections.abc import Sequence

from priorly.display.digits import rounded, uncertainty
from priorly.display.fit import fitted
from priorly.display.layout import Section
from priorly.display.methods import DIAGNOSTICS, WORDINGS
from priorly.display.report.subject import Subject
from priorly.display.summaries import answer_value
from priorly.inference.points import SAMPLERS
from priorly.posterior.asking import Answer
from priorly.posterior.marginal import Marginal
from priorly.posterior.posterior import Posterior
from priorly.questions.solution import SIMULATION
from priorly.wording import listing


def method_sections(subject: Subject, marginals: Sequence[Marginal]) -> list[Section]:
    posterior = subject.posterior
    left = [name for part in posterior.parts for name in part.points.continuous]
    sentences = [f"The method is {WORDINGS[posterior.method].plainly.format(listing(left, 6))}"]
    if names := [name for name, _, _ in fitted(posterior)]:
        sentences.append(f"That holds for the values of {listing(names)} under which the data are most probable.")
    sentences += [*_accuracy(marginals), *_evidence(posterior)]
    found = posterior.diagnostics
    diagnostics = [[own.title, format(found[name], own.digits)] for name, own in DIAGNOSTICS.items() if name in found]
    sections = [Section("", sentences, [["The sampler", "value"], *diagnostics] if diagnostics else ())]
    if subject.answers:
        rows = [["Question", "value", "error", "method"], *map(_answer_row, subject.answers)]
        sections.append(Section("", [], rows))
    return sections


def _accuracy(marginals: Sequence[Marginal]) -> list[str]:
    """The largest error of a mean, apart for those that were computed and those that were simulated."""
    worst = {False: 0.0, True: 0.0}
    for marginal in (marginal for marginal in marginals if marginal.sd > 0):
        drawn = marginal.method in (*SAMPLERS, SIMULATION)
        worst[drawn] = max(worst[drawn], marginal.error / marginal.sd)
    patterns = {
        False: "The computed means in the table are off by less than {} of a standard deviation.",
        True: "The simulated means in the table have Monte Carlo errors below {} of a standard deviation, so another "
        "seed may change their last digit.",
    }
    return [patterns[drawn].format(uncertainty(error)) for drawn, error in worst.items() if error]


def _evidence(posterior: Posterior) -> list[str]:
    if not posterior.parts:
        return []
    if (evidence := posterior.log_evidence) is None:
        return [f"The evidence, by which models are compared, is undefined: {posterior.no_evidence}."]
    value = rounded(evidence, 0.1)
    return [f"The log evidence, by which models are compared, is {value} (±{uncertainty(evidence.error)})."]


def _answer_row(answer: Answer) -> list[str]:
    label = f"mean of {answer.question}" if answer.marginal else answer.question
    return [label, answer_value(answer), f"±{uncertainty(answer.error)}", answer.method]
