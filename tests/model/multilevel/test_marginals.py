import jax
import jax.numpy as jnp
import numpy as np
import pytest

from epsam_jax.model.marginals import Marginals
from epsam_jax.transport import MEMORY_BUDGET, Problem

KINDS = np.eye(2, dtype="f")
PHOTO = KINDS.repeat([90, 10], 0)  # Mostly sky,
PAINTING = KINDS.repeat([30, 70], 0)  # and mostly church.
GREY, ONE_PAINTING = np.full((100, 3), 0.5, "f"), np.zeros(100, "i")


@jax.jit
def marginal(eps, colours=GREY, owners=ONE_PAINTING, weights=None):
    problem = Problem.pose(PHOTO, PAINTING, eps, None, weights, MEMORY_BUDGET)
    return Marginals().reweight(
        problem.style_weights, Marginals().log_demand(problem, jnp.asarray(colours)), owners, eps
    )


def test_proportions_follow_the_photograph_until_the_plan_is_one_to_one():
    sky = [marginal(eps)[:30].sum() for eps in (1e-2, 1e-3, 1e-4, 1e-6)]
    assert sky[0] == pytest.approx(0.9, abs=1e-3) and 0.4 < sky[1] < 0.7 and sky[2:] == pytest.approx([0.3, 0.3])


def test_a_colour_keeps_most_of_its_share():
    assert 0.35 < marginal(1e-2, colours=np.pad(PAINTING, [(0, 0), (0, 1)]))[:30].sum() < 0.5


def test_each_painting_of_a_blend_keeps_its_share_and_padding_stays_unused():
    owners, weights = np.repeat([0, 1, 2], [40, 40, 20]), np.repeat([3, 1, 0], [40, 40, 20]).astype("f")
    shares = marginal(1e-2, owners=owners, weights=weights)
    assert np.bincount(owners, shares) == pytest.approx([0.75, 0.25, 0]) and shares[0] > 5 * shares[39]
