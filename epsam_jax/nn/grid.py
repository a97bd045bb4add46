"""Moving between pixels and the grid of 8 x 8 cells on which the assignment works.

Maps are [..., height, width, channels]. A map may be larger than its picture, so that pictures of many sizes
share one compiled program: `extent` is the picture's (rows, columns) on that map, and nothing beyond it is read.
"""

import functools
import itertools

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from epsam_jax.transport import EXACT

CELL = 8
_FEW_CHANNELS = 4  # XLA is several times quicker along whole rows of such pixels than along their channels.

Extent = Int[Array, "2"] | Int[np.ndarray, "2"]


def all_cells(x: Array, stride: int) -> Extent:
    """Return the extent in cells of a map with no padding, whose vectors are `stride` pixels apart."""
    return np.array(x.shape[-3:-1], np.int32) * stride // CELL


def overhang_of(image: Array | np.ndarray) -> Extent:
    """Return how many rows and columns of pixels a picture lacks to fill its cells."""
    return -np.array(image.shape[-3:-1], np.int32) % CELL


def as_rows[AnyArray: (Array, np.ndarray)](x: AnyArray) -> AnyArray:
    return x.reshape(-1, x.shape[-1])


def reflected(positions: np.ndarray | Array, size: Array | np.integer) -> Array:
    """Mirror positions outside 0..size back into it."""
    distance = jnp.abs(jnp.asarray(positions))
    return jnp.clip(jnp.minimum(distance, 2 * (size - 1) - distance), 0)


def _fills(x: Array, extent: Extent) -> bool:
    """Tell whether a picture is known to fill its map. Slices, whose gradient needs no scatter, then serve."""
    return isinstance(extent, np.ndarray) and tuple(extent) == x.shape[-3:-1]


def pad_reflect(x: Array, margin: int, extent: Extent) -> Array:
    if _fills(x, extent) and min(extent) > margin:
        return jnp.pad(x, [(0, 0)] * (x.ndim - 3) + [(margin, margin)] * 2 + [(0, 0)], "reflect")
    for axis, size in zip((-3, -2), extent, strict=True):
        x = jnp.take(x, reflected(np.arange(-margin, x.shape[axis] + margin), size), axis, mode="clip")
    return x


def inside(shape: tuple[int, ...], extent: Extent) -> Array:
    """Return a [height, width] mask of the picture."""
    return (jnp.arange(shape[0]) < extent[0])[:, None] & (jnp.arange(shape[1]) < extent[1])


def sample_cells(weights: Array, count: int) -> Array:
    """Choose cells in proportion to their weights, evenly over the picture and whatever its padding."""
    # Whole numbers add up alike in any order, and the irrational step keeps the choice off a lattice.
    ends = jnp.cumsum(jnp.ceil(255 * weights / jnp.max(weights)).astype(jnp.int32))
    places = (np.arange(count) + np.arange(count) * 0.6180339887 % 1) / count
    method = "compare_all" if count * len(weights) <= 2**24 else "scan"  # The first compiles sooner.
    return jnp.searchsorted(ends, (places * ends[-1]).astype(jnp.int32), side="right", method=method)


