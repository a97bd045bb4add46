import jax
import jax.numpy as jnp
import numpy as np
import ot
import pytest
from scipy.optimize import linear_sum_assignment

import epsam_jax as ea
from epsam_jax.transport import SWEEP_EPS
from tests.support import compilations, relative_error
from tests.transport.reference import column_error, cosine_cost, reference_assignment


@pytest.fixture(scope="module")
def small(vgg_vectors):
    return vgg_vectors[0][::17][:60], vgg_vectors[1][::21][:45]


def solved(x, y, eps, **options):
    transport = ea.sinkhorn(x, y, eps, **options)
    return np.asarray(ea.assignment_matrix(x, y, transport)), transport


@pytest.mark.parametrize("n, m", [(1024, 1024), (1000, 333), (37, 900), (1, 50), (50, 1)])
def test_default_settings_converge_on_real_features(vgg_vectors, n, m):
    x, y = vgg_vectors[0][:n], vgg_vectors[1][:m]
    for eps in np.logspace(-4, 0, 9):
        matrix, transport = solved(x, y, eps)
        np.testing.assert_allclose(matrix.sum(1), 1, atol=1e-5)
        assert transport.converged and column_error(matrix) <= 0.01
        assert transport.error == pytest.approx(column_error(matrix), abs=2e-4)


@pytest.mark.parametrize("eps", [1, 1e-1, 1e-2, 2e-3])
def test_matches_float64_reference(small, eps):
    assert relative_error(solved(*small, eps, tol=1e-5)[0], reference_assignment(*small, eps)) < 3e-4


def test_matches_pot(small):
    expected = 60 * ot.sinkhorn(ot.unif(60), ot.unif(45), cosine_cost(*small), 2e-2, stopThr=1e-12)
    assert relative_error(ea.assign(*small, 2e-2, tol=1e-5)[0], expected @ small[1]) < 1e-4


def test_potentials_give_the_plan(small):
    matrix, (f, g, b, eps, *_) = solved(*small, 2e-2)
    assert relative_error(b * np.exp((f[:, None] + g - cosine_cost(*small)) / eps), matrix) < 1e-4


def test_small_eps_is_the_hungarian_matching(small):
    x, y = small[0][:45], small[1]
    cost, matrix = cosine_cost(x, y), solved(x, y, 1e-4)[0]
    rows, columns = linear_sum_assignment(cost)
    assert (matrix.argmax(1) == columns).mean() > 0.9
    assert (matrix * cost).sum() == pytest.approx(cost[rows, columns].sum(), rel=1e-3)


def test_large_eps_is_the_style_mean(small):
    assert relative_error(ea.assign(*small, 1000)[0], np.tile(small[1].mean(0), (60, 1))) < 1e-3


def test_entropy_falls_with_eps(vgg_vectors):
    entropies = [float(ea.entropy(solved(*vgg_vectors, eps)[0])) for eps in SWEEP_EPS]
    assert (np.diff(entropies) < 0).all()
    assert entropies[0] == pytest.approx(np.log(1024**2), abs=0.05)
    assert np.log(1024) < entropies[-1] < np.log(1024) + 0.5


@pytest.mark.parametrize("max_iters", [0, 1, 7])
def test_a_capped_solve_says_so(vgg_vectors, max_iters):
    matrix, transport = solved(*vgg_vectors, 1e-4, max_iters=max_iters)
    assert not transport.converged and transport.num_iters == max_iters
    assert transport.error == pytest.approx(column_error(matrix), rel=1e-3)
    np.testing.assert_allclose(matrix.sum(1), 1, atol=1e-5)


@pytest.mark.parametrize("eps", [1, 1e-2, 1e-4])
@pytest.mark.parametrize("flat", [np.zeros_like, lambda v: np.tile(v[0], (len(v), 1))], ids=["zero", "identical"])
def test_flat_pictures_give_the_flat_plan(small, flat, eps):
    x, y = small
    for pair in ((flat(x), y), (x, flat(y)), (flat(x), flat(y))):
        matrix, transport = solved(*pair, eps)
        assert transport.converged
        np.testing.assert_allclose(matrix, 1 / 45, rtol=0.05)


