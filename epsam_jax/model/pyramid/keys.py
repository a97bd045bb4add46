"""The vectors whose cosine is a pass's cost.

A key is a cell's colour on the canvas, the shape of light and dark around it on the canvas and in the photograph, and
a learned part. For a painting, the "photograph" is the painting and the "canvas" is the painting without its finest
octave. So a pass asks which part of the painting looks like this place before its last strokes, and takes those.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, PyTree

from epsam_jax.model.pyramid.networks import LEARNED_KEYS
from epsam_jax.nn.colour import OPPONENT_COLOURS
from epsam_jax.nn.grid import CELL, Extent, average_pool, cut_patches, mix_colours
from epsam_jax.nn.moments import Moments, normalize
from epsam_jax.nn.noise import smooth_noise, white_noise
from epsam_jax.transport import EXACT

_FREQUENCIES = 4  # On each axis of a patch.
_VARIANCE_FLOOR = 1e-5
_ANCHOR = 0.5  # A constant beside each key, so that the cosine also tells a faint cell from a bold one.


def _shape_basis() -> np.ndarray:
    """Return the lowest windowed cosines but the constant, on the pixels of a patch in the order of `cut_patches`."""
    positions = (np.arange(2 * CELL) + 0.5) / (2 * CELL)
    waves = np.cos(np.pi * np.arange(_FREQUENCIES)[:, None] * positions) * np.sqrt(np.sin(np.pi * positions))
    basis = np.einsum("ay,bx->yxab", waves, waves).reshape(2, CELL, 2, CELL, -1).swapaxes(1, 2)
    basis = basis.reshape(4 * CELL**2, -1)[:, 1:]
    return ((basis - basis.mean(0)) / CELL**2).astype(np.float32)


_SHAPES = _shape_basis()


def initial_keys() -> PyTree:
    """Each number's weight, and each noise's, has a logarithm that is linear in the abstraction."""
    shape = np.hypot(*np.divmod(np.arange(1, _FREQUENCIES**2), _FREQUENCIES)) ** -0.5
    shape, learned = shape / np.linalg.norm(shape), np.full(LEARNED_KEYS, LEARNED_KEYS**-0.5)
    scales = np.concatenate([(0.6, 0.25, 0.25), 0.7 * shape, 0.5 * shape, 0.45 * learned])
    slopes = np.repeat([0.0, -1.0, 0.0], [3 + len(shape), len(shape), LEARNED_KEYS])
    start = {
        "log_scale": np.log(scales),
        "slope": slopes,
        "log_noise": (np.log(0.25), 0.5),
        "log_flow": (np.log(0.3), 0.5),
    }
    return {name: jnp.array(values, jnp.float32) for name, values in start.items()}


def raw_keys(photo: Array, canvas: Array, learned: Array, extent: Extent) -> Array:
    patches = (cut_patches(mix_colours(x, OPPONENT_COLOURS[:, :1]), extent * CELL) for x in (canvas, photo))
    shapes = [jnp.dot(x, _SHAPES, precision=EXACT) for x in patches]
    return jnp.concatenate([mix_colours(average_pool(canvas, CELL), OPPONENT_COLOURS), *shapes, learned], -1)


def scaled_keys(params: PyTree, keys: Array, moments: Moments, abstraction: ArrayLike) -> Array:
    """Standardize each number over its picture and weigh it. The mean squared length is then 1."""
    scales = jnp.exp(params["log_scale"] + (abstraction - 0.5) * params["slope"])
    return normalize(keys, moments, _VARIANCE_FLOOR) * scales / jnp.linalg.norm(scales)


def with_noise(params: PyTree, keys: Array, abstraction: ArrayLike, origin: Extent) -> Array:
    """Break the ties of an even area, whose cells would otherwise all get one average of many strokes.

    The smooth part lets neighbours choose like strokes.
    """
    grain, flow = (
        jnp.exp(params[name][0] + (abstraction - 0.5) * params[name][1]) for name in ("log_noise", "log_flow")
    )
    noise = grain * white_noise(keys.shape, origin) + flow * smooth_noise(keys.shape, origin)
    return keys + noise / keys.shape[-1] ** 0.5


def anchored(keys: Array) -> Array:
    return jnp.concatenate([keys, jnp.full_like(keys[..., :1], _ANCHOR)], -1)
