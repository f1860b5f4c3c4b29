"""Sparse least squares at many points, against dense linear algebra."""

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg

from priorly.model.cells import NUMPY
from priorly.numerics.givens import SparseRows
from priorly.numerics.least_squares import LeastSquares
from priorly.numerics.precision_root import Forms, PrecisionRoot
from priorly.numerics.sparse_grid import SparseGrid
from priorly.numerics.tape import Tape

POINTS, KINDS = 3, 4


def design(shape, rng, size, offset=0.0):
    """The blocks, and rows with a right-hand side. Each column also gets a row of its own, as a prior."""
    count = 3 * size
    first = rng.integers(size, size=count)
    if shape in ("chain", "lattice"):
        step = 1 if shape == "chain" else int(size**0.5)
        links = [np.eye(size, k=gap)[:-gap] - np.eye(size)[:-gap] for gap in {1, step}]
        blocks, grouped = [size], np.vstack([np.eye(size)[first], *links])
    else:
        other = size // 2
        second = first % other if shape == "nested" else rng.integers(other, size=count)
        slopes = [np.eye(size)[first] * rng.normal(size=(count, 1))] * (shape == "slopes")
        blocks = [size] * (1 + len(slopes)) + [other]
        grouped = np.hstack([np.eye(size)[first], *slopes, np.eye(other)[second]])
    rows = np.column_stack([grouped, np.ones(len(grouped)), offset + rng.normal(size=(len(grouped), 2))])
    priors = np.eye(rows.shape[1])[:-1]
    priors[-2:] /= 1 + 100 * offset
    return [*blocks, 1, 1], np.vstack([rows, priors])


def factored(blocks, matrix, rng, varying, only_priors_differ=False):
    """And the weighted dense rows at each point. Some entries may be multiplied by an input."""
    tape, inputs = Tape(), [np.exp(rng.normal(size=(KINDS, POINTS))), rng.normal(size=(1, POINTS))]
    variances, factor, kind = tape.input(KINDS), tape.input(1), rng.integers(KINDS, size=len(matrix))
    kind[np.count_nonzero(matrix, axis=1) > 1] *= not only_priors_differ
    row, column = np.nonzero(matrix)
    scaled = (column < blocks[0] // 2) & varying
    entries = factor[np.zeros(scaled.sum(), dtype=int)].placed(np.flatnonzero(scaled), len(row), 1.0)
    rows = SparseRows(row, column, entries.times(matrix[row, column]), variances[kind])
    problem = LeastSquares(rows, blocks, 1, [own[:, :1] for own in inputs], NUMPY)
    dense = np.repeat(matrix[None], POINTS, axis=0) / np.sqrt(inputs[0][kind].T)[:, :, None]
    dense[:, row[scaled], column[scaled]] *= inputs[1].T
    return problem.factor(inputs, True, NUMPY), dense


def assert_agrees(found, dense, rng, tolerance):
    root, width = PrecisionRoot(found), dense.shape[2] - 1
    weights = rng.normal(size=(3, width)) * (rng.random((3, width)) < 0.2)
    forms = Forms(*np.nonzero(weights), weights[weights != 0][:, None])
    variances, terms = root.variances(forms, 3), root.loadings(forms, 3)
    found_sds = root.sds
    noise, gradient = rng.normal(size=(2, width, POINTS))
    deviations, whitened = root.deviations(noise), root.whitened(gradient.copy())
    assert root.standardised(root.mean + deviations) == pytest.approx(noise, abs=1e3 * tolerance)
    for at, rows in enumerate(dense):
        upper = np.linalg.qr(rows, mode="r")
        inverse = linalg.lapack.dtrtri(upper[:-1, :-1])[0]
        sds, covariance = np.linalg.norm(inverse, axis=1), (weights @ inverse) @ (weights @ inverse).T
        assert found.log_pivots[at] == pytest.approx(np.log(np.abs(upper.diagonal()[:-1])).sum(), abs=tolerance)
        assert found.residuals[at, 0] == pytest.approx(upper[-1, -1] ** 2, rel=tolerance)
        assert root.mean[:, at] / sds == pytest.approx(inverse @ upper[:-1, -1] / sds, abs=tolerance)
        assert found_sds[:, at] == pytest.approx(sds, rel=tolerance)
        loadings = np.zeros((3, width))
        loadings[terms.form, terms.column] = terms.slope[:, at]
        scale = tolerance * covariance.max()
        assert loadings @ loadings.T == pytest.approx(covariance, abs=scale)
        assert variances[:, at] == pytest.approx(covariance.diagonal(), abs=scale)
        assert np.linalg.norm(rows[:, :-1] @ deviations[:, at]) == pytest.approx(
            np.linalg.norm(noise[:, at]), rel=tolerance
        )
        assert whitened[:, at] @ noise[:, at] == pytest.approx(gradient[:, at] @ deviations[:, at], rel=1e3 * tolerance)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.sampled_from(["nested", "crossed", "slopes", "chain", "lattice"]),
    st.integers(4, 70),
    st.booleans(),
    st.integers(0, 1000),
)
def test_any_pattern_gives_the_dense_answer(shape, size, varying, seed):
    rng = np.random.default_rng(seed)
    assert_agrees(*factored(*design(shape, rng, size), rng, varying), rng, 1e-9)


