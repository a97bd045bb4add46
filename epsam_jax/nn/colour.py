"""Linear colour transfer that keeps light and dark in order."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from epsam_jax.nn.grid import mix_colours
from epsam_jax.nn.moments import Moments
from epsam_jax.transport import EXACT

OPPONENT_COLOURS = np.array([[0.3, 0.5, 0.25], [0.6, -0.5, 0.25], [0.1, 0.0, -0.5]], np.float32)
"""From RGB to lightness, red against green, and yellow against blue."""

_NOISE_VARIANCE = 4e-4  # Smaller differences in a photograph are not worth stretching.


def _factor(moments: Moments, floor: float) -> Array:
    """Return the upper Cholesky factor of the covariance in opponent colours."""
    covariance = jnp.einsum("ia,ij,jb->ab", OPPONENT_COLOURS, moments.variance, OPPONENT_COLOURS, precision=EXACT)
    (a, b, c), (_, d, e), (*_, f) = covariance + floor * np.eye(3, dtype=np.float32)
    # Written out: a library call would cost more than the rest of a small pass to load, and may fail on rounding.
    first = jnp.stack([a, b, c]) * jax.lax.rsqrt(a)
    pivot = jnp.maximum(d - first[1] ** 2, floor)
    second = jnp.stack([0, pivot, e - first[1] * first[2]]) * jax.lax.rsqrt(pivot)
    return jnp.stack(
        [first, second, jnp.stack([0, 0, jnp.sqrt(jnp.maximum(f - first[2] ** 2 - second[2] ** 2, floor))])]
    )


def colour_axes(moments: Moments) -> Float[Array, "3 3"]:
    """Return, as rows of RGB, a picture's deviation along its lightness and then along its remaining colours."""
    return jnp.dot(_factor(moments, 1e-6), np.linalg.inv(OPPONENT_COLOURS), precision=EXACT)


def recolour(image: Array, source: Moments, target: Moments) -> Array:
    """Give pixels with the moments `source` the mean and covariance of `target`."""
    factor, axes = _factor(source, _NOISE_VARIANCE), colour_axes(target)
    third = axes[2] / factor[2, 2]
    second = (axes[1] - factor[1, 2] * third) / factor[1, 1]
    first = (axes[0] - factor[0, 1] * second - factor[0, 2] * third) / factor[0, 0]
    matrix = jnp.dot(OPPONENT_COLOURS, jnp.stack([first, second, third]), precision=EXACT)
    return mix_colours(image - source.mean, matrix) + target.mean
