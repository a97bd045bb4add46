"""The stated values are those of scikit-image 0.26, lpips 0.1.4 and transformers 5.27 for these inputs and weights."""

from functools import partial

import jax
import numpy as np
import pytest

from epsam_jax import examples
from epsam_jax.evaluation.deception import deceives
from epsam_jax.evaluation.networks.dino import patch_tokens
from epsam_jax.evaluation.networks.lpips import lpips, lpips_features
from epsam_jax.evaluation.networks.resnet import resnet_features
from epsam_jax.evaluation.pixel_scores import colour, residue, ssim
from tests.evaluation.networks import thin_vgg, tiny_dino, tiny_resnet
from tests.support import picture, relative_error

_RNG = np.random.default_rng(0)
A = _RNG.uniform(size=(42, 56, 3)).astype("f")
B = (0.6 * A + 0.3 * _RNG.uniform(size=A.shape)).astype("f")


def test_ssim_matches_scikit_image():
    assert ssim(A, B) == pytest.approx(0.816230659, rel=1e-8)


def test_lpips_matches_its_authors_code():
    features = partial(jax.jit(lpips_features), thin_vgg())
    assert lpips(features(A), features(B)) == pytest.approx(0.0406295, rel=1e-4)


def test_dino_matches_transformers():
    expected = [0.5508, 1.7682, -1.3315, 1.8485, 0.5623, 1.4748, 1.6779, 0.9665, 1.1619, 1.0692, 0.3755, 1.8931]
    np.testing.assert_allclose(
        np.asarray(jax.jit(patch_tokens)(tiny_dino(), A))[::2, ::64].ravel(), expected, atol=2e-4
    )


def test_residue_sees_only_fine_detail_and_none_in_a_blank_picture():
    ramp = np.linspace(0, 0.5, A.shape[1])[:, None]
    assert residue(A, A / 2 + ramp) > 0.99 and residue(A, 1 - A) == pytest.approx(-1)
    assert residue(A, np.full_like(A, 0.3)) == pytest.approx(0, abs=1e-4)


def test_colour_ignores_where_a_colour_is():
    assert colour(A, np.roll(A, 8, 1)) == pytest.approx(0, abs=1e-6)
    # A direction's mean cosine to the grey axis is 1/2.
    assert colour(A, A + 10 / 255) == pytest.approx(10 * np.sqrt(3) / 2, rel=0.2)


def test_the_resnet_matches_pytorch():
    torch = pytest.importorskip("torch")
    functional, state, image = torch.nn.functional, tiny_resnet(), picture(examples.CONTENT, 64)

    def layer(x, conv, norm, stride=1):
        kernel = torch.from_numpy(state[f"{conv}.weight"])
        statistics = [torch.from_numpy(state[f"{norm}.{p}"]) for p in ("running_mean", "running_var", "weight", "bias")]
        return functional.batch_norm(functional.conv2d(x, kernel, None, stride, kernel.shape[-1] // 2), *statistics)

    x = torch.from_numpy((image - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float().permute(2, 0, 1)[None]
    x = functional.max_pool2d(layer(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block, stride in (("layer1.0", 1), ("layer1.1", 1), ("layer2.0", 2), ("layer3.0", 2), ("layer4.0", 2)):
        y = layer(layer(x, f"{block}.conv1", f"{block}.bn1").relu(), f"{block}.conv2", f"{block}.bn2", stride).relu()
        x = x if block == "layer1.1" else layer(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = (x + layer(y, f"{block}.conv3", f"{block}.bn3")).relu()
    assert relative_error(jax.jit(resnet_features)(state, image), x[0].mean((1, 2)).numpy()) < 1e-4


def test_deception_with_and_without_the_painting_used():
    gallery, artists = np.eye(3), ["a", "a", "b"]
    assert deceives(np.array([3.0, 1, 2]), 0, gallery, artists) == {
        "deception_rate": True,
        "deception_rate_others": False,
    }
    assert deceives(np.array([3.0, 2, 1]), 0, gallery, artists) == {
        "deception_rate": True,
        "deception_rate_others": True,
    }
    assert deceives(np.array([3.0, 2, 1]), 2, gallery, artists) == {"deception_rate": False}
