"""A picture made ready for the networks: hidden colours removed, cut into windows whose shapes repeat."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageStat

from epsam_jax.nn.grid import CELL
from epsam_jax.stylizer.shapes import Shape, is_whole, padded_shape, round_up

TILE_CELLS = 128
_ALIGNMENT = 4  # Cells. Windows that start on Winograd's tile boundaries round as the whole picture does.

Area = tuple[slice, slice]
"""Rows and columns."""


class Window(NamedTuple):
    seen: Area
    """The cells that the networks see."""
    core: Area
    """The part that is far enough from a cut to be exact. The cores of all windows tile the picture."""
    shape: Shape
    """Of the padded array, in cells."""

    @property
    def origin(self) -> np.ndarray:
        return np.array([span.start for span in self.seen], np.int32)

    @property
    def extent(self) -> np.ndarray:
        return np.array([span.stop - span.start for span in self.seen], np.int32)

    @property
    def local_core(self) -> Area:
        rows, columns = (slice(c.start - w.start, c.stop - w.start) for c, w in zip(self.core, self.seen, strict=True))
        return rows, columns

    def core_of(self, per_cell: np.ndarray) -> np.ndarray:
        """Return a map of the whole picture on this window's array, with 0 outside the core."""
        local = np.zeros(self.shape, np.float32)
        local[self.local_core] = per_cell[self.core]
        return local

    def pixels_of(self, image: np.ndarray) -> np.ndarray:
        """Return this window's array of a whole picture, which is mirrored up to whole cells."""
        part = image[in_pixels(self.seen)]
        part = np.pad(part, [(0, -side % CELL) for side in part.shape[:2]] + [(0, 0)], "symmetric")
        margins = [(0, cells * CELL - side) for cells, side in zip(self.shape, part.shape, strict=False)]
        return np.pad(part, [*margins, (0, 0)])


def in_pixels(area: Area) -> Area:
    rows, columns = (slice(span.start * CELL, span.stop * CELL) for span in area)
    return rows, columns


def cell_grid(size: tuple[int, int]) -> Shape:
    """Return the rows and columns of cells that cover a picture's (width, height)."""
    return -(-size[1] // CELL), -(-size[0] // CELL)


def whole_window(cells: Sequence[int], shared: Iterable[Shape] = ()) -> Window:
    everything = slice(0, cells[0]), slice(0, cells[1])
    return Window(everything, everything, padded_shape(cells, shared))


def windows(
    cells: Sequence[int], halo: int, shared: Iterable[Shape] = (), room: float = 1.0, one_shape: bool = False
) -> list[Window]:
    """Cover a grid of cells with as few windows as memory allows, overlapping by at least `halo` cells.

    With `one_shape` the tiles of all pictures have one shape, for a pass that paints sooner than it compiles.
    """
    if is_whole(cells, room):
        return [whole_window(cells, shared)]
    halo, tile = round_up(halo, _ALIGNMENT), round_up(TILE_CELLS * math.sqrt(room), _ALIGNMENT)

    def cuts(length: int) -> list[tuple[slice, slice]]:
        step = round_up(length / math.ceil(length / tile), _ALIGNMENT)
        return [
            (slice(max(0, start - halo), min(length, start + step + halo)), slice(start, min(length, start + step)))
            for start in range(0, length, step)
        ]

    axes = [cuts(length) for length in cells]
    needed = [max(seen.stop - seen.start for seen, _ in axis) for axis in axes]
    shape = padded_shape([min(length, tile + 2 * halo) for length in cells] if one_shape else needed)
    return [Window((row[0], column[0]), (row[1], column[1]), shape) for row, column in itertools.product(*axes)]


def cell_means(mask: Image.Image) -> np.ndarray:
    """Return an 8-bit map's mean per cell, in 0..1."""
    return np.asarray(mask.reduce(CELL), np.float32) / 255


class Canvas:
    def __init__(self, image: Image.Image) -> None:
        self.size = image.size
        self.alpha = image.getchannel("A") if image.mode == "RGBA" else None
        self.opacity = cell_means(self.alpha) if self.alpha else np.ones(cell_grid(image.size), np.float32)
        photo = seen = image.convert("RGB") if self.alpha else image
        if self.alpha:
            visible = self.alpha.point(lambda value: 255 * (value > 0))
            mean = ImageStat.Stat(photo, visible).mean if visible.getbbox() else (0, 0, 0)
            backdrop = Image.new("RGB", image.size, tuple(map(round, mean)))
            photo, seen = Image.composite(photo, backdrop, visible), Image.composite(photo, backdrop, self.alpha)
        self.photo = np.asarray(photo)
        """The picture's own colours."""
        self.seen = np.asarray(seen) if self.alpha else self.photo
        """What the encoder is shown."""

    def as_image(self, rgb: np.ndarray) -> Image.Image:
        """Return a result with the picture's own transparency."""
        image = Image.fromarray(rgb)
        if self.alpha:
            image.putalpha(self.alpha)
        return image
