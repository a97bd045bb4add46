"""The array shapes that pictures are padded to. Each shape is compiled once, so there should be few."""

import collections
import math
from collections.abc import Iterable, Sequence

import jax
import numpy as np

MAX_WHOLE_CELLS = 34_000  # A little over 1920 x 1080.
_SHAPE_STEP = 8
_BYTES_PER_ROOM = 4e9
_MAX_ROOM = 8.0  # Beyond it VGG's first map nears the 2**31 numbers that cuDNN can address.

Shape = tuple[int, int]
"""Rows and columns of cells."""


def round_up(value: float, step: int) -> int:
    return math.ceil(value / step) * step


def padded_shape(cells: Sequence[int], shared: Iterable[Shape] = ()) -> Shape:
    """Return the smallest of `shared` that holds a grid of cells, or else a shape that similar sizes have in common."""
    fitting = [shape for shape in shared if shape[0] >= cells[0] and shape[1] >= cells[1]]
    return min(fitting, key=math.prod, default=(round_up(cells[0], _SHAPE_STEP), round_up(cells[1], _SHAPE_STEP)))


def room_on(device: jax.Device) -> float:
    """Return the device's memory in multiples of what the limits on windows and plans are set for."""
    limit = (device.memory_stats() or {}).get("bytes_limit")  # A CPU tells none.
    return min(_MAX_ROOM, limit / _BYTES_PER_ROOM) if limit else 1.0


def is_whole(cells: Sequence[int], room: float = 1.0) -> bool:
    """Tell whether a picture is small enough to go through the networks in one piece."""
    return math.prod(padded_shape(cells)) <= room * MAX_WHOLE_CELLS


def shared_shapes(grids: Iterable[Sequence[int]], compile_cells: int, room: float = 1.0) -> list[Shape]:
    """Choose shapes for a batch: merge two while the padding costs less than compiling, `compile_cells` of work."""
    groups = collections.Counter(padded_shape(cells) for cells in grids if is_whole(cells, room))
    while len(groups) > 1:
        shapes, counts = np.array(list(groups)), np.array(list(groups.values()))
        merged = np.maximum(shapes[:, None], shapes)
        added = (merged.prod(-1) - shapes.prod(-1)) * counts
        is_barred = (merged.prod(-1) > room * MAX_WHOLE_CELLS) | np.eye(len(shapes), dtype=bool)
        waste = np.where(is_barred, np.inf, added + added.T)
        if waste.min() >= compile_cells:
            break
        pair = np.unravel_index(waste.argmin(), waste.shape)
        count = sum(groups.pop(tuple(shapes[index].tolist())) for index in pair)
        groups[tuple(merged[pair].tolist())] += count
    return list(groups)
