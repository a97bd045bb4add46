"""The vectors whose cosine is the multi-level model's cost.

relu4_1 alone is nearly blind to tone, so a plan on it scatters light and dark strokes. A key is therefore a cell's
colour beside a learned projection of its features, each standardized over the picture.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from epsam_jax.model.encoder import Features
from epsam_jax.model.grid import CELL, Extent, average_pool
from epsam_jax.model.moments import Moments
from epsam_jax.transport.problem import EXACT

_OPPONENT_COLOURS = np.array([[0.3, 0.5, 0.25], [0.6, -0.5, 0.25], [0.1, 0.0, -0.5]], np.float32)
_COLOUR_SCALES = (0.55, 0.25, 0.25)
_KEY_FLOOR = 1e-4  # So that rounding in a flat picture is not stretched into a pattern.


def descriptors(features: Features) -> Array:
    """Return what the projection reads: relu4_1 and relu3_1 per cell."""
    return jnp.concatenate([features["relu4_1"], average_pool(features["relu3_1"], 2)], -1)


def key_params(directions: Array, deviations: Array) -> PyTree:
    """Start from directions [channels, size - 3] in descriptor space, weighted by the spread along each."""
    scales = jnp.concatenate([jnp.array(_COLOUR_SCALES), deviations / jnp.linalg.norm(deviations)])
    return {"projection": directions, "log_scale": jnp.log(scales)}


def raw_keys(params: PyTree, features: Features) -> Array:
    colour = jnp.dot(average_pool(features["colour"], CELL), _OPPONENT_COLOURS, precision=EXACT)
    return jnp.concatenate([colour, jnp.dot(descriptors(features), params["projection"], precision=EXACT)], -1)


def scaled_keys(params: PyTree, keys: Array, moments: Moments) -> Array:
    return (keys - moments.mean) * jax.lax.rsqrt(moments.variance + _KEY_FLOOR) * jnp.exp(params["log_scale"])


def grain(shape: tuple[int, ...], origin: Extent) -> Array:
    """Return noise of about unit length per cell that depends only on the cell's place in the picture.

    Without it every cell of a clear sky would pick the same stroke, and the sky would be a lattice.
    """
    row, column, channel = (jax.lax.broadcasted_iota(jnp.uint32, shape, axis) for axis in range(3))
    first_row, first_column = origin.astype(jnp.uint32)
    state = (row + first_row) * np.uint32(0x9E3779B1) + (column + first_column) * np.uint32(0x85EBCA77) + channel
    # An integer hash, not jax.random, whose streams depend on global settings and on the shape.
    for multiplier in (0x7FEB352D, 0x846CA68B):
        state = (state ^ (state >> 16)) * np.uint32(multiplier)
    return ((state >> 8).astype(jnp.float32) / 2**24 - 0.5) * (12 / shape[-1]) ** 0.5
