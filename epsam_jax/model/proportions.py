"""How much of each part of a painting the plan has to use.

Exact proportions put a church's windows into a sky that is larger than the painting's own. So the marginals lean
towards what the photograph asks for, and less so as eps falls: at 1e-4 every cell is used alike.
"""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from epsam_jax.nn.grid import sample_cells
from epsam_jax.nn.moments import measure
from epsam_jax.transport.problem import Problem

_LEEWAY = {1e-4: 0.0, 1e-3: 0.4, 1e-2: 1.0}
_LEAST_DEMAND_EPS = 0.05  # Below it a few cells would take all the demand.
_DEMAND_RANGE = (0.02, 4.0)
_PALETTE_HOLD = 0.75
_SWATCHES, _SWATCH_VARIANCE = 64, 0.1  # Soft bins of colour, each with this share of the painting's variance.


def along_knob(values: dict[float, float], eps: ArrayLike) -> Array:
    """Interpolate, on a logarithmic scale, between the values at a few eps."""
    return jnp.interp(jnp.log(eps), np.log(list(values)), np.array(list(values.values())))


def leaning(
    weights: Float[Array, " m"], log_factors: Float[Array, " m"], owners: Int[Array, " m"], eps: ArrayLike
) -> Array:
    """Scale `weights` as far as eps allows. Each painting of a blend, as told by `owners`, keeps its total."""
    scaled = weights * jnp.exp(jax.lax.stop_gradient(along_knob(_LEEWAY, eps) * log_factors))
    before, after = (jax.ops.segment_sum(x, owners, len(x))[owners] for x in (weights, scaled))
    return scaled * before / jnp.where(after > 0, after, 1)


def _mean_of_like_colours(x: Array, colours: Array, weights: Array) -> Array:
    distances = jnp.sum((colours[:, None] - colours[sample_cells(weights, _SWATCHES)]) ** 2, -1)
    membership = jax.nn.softmax(-distances / (_SWATCH_VARIANCE * measure(colours, weights).variance.sum() + 1e-4))
    return membership @ ((weights * x) @ membership / (weights @ membership))


def log_demand(problem: Problem, colours: Float[Array, "m 3"]) -> Float[Array, " m"]:
    """Return how many times its share each cell of the painting would get if the photograph chose freely.

    Most of what its colour as a whole would gain or lose is taken out, so that the palette stays the painting's.
    """
    problem = dataclasses.replace(problem, eps=jnp.maximum(problem.eps, _LEAST_DEMAND_EPS))
    weights = problem.style_weights
    _, sums = problem.marginals(jnp.zeros_like(weights))
    demand = jnp.clip(sums / jnp.maximum(weights, 1e-30), *_DEMAND_RANGE)
    return jnp.log(demand) - _PALETTE_HOLD * jnp.log(_mean_of_like_colours(demand, colours, weights))
