"""The working of each kind of step that integrates unknowns out."""

import numpy as np

from priorly.algebra.expression import ONE, Call, Expr, Symbol, add, call
from priorly.algebra.operations import Operation
from priorly.algebra.printing import Numeral
from priorly.algebra.products import exponentiate, tidy
from priorly.display.derivation.densities import LONGEST
from priorly.display.derivation.kernels import derive_update
from priorly.display.typesetting.page import Page
from priorly.elimination.conjugate.dirichlet import DirichletUpdate
from priorly.elimination.conjugate.kernel import LOG
from priorly.elimination.conjugate.recognition import GammaPower
from priorly.elimination.conjugate.update import Update
from priorly.elimination.conjugate.wishart import WishartUpdate
from priorly.elimination.discrete.finite import FiniteSum
from priorly.elimination.gaussian.block import GaussianBlock
from priorly.elimination.gaussian.squares import Square
from priorly.elimination.step import Step
from priorly.model.cells import Values
from priorly.model.graph import data_in, is_known
from priorly.model.sums import split_data, total_of
from priorly.wording import listing

_MOST_SHOWN = 8


def derive(step: Step, page: Page, values: Values) -> None:
    match step:
        case Update():
            derive_update(page, step, values, {})
        case GaussianBlock():
            _gaussian(step, page, values)
        case DirichletUpdate():
            _dirichlet(step, page, values)
        case WishartUpdate():
            _wishart(step, page, values)
        case FiniteSum(name=name, values=own):
            page.say(f"In each group, prior times likelihood is summed over the {len(own)} values of {name}.")
        case _:
            raise TypeError(type(step))


