import jax
import jax.numpy as jnp
import numpy as np
import pytest

import epsam_jax as ea
from tests.support import relative_error

rng = np.random.default_rng(0)
X, Y, PROBE = (np.abs(rng.normal(size=(k, 6))).astype("f") for k in (11, 8, 11))


def loss(x, y, eps, **options):
    return jnp.sum(ea.assign(x, y, eps, **options)[0] * PROBE)


def unrolled_loss(x, y, eps):
    xs, ys = (v / jnp.linalg.norm(v, axis=1, keepdims=True) for v in (x, y))

    def iterate(logits, _):
        return jax.nn.log_softmax(jax.nn.log_softmax(logits, 0), 1), None

    return jnp.sum(jnp.exp(jax.lax.scan(iterate, xs @ ys.T / eps, length=5000)[0]) @ y * PROBE)


gradient = jax.jit(jax.grad(loss, (0, 1, 2)), static_argnames="memory_budget")


@pytest.mark.parametrize("eps", [1.0, 1e-2, 1e-3])
def test_agrees_with_finite_differences(eps):
    with jax.enable_x64():
        inputs, options = (X.astype(float), Y.astype(float), np.float64(eps)), {"tol": 1e-12, "max_iters": 100_000}
        for index, actual in enumerate(gradient(*inputs, **options)):
            step = 1e-5 * eps * np.random.default_rng(index).normal(size=np.shape(actual))
            up, down = (
                loss(*(v + s * step if i == index else v for i, v in enumerate(inputs)), **options) for s in (1, -1)
            )
            assert np.sum(actual * step) == pytest.approx(float(up - down) / 2, rel=2e-3)


@pytest.mark.parametrize("eps", [1e-1, 1e-2, 3e-3])
@pytest.mark.parametrize("budget", [2**30, 8 * 8 * 3], ids=["whole", "blocks"])
def test_agrees_with_an_unrolled_solve(eps, budget):
    with jax.enable_x64():
        expected = jax.device_get(jax.jit(jax.grad(unrolled_loss, (0, 1, 2)))(X.astype(float), Y.astype(float), eps))
    for tol, bound in ((1e-5, 2e-3), (5e-3, 5e-2)):
        for actual, wanted in zip(gradient(X, Y, eps, tol=tol, memory_budget=budget), expected, strict=True):
            assert relative_error(actual, wanted) < bound


def test_the_matrix_has_the_same_gradient():
    def through_matrix(x, y, eps):
        return jnp.sum(ea.assignment_matrix(x, y, ea.sinkhorn(x, y, eps)) @ y * PROBE)

    for actual, expected in zip(
        jax.jit(jax.grad(through_matrix, (0, 1, 2)))(X, Y, 0.02), gradient(X, Y, 0.02), strict=True
    ):
        assert relative_error(actual, expected) < 1e-3


@pytest.mark.parametrize("eps", [1.0, 1e-4])
def test_finite_at_zero_vectors_and_zero_weights(eps):
    holes = [(np.arange(k) % 3 > 0).astype("f") for k in (11, 8)]
    for x, y in ((X * holes[0][:, None], Y * holes[1][:, None]), (0 * X, 0 * Y), (X, Y)):
        for a, b in ((holes[0][::-1], holes[1][::-1]), (np.ones(11, "f"), np.ones(8, "f"))):
            assert all(np.isfinite(g).all() for g in gradient(x, y, eps, content_weights=a, style_weights=b))


def test_finite_when_the_plan_is_so_sharp_that_its_response_underflows():
    for eps in np.logspace(-2.5, -1, 60):
        assert all(
            np.isfinite(g).all()
            for g in gradient(
                np.eye(6, dtype="f")[np.arange(11) % 6], np.eye(6, dtype="f"), eps, content_weights=np.arange(11) < 6
            )
        )


def test_finite_on_real_features_at_the_smallest_eps(vgg_vectors):
    gradients = jax.grad(lambda *inputs: jnp.mean(ea.assign(*inputs)[0] ** 2), (0, 1, 2))(*vgg_vectors, 1e-4)
    assert all(np.isfinite(g).all() and np.any(g) for g in gradients)


@pytest.mark.parametrize("budget, matrices", [(2**30, 8), (2**22, 0.25)], ids=["whole", "blocks"])
def test_memory_does_not_grow_with_iterations(budget, matrices):
    shape = jax.ShapeDtypeStruct((8192, 16), jnp.float32)

    def memory(max_iters):
        def loss(x, y):
            return jnp.sum(ea.assign(x, y, 1e-4, tol=0, max_iters=max_iters, memory_budget=budget)[0] ** 2)

        return jax.jit(jax.grad(loss, (0, 1))).lower(shape, shape).compile().memory_analysis().temp_size_in_bytes

    assert memory(10_000) <= 1.01 * memory(10) < matrices * 4 * 8192**2


def test_vmap_and_pmap_leave_each_example_alone():
    xs, eps_values = np.stack([X, X[::-1] ** 2, 0 * X]), np.array([1.0, 1e-3, 1e-4], "f")

    def example(x, eps):
        return ea.assign(x, Y, eps)[1].num_iters, jax.value_and_grad(loss)(x, Y, eps)

    iterations, (values, gradients) = jax.tree.map(
        lambda x: x[0], jax.pmap(jax.vmap(example))(xs[None], eps_values[None])
    )
    for index in range(3):
        own_iterations, (value, own_gradient) = jax.jit(example)(xs[index], eps_values[index])
        assert iterations[index] == own_iterations and values[index] == pytest.approx(float(value), rel=1e-4)
        np.testing.assert_allclose(gradients[index], own_gradient, rtol=1e-2, atol=1e-2)
