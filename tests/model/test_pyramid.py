"""The pure function in several passes, at tiny sizes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.model.methods import Method, apply_plan
from tests.support import compilations, picture

CONTENT, STYLE = picture(examples.CONTENT, 21, 30), picture(examples.STYLE, 24, 17)


def test_jit_vmap_and_grad_compose_through_all_four_stages(tiny_pyramid):
    def loss(model, content, eps, abstraction):
        result = ea.stylize(model, content, picture(examples.STYLE, 48), eps, abstraction=abstraction)
        return jnp.mean(result**2), result

    batched = jax.jit(jax.vmap(jax.grad(loss, (0, 1, 2, 3), has_aux=True), (None, 0, 0, 0)))
    contents = np.stack([picture(examples.CONTENT, 61, 50), np.zeros((50, 61, 3), "f")])
    gradients, results = batched(tiny_pyramid, contents, jnp.array([1e-2, 1e-4]), jnp.array([0.3, 1.0]))
    assert results.shape == contents.shape
    assert all(np.isfinite(g).all() for g in jax.tree.leaves(gradients))
    assert [path for path, g in jax.tree.leaves_with_path(gradients) if not np.any(g[0])] == []


def test_abstraction_is_traced_and_defaults_to_the_models(tiny_pyramid):
    low = ea.stylize(tiny_pyramid, CONTENT, STYLE, abstraction=0)
    with compilations() as compiled:
        own = ea.stylize(tiny_pyramid, CONTENT, STYLE, abstraction=tiny_pyramid.architecture.passes.abstraction)
    assert not compiled and np.abs(low - own).mean() > 1e-3

    encoded = ea.encode(tiny_pyramid, CONTENT)
    mixed, transport = ea.transfer_features(tiny_pyramid, encoded, ea.encode(tiny_pyramid, STYLE))
    assert transport.converged and encoded["relu4_1"].shape == (4, 3, 8)
    np.testing.assert_allclose(ea.decode(tiny_pyramid, mixed)[:30, :21], own, atol=1e-4)
    np.testing.assert_array_equal(ea.decode(tiny_pyramid, encoded)[:30, :21], CONTENT)


def test_a_model_of_one_pass_is_itself_at_abstraction_0_and_leaves_the_photograph_by_degrees(fast):
    content, style = picture(examples.CONTENT, 64), picture(examples.STYLE, 64)
    plain = ea.stylize(fast, content, style)
    changes = [np.abs(ea.stylize(fast, content, style, abstraction=x) - plain).mean() for x in (0, 0.3, 1)]
    assert changes[0] < 1e-4 and 0.005 < changes[1] < changes[2]


@pytest.mark.parametrize("abstraction", [-0.1, 1.1, float("nan")])
def test_an_abstraction_out_of_range_is_refused(fast, abstraction):
    with pytest.raises(ea.InputError, match="abstraction must be from 0 to 1"):
        ea.stylize(fast, CONTENT, STYLE, abstraction=abstraction)


@pytest.mark.parametrize("eps, share", [(0.1, 1), (0.01, 0.25)])
def test_the_surrogate_gradient_is_the_scaled_gradient_at_fixed_potentials(eps, share):
    x, y = np.random.default_rng(0).normal(size=(2, 12, 3)).astype("f")
    transport = ea.sinkhorn(x, y, eps)

    def surrogate(x):
        return apply_plan(Method(surrogate_eps=0.04), x, y, y, ea.sinkhorn(x, y, eps)).sum()

    expected = jax.grad(lambda x: ea.apply_transport(x, y, transport, y).sum())(x)
    np.testing.assert_allclose(jax.grad(surrogate)(x), share * expected, atol=1e-4)
    assert np.abs(expected).max() > 0.1
