"""A network that learns to tell results from their paintings, place by place.

Gram matrices are averages, which a smudge or an embossed edge can satisfy. The critic reads the activations that the
other losses have already paid for, so it adds little to a step.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, PyTree

from epsam_jax.model.model import Model
from epsam_jax.model.pipeline import activate
from epsam_jax.nn.convolution import Conv
from epsam_jax.nn.encoder import TAPS, Features
from epsam_jax.nn.grid import CELL, all_cells, space_to_depth
from epsam_jax.nn.moments import measure, normalize
from epsam_jax.perceptual import Description, describe

_WIDTH = 96
_VARIANCE_FLOOR = 0.05


def _maps(pictures: Description) -> Features:
    # The logarithm lets faint marks on a plain ground count beside strong edges.
    return {"pixels": 4 * pictures.image} | {tap: jnp.log1p(pictures.activations[tap]) for tap in TAPS[1:]}


class Critic(nn.Module):
    @nn.compact
    def __call__(self, pictures: Description, paintings: Description) -> list[Array]:
        """Return, at two scales, how much each place of a picture looks like its painting."""
        in_terms_of = jax.vmap(lambda x, painting: normalize(x, measure(painting), _VARIANCE_FLOOR))
        maps = jax.tree.map(in_terms_of, _maps(pictures), _maps(paintings))

        def read(*inputs: Array) -> Array:
            x = nn.leaky_relu(nn.Dense(_WIDTH)(jnp.concatenate(inputs, -1)), 0.2)
            return nn.leaky_relu(Conv(_WIDTH)(x, all_cells(x, CELL)), 0.2)

        fine = read(space_to_depth(maps["pixels"], 4), space_to_depth(maps["relu2_1"], 2), maps["relu3_1"])
        coarse = read(space_to_depth(fine, 2), maps["relu4_1"])
        return [nn.Dense(1, False, kernel_init=nn.initializers.zeros)(x) for x in (fine, coarse)]


@jax.jit
def init_critic(network: Model, rng: Array) -> PyTree:
    images = jnp.zeros((1, 2 * CELL, 2 * CELL, 3))
    blank = jax.vmap(describe)(images, activate(network, images))
    return Critic().init(rng, blank, blank)["params"]


def _leads(params: PyTree, results: Description, paintings: Description) -> list[Array]:
    """Return by how much a painting beats its result: each place of either against the mean of the other."""
    verdicts = (Critic().apply({"params": params}, side, paintings) for side in (results, paintings))
    leads = []
    for own, real in zip(*verdicts, strict=True):
        leads += [real.mean((1, 2), keepdims=True) - own, real - own.mean((1, 2), keepdims=True)]
    return leads


def critic_terms(
    params: PyTree, results: Description, paintings: Description, drift: float = 0.0
) -> tuple[Array, Array]:
    """Return the model's loss and the critic's per picture, both ln 2 at a draw.

    Each has a gradient for its own player only. `drift` weighs the squares of the critic's margins in its loss.
    """
    stop = jax.lax.stop_gradient
    model = [jax.nn.softplus(lead).mean((1, 2, 3)) for lead in _leads(stop(params), results, paintings)]
    critic = [(jax.nn.softplus(-x) + drift * x**2).mean((1, 2, 3)) for x in _leads(params, stop(results), paintings)]
    return jnp.stack(model).mean(0), jnp.stack(critic).mean(0)
