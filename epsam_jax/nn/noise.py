"""Noise that depends only on the place in the picture, so that tiles, paddings and video frames agree on it."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from epsam_jax.nn.grid import Extent


def _hashed(row: Array, column: Array, channel: Array) -> Array:
    """Uniform with variance 1. An integer hash, not jax.random, whose streams depend on settings and on the shape."""
    state = row * np.uint32(0x9E3779B1) + column * np.uint32(0x85EBCA77) + channel
    for multiplier in (0x7FEB352D, 0x846CA68B):
        state = (state ^ (state >> 16)) * np.uint32(multiplier)
    return ((state >> 8).astype(jnp.float32) / 2**24 - 0.5) * 12**0.5


def _places(shape: tuple[int, ...], origin: Extent) -> tuple[Array, Array, Array]:
    row, column, channel = (jax.lax.broadcasted_iota(jnp.uint32, shape, axis) for axis in range(3))
    first_row, first_column = origin.astype(jnp.uint32)
    return row + first_row, column + first_column, channel


def seeded(origin: Extent, seed: ArrayLike) -> Array:
    """Move a place to a far part of the noise, another for each seed."""
    return jnp.asarray(origin) + jnp.asarray(seed).astype(jnp.int32) * np.array([104_729, 7_919], np.int32)


def white_noise(shape: tuple[int, ...], origin: Extent) -> Array:
    """Return a map of variance 1 that starts at `origin`."""
    return _hashed(*_places(shape, origin))


def gumbel_noise(shape: tuple[int, ...], seed: ArrayLike = 0) -> Array:
    """Added to log chances, it makes their argmax a draw that changes only as far as the chances do."""
    uniform = white_noise(shape, seeded(jnp.zeros(2, jnp.int32), seed)) / 12**0.5 + 0.5
    return -jnp.log(-jnp.log(jnp.clip(uniform, 1e-7, 1 - 1e-7)))


def smooth_noise(shape: tuple[int, ...], origin: Extent, spacing: int = 5) -> Array:
    """Return a map of variance 1 whose independent values are `spacing` apart."""
    row, column, channel = _places(shape, origin)
    # Each channel has its own lattice, so that none shows.
    knots = []
    for place in (row + channel, column + channel // spacing):
        knot, share = place // spacing, (place % spacing).astype(jnp.float32) / spacing
        norm = jax.lax.rsqrt((1 - share) ** 2 + share**2)
        knots.append([(knot, (1 - share) * norm), (knot + 1, share * norm)])
    corners = [u * v * _hashed(i, j, channel + 2**16) for i, u in knots[0] for j, v in knots[1]]
    return corners[0] + corners[1] + corners[2] + corners[3]
