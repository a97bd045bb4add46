"""The 3 x 3 convolution with reflect padding that every network here is made of.

On a CPU it runs as Winograd's F(4 x 4, 3 x 3): four times fewer products, all in matrix multiplications, whose
gradients XLA also runs far faster than those of its own convolution.
"""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from epsam_jax.model.grid import Extent, pad_reflect, reflected

_STRIP_BYTES = 40 * 2**20  # Of transformed tiles. Larger maps go strip by strip, which bounds memory.
_MIN_WINOGRAD_CHANNELS = 4  # With fewer inputs the transforms cost more than they save.


def _winograd_matrices() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the input, kernel and output transforms: polynomial multiplication by interpolation, transposed."""
    points = np.array([0, 5 / 8, -5 / 8, 3 / 2, -3 / 2])  # These round less than the usual integers.

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    def on_both_axes(matrix: np.ndarray) -> np.ndarray:
        return np.kron(matrix, matrix)

    return on_both_axes(np.linalg.inv(evaluation(6)).T), on_both_axes(evaluation(3)), on_both_axes(evaluation(4).T)


_INPUT, _KERNEL, _OUTPUT = _winograd_matrices()


def winograd_convolution(x: Array, kernel: Array, extent: Extent) -> Array:
    batch, height, width, channels = x.shape
    tile_rows, tile_columns = math.ceil(height / 4), math.ceil(width / 4)
    strips = math.ceil(36 * batch * tile_rows * tile_columns * max(kernel.shape[2:]) * 4 / _STRIP_BYTES)
    rows_per_strip = math.ceil(batch * tile_rows / strips)

    # One gather cuts the 6 x 6 tiles and does the padding.
    rows = reflected(4 * np.arange(tile_rows) + np.arange(-1, 5)[:, None], extent[0])
    rows = (rows[:, None] + height * np.arange(batch)[:, None]).reshape(6, -1)
    columns = reflected(4 * np.arange(tile_columns) + np.arange(-1, 5)[:, None], extent[1])
    pixels = x.reshape(-1, channels)
    weights = (_KERNEL.astype(x.dtype) @ kernel.reshape(9, -1)).reshape(36, channels, -1)

    def convolve(strip_rows: Array) -> Array:
        index = strip_rows[:, None, :, None] * width + columns[None, :, None, :]
        tiles = pixels.at[index.ravel()].get(mode="promise_in_bounds").reshape(36, -1)
        products = (_INPUT.astype(x.dtype) @ tiles).reshape(36, -1, channels) @ weights
        outputs = (_OUTPUT.astype(x.dtype) @ products.reshape(36, -1)).reshape(4, 4, rows_per_strip, tile_columns, -1)
        return outputs.transpose(2, 0, 3, 1, 4).reshape(4 * rows_per_strip, 4 * tile_columns, -1)

    def add_strip(strip: Array, result: Array) -> Array:
        start = jnp.minimum(strip * rows_per_strip, batch * tile_rows - rows_per_strip)
        outputs = convolve(jax.lax.dynamic_slice_in_dim(rows, start, rows_per_strip, 1))
        return jax.lax.dynamic_update_slice_in_dim(result, outputs, 4 * start, 0)

    if strips == 1:
        result = convolve(rows)
    else:
        # Filled from the input, not with zeros, which XLA would allocate for every layer before the first one runs.
        empty = jnp.full((4 * batch * tile_rows, 4 * tile_columns, kernel.shape[-1]), jnp.sum(pixels[0]))
        result = jax.lax.fori_loop(0, math.ceil(batch * tile_rows / rows_per_strip), add_strip, empty)
    return result.reshape(batch, 4 * tile_rows, 4 * tile_columns, -1)[:, :height, :width]


def direct_convolution(x: Array, kernel: Array, extent: Extent) -> Array:
    return jax.lax.conv_general_dilated(
        pad_reflect(x, 1, extent), kernel, (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def stacked_convolution(x: Array, kernel: Array, extent: Extent) -> Array:
    """One product on the nine shifted copies of a map with few channels."""
    padded, (height, width) = pad_reflect(x, 1, extent), x.shape[1:3]
    shifts = [padded[:, i : i + height, j : j + width] for i in range(3) for j in range(3)]
    return jnp.concatenate(shifts, -1) @ kernel.reshape(-1, kernel.shape[-1])


class Conv(nn.Module):
    """Computes in the type of its input."""

    features: int
    gain: float = 2.0

    @nn.compact
    def __call__(self, x: Array, extent: Extent) -> Array:
        initializer = nn.initializers.variance_scaling(self.gain, "fan_in", "normal")
        kernel = self.param("kernel", initializer, (3, 3, x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        if jax.default_backend() != "cpu" or x.dtype.itemsize < 4:
            convolution = direct_convolution
        else:
            convolution = winograd_convolution if x.shape[-1] >= _MIN_WINOGRAD_CHANNELS else stacked_convolution
        y = convolution(x.reshape(-1, *x.shape[-3:]), kernel.astype(x.dtype), extent)
        return y.reshape(*x.shape[:-1], -1) + bias.astype(x.dtype)
