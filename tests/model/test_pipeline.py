import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.model.multilevel.decoder import untransferred
from tests.support import compilations, picture, random_model

CONTENT, STYLE = picture(examples.CONTENT, 21, 30), picture(examples.STYLE, 24, 17)


@pytest.fixture(scope="module")
def tiny_shipped(shipped, tiny_multilevel):
    """Every part of `multilevel` at a tiny size, with no weight left at a start of 0."""
    sizes = ("encoder", "encoder_widths", "decoder_widths", "decoder_depths", "key_size")
    architecture = dataclasses.replace(
        shipped.architecture, **{name: getattr(tiny_multilevel.architecture, name) for name in sizes}
    )
    return random_model(architecture)


def test_jit_vmap_and_grad_compose(tiny_shipped):
    def loss(model, content, eps):
        result = ea.stylize(model, content, STYLE, eps)
        return jnp.mean(result**2), result

    batched = jax.jit(jax.vmap(jax.grad(loss, (0, 1, 2), has_aux=True), (None, 0, 0)))
    contents = np.stack([CONTENT, np.zeros_like(CONTENT)])
    gradients, results = batched(tiny_shipped, contents, jnp.array([1e-2, 1e-4]))
    assert results.shape == (2, 30, 21, 3)
    assert all(np.isfinite(g).all() for g in jax.tree.leaves(gradients))
    assert [path for path, g in jax.tree.leaves_with_path(gradients) if not np.any(g[0])] == []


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
    style = jax.jit(lambda model: model.variant.as_style(features, weights, jnp.array([3, 3])))(fast)
    counts = (np.asarray(features["keys"])[:, :, None] == np.asarray(style.keys)).all(-1).sum(-1)
    assert not counts[weights == 0].any() and np.abs(counts - len(style.keys) * weights / weights.sum()).max() <= 2


def test_the_decoder_corrects_by_its_features_within_the_paintings_colours(tiny_shipped):
    features = ea.encode(tiny_shipped, CONTENT)
    np.testing.assert_allclose(ea.decode(tiny_shipped, features)[:30, :21], CONTENT, atol=1e-6)

    reds = untransferred(features) | {"colour_root": np.diag([1, 0, 0]).astype("f")}
    corrected = ea.decode(tiny_shipped, reds)
    red, green, blue = np.abs(corrected - features["colour"]).mean((0, 1))
    assert red > 0.01 and green == blue == 0
    for level in ("relu2_1", "relu3_1", "relu4_1", "conditioning", "noise"):
        assert np.abs(ea.decode(tiny_shipped, reds | {level: 1 - reds[level]}) - corrected).mean() > 1e-4, level


@pytest.mark.parametrize(
    "image, message",
    [
        ((255 * CONTENT).astype(np.uint8), r"floats in 0\.\.1"),
        (255 * CONTENT, "divide by 255"),
        (np.stack([CONTENT] * 2), "a batch .* use jax.vmap"),
        (CONTENT[..., 0], "expected RGB"),
    ],
)
def test_arrays_of_another_kind_are_refused_by_name(tiny_mirrored, image, message):
    with pytest.raises(ea.InputError, match=f"content: .*{message}"):
        ea.stylize(tiny_mirrored, image, STYLE)
    known = jnp.asarray(image)
    with pytest.raises(ea.InputError, match=f"style: .*{message}"):
        jax.jit(lambda content: ea.stylize(tiny_mirrored, content, known))(CONTENT)
