import jax
import jax.numpy as jnp
import numpy as np
import pytest

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.model.transfer import as_style
from tests.support import compilations, picture

CONTENT, STYLE = picture(examples.CONTENT, 21, 30), picture(examples.STYLE, 24, 17)


def test_jit_vmap_and_grad_compose(tiny_multilevel):
    def loss(model, content, eps):
        result = ea.stylize(model, content, STYLE, eps)
        return jnp.mean(result**2), result

    batched = jax.jit(jax.vmap(jax.grad(loss, (0, 1, 2), has_aux=True), (None, 0, 0)))
    contents = np.stack([CONTENT, np.zeros_like(CONTENT)])
    gradients, results = batched(tiny_multilevel, contents, jnp.array([1e-2, 1e-4]))
    assert results.shape == (2, 30, 21, 3)
    assert all(np.isfinite(g).all() for g in jax.tree.leaves(gradients))
    for part in ("encoder", "keys", "gates", "decoder"):
        assert any(np.any(g[0]) for g in jax.tree.leaves(gradients[0].params[part])), part


def test_a_new_eps_does_not_compile(tiny_mirrored):
    first = ea.stylize(tiny_mirrored, CONTENT, STYLE, 1e-3)
    with compilations() as compiled:
        second = ea.stylize(tiny_mirrored, CONTENT, STYLE, 1)
    assert not compiled and first.shape == CONTENT.shape and not np.allclose(first, second)


def test_the_mirrored_model_is_assign_and_mix_on_relu4_1(tiny_mirrored):
    content, style = (ea.encode(tiny_mirrored, image) for image in (CONTENT, STYLE))
    expected = ea.assign_and_mix(*(f["relu4_1"].reshape(-1, 8) for f in (content, style)), 1e-2)
    mixed, _ = jax.jit(ea.transfer_features)(tiny_mirrored, content, style, 1e-2)
    np.testing.assert_allclose(mixed["relu4_1"].reshape(-1, 8), expected, rtol=1e-3, atol=1e-5)


def test_stylize_is_encode_transfer_and_decode(shipped):
    @jax.jit
    def in_turn(model):
        return ea.decode(model, ea.transfer_features(model, ea.encode(model, CONTENT), ea.encode(model, STYLE))[0])

    np.testing.assert_allclose(ea.stylize(shipped, CONTENT, STYLE), in_turn(shipped)[:30, :21], atol=1e-4)


def test_sampled_style_cells_follow_the_weights(fast):
    features, weights = ea.encode(fast, STYLE), np.array([[0, 1, 0.2], [0.6, 0, 0], [1, 0.2, 1]], "f")
    style = jax.jit(as_style)(fast, features, weights, jnp.array([3, 3]))
    counts = (np.asarray(features["keys"])[:, :, None] == np.asarray(style.keys)).all(-1).sum(-1)
    assert not counts[weights == 0].any() and np.abs(counts - len(style.keys) * weights / weights.sum()).max() <= 2


def test_decoding_an_encoding_gives_the_picture(tiny_multilevel):
    decoded = ea.decode(tiny_multilevel, ea.encode(tiny_multilevel, CONTENT))
    np.testing.assert_allclose(decoded[:30, :21], CONTENT, atol=1e-6)


def test_eight_bit_arrays_are_refused(tiny_mirrored):
    with pytest.raises(ValueError, match=r"floats in 0\.\.1"):
        ea.encode(tiny_mirrored, np.zeros((8, 8, 3), np.uint8))
