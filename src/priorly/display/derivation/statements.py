"""The statements of a model: the family, the range and the density of each."""

from collections.abc import Callable, Sequence

from priorly.algebra.expression import ONE, Call, Expr, Number, add, head, product, substitute
from priorly.algebra.letters import computed, simplified
from priorly.algebra.operations import Operation
from priorly.algebra.printing import Aggregate
from priorly.algebra.products import exponentiate, tidy
from priorly.analyses.derive.lines import LONGEST, Letter, Line
from priorly.display.derivation.formulas import between, labelled, readable
from priorly.display.typesetting.page import Page
from priorly.model.built_laws import Censored, Mixed
from priorly.model.graph import unknowns_in
from priorly.model.laws import Categorical, Law, PointMass
from priorly.model.linked import Linked, Series
from priorly.model.vector_laws import MatrixLaw, MultivariateNormal, VectorLaw
from priorly.wording import listing

_DELTA = Operation("δ", lambda x: (x == 0) * 1.0)


def state(page: Page, line: Line) -> None:
    """The family of a statement, its range and its density."""
    factor, short = line.factor, is_short(line)
    law = factor.law.base if isinstance(factor.law, Censored) else factor.law
    family = "a mixture" if isinstance(law, Mixed) else "its own formula" if law.name == "Density" else law.name
    opening = f"The observed {factor.name} follows" if factor.observed else f"The prior of {factor.name} is"
    count, kind = computed(line.n), "rows" if factor.observed else "groups"
    number = f"{count.value:,.0f}" if isinstance(count, Number) else page.plain(count)
    number = "n" if page.has_plain_n and isinstance(count, Aggregate) else number
    manner = "jointly over" if isinstance(law, Linked) else "independently in each of"
    copies = f", {manner} {number} {kind}" * line.many
    censored = ". Where a value is censored, a tail probability stands for its density" * (law is not factor.law)
    page.say(f"{opening} {family}, {_range(law, page.plain)}{copies}{censored}{':' if short else '.'}")
    if short:
        subject = page.word(factor.name) if isinstance(law, Categorical) else ", ".join(map(page, factor.targets))
        given = [unknown for unknown in unknowns_in(factor.law.expressions) if unknown.name not in factor.defines]
        _show_density(page, line, subject, given, "=" if law.proper else "∝")
    if isinstance(law, Series) and is_short(usual := Line.of(factor._replace(law=law.usual))):
        page.say("After its start, each step follows from those before:")
        _show_density(page, usual, page(factor.targets[0]), unknowns_in(law.usual.expressions), "=")
    if line.many and factor.observed and line.rows is None:
        others = {s: None for e in factor.law.expressions for s in e.symbols if s.known and s not in factor.targets}
        varying, fixed = ([s.name for s in others if isinstance(s, Letter) == kind] for kind in (False, True))
        if varying:
            same = f"; {listing(fixed)} {'is' if len(fixed) == 1 else 'are'} the same in all" * bool(fixed)
            page.say(f"Each row has its own {listing(varying)}{same}.")


def _show_density(page: Page, line: Line, subject: str, given: Sequence[Expr], sign: str) -> None:
    subject += f" {page.relation('|')} {', '.join(map(page, given))}" if given else ""
    page.show(page.function(page.density, [subject]), sign, *between("×", map(page, density_of(line))))


def _range(law: Law, plain: Callable[[Expr], str]) -> str:
    if isinstance(law, VectorLaw):
        return f"with {law.size} part{'s' * (law.size > 1)}"
    if isinstance(law, Categorical):
        return f"with {len(law.values)} outcomes"
    lower, upper = (plain(end) if end.size <= LONGEST else "a bound" for end in law.bounds())
    return f"on the {'integers' if law.discrete else 'numbers'} from {lower} to {upper}"


def is_short(line: Line) -> bool:
    law = line.factor.law
    if isinstance(law, MatrixLaw | MultivariateNormal | Linked) or law.estimated:
        return False
    return sum(e.size for e in law.expressions) <= LONGEST and line.factor.log_density.size <= LONGEST


def density_of(line: Line) -> list[Expr]:
    """A letter whose square is a variance is an sd, and so is positive."""

    def root(node: Expr) -> Expr | None:
        if head(node) != "sqrt":
            return None
        columns = [s for s in node.symbols if s.known and line.rows is None and line.varies(s)]
        return simplified(substitute(node, {column: Letter(column.name) for column in columns}))

    return [substitute(factor, root) for factor in _density(line.law, line.factor.targets)]


def _density(law: Law, x: tuple[Expr, ...]) -> list[Expr]:
    """As a textbook would print it: the normalising constant of a continuous law stands in front."""
    if isinstance(law, Mixed):
        parts = zip(law.weights, law.components, strict=True)
        return [add(*(tidy(weight) * product(*_density(part, x)) for weight, part in parts))]
    if isinstance(law, PointMass):
        return [Call(_DELTA, (x[0] - law.value,))]
    log = labelled(readable(law.log_density(*x)))
    terms, own = log.args if head(log) == "+" else (log,), {symbol for part in x for symbol in part.symbols}
    constant = exponentiate(add(*(term for term in terms if own.isdisjoint(term.symbols))))
    kernel = exponentiate(add(*(term for term in terms if not own.isdisjoint(term.symbols))))
    return [exponentiate(log)] if law.discrete or head(constant) != "/" or kernel == ONE else [constant, kernel]
