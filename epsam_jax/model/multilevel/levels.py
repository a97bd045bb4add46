"""The five maps that are assigned and mixed, and each one's way to the grid of cells and back."""

import dataclasses

import jax.numpy as jnp
from jaxtyping import Array

from epsam_jax.model.settings import Settings, within
from epsam_jax.nn import grid
from epsam_jax.nn.encoder import Features
from epsam_jax.nn.grid import CELL, Extent
from epsam_jax.nn.moments import Moments
from epsam_jax.transport import as_float

PER_CELL = {"colour": 8, "detail": 8, "relu2_1": 4, "relu3_1": 2, "relu4_1": 1}
"""Each level's vectors along the side of a cell."""


def level_maps(image: Array, activations: Features, extent: Extent) -> Features:
    detail = image - grid.low_pass(image, CELL, extent)
    maps = activations | {"colour": image, "detail": detail}
    return {level: as_float(maps[level]) for level in PER_CELL}


def to_cells(level: str, x: Array, extent: Extent) -> Array:
    """Return each cell's mean, or for the detail the patch around it: that is the brushwork itself."""
    return grid.cut_patches(x, extent * CELL) if level == "detail" else grid.average_pool(x, PER_CELL[level])


@dataclasses.dataclass(frozen=True)
class Levels(Settings):
    edge_contrast: float = within(0.2, 1e-3, 1e3)
    """A colour difference of this many of the photograph's deviations is an edge, which assigned colour follows."""
    window_power: float = within(1.5, 0, 4)
    """Of the sine window with which patches of detail overlap."""
    colour_noise: float = within(2e-4, 1e-12, 1)
    """Colour differences below this variance are compression noise, not worth stretching."""

    def from_cells(self, level: str, assigned: Array, content: Array, moments: Moments, extent: Extent) -> Array:
        """Bring a level's assigned values to the resolution of its `content`."""
        if level == "detail":
            return grid.join_patches(assigned, extent, self.window_power)
        if level == "colour":
            edge = self.edge_contrast * jnp.sqrt(jnp.trace(moments.variance) + 1e-3)
            return grid.upsample_guided(assigned, content / edge, extent)
        return grid.upsample_linear(assigned, PER_CELL[level], extent)
