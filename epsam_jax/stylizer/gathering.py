"""What a solve needs of a whole photograph, gathered window by window. The keys stay on the model's device."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from epsam_jax.model.model import Model
from epsam_jax.model.variant import Content, LevelMoments, pool_levels
from epsam_jax.nn.encoder import Features
from epsam_jax.nn.grid import Extent, sample_cells
from epsam_jax.stylizer.canvas import Window
from epsam_jax.stylizer.programs import program
from epsam_jax.stylizer.shapes import Shape

_LEAST_WEIGHTS = 2**18  # They are padded to this times a power of 4, so that one program samples up to 16 megapixels.


@program
def _measure(model: Model, features: Features, weights: Array) -> LevelMoments:
    return model.variant.measure(features, weights)


@program
def _pool(first: LevelMoments, second: LevelMoments) -> LevelMoments:
    return pool_levels([first, second], jnp.stack([next(iter(part.values())).mass for part in (first, second)]))


@program
def _sample(model: Model, weights: Array, columns: Array) -> Int[Array, "1 cells 2"]:
    return jnp.stack(jnp.divmod(sample_cells(weights, model.variant.content_cells), columns), -1)[None]


@program
def _with_keys(
    known: Float[Array, "*cells k"] | None, places: Int[Array, "*cells 2"], keys: Array, origin: Extent, core: Array
) -> Float[Array, "*cells k"]:
    """Fill in a window's keys at those places that lie from its `core[0]` up to `core[1]`."""
    is_within = jnp.all((core[0] <= places) & (places < core[1]), -1, keepdims=True)
    rows, columns = jnp.moveaxis(places - origin, -1, 0)
    return jnp.where(is_within, keys.at[rows, columns].get(mode="clip"), 0 if known is None else known)


class Gatherer:
    """For one map of weights per cell. `shape` is that of the whole photograph's padded array."""

    def __init__(self, model: Model, weights: np.ndarray, shape: Shape) -> None:
        self._model, self._weights, self._shape = model, weights, shape
        self._keys: Array | None = None
        self._moments: LevelMoments | None = None
        self._sample: Array | None = None
        if model.variant.content_cells:
            length = _LEAST_WEIGHTS * 4 ** max(0, math.ceil(math.log(weights.size / _LEAST_WEIGHTS, 4)))
            self._sample = _sample(model, np.pad(weights.ravel(), (0, length - weights.size)), weights.shape[1])

    def add(self, window: Window, features: Features) -> None:
        moments = _measure(self._model, features, window.core_of(self._weights))
        self._moments = _pool(self._moments, moments) if self._moments else moments
        keys = features[self._model.variant.key_level]
        if self._sample is None and window.core == tuple(slice(0, side) for side in self._weights.shape):
            self._keys = keys
            return
        places = np.moveaxis(np.indices(self._shape, np.int32), 0, -1) if self._sample is None else self._sample
        core = np.array([(span.start, span.stop) for span in window.core], np.int32).T
        # Waiting keeps the maps of several windows from piling up.
        self._keys = jax.block_until_ready(_with_keys(self._keys, places, keys, window.origin, core))

    def content(self) -> Content:
        assert self._keys is not None and self._moments
        if self._sample is not None:
            return Content(self._keys, np.ones(self._sample.shape[:2], np.float32), self._moments, self._sample)  # type: ignore[arg-type]
        margins = [(0, full - side) for full, side in zip(self._shape, self._weights.shape, strict=True)]
        return Content(self._keys, np.pad(self._weights, margins), self._moments)  # type: ignore[arg-type]