@pytest.mark.parametrize("seed", range(8))
def test_clustered_vectors_converge(seed):
    """Near-duplicates in clusters of unequal sizes are the slowest case: mass has to cross between them."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(5, 512))
    x, y = (centres[rng.integers(5, size=k)] + 10.0 ** rng.uniform(-4, 0) * rng.normal(size=(k, 512)) for k in (60, 45))
    matrix, transport = solved(x.astype("f"), y.astype("f"), 1e-4)
    assert transport.converged and column_error(matrix) <= 0.01


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16])
def test_half_precision_input_is_solved_in_single(small, dtype):
    x, y = (jnp.asarray(100 * v, dtype) for v in small)  # The squares overflow float16.
    assigned, transport = ea.assign(x, y, 1e-4)
    assert transport.converged and assigned.dtype == jnp.float32
    assert relative_error(assigned, ea.assign(x.astype("f"), y.astype("f"), 1e-4)[0]) < 1e-2


@pytest.mark.parametrize("eps", [1e-1, 5e-3])
def test_weights_including_zeros(small, eps):
    rng = np.random.default_rng(0)
    a, b = (rng.uniform(size=k) * (rng.uniform(size=k) > 0.3) for k in (60, 45))
    matrix, transport = solved(*small, eps, content_weights=7 * a, style_weights=b, tol=2e-5)
    assert transport.converged and not matrix[:, b == 0].any()
    assert relative_error(matrix, reference_assignment(*small, eps, a, b)) < 1e-3


def test_warm_start_saves_iterations_and_a_bad_one_does_no_harm(vgg_vectors):
    cold = ea.sinkhorn(*vgg_vectors, 1e-3)
    warm = ea.sinkhorn(*vgg_vectors, 1e-3, warm_start=cold.style_potential)
    bad = ea.sinkhorn(*vgg_vectors, 1e-3, warm_start=cold.style_potential[::-1] * 5)
    assert warm.converged and warm.num_iters <= 1 < cold.num_iters
    assert bad.converged and bad.num_iters < 2 * cold.num_iters


@pytest.mark.parametrize("eps", [1e-1, 1e-3])
def test_blocks_give_the_same_result(vgg_vectors, eps):
    x, y = vgg_vectors[0][:1000], vgg_vectors[1][:333]
    (whole, dense), (blocked, transport) = ea.assign(x, y, eps), ea.assign(x, y, eps, memory_budget=8 * 333 * 96)
    assert transport.converged and abs(transport.num_iters - dense.num_iters) <= 1
    assert relative_error(blocked, whole) < 1e-3


def test_a_product_in_bfloat16_is_only_rounded(small):
    transport = ea.sinkhorn(*small, 1e-2)
    rough, exact = (ea.apply_transport(*small, transport, small[1], dtype=x) for x in (jnp.bfloat16, None))
    assert rough.dtype == jnp.float32 and 0 < relative_error(rough, exact) < 2**-8


def test_a_large_problem_fits_two_gigabytes():
    shapes = [jax.ShapeDtypeStruct((count, 512), jnp.float32) for count in (200_000, 4096)]
    memory = jax.jit(ea.assign).lower(*shapes, 1e-2).compile().memory_analysis()
    assert memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes < 1.4e9


def test_a_new_eps_does_not_compile(small):
    x, y = small[0][:7], small[1][:5]
    with compilations() as first:
        ea.assign(x, y, 0.5)
    with compilations() as later:
        for eps in (1, 1e-4, np.float64(0.3), np.float32(0.02)):
            ea.assign(x, y, eps)
    assert first and not later


@pytest.mark.parametrize("eps", [0, -1, float("nan"), float("inf")])
def test_bad_eps_is_refused(small, eps):
    with pytest.raises(ValueError, match="eps"):
        ea.sinkhorn(*small, eps)


def test_traced_nonsense_ends_and_is_not_converged(small):
    solve = jax.jit(ea.sinkhorn)
    assert not solve(*small, 0.0).converged and not solve(*small, -1.0).converged
    assert not solve(small[0] * np.nan, small[1], 1e-3).converged


def test_mismatched_shapes_are_refused(small):
    with pytest.raises(ValueError, match=r"\(60, 512\) and \(45, 3\)"):
        ea.sinkhorn(small[0], small[1][:, :3])
