import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from epsam_jax.nn import convolution, grid, moments, noise
from tests.support import relative_error

rng = np.random.default_rng(0)


def reference_convolution(x, kernel):
    padded = np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)), "reflect")
    return np.einsum("bhwcij,ijco->bhwo", np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2)), kernel)


@pytest.mark.parametrize("name", ["winograd", "direct", "stacked", "accelerator"])
def test_convolutions_agree_and_ignore_what_lies_beyond_the_extent(name):
    function = jax.jit(getattr(convolution, f"{name}_convolution"))
    x, kernel = rng.normal(size=(2, 13, 10, 5)), rng.normal(size=(3, 3, 5, 4))
    for height, width in ((13, 10), (6, 9), (1, 2)):
        padded = np.full_like(x, np.nan)
        padded[:, :height, :width] = x[:, :height, :width]
        result = function(padded, kernel, jnp.array([height, width]))[:, :height, :width]
        assert relative_error(result, reference_convolution(x[:, :height, :width], kernel)) < 2e-6


@pytest.mark.parametrize(
    "function, channels",
    [(functools.partial(convolution.winograd_convolution, strip_bytes=8000), 5)]
    + [(convolution.cpu_convolution, channels) for channels in (3, 5, 80)]
    + [(convolution.accelerator_convolution, 5)],
)
def test_every_route_gives_the_same_values_and_gradients(function, channels):
    x, kernel = rng.normal(size=(2, 19, 10, channels)), rng.normal(size=(3, 3, channels, channels)) / channels
    results = [
        jax.jit(jax.value_and_grad(lambda x, k, f=f: jnp.sum(jnp.sin(f(x, k, jnp.array([19, 10]))) ** 2), (0, 1)))(
            x, kernel
        )
        for f in (function, convolution.direct_convolution)
    ]
    for actual, expected in zip(*map(jax.tree.leaves, results), strict=True):
        assert relative_error(actual, expected) < 1e-4


def test_lowered_for_cuda_a_convolution_and_its_gradient_neither_gather_nor_scatter():
    layer, x, extent = convolution.Conv(4), jnp.zeros((8, 8, 4)), jnp.array([5, 7])
    weights = jax.eval_shape(layer.init, jax.random.key(0), x, extent)
    gradient = jax.jit(jax.grad(lambda *arguments: jnp.sum(layer.apply(*arguments) ** 2), (0, 1)))
    text = jax.export.export(gradient, platforms=["cuda"])(weights, x, extent).mlir_module()
    assert text.count("stablehlo.convolution") == 3 and not re.search(r"stablehlo\.(gather|scatter)", text)


@pytest.mark.parametrize("function, likeness", [(noise.white_noise, 0), (noise.smooth_noise, 0.94)])
def test_noise_belongs_to_its_place_and_has_unit_variance(function, likeness):
    draw = jax.jit(function, static_argnums=0)
    whole, part = np.asarray(draw((60, 60, 32), jnp.array([0, 0]))), draw((60, 60, 32), jnp.array([7, 13]))
    np.testing.assert_array_equal(whole[7:, 13:], part[:-7, :-13])
    assert whole.var() == pytest.approx(1, abs=0.05)
    assert np.mean(whole[1:] * whole[:-1]) == pytest.approx(likeness, abs=0.05)


@pytest.mark.parametrize("channels", [3, 6])
def test_pooling_takes_means(channels):
    x = rng.normal(size=(2, 8, 12, channels)).astype("f")
    expected = x.reshape(2, 2, 4, 3, 4, channels).mean((2, 4))
    assert relative_error(jax.jit(grid.average_pool, static_argnums=1)(x, 4), expected) < 1e-6


@pytest.mark.parametrize("channels", [3, 6])
def test_linear_upsampling_is_bilinear(channels):
    x = rng.normal(size=(3, 5, channels)).astype("f")
    padded = np.pad(x, [(0, 2), (0, 1), (0, 0)], constant_values=np.nan)
    traced = jax.jit(grid.upsample_linear, static_argnums=1)(padded, 4, jnp.array([3, 5]))[:12, :20]
    known = jax.jit(lambda x: grid.upsample_linear(x, 4, np.array([3, 5])))(x)
    for result in (traced, known):
        assert relative_error(result, jax.image.resize(x, (12, 20, channels), "linear")) < 1e-6


def test_patches_go_back_where_they_came_from():
    image = rng.uniform(1, 2, size=(24, 32, 3)).astype("f")
    joined = jax.jit(lambda x: grid.join_patches(grid.cut_patches(x, jnp.array([24, 32])), jnp.array([3, 4])))
    np.testing.assert_allclose(joined(image) / joined(np.ones_like(image)), image, rtol=1e-5)


def test_guided_upsampling_follows_an_edge_inside_a_cell():
    guide = np.broadcast_to(20.0 * (np.arange(32) >= 15)[:, None], (16, 32, 3))
    values = np.broadcast_to((np.arange(4) >= 2)[:, None], (2, 4, 1)).astype("f")
    row = jax.jit(grid.upsample_guided)(values, guide, jnp.array([2, 4]))[8, :, 0]
    assert row[14] < 0.01 and row[15] > 0.99


@pytest.mark.parametrize("covariance", [False, True])
def test_pooled_moments_are_those_of_the_union(covariance):
    x = (rng.normal(size=(50, 3)) + np.arange(50)[:, None]).astype("f")
    parts = [moments.measure(part, covariance=covariance) for part in (x[:10], x[10:])]
    pooled, expected = moments.pool(parts, jnp.array([10, 40])), np.cov(x.T, bias=True)
    assert pooled.mass == 50 and relative_error(pooled.mean, x.mean(0)) < 1e-6
    assert relative_error(pooled.variance, expected if covariance else np.diag(expected)) < 1e-5


@pytest.mark.parametrize("covariance", [np.cov(rng.normal(size=(3, 9))), np.full((3, 3), 0.25), np.zeros((3, 3))])
def test_matrix_roots_hold_for_grey_and_flat_pictures(covariance):
    root, inverse = moments.matrix_roots(jnp.asarray(covariance), 2e-4)
    np.testing.assert_allclose(root @ root, covariance + 2e-4 * np.eye(3), atol=1e-5)
    np.testing.assert_allclose(root @ inverse, np.eye(3), atol=1e-3)


def test_matrix_roots_survive_an_eigenvalue_rounded_below_zero():
    covariance = np.outer([0.3, 0.33, 0.35], [0.3, 0.33, 0.35]) - 1e-5 * np.eye(3)
    root, _ = moments.matrix_roots(jnp.asarray(covariance))
    np.testing.assert_allclose(root @ root, covariance, atol=2e-5)
