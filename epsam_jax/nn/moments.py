"""Means and spreads of feature vectors, in a form that parts of a picture, or several pictures, can pool."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from epsam_jax.nn.grid import mix_colours
from epsam_jax.transport import EXACT

VARIANCE_FLOOR = 1e-5  # The authors' value.


class Moments(NamedTuple):
    mass: Float[Array, ""]
    """The number of vectors, or the sum of their weights."""
    mean: Float[Array, " d"]
    variance: Float[Array, " d"] | Float[Array, "d d"]
    """Per channel, or the whole covariance."""


def measure(x: Array, weights: Array | None = None, *, covariance: bool = False) -> Moments:
    """Return the moments of x [..., d] under weights [...]."""
    rows = x.reshape(-1, x.shape[-1])
    weights = jnp.ones(len(rows), rows.dtype) if weights is None else weights.ravel().astype(rows.dtype)
    mass = jnp.sum(weights)
    shares = weights / jnp.where(mass > 0, mass, 1)
    mean = jnp.dot(shares, rows, precision=EXACT)
    centred = rows - mean
    if covariance:
        return Moments(mass, mean, jnp.dot(centred.T * shares, centred, precision=EXACT))
    return Moments(mass, mean, jnp.dot(shares, centred**2, precision=EXACT))


def pool(parts: Sequence[Moments], shares: Array) -> Moments:
    """Return the moments of a mixture that draws from `parts` in proportion to `shares`."""
    masses, means, variances = (jnp.stack(field) for field in zip(*parts, strict=True))
    between = measure(means, shares, covariance=variances.ndim == 3)
    within = measure(variances.reshape(len(parts), -1), shares).mean.reshape(variances.shape[1:])
    return Moments(jnp.sum(jnp.where(shares > 0, masses, 0)), between.mean, within + between.variance)


def deviation(moments: Moments) -> Array:
    """Return the unbiased standard deviation per channel."""
    return jnp.sqrt(moments.variance * moments.mass / jnp.maximum(moments.mass - 1, 1) + VARIANCE_FLOOR)


def matrix_roots(covariance: Array, floor: float = 1e-7) -> tuple[Array, Array]:
    """Return the symmetric square root and its inverse.

    Newton-Schulz iteration, because the gradient of an eigendecomposition is not finite for a grey picture.
    """
    identity = jnp.eye(len(covariance), dtype=covariance.dtype)
    # For a toned drawing, rounding leaves an eigenvalue just below 0, on which the iteration would diverge.
    lowest = jnp.linalg.eigvalsh(jax.lax.stop_gradient(covariance))[0]
    matrix = covariance + (floor - jnp.minimum(lowest, 0)) * identity
    scale = jnp.trace(matrix)

    def improve(_: Array, roots: tuple[Array, Array]) -> tuple[Array, Array]:
        root, inverse = roots
        step = 1.5 * identity - 0.5 * jnp.dot(inverse, root, precision=EXACT)
        return jnp.dot(root, step, precision=EXACT), jnp.dot(step, inverse, precision=EXACT)

    # The second floor covers the iteration's own rounding.
    root, inverse = jax.lax.fori_loop(0, 22, improve, (matrix / scale + 1e-6 * identity, identity))
    return root * jnp.sqrt(scale), inverse / jnp.sqrt(scale)


def standardize(x: Array, moments: Moments) -> Array:
    """Eq. 4."""
    return (x - moments.mean) / deviation(moments)


def normalize(x: Array, moments: Moments, floor: float) -> Array:
    """Like `standardize`, but a variance well below `floor` stays small."""
    return (x - moments.mean) * jax.lax.rsqrt(moments.variance + floor)


def rescale(x: Array, source: Moments, target: Moments, colour_noise: float = 2e-4) -> Array:
    """Centre x and give it the target's spread: std(y) * (x - mean(x)) / std(x), or the same with RGB covariances.

    Colour differences with a variance below `colour_noise` are not stretched.
    """
    if source.variance.ndim == 1:
        return standardize(x, source) * deviation(target)
    recolouring = matrix_roots(source.variance, colour_noise)[1] @ matrix_roots(target.variance)[0]
    return mix_colours(x - source.mean, recolouring)