@pytest.mark.parametrize(("size", "varying", "offset"), [(260, False, 0), (260, False, 1e6), (520, True, 0)])
def test_crossed_groups_keep_their_digits_in_sparse_cross_products(size, varying, offset):
    rng = np.random.default_rng(1)
    blocks, matrix = design("crossed", rng, size, offset)
    more = matrix[rng.permutation(3 * size)]
    more[:, :size] = matrix[: 3 * size, :size]
    found, dense = factored(blocks, np.vstack([matrix, more, more[::-1]]), rng, varying, not varying)
    assert found.problem.remainder.split
    assert_agrees(found, dense, rng, 1e-7)


@pytest.mark.parametrize(("shape", "size", "reach"), [("chain", 300, 1), ("lattice", 225, 17)])
def test_neighbours_make_a_narrow_band_in_any_order(shape, size, reach):
    rng = np.random.default_rng(2)
    blocks, matrix = design(shape, rng, size)
    matrix[:, :size] = matrix[:, rng.permutation(size)]
    found, dense = factored(blocks, matrix, rng, False)
    assert len(found.problem.band.columns) == size
    assert found.problem.band.reach <= 2 * reach
    assert_agrees(found, dense, rng, 1e-9)


@pytest.mark.parametrize("stiff", ["level", "slope", "noise"])
def test_a_band_keeps_its_digits_where_some_rows_are_far_heavier(stiff):
    """A local linear trend, against 120 digits."""
    size, y = 20, np.random.default_rng(3).normal(size=20)
    level, slope = np.eye(2 * size + 1)[:-1].reshape(2, size, -1)
    parts = {
        "level": level[1:] - level[:-1] - slope[:-1],
        "slope": slope[1:] - slope[:-1],
        "noise": level + np.outer(y, np.eye(2 * size + 1)[-1]),
    }
    matrix, kinds = np.vstack(list(parts.values())), np.repeat(range(3), list(map(len, parts.values())))
    variances, tape = np.where(np.array(list(parts))[:, None] == stiff, [1e-4, 1e-12, 1e-40], 1.0), Tape()
    rows = SparseRows(*np.nonzero(matrix), tape.constants(matrix[matrix != 0]), tape.input(3)[kinds])
    found = LeastSquares(rows, [size, size], 1, [np.ones((3, 1))], NUMPY).factor([variances], True, NUMPY)
    for at, own in enumerate(variances.T):
        with mpmath.workdps(120):
            weighted = mpmath.diag([1 / mpmath.sqrt(own[kind]) for kind in kinds]) * mpmath.matrix(matrix.tolist())
            pivots = np.diag(mpmath.cholesky(weighted.T * weighted).tolist()).astype(float)
        assert found.log_pivots[at] == pytest.approx(np.log(pivots[:-1]).sum(), abs=1e-8)
        if stiff != "noise" or own.min() > 1e-20:  # Beyond that, the data's own last digits count.
            assert found.residuals[at, 0] == pytest.approx(pivots[-1] ** 2, rel=1e-8)


def test_an_impossible_point_leaves_the_others_of_a_band_alone():
    rng = np.random.default_rng(4)
    problem = factored(*design("chain", rng, 40), rng, False)[0].problem
    variances, factors = np.ones((KINDS, 4)), np.ones((1, 4))
    variances[:, 1:3] = np.nan, np.inf
    found = problem.factor([variances, factors], True, NUMPY)
    assert not np.isfinite(found.log_pivots[1:3]).any()
    assert found.log_pivots[3] == pytest.approx(found.log_pivots[0])
    assert PrecisionRoot(found).mean[:, 3] == pytest.approx(PrecisionRoot(found).mean[:, 0])


def test_equal_operations_share_a_slot():
    tape = Tape()
    x, y = tape.input(1)[np.zeros(500, dtype=int)], tape.input(1)[np.zeros(500, dtype=int)]
    sizes = np.arange(500) % 3 + 1.0
    total = (x.times(sizes) + y) / x
    slots = tape.run(tape.program([total]), [np.array([[2.0, 5.0]]), np.array([[3.0, 7.0]])], NUMPY)
    assert total.at(slots) == pytest.approx(sizes[:, None] + [1.5, 1.4])
    assert tape.size == 1 + 2 + 3 + 3


def test_a_sparse_grid_interpolates_with_few_points_and_is_not_fooled_by_symmetry():
    def function(x):
        return np.cos(2 * x[:, 0]) + np.exp(0.3 * x[:, 1] * x[:, 2] + 0.2 * x[:, 2]) + 1 / (3 + x[:, 3] + 0.1 * x[:, 0])

    grid, x = SparseGrid(function, np.array([0.0, 0.1, -0.2, 0.3])), np.random.default_rng(3).uniform(-1, 1, (200, 4))
    assert grid.refine(1e-7, 500)
    assert grid(x) == pytest.approx(function(x), abs=1e-5)
    assert not SparseGrid(lambda x: np.abs(x[:, 0] - 0.3), np.zeros(1)).refine(1e-7, 500)
