import itertools
import math

import numpy as np
import pytest

from epsam_jax.model.scales import pyramid, scaled
from epsam_jax.nn.colour import OPPONENT_COLOURS, recolour
from epsam_jax.nn.moments import measure


def test_a_phone_photographs_passes():
    scales = pyramid((4032, 3024), (4032, 3024), 512)
    assert [(x.size, x.zoom, x.stage, x.fade) for x in scales] == [
        ((171, 128), 0.25, 0, 1),
        ((342, 256), 0.5, 1, 1),
        ((683, 512), 1, 2, 1),
        ((2016, 1512), 2, 3, 1),
        ((4032, 3024), 4, 3, 1),
    ]


@pytest.mark.parametrize("side, passes", [(1, 2), (256, 2), (257, 3), (512, 3), (513, 4), (2047, 4), (2048, 5)])
def test_a_result_takes_only_the_passes_that_it_can_show(side, passes):
    assert len(pyramid((900, 900), (side, side), 512)) == passes


def test_detail_fades_in_over_the_first_octave():
    fades = [pyramid((900, 900), (side, side), 512)[-1].fade for side in (513, 724, 1024, 1500)]
    assert fades == pytest.approx([0, 0.5, 1, 1], abs=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_the_proof_is_the_same_at_every_size_and_bounded_at_every_shape(seed):
    rng = np.random.default_rng(seed)
    original = tuple(np.exp(rng.uniform(0, 9, 2)).astype(int).tolist())
    sizes = [scaled(original, side / min(original)) for side in (512, *rng.integers(513, 5000, 3))]
    plans = [pyramid(original, size, 512) for size in sizes]
    assert all(a[:3] == b[:3] for a, b in itertools.pairwise(plans)) and math.prod(plans[0][2].size) <= 512 * 4096
    assert [plan[-1].size for plan in plans] == sizes


def test_recolouring_gives_the_targets_moments_and_keeps_light_and_dark():
    rng = np.random.default_rng(0)
    source, target = (rng.normal(size=(2, 4000, 3)) @ rng.normal(size=(2, 3, 3)) + rng.normal(size=(2, 1, 3))).astype(
        "f"
    )
    result = np.asarray(recolour(source, *(measure(x, covariance=True) for x in (source, target))))
    np.testing.assert_allclose(result.mean(0), target.mean(0), atol=1e-3)
    np.testing.assert_allclose(np.cov(result.T), np.cov(target.T), atol=0.02)
    assert np.corrcoef(result @ OPPONENT_COLOURS[:, 0], source @ OPPONENT_COLOURS[:, 0])[0, 1] > 0.9999
