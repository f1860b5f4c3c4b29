"""From the arguments of a distribution that takes vectors or matrices to its law."""

from collections.abc import Mapping

from priorly.algebra import matrices
from priorly.algebra.expression import ONE, ZERO, Expr, Number, call
from priorly.algebra.matrices import Matrix
from priorly.algebra.separation import alike
from priorly.binding.requirements import Requirements
from priorly.binding.scope import Scope
from priorly.binding.spelling.ordered import read_cutpoints
from priorly.distributions.domain import COUNT, NON_NEGATIVE, POSITIVE, REAL, Domain
from priorly.errors import ModelError
from priorly.model.correlations import LKJ, MAX_CORRELATED, CorrelatedNormal
from priorly.model.graph import is_known
from priorly.model.laws import Categorical, Condition, Law
from priorly.model.ordered import LINKS, Ordinal
from priorly.model.vector_laws import Dirichlet, Multinomial, MultivariateNormal, Wishart
from priorly.model.vectors import MAX_VECTOR, flatten
from priorly.notation.syntax import Node

MAX_ORDER = 200
MAX_DF = 1e12
_CORRELATION = Domain(-1.0, 1.0, False, False, False, "between -1 and 1")


def read_vector_law(name: str, given: Mapping[str, Node], node: Node, scope: Scope, required: Requirements) -> Law:
    if name == "Dirichlet":
        concentrations = _vector(given["concentration"], scope)
        for value in concentrations:
            required.within(value, NON_NEGATIVE if value == ZERO else POSITIVE, "a concentration of Dirichlet", node)
        return Dirichlet(concentrations)
    if name in ("Categorical", "Multinomial"):
        p = _vector(given["p"], scope)
        for value in p:
            required.share(value, f"a probability of {name}", given["p"])
        required.sum_to_one(p, f"probabilities of {name}", given["p"])
        if name == "Multinomial":
            required.within(n := scope.scalar(given["n"]), COUNT, "the n of Multinomial", given["n"])
            return Multinomial(n, p)
        return Categorical(p, *_labels(given, len(p), scope))
    if name in LINKS:
        cutpoints = read_cutpoints(given["cutpoints"], name, scope, required)
        required.within(eta := scope.scalar(given["eta"]), REAL, f"the eta of {name}", given["eta"])
        return Ordinal(name, eta, cutpoints, *_labels(given, len(cutpoints) + 1, scope))
    if name == "MultivariateNormal":
        return _normal(given, node, scope, required)
    if name == "LKJ":
        if (order := scope.constant(given["order"])) not in range(2, MAX_CORRELATED + 1):
            raise ModelError(
                f"The order of LKJ, its number of rows, must be a whole number from 2 to {MAX_CORRELATED}, as in "
                "LKJ(2, eta=2). For a larger matrix, give cov= an InverseWishart prior.",
                given["order"].place,
            )
        required.within(eta := scope.scalar(given["eta"]), POSITIVE, "the eta of LKJ", given["eta"])
        return LKJ(int(order), eta)
    df, scale = scope.scalar(given["df"]), _matrix(given["scale"], scope, required)
    if isinstance(df, Number) and df.value > MAX_DF:
        raise ModelError(
            f"The df of {name} may be at most {MAX_DF:g}. Give a matrix this certain as numbers.", node.place
        )
    above = POSITIVE._replace(lower=len(scale) - 1, description=f"above {len(scale) - 1}")
    required.within(df, above, f"the df of {name}", given["df"])
    return Wishart(df, scale, inverse=name == "InverseWishart")


def _labels(given: Mapping[str, Node], count: int, scope: Scope) -> tuple[list[str] | None, list[Expr]]:
    """Their spellings, and their values if they are all numbers."""
    if "labels" not in given:
        return None, []
    items = given["labels"].children
    bare = [item.children[0] if item.kind == "signed" else item for item in items]
    words = [item.source if item.kind == "signed" else item.word for item in items if item.words]
    if len(set(words)) != count or len(items) != count or any(item.kind not in ("text", "number") for item in bare):
        raise ModelError(f'Give {count} different labels, as in labels=["a", "b"].', given["labels"].place)
    return words, list(map(scope.scalar, items)) if all(item.kind == "number" for item in bare) else []


def _normal(given: Mapping[str, Node], node: Node, scope: Scope, required: Requirements) -> Law:
    if list(given)[1:] not in (["cov"], ["precision"], ["sd", "cor"]):
        raise ModelError("MultivariateNormal needs one of cov= and precision=, or both sd= and cor=.", node.place)
    matrix = _matrix(spelt := list(given.values())[-1], scope, required)

    def by_row(keyword: str, domain: Domain) -> list[Expr]:
        value = scope.entries(given[keyword])
        values = [value] * len(matrix) if isinstance(value, Expr) else _vector(given[keyword], scope)
        if len(values) != len(matrix):
            raise ModelError(
                f"The {keyword} has {len(values)} parts, but the matrix has {len(matrix)} rows.", node.place
            )
        for value in values:
            required.within(value, domain, f"the {keyword} of MultivariateNormal", given[keyword])
        return values

    if "cor" not in given:
        return MultivariateNormal(by_row("mean", REAL), matrix, "precision" in given)
    for i, row in enumerate(matrix):
        if not alike(row[i], ONE):
            raise ModelError(
                f"{spelt.source} is no correlation matrix: its diagonal must be all 1. Give it an LKJ prior, or write "
                "cov= for a covariance.",
                spelt.place,
            )
        for entry in row[:i]:
            if not entry.args:
                required.within(entry, _CORRELATION, "a correlation", spelt)
    return CorrelatedNormal(by_row("mean", REAL), by_row("sd", POSITIVE), matrix)


def _vector(node: Node, scope: Scope) -> list[Expr]:
    value = scope.entries(node)
    if (
        isinstance(value, Expr)
        or not 2 <= len(value) <= MAX_VECTOR
        or not all(isinstance(entry, Expr) for entry in value)
    ):
        raise ModelError(f"{node.source} must be a vector of 2 to {MAX_VECTOR:,} parts, as in [1, 1, 1].", node.place)
    return flatten(value)


def _matrix(node: Node, scope: Scope, required: Requirements) -> Matrix:
    value = scope.vector(node)
    matrix = [] if isinstance(value, Expr) else [flatten(row) for row in value]
    if not 2 <= len(matrix) <= MAX_ORDER or any(len(row) != len(matrix) for row in matrix):
        raise ModelError(
            f"{node.source} must be a square matrix of 2 to {MAX_ORDER} rows, as in [[1, 0], [0, 1]].", node.place
        )
    if any(not alike(row[j], matrix[j][i]) for i, row in enumerate(matrix) for j in range(i)):
        raise ModelError(f"{node.source} must be symmetric: spell mirrored entries alike.", node.place)
    if all(is_known(entry) for row in matrix for entry in row):
        smallest = call("min", 1, call("exp", matrices.log_determinant(matrix) / len(matrix)))
        required.add(Condition(smallest, POSITIVE, "the matrix must be positive definite"), node)
    return matrix
