"""The vectors whose cosine is the cost: a cell's colour beside a learned projection of its features.

relu4_1 alone is nearly blind to tone, so a plan on it scatters light and dark strokes.
"""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from epsam_jax.model.settings import Settings, within
from epsam_jax.nn.encoder import Features
from epsam_jax.nn.grid import CELL, as_rows, average_pool, blocks
from epsam_jax.nn.moments import Moments, normalize
from epsam_jax.transport import EXACT

COLOURS = 3  # A key's first numbers.
_INITIAL_COLOUR_SCALES = (0.55, 0.25, 0.25)


def by_part(size: int, colour: float, feature: float | Array) -> Array:
    """Return a key's worth of factors: one for its colour, another for its projected features."""
    return jnp.where(np.arange(size) < COLOURS, colour, feature)


def descriptors(features: Features) -> Array:
    """Return what the projection reads: relu4_1 and relu3_1 per cell."""
    return jnp.concatenate([features["relu4_1"], average_pool(features["relu3_1"], 2)], -1)


def key_params(directions: Array, deviations: Array) -> PyTree:
    """Start from directions [channels, size - 3] in descriptor space, weighted by the spread along each."""
    scales = jnp.concatenate([jnp.array(_INITIAL_COLOUR_SCALES), deviations / jnp.linalg.norm(deviations)])
    return {"projection": directions, "log_scale": jnp.log(scales)}


def principal_key_params(maps: Sequence[np.ndarray], size: int) -> PyTree:
    """Start from the principal components of `descriptors` within each of some pictures."""
    rows = np.concatenate([as_rows(x - x.mean((0, 1))) / (x.std() + 1e-6) for x in maps])
    variances, directions = (x[..., ::-1][..., : size - COLOURS].astype("f") for x in np.linalg.eigh(rows.T @ rows))
    return key_params(jnp.asarray(directions), jnp.sqrt(variances))


def _feature_energy(keys: Array) -> Array:
    return jnp.mean(keys[..., COLOURS:] ** 2, -1, keepdims=True)


@dataclasses.dataclass(frozen=True)
class Keys(Settings):
    colour_basis: tuple[tuple[float, ...], ...] = within(((0.3, 0.5, 0.25), (0.6, -0.5, 0.25), (0.1, 0, -0.5)), -9, 9)
    """From RGB to opponent colours."""
    variance_floor: float = within(1e-4, 1e-12, 1)
    """So that rounding in a flat picture is not stretched into a pattern."""
    saliency_floor: float = within(0.05, 1e-6, 1)
    noise_spacing: int = within(5, 1, 64)
    """Cells between independent values of the smooth noise."""

    def project(self, params: PyTree, features: Features, blank_contrast: float) -> Array:
        """Return the keys of a picture's cells, before any standardizing."""
        colour = jnp.dot(average_pool(features["colour"], CELL), np.array(self.colour_basis, "f"), precision=EXACT)
        projected = jnp.dot(descriptors(features), params["projection"], precision=EXACT)
        if blank_contrast:
            # Features reach 30 pixels, so the sky beside a mast would be painted unlike the rest of the sky.
            variance = blocks(features["colour"], CELL).var((-4, -2)).mean(-1, keepdims=True)
            projected *= variance / (variance + blank_contrast**2)
        return jnp.concatenate([colour, projected], -1)

    def standardize(self, keys: Float[Array, "*cells k"], moments: Moments, limit: float) -> Float[Array, "*cells k"]:
        """Standardize keys over their picture, and cap the mean square of their features at a positive `limit`."""
        keys = normalize(keys, moments, self.variance_floor)
        if not limit:
            return keys
        return keys * by_part(keys.shape[-1], 1, jax.lax.rsqrt(jnp.maximum(1, _feature_energy(keys) / limit)))

    def saliency(self, keys: Float[Array, "*cells k"], moments: Moments) -> Float[Array, "*cells 1"]:
        """Return the log RMS of the standardized features: about 0 for a typical cell, -1.5 for clear sky."""
        return 0.5 * jnp.log(_feature_energy(normalize(keys, moments, self.variance_floor)) + self.saliency_floor)
