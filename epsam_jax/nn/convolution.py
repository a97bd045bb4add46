"""The 3 x 3 convolution with reflect padding that every network here is made of.

On a CPU the wide ones run as Winograd's F(4 x 4, 3 x 3): four times fewer products, all in matrix multiplications.
So do the gradients of the narrow ones, which XLA then runs far faster than those of its own convolution.
"""

import math
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from epsam_jax.nn.grid import Extent, pad_reflect, reflected

_STRIP_BYTES = 40 * 2**20  # Of transformed tiles. Larger maps go strip by strip, which bounds memory.
_GRADIENT_STRIP_BYTES = 256 * 2**20  # Backwards, every strip costs a pass over the whole map.
_MIN_WINOGRAD_WIDTH = 80  # With fewer channels on either side the transforms cost more than they save.


def _winograd_matrices() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the input, kernel and output transforms: polynomial multiplication by interpolation, transposed."""
    points = np.array([0, 5 / 8, -5 / 8, 3 / 2, -3 / 2])  # These round less than the usual integers.

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    def on_both_axes(matrix: np.ndarray) -> np.ndarray:
        return np.kron(matrix, matrix)

    return on_both_axes(np.linalg.inv(evaluation(6)).T), on_both_axes(evaluation(3)), on_both_axes(evaluation(4).T)


_INPUT, _KERNEL, _OUTPUT = _winograd_matrices()


def winograd_convolution(x: Array, kernel: Array, extent: Extent, strip_bytes: int = _STRIP_BYTES) -> Array:
    batch, height, width, channels = x.shape
    tile_rows, tile_columns = math.ceil(height / 4), math.ceil(width / 4)
    strips = math.ceil(36 * batch * tile_rows * tile_columns * max(kernel.shape[2:]) * 4 / strip_bytes)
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


def _xla_convolution(x: Array, kernel: Array, padding: str) -> Array:
    return jax.lax.conv_general_dilated(x, kernel, (1, 1), padding, dimension_numbers=("NHWC", "HWIO", "NHWC"))


def _with_mirrored_border(x: Array, extent: Extent) -> Array:
    """Pad by one pixel, reading only four lines by index. A gather would read the whole map so, and scatter back."""
    for axis, size in zip((1, 2), extent, strict=True):
        first, last = (jax.lax.dynamic_slice_in_dim(x, reflected(at, size), 1, axis) for at in (np.array(-1), size))
        x = jnp.concatenate([first, x, last], axis)
        x = jnp.where(jax.lax.broadcasted_iota(jnp.int32, x.shape, axis) == size + 1, last, x)
    return x


def accelerator_convolution(x: Array, kernel: Array, extent: Extent) -> Array:
    padded = pad_reflect(x, 1, extent) if isinstance(extent, np.ndarray) else _with_mirrored_border(x, extent)
    return _xla_convolution(padded, kernel, "VALID")


def direct_convolution(x: Array, kernel: Array, extent: Extent) -> Array:
    # "SAME" and a crop, because on a CPU XLA runs "VALID" many times slower.
    return _xla_convolution(pad_reflect(x, 1, extent), kernel, "SAME")[:, 1:-1, 1:-1]


def stacked_convolution(x: Array, kernel: Array, extent: Extent) -> Array:
    """One product on each pixel's nine neighbours, for RGB."""
    batch, height, width, channels = x.shape
    rows, columns = (reflected(np.arange(x.shape[1 + i])[:, None] + np.arange(-1, 2), extent[i]) for i in (0, 1))
    index = rows[:, None, :, None] * width + columns[None, :, None, :]
    neighbours = x.reshape(batch, -1, channels).at[:, index.ravel()].get(mode="promise_in_bounds")
    return neighbours.reshape(batch, height, width, -1) @ kernel.reshape(9 * channels, -1)


def _is_rgb(x: Array) -> bool:
    return x.shape[-1] <= 3


@jax.custom_jvp
def cpu_convolution(x: Array, kernel: Array, extent: Extent) -> Array:
    if _is_rgb(x):
        return stacked_convolution(x, kernel, extent)
    is_wide = min(kernel.shape[2:]) >= _MIN_WINOGRAD_WIDTH
    return (winograd_convolution if is_wide else direct_convolution)(x, kernel, extent)


@cpu_convolution.defjvp
def _cpu_convolution_jvp(primals: tuple[Array, Array, Extent], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    """Differentiate the form whose gradient is quickest."""
    (x, kernel, extent), (x_tangent, kernel_tangent, _) = primals, tangents
    linear = stacked_convolution if _is_rgb(x) else partial(winograd_convolution, strip_bytes=_GRADIENT_STRIP_BYTES)
    return cpu_convolution(x, kernel, extent), linear(x_tangent, kernel, extent) + linear(x, kernel_tangent, extent)


@partial(jax.jit, static_argnames="known_extent")  # So that layers of one shape are traced and differentiated once.
def _convolution(x: Array, kernel: Array, extent: Extent, known_extent: tuple[int, ...] | None) -> Array:
    extent = np.array(known_extent, np.int32) if known_extent else extent
    on_cpu = cpu_convolution if x.dtype.itemsize >= 4 else direct_convolution
    # As an operand, an extent that is known while tracing would be known no more.
    cpu, default = (partial(form, extent=extent) for form in (on_cpu, accelerator_convolution))
    return jax.lax.platform_dependent(x, kernel, cpu=cpu, default=default)


class Conv(nn.Module):
    """Computes in the type of its input."""

    features: int
    gain: float = 2.0

    @nn.compact
    def __call__(self, x: Array, extent: Extent) -> Array:
        initializer = nn.initializers.variance_scaling(self.gain, "fan_in", "normal")
        kernel = self.param("kernel", initializer, (3, 3, x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        known_extent = tuple(extent.tolist()) if isinstance(extent, np.ndarray) else None
        y = _convolution(x.reshape(-1, *x.shape[-3:]), kernel.astype(x.dtype), extent, known_extent)
        return y.reshape(*x.shape[:-1], -1) + bias.astype(x.dtype)