def _gaussian(step: GaussianBlock, page: Page, values: Values) -> None:
    names = listing(list(step.linear), 6)
    page.say(f"The log density holds {names} only in these squares of linear forms, each times -1/2:")
    for square in step.squares[:_MOST_SHOWN]:
        residual = add(square.intercept, *(slope * unknown for unknown, slope in square.slopes.items()))
        if residual.size + square.precision.size <= LONGEST:
            term = tidy(residual**2 * square.precision)
            page.show(page.sum("Σ", term) if square.factor.rows.count > 1 else page(term))
        else:
            page.say(f"One for {square.factor.name}, which is too long to write out.")
    for square in [square for square in step.squares if square.factor.observed][:_MOST_SHOWN]:
        _cross_products(page, step, square)
    solution, kernel = step.solve_given(values)
    unit = f" At {step.scale.name} = 1:" if step.scale else ""
    law = f"a joint Normal of {step.count:,} numbers" if step.count > 1 else "a Normal"
    page.say(f"Completing the square gives {law}, with mean M and precision Q, and leaves a sum of squares S.{unit}")
    if not step.design.nestings and step.count <= 5:
        root, right = solution.heads[0][0, :, :-1, 0], solution.heads[0][0, :, -1, 0]
        page.show(page.word("M"), "=", page.matrix([np.linalg.solve(root, right).tolist()]))
        page.show(page.word("Q"), "=", page.matrix((root.T @ root).tolist()))
    apart = solution.residuals.shape[1] > 1
    page.show(page.word("S"), "=", page.number(float(solution.residuals[0, 0])))
    page.say(f"{'That is for the first group. ' * apart}The Normal's normalising constant gives the integral:")
    half = Numeral(step.count // solution.residuals.shape[1]) / 2
    root_of_determinant = call("sqrt", Call(Operation("det", np.linalg.det), (Symbol("Q"),)))
    page.show(page((2 * Symbol("π")) ** half * exponentiate(-Symbol("S") / 2) / root_of_determinant))
    for label, share in list(step.shrinkage(values).items())[:1] if step.count == 1 else ():
        page.say(f"In the posterior mean of {label}, the prior's mean has {100 * share[0]:.3g}% of the weight.")
    if step.scale:
        scale = step.scale
        page.heading(f"Integrating out {scale.name}")
        page.say(f"Q and S are proportional to {scale.name} to the power {step.power}.")
        derive_update(page, scale, values, kernel)
        outcome, *others = scale.outcomes(values, kernel)
        shape, averaged = scale.components[0].shape, "a mixture of Normals"
        if not others and isinstance(shape, GammaPower) and not np.any(shape.is_cut()):
            averaged = f"a Student t with {2 * np.ravel(outcome.coefficients[LOG])[0] / shape.k:g} degrees of freedom"
        page.say(f"Averaged over {scale.name}, the law of {names} is {averaged}{' in the first group' * apart}.")


def _cross_products(page: Page, step: GaussianBlock, square: Square) -> None:
    rows, name = square.factor.rows, square.factor.name
    terms = [split_data(e, rows, step.parameters) for e in (square.intercept, *square.slopes.values())]
    columns = list(dict.fromkeys(_unsigned(c) for found in terms for c in found.values() if c.symbols))
    weighted, grouped = bool(data_in([square.precision])), any(unknown.index for unknown in square.slopes)
    shown = 0 < len(columns) <= 5 and not weighted and not grouped and all(map(is_known, columns))
    page.say(
        f"The rows of {name} enter through their count, their {'weighted ' * weighted}means and their centred "
        f"cross-products C{' within groups' * bool(step.design.nestings)}, which are sufficient{':' if shown else '.'}"
    )
    if shown:
        count, mean, root = rows.moments([], ONE, columns)
        means = page.function("mean", [page(tidy(column)) for column in columns])
        page.show(page.word("n"), "=", page.number(count[0]), ",", means, "=", page.matrix(mean.tolist()))
        page.show(page.word("C"), "=", page.matrix((root[0].T @ root[0]).tolist()))


def _unsigned(column: Expr) -> Expr:
    return min(column, -column, key=lambda expr: expr.size)


def _dirichlet(step: DirichletUpdate, page: Page, values: Values) -> None:
    before = [float(a(values)[0, 0]) for a in step.concentrations]
    counts = [float(total_of(own, values)[0, 0]) for own in step.counts]
    after = [a + count for a, count in zip(before, counts, strict=True)]

    def kernel(powers: list[float]) -> str:
        factors = [page(Symbol(name) ** power) for name, power in zip(step.names, powers, strict=True) if power]
        return page.times.join(factors[:_MOST_SHOWN] + ["..."] * (len(factors) > _MOST_SHOWN)) or "1"

    if step.prior.rows.count > 1:
        page.say("Each group is updated by its own rows. The first shows the working.")
    page.say("The likelihood is a product of powers of the parts, so the counts are sufficient. Times the prior, it is")
    page.show(kernel(counts), "×", kernel([a - 1 for a in before]), "=", kernel([a - 1 for a in after]))
    page.say("This is the kernel of a Dirichlet, whose normalising constant is the product of Γ(a) over Γ(Σ a), with")
    page.show(page.word("a"), "=", page.matrix([after[:10]]) + " ..." * (len(after) > 10))
    if step.prior.law.proper:
        page.say(f"In the posterior mean, the prior's mean has {100 * sum(before) / sum(after):.3g}% of the weight.")


def _wishart(step: WishartUpdate, page: Page, values: Values) -> None:
    df, before, after, centre, weight = step.posterior(values)
    page.say(
        "The matrix enters only through its determinant and a trace, so the count, mean and scatter matrix are "
        "sufficient. The covariance has an inverse-Wishart law. The rows add to its degrees of freedom, and their "
        "scatter adds to its scale:"
    )
    page.show(page.word("df"), "=", page.number(float(df[0])))
    if step.law.order <= 5:
        prior, scatter = (page.matrix(matrix[0].tolist()) for matrix in (before, after - before))
        page.show(page.word("scale"), "=", prior, "+", scatter, "=", page.matrix(after[0].tolist()))
    if step.mean:
        page.say(f"Given the covariance, the mean is Normal with that covariance over {weight:.10g}, about")
        page.show(page.matrix([centre[0, :10].tolist()]))
