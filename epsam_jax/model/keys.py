"""The vectors whose cosine is the multi-level model's cost.

relu4_1 alone is nearly blind to tone, so a plan on it scatters light and dark strokes. A key is therefore a cell's
colour beside a learned projection of its features, each standardized over the picture.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from epsam_jax.nn.encoder import Features
from epsam_jax.nn.grid import CELL, average_pool, blocks
from epsam_jax.nn.moments import Moments, normalize
from epsam_jax.transport.problem import EXACT

_OPPONENT_COLOURS = np.array([[0.3, 0.5, 0.25], [0.6, -0.5, 0.25], [0.1, 0.0, -0.5]], np.float32)
_COLOUR_SCALES = (0.55, 0.25, 0.25)
_SKETCH_COLOUR = 0.3
_SKETCH_BELOW, _SKETCH_SLOPE = -0.5, 4.0
_KEY_FLOOR = 1e-4  # So that rounding in a flat picture is not stretched into a pattern.


def descriptors(features: Features) -> Array:
    """Return what the projection reads: relu4_1 and relu3_1 per cell."""
    return jnp.concatenate([features["relu4_1"], average_pool(features["relu3_1"], 2)], -1)


def key_params(directions: Array, deviations: Array) -> PyTree:
    """Start from directions [channels, size - 3] in descriptor space, weighted by the spread along each."""
    scales = jnp.concatenate([jnp.array(_COLOUR_SCALES), deviations / jnp.linalg.norm(deviations)])
    return {"projection": directions, "log_scale": jnp.log(scales)}


def raw_keys(params: PyTree, features: Features, blank_contrast: float) -> Array:
    colour = jnp.dot(average_pool(features["colour"], CELL), _OPPONENT_COLOURS, precision=EXACT)
    projected = jnp.dot(descriptors(features), params["projection"], precision=EXACT)
    if blank_contrast:
        # Features reach 30 pixels, so the sky beside a mast would be painted unlike the rest of the sky.
        variance = blocks(features["colour"], CELL).var((-4, -2)).mean(-1, keepdims=True)
        projected *= variance / (variance + blank_contrast**2)
    return jnp.concatenate([colour, projected], -1)


def _energy(keys: Array) -> Array:
    return jnp.mean(keys[..., len(_COLOUR_SCALES) :] ** 2, -1, keepdims=True)


def is_feature(size: int) -> np.ndarray:
    """Tell a key's projected features from its colour."""
    return np.arange(size) >= len(_COLOUR_SCALES)


def key_scales(params: PyTree, colour_weight: float) -> Array:
    return jnp.exp(params["log_scale"]) * np.where(is_feature(len(params["log_scale"])), 1, colour_weight)


def standard_keys(keys: Array, moments: Moments, limit: float) -> Array:
    keys = normalize(keys, moments, _KEY_FLOOR)
    if not limit:
        return keys
    return keys * jnp.where(is_feature(keys.shape[-1]), jax.lax.rsqrt(jnp.maximum(1, _energy(keys) / limit)), 1)


def salience(keys: Array, moments: Moments) -> Array:
    """Return how far each cell stands out in its picture: about 0 for a typical one, -1.5 for clear sky."""
    return 0.5 * jnp.log(_energy(normalize(keys, moments, _KEY_FLOOR)) + 0.05)


def sketch_shares(keys: Array, moments: Moments) -> Array:
    """Return how much of the sketch each key takes: most in a clear sky, none in an eye, and little of its colour."""
    freedom = jax.nn.sigmoid(_SKETCH_SLOPE * (_SKETCH_BELOW - salience(keys, moments)))
    return freedom * np.where(is_feature(keys.shape[-1]), 1, _SKETCH_COLOUR)
