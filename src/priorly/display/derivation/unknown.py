"""The posterior or full conditional of one unknown: from Bayes' rule to its law, its constant and its mean."""

from priorly.algebra.expression import ONE, ZERO, Expr, Number, Symbol, add, head, product, substitute
from priorly.algebra.letters import computed, simplified, symbols_within, with_numerals
from priorly.algebra.printing import Aggregate, Numeral
from priorly.algebra.products import exponentiate
from priorly.analyses.derive.lines import LONGEST, Letter
from priorly.analyses.derive.working import Working, expressions_of, shares
from priorly.display.derivation.formulas import (
    MOST_SHOWN,
    between,
    conditioned,
    labelled,
    lettered,
    readable,
    show_law,
    spell_law,
    with_arguments,
    worked,
)
from priorly.display.derivation.statements import density_of, is_short
from priorly.display.typesetting.page import Page
from priorly.tables.symbols import Level


class Section:
    """One unknown."""

    def __init__(self, page: Page, working: Working, conditional: bool) -> None:
        self.page, self.working, self.conditional = page, working, conditional
        targets = working.prior.factor.targets
        self.t = targets[0] if len(targets) == 1 else working.subject
        self.condition, self.name = "rest" if conditional else "data", page.plain(self.t)
        self.density = page.function(page.density, [conditioned(page, self.t, self.condition)])
        self.title = "full conditional" if conditional else "posterior"
        self.rule = f"By Bayes' rule the {self.title} is proportional to the likelihood times the unnormalised prior"

    def write(self) -> None:
        page, working = self.page, self.working
        page.heading(f"The {self.title} of {self.name}")
        if working.too_long:
            page.say("Its formulas are too long to write out.")
            return
        if isinstance(index := working.prior.group, Level):
            page.say(
                f"Each group is updated by its own rows. The numbers are for {index.name} = {index.plate.levels[0]}."
            )
        elif index is not None and any(line.many for line in working.children):
            page.say("Each group is updated by its own rows, over which the counts and sums below run.")
        self._statistics()
        if working.products:
            self._bayes_rule()
        if working.log_weights:
            self._weights()
        if working.log_kernel is not None and (log := computed(working.log_kernel)).size <= 2 * LONGEST:
            page.say(f"{self.rule}:")
            page.show(self.density, "∝", page(exponentiate(labelled(log))))
            if limits := [own for own in working.limits if own.size <= LONGEST][:MOST_SHOWN]:
                page.say("It is zero unless")
                page.show(*between(",", (page(labelled(with_numerals(own))) for own in limits)))
        if working.law:
            self._conclusion()
        else:
            step = " A Gibbs sampler needs a Metropolis step for it." * self.conditional
            page.say(
                f"This has no name: {working.obstacle.replace('inf has', '∞ has').replace('-inf to', '-∞ to')}.{step}"
            )

    def _statistics(self) -> None:
        working, page = self.working, self.page
        parts = [*expressions_of(working.law), *working.log_weights]
        found = {s: s.value for part in parts for s in part.symbols if isinstance(s, Aggregate) and s.value}
        shown = [(s, value) for s, value in found.items() if s.body.size <= LONGEST][:MOST_SHOWN]
        if shown:
            summed = any(s.function for s in found)
            page.say("The data enter through these sufficient statistics:" if summed else "The data are")
            pairs = [(",", page(labelled(s)), "=", page(value)) for s, value in shown]
            page.show(*[part for pair in pairs for part in pair][1:])

    def _kernel(self, kernel: Expr) -> str:
        kernel = computed(kernel)
        return self.page.factor(labelled(kernel)) if kernel.size <= 2 * LONGEST else self.page.word("...")

    def _bayes_rule(self) -> None:
        page, working = self.page, self.working
        for line, kernel in working.likelihoods[:MOST_SHOWN]:
            page.say(f"As a function of {self.name}, the likelihood from {line.factor.name} is")
            full = page.word("likelihood")
            if is_short(line):
                density = product(*density_of(line))
                full = page.over_rows("∏", density) if line.many else page(density)
            page.show(full, "∝", self._kernel(kernel))
        likelihood = self._kernel(product(*(kernel for _, kernel in working.likelihoods)))
        if len(working.likelihoods) > MOST_SHOWN:
            likelihood = page.word("likelihood")
        each = ", in each component that is no point mass" * (len(working.law) > 1)
        page.say(f"{self.rule}{each}:")
        for prior, posterior in working.products[:MOST_SHOWN]:
            sign = "∝" if any(own.name == "Normal" for own in working.law) else "="
            page.show(self.density, "∝", likelihood, "×", self._kernel(prior), sign, self._kernel(posterior))

    def _weights(self) -> None:
        page, working = self.page, self.working
        if working.values:
            page.say("By Bayes' theorem each value has its prior times its likelihood, over the sum of all those:")
            events = [f"{page(self.t)} {page.relation('=')} {page(value)}" for value in working.values]
            subjects = [page.function("P", [page.given(event, self.condition)]) for event in events]
        else:
            page.say("Each weight is multiplied by the component's average of the likelihood's kernel, and normalised:")
            subjects = [page.word(f"w[{k}]") for k in range(1, len(working.law) + 1)]
        for subject, log, share in zip(subjects, working.log_weights, shares(working.log_weights), strict=True):
            log = readable(substitute(log, _count_or_numeral))
            weight = page(exponentiate(labelled(log))) if log.size <= LONGEST else page.word("...")
            page.show(subject, "∝", weight, *(() if share.symbols else ("→", page(share))))

    def _conclusion(self) -> None:
        page, working = self.page, self.working
        law, first = lettered(working.law), working.law[0]
        subject = conditioned(page, working.subject, self.condition)
        if working.values and any(computed(log).symbols for log in working.log_weights):
            page.say("Its probabilities are those weights divided by their sum.")
            return
        cut = ", cut to the range that the prior and the data allow" * first.is_cut
        if working.values or len(law) > 1:
            page.say("So")
        elif first.name == "Normal":
            adding = "The precisions add, and the mean is the average of the means, weighted by their precisions"
            page.say(f"Completing the square gives the kernel of a Normal{cut}. {adding}:")
        elif working.products or working.log_kernel:
            change = f"With the Jacobian of the change to {page.plain(working.subject)}, this"
            opening = change if head(working.subject) in ("^", "square", "sqrt") else "This"
            of = f" for {page.plain(working.subject)}" * (working.subject != self.t and opening == "This")
            page.say(f"{opening} is the kernel of {'an' if first.name[0] == 'I' else 'a'} {first.name}{of}{cut}:")
        elif first.name == "MultivariateNormal":
            page.say("The precision matrices add, and the mean is the average of the means, weighted by them:")
        else:
            scale = "scale" if first.name == "InverseWishart" else "inverse of the scale"
            page.say(f"Each row adds 1 to the degrees of freedom, and the products of its residuals to the {scale}:")
        if working.in_matrices:
            page.show(subject, "~", spell_law(page, [working.in_matrices], lambda expr: expr))
            return
        show_law(page, subject, law)
        if not working.prior.factor.law.proper and first.name != "Normal" and self._has_letters():
            page.say("The prior may be improper, so this holds only where the arguments are positive.")
        if not self.conditional:
            self._constant_and_mean()

    def _has_letters(self) -> bool:
        symbols = (symbol for part in expressions_of(self.working.law) for symbol in symbols_within(computed(part)))
        return any(line.rows is None for line in self.working.children) or any(isinstance(s, Letter) for s in symbols)

    def _constant_and_mean(self) -> None:
        page, working = self.page, self.working
        if working.integral is not None and (log := computed(working.integral)).size <= LONGEST:
            page.say("Its normalising constant is therefore known:")
            integral = f"{page.relation('∫')} {self._kernel(working.products[0][1])}{page.times}d{page(self.t)}"
            number = ["=", page.exponential(log.value)] if isinstance(log, Number) else []
            page.show(integral, "=", page(exponentiate(labelled(with_arguments(working.integral)))), *number)
        if working.law[0].name == "Dirichlet":
            parts = [computed(part) for part in expressions_of(working.law)]
            if (total := simplified(add(*parts))).size <= LONGEST:
                page.say("The mean of a part, which is the chance that a further trial falls in it, is its share:")
                for target, part in list(zip(working.prior.factor.targets, parts, strict=True))[:MOST_SHOWN]:
                    page.show(page.function("E", [conditioned(page, target)]), "=", page(labelled(part / total)))
        if working.average:
            (weight, prior, estimate), w = working.average, Symbol("w")
            page.say("The posterior mean is a weighted average of the prior's mean and the data's own estimate:")
            mean, value = w * prior + (1 - w) * estimate, computed(weight * prior + (1 - weight) * estimate)
            numbers = [Numeral(own.value) for own in map(computed, working.average) if isinstance(own, Number)]
            steps = [page(labelled(mean if mean.size <= LONGEST else computed(mean)))]
            if len(numbers) == 3 and isinstance(value, Number):
                rest = Numeral(1 - numbers[0].value)
                steps += ["=", page(numbers[0] * numbers[1] + rest * numbers[2]), "=", page(value)]
            page.show(page.function("E", [conditioned(page, working.subject)]), "=", *steps)
            page.show(page(w), "=", *worked(page, weight))


def _count_or_numeral(node: Expr) -> Expr | None:
    """A power of 0 or 1 is worked out, and other values stay in view."""
    if not isinstance(node, Aggregate):
        return None
    return node.value if node.value in (ZERO, ONE) else with_numerals(node)
