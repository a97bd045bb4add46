"""Marginal reweighting: the painting's weights move towards what the photograph asks for, less so as eps falls.

Exact proportions put a church's windows into a sky that is larger than the painting's own.
"""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from epsam_jax.model.settings import Knot, Settings, at_eps, within
from epsam_jax.nn.grid import sample_cells
from epsam_jax.nn.moments import measure
from epsam_jax.transport import Problem


@dataclasses.dataclass(frozen=True)
class Marginals(Settings):
    strength: tuple[Knot, ...] = within(((1e-4, 0.0), (1e-3, 0.4), (1e-2, 1.0)), 0, 1e6)
    """The exponent on every factor. At 0 the plan is the paper's."""
    least_eps: float = within(0.05, 1e-6, 1e6)
    """At which demand is measured. Below it a few cells would take it all."""
    demand_range: tuple[float, float] = within((0.02, 4.0), 1e-6, 1e6)
    palette_hold: float = within(0.75, 0, 1)
    """The exponent on the mean demand of like colours, which is divided out."""
    colour_bins: int = within(64, 1, 1024)
    bin_variance: float = within(0.1, 0, 100)
    """Of each soft bin, as a share of the painting's colour variance."""

    def reweight(
        self, weights: Float[Array, " m"], log_factors: Float[Array, " m"], owners: Int[Array, " m"], eps: ArrayLike
    ) -> Float[Array, " m"]:
        """Scale `weights` as far as eps allows. Each painting of a blend, as told by `owners`, keeps its total."""
        scaled = weights * jnp.exp(jax.lax.stop_gradient(at_eps(self.strength, eps) * log_factors))
        before, after = (jax.ops.segment_sum(x, owners, len(x))[owners] for x in (weights, scaled))
        return scaled * before / jnp.where(after > 0, after, 1)

    def log_demand(self, problem: Problem, colours: Float[Array, "m 3"]) -> Float[Array, " m"]:
        """Return how many times its share each cell of the painting would get if only the rows had to sum to 1.

        Most of what its colour as a whole would gain or lose is taken out, so that the palette stays the painting's.
        """
        problem = dataclasses.replace(problem, eps=jnp.maximum(problem.eps, self.least_eps))
        weights = problem.style_weights
        _, sums = problem.marginals(jnp.zeros_like(weights))
        demand = jnp.clip(sums / jnp.maximum(weights, 1e-30), *self.demand_range)
        if not self.palette_hold:
            return jnp.log(demand)
        return jnp.log(demand) - self.palette_hold * jnp.log(self._mean_of_like_colours(demand, colours, weights))

    def _mean_of_like_colours(self, x: Array, colours: Array, weights: Array) -> Array:
        distances = jnp.sum((colours[:, None] - colours[sample_cells(weights, self.colour_bins)]) ** 2, -1)
        membership = jax.nn.softmax(-distances / (self.bin_variance * measure(colours, weights).variance.sum() + 1e-4))
        return membership @ ((weights * x) @ membership / (weights @ membership))
