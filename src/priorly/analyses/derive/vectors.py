"""The posterior of a vector of probabilities, a Normal vector, or a covariance or precision matrix."""

from collections.abc import Sequence

from priorly.algebra.expression import ONE, ZERO, Expr, Number, Symbol, add, call, product
from priorly.algebra.letters import computed, simplified
from priorly.algebra.matrices import Matrix
from priorly.algebra.printing import Aggregate
from priorly.algebra.separation import CONSTANT, affine_form, monomial_of, separate
from priorly.analyses.derive.lines import Board, Line
from priorly.analyses.derive.working import Formula, TooLong, Working, formula, whole
from priorly.elimination.step import Declined
from priorly.model.graph import Unknown, names_in
from priorly.model.laws import Named
from priorly.model.vector_laws import Dirichlet, MultivariateNormal, Wishart
from priorly.model.vectors import Nested

MOST_ROWS = 3
"""Of a matrix that is inverted in letters."""


def update(board: Board, working: Working) -> None:
    """Fill in the working, or decline."""
    law = working.prior.law
    if isinstance(law, Dirichlet):
        _dirichlet(board, working, law)
    elif isinstance(law, MultivariateNormal):
        _normal(board, working)
    elif isinstance(law, Wishart):
        _wishart(working, law)
    else:
        raise Declined(f"{law.name} is not conjugate")


def _parts(working: Working, line: Line) -> list[Unknown]:
    """The unknowns as this statement indexes them."""
    names = working.prior.factor.defines
    indices = {unknown.index for unknown in line.factor.symbols if unknown.name in names}
    if len(indices) > 1:
        raise Declined(f"{line.factor.name} depends on more than one {working.prior.factor.name} in a row")
    return [Unknown(name, *indices) for name in names]


def _dirichlet(board: Board, working: Working, law: Dirichlet) -> None:
    def kernel(powers: Sequence[Expr]) -> Expr:
        return product(*(t ** simplified(power) for t, power in zip(targets, powers, strict=True)))

    targets, likelihoods = working.prior.factor.targets, []
    after = before = [working.prior.total(a) for a in law.expressions]
    for line in working.children:
        terms = separate(line.law.log_density(*line.factor.targets), parts := _parts(working, line), board.ranges)
        counts = [line.total(terms.pop(monomial_of(call("log", part)), ZERO)) for part in parts]
        if terms.keys() - {CONSTANT}:
            raise Declined(f"the density of {line.factor.name} is no product of powers of its parts")
        likelihoods.append((line, kernel(counts)))
        after = [a + count for a, count in zip(after, counts, strict=True)]
    working.likelihoods = likelihoods
    working.products = [(kernel([a - 1 for a in before]), kernel([a - 1 for a in after]))]
    working.law = [formula("Dirichlet", concentration=tuple(after))]


def _normal(board: Board, working: Working) -> None:
    """Each statement has residuals r + A t with a precision W. It adds A'WA to Q, and -A'Wr to Q times the mean."""
    size = range(len(working.prior.factor.targets))
    precision, weighted = [[ZERO for _ in size] for _ in size], [ZERO for _ in size]
    for line in [working.prior, *working.children]:
        law, parts = line.factor.law, _parts(working, line)
        if isinstance(law, MultivariateNormal):
            means, w = law.mean, law.matrix if law.is_precision else _inverse(law.matrix)
        elif isinstance(law, Named) and law.name == "Normal":
            means, w = law.expressions[:1], [[law.expressions[1] ** -2]]
        else:
            raise Declined(f"{line.factor.name} is not Normal")
        residuals = [x - mean for x, mean in zip(line.factor.targets, means, strict=True)]
        forms = [form for residual in residuals if (form := affine_form(residual, parts, board.ranges))]
        if len(forms) < len(w) or set(names_in(parts)) & set(names_in(entry for row in w for entry in row)):
            raise Declined(f"it enters {line.factor.name} other than linearly in the mean")
        for (_, left), row in zip(forms, w, strict=True):
            for (intercept, right), entry in zip(forms, row, strict=True):
                for i in size:
                    weight = left.get(parts[i], ZERO) * entry
                    weighted[i] += line.total(-weight * intercept)
                    for j in size:
                        precision[i][j] += line.total(weight * right.get(parts[j], ZERO))
    covariance = _inverse([[computed(entry) for entry in row] for row in precision])
    mean = tuple(add(*(entry * computed(h) for entry, h in zip(row, weighted, strict=True))) for row in covariance)
    working.law = [formula("MultivariateNormal", mean=mean, precision=_nested(precision))]
    working.in_matrices = _in_matrices(working) if len(working.children) == 1 else None