def blocks(x: Array, size: int) -> Array:
    """View a map as [..., rows, size, columns, size, channels]."""
    *batch, height, width, channels = x.shape
    return x.reshape(*batch, height // size, size, width // size, size, channels)


def _across_pixels(x: Array, matrix: np.ndarray, channels: int) -> Array:
    """Multiply each run of `len(matrix)` pixels by the matrix, channel by channel."""
    per_channel = np.kron(matrix, np.eye(channels)).astype(x.dtype)
    return jnp.dot(x.reshape(-1, len(per_channel)), per_channel, precision=EXACT)


def average_pool(x: Array, size: int) -> Array:
    *batch, height, width, channels = x.shape
    if channels > _FEW_CHANNELS:
        return blocks(x, size).mean((-4, -2))
    rows = x.reshape(*batch, height // size, size, width * channels).sum(-2)
    return _across_pixels(rows, np.full((size, 1), size**-2), channels).reshape(*batch, height // size, -1, channels)


def mix_colours(x: Array, matrix: Array | np.ndarray) -> Array:
    """Return x @ matrix for RGB. Written out, it fuses with its neighbours; XLA is slow at so thin a product."""
    return x[..., :1] * matrix[..., 0, :] + x[..., 1:2] * matrix[..., 1, :] + x[..., 2:] * matrix[..., 2, :]


def max_pool(x: Array) -> Array:
    corners = blocks(x, 2)
    rows = jnp.maximum(corners[..., 0, :, :, :], corners[..., 1, :, :, :])
    return jnp.maximum(rows[..., 0, :], rows[..., 1, :])


def space_to_depth(x: Array, size: int) -> Array:
    moved = jnp.swapaxes(blocks(x, size), -4, -3)
    return moved.reshape(*moved.shape[:-3], -1)


def depth_to_space(x: Array, size: int) -> Array:
    *batch, rows, columns, _ = x.shape
    moved = jnp.swapaxes(x.reshape(*batch, rows, columns, size, size, -1), -4, -3)
    return moved.reshape(*batch, rows * size, columns * size, -1)


def upsample_nearest(x: Array, factor: int) -> Array:
    return jnp.repeat(jnp.repeat(x, factor, -3), factor, -2)


def upsample_linear(x: Array, factor: int, extent: Extent) -> Array:
    """Bilinear enlargement that repeats the picture's edge."""
    if factor == 1:
        return x
    offsets = (np.arange(factor) + 0.5) / factor - 0.5
    if _fills(x, extent):
        return _upsample_by_slices(x, offsets)
    if x.shape[-1] <= _FEW_CHANNELS:
        for axis, size in zip((-3, -2), extent, strict=True):
            x = jnp.take(x, jnp.minimum(np.arange(x.shape[axis]), size - 1), axis, mode="clip")
        return _upsample_by_slices(x, offsets)
    for axis, size in ((-2, extent[1]), (-3, extent[0])):
        own, shifts = np.repeat(np.arange(x.shape[axis]), factor), np.tile(offsets, x.shape[axis])
        other = jnp.clip(own + np.sign(shifts).astype(int), 0, size - 1)
        share = np.abs(shifts).astype(x.dtype).reshape(-1, *(1,) * (-axis - 1))
        near, far = (jnp.take(x, index, axis, mode="clip") for index in (own, other))
        x = near + share * (far - near)
    return x


def _upsample_by_slices(x: Array, offsets: np.ndarray) -> Array:
    *batch, height, width, channels = x.shape
    shares = np.stack([np.maximum(-offsets, 0), 1 - np.abs(offsets), np.maximum(offsets, 0)]).astype(x.dtype)

    def interpolated(three: list[Array]) -> Array:
        first, second, third = (share[:, None] * y[..., None, :] for share, y in zip(shares, three, strict=True))
        return first + second + third

    padded = jnp.pad(x, [(0, 0)] * len(batch) + [(1, 1), (1, 1), (0, 0)], "edge")
    across, is_thin = [padded[..., i : i + width, :] for i in range(3)], channels <= _FEW_CHANNELS
    rows = _across_pixels(jnp.concatenate(across, -1), shares, channels) if is_thin else interpolated(across)
    rows = rows.reshape(*batch, height + 2, -1)
    result = interpolated([rows[..., i : i + height, :] for i in range(3)])
    return result.reshape(*batch, height * len(offsets), -1, channels)


def low_pass(image: Array, size: int, extent: Extent) -> Array:
    """Interpolate the means of blocks of pixels. `extent` is in cells."""
    return upsample_linear(average_pool(image, size), size, extent * (CELL // size))


def soften(image: Array, extent: Extent) -> Array:
    """Remove the finest octave, much as a cubic halving and doubling would. `extent` is in cells."""
    taps, (height, width) = np.array([-3, 4, 19, 24, 19, 4, -3], np.float32) / 64, image.shape[-3:-1]
    padded = pad_reflect(image, len(taps) // 2, extent * CELL)
    rows = functools.reduce(jnp.add, (tap * padded[..., i : i + height, :, :] for i, tap in enumerate(taps)))
    return functools.reduce(jnp.add, (tap * rows[..., i : i + width, :] for i, tap in enumerate(taps)))


def upsample_guided(values: Array, guide: Array, cells: Extent) -> Array:
    """Enlarge [rows, columns, channels] to pixels, each drawing on the nearby cells whose `guide` is like its own.

    This is joint bilateral upsampling: boundaries between values follow the guide's edges, not the cells'.
    """
    rows, columns, _ = values.shape
    offsets = ((np.arange(CELL) + 0.5) / CELL - 0.5).astype(np.float32)
    spline = (0.5 * (0.5 - offsets) ** 2, 0.75 - offsets**2, 0.5 * (0.5 + offsets) ** 2)
    # Channels first, so that the arithmetic runs along rows of pixels.
    both = jnp.moveaxis(pad_reflect(jnp.concatenate([average_pool(guide, CELL), values], -1), 1, cells), -1, 0)
    both = jnp.repeat(both, CELL, 2)[:, :, None]
    pixels = jnp.moveaxis(guide, -1, 0).reshape(-1, rows, CELL, columns * CELL)
    total, weight_sum = jnp.zeros(()), jnp.zeros(())
    for i, j in itertools.product(range(3), repeat=2):
        neighbour = both[:, i : i + rows, :, j * CELL : (j + columns) * CELL]
        distance = sum((pixel - cell) ** 2 for pixel, cell in zip(pixels, neighbour, strict=False))
        weight = np.outer(spline[i], np.tile(spline[j], columns)) / (1 + distance) ** 2
        total, weight_sum = total + weight * neighbour[len(pixels) :], weight_sum + weight
    return jnp.moveaxis((total / weight_sum).reshape(-1, rows * CELL, columns * CELL), 0, -1)


def cut_patches(image: Array, extent: Extent) -> Array:
    """Return the 16 x 16 pixels around each cell of one [height, width, channels] map, as a vector per cell."""
    shifted = space_to_depth(pad_reflect(image, CELL // 2, extent), CELL)
    return jnp.concatenate([shifted[:-1, :-1], shifted[:-1, 1:], shifted[1:, :-1], shifted[1:, 1:]], -1)


def patch_centres(patches: Array) -> Array:
    """Return each cell's own pixels, as `space_to_depth` orders them, from rows of `cut_patches`."""
    squares = depth_to_space(patches.reshape(len(patches), 2, 2, -1), CELL)
    return squares[:, CELL // 2 : -CELL // 2, CELL // 2 : -CELL // 2].reshape(len(patches), -1)


def join_patches(patches: Array, cells: Extent, power: float = 1.5) -> Array:
    """Overlap the patches of `cut_patches` under a sine window to this `power`."""
    rows, columns, _ = patches.shape
    padded = jnp.pad(jnp.where(inside(patches.shape, cells)[..., None], patches, 0), [(1, 1), (1, 1), (0, 0)])
    quarters = jnp.split(padded, 4, -1)
    # 1.5 lies between a window whose overlaps sum to 1 (right for patches that agree) and one whose squares do
    # (right for unrelated patches): either extreme shows the grid as a ripple in contrast.
    window = (np.sin(np.pi * (np.arange(2 * CELL) + 0.5) / (2 * CELL)) ** power).astype(np.float32).reshape(2, CELL)
    shifted = [
        quarter[1 - i : rows + 2 - i, 1 - j : columns + 2 - j]
        * np.outer(window[i], window[j]).repeat(quarter.shape[-1] // CELL**2)
        for quarter, (i, j) in zip(quarters, itertools.product(range(2), repeat=2), strict=True)
    ]
    image = depth_to_space(shifted[0] + shifted[1] + shifted[2] + shifted[3], CELL)
    return image[CELL // 2 : -CELL // 2, CELL // 2 : -CELL // 2]