def _in_matrices(working: Working) -> Formula | None:
    """For one sample about the unknown, whose matrix and prior are letters."""
    prior, line = working.prior.factor, working.children[0]
    first, second = prior.law, line.factor.law
    if not isinstance(first, MultivariateNormal) or not isinstance(second, MultivariateNormal):
        return None
    centre, x = whole(first.mean), whole(line.factor.targets)
    names = [law.matrix[0][0] for law in (first, second)]
    if second.mean != prior.targets or centre is None or x is None:
        return None
    letters = [Symbol(getattr(entry, "name", "").removesuffix("[1,1]")) for entry in names]
    for law, letter in zip((first, second), letters, strict=True):
        spelt = [getattr(entry, "name", "").partition("[")[0] for row in law.matrix for entry in row]
        if not letter.name or set(spelt) != {letter.name}:
            return None
    a, b = (own if law.is_precision else own**-1 for law, own in zip((first, second), letters, strict=True))
    n, mean = (Aggregate(function, x, None) for function in ("n", "mean")) if line.many else (ONE, x)
    precision = a + n * b
    return Formula(first.name, {"mean": precision**-1 * (a * centre + n * b * mean), "precision": precision})


def _wishart(working: Working, law: Wishart) -> None:
    """Each row adds 1 to the degrees of freedom, and the products of its residuals to the scale or to its inverse."""
    df = working.prior.total(law.df)
    scale: Matrix = [[working.prior.total(entry) for entry in row] for row in law.scale]
    scale = scale if law.inverse else _inverse(scale)
    for line in working.children:
        child, own = line.factor.law, law.as_matrix(_parts(working, line))
        if not isinstance(child, MultivariateNormal) or child.is_precision == law.inverse or child.size != law.order:
            raise Declined(f"it is not the {'covariance' if law.inverse else 'precision'} of {line.factor.name}")
        ratios = [simplified(a / b) for x, y in zip(child.matrix, own, strict=True) for a, b in zip(x, y, strict=True)]
        if len(set(ratios)) > 1 or set(working.prior.factor.defines) & set(names_in([*ratios, *child.mean])):
            raise Declined(f"the matrix of {line.factor.name} is not a multiple of it")
        weight = 1 / ratios[0] if law.inverse else ratios[0]
        r = [x - mean for x, mean in zip(line.factor.targets, child.mean, strict=True)]
        df += line.n
        scale = [
            [entry + line.total(weight * r[min(i, j)] * r[max(i, j)]) for j, entry in enumerate(row)]
            for i, row in enumerate(scale)
        ]
    scale = scale if law.inverse else _inverse([[computed(entry) for entry in row] for row in scale])
    working.law = [formula(law.name, df=df, scale=_nested(scale))]


def _nested(matrix: Matrix) -> Nested:
    return tuple(map(tuple, matrix))


def _inverse(matrix: Matrix) -> Matrix:
    """Of a symmetric matrix, by cofactors."""
    if (order := len(matrix)) > MOST_ROWS:
        raise TooLong
    determinant = simplified(_determinant(matrix))
    if determinant == ZERO:
        raise Declined("a matrix is singular")
    upper = {
        (i, j): simplified(Number((-1) ** (i + j)) * _determinant(_minor(matrix, i, j)) / determinant)
        for j in range(order)
        for i in range(j + 1)
    }
    return [[upper[min(i, j), max(i, j)] for j in range(order)] for i in range(order)]


def _minor(matrix: Matrix, i: int, j: int) -> Matrix:
    return [[*row[:j], *row[j + 1 :]] for k, row in enumerate(matrix) if k != i]


def _determinant(matrix: Matrix) -> Expr:
    if not matrix:
        return ONE
    return add(*((-1) ** j * entry * _determinant(_minor(matrix, 0, j)) for j, entry in enumerate(matrix[0])))
