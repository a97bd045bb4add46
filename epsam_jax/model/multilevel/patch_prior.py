"""The patch prior: large squares of the painting, its exemplars, that the plan is invited to copy whole.

A coarse plan draws an exemplar for each point of a lattice on the photograph. Their keys are overlapped and added to
the photograph's own where it has little to say. Without them a swirl falls apart, because a plan on single cells has
no reason to give neighbours neighbouring strokes.
"""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from epsam_jax.errors import InputError
from epsam_jax.model.multilevel.keys import by_part
from epsam_jax.model.settings import Knot, Settings, at_eps, within
from epsam_jax.nn.encoder import Features
from epsam_jax.nn.grid import CELL, Extent, as_rows, average_pool, depth_to_space, sample_cells
from epsam_jax.nn.noise import gumbel_noise, smooth_noise
from epsam_jax.transport import assignment_matrix, sinkhorn


class Exemplars(NamedTuple):
    indices: Int[Array, "p side side"]
    """Into the painting's cells."""
    weights: Float[Array, " p"]
    texture: Float[Array, " p"]
    """Even, fine contrast over all contrast: about 0.6 for swirls and 0.15 for a smoothly painted face."""
    saliency: Float[Array, " p"]
    """A soft maximum over its cells."""


class Draw(NamedTuple):
    """For each lattice point, an exemplar and its weight in the prior."""

    exemplar: Int[Array, "lattice_rows lattice_columns"]
    strength: Float[Array, "lattice_rows lattice_columns"]


def blend_exemplars(parts: Sequence[Exemplars], shares: Array, lengths: Sequence[int]) -> Exemplars:
    """Unite the exemplars of paintings whose cells, `lengths` of each, have been concatenated."""
    starts = itertools.accumulate(lengths, initial=0)
    moved = [
        part._replace(indices=part.indices + start, weights=part.weights * share)
        for part, share, start in zip(parts, shares, starts, strict=False)
    ]
    return jax.tree.map(lambda *fields: jnp.concatenate(fields), *moved)


@dataclasses.dataclass(frozen=True)
class PatchPrior(Settings):
    spacing: int = within(8, 1, 32)
    """Cells between lattice points. An exemplar is twice as wide."""
    exemplars: int = within(512, 1, 4096)
    outline_keys: int = within(16, 1, 1024)
    outline_pool: int = within(4, 1, 32)
    """Exemplars are matched by their outlines: the first `outline_keys` numbers, pooled over this many cells."""
    eps_scale: float = within(1.25, 1e-3, 1e3)
    eps_power: float = within(0.75, 0, 2)
    """The coarse plan's eps is scale * eps ** power. With the user's own it would have settled by 1e-3."""
    seam_noise: float = within(0.5, 0, 4)
    """On the log of the windows. The heaviest exemplar tends to win a cell, so plain ones leave straight seams."""
    seam_noise_spacing: int = within(5, 1, 64)
    saliency_power: float = within(4.0, 0.1, 8)
    canvas_variance: float = within(2e-5, 1e-12, 1)
    """The least fine contrast of a cell."""
    blank_variance: float = within(5e-4, 0, 1)
    """Lowers the texture of bare paper, which is even, but would only leave a pale square."""
    least_texture: tuple[Knot, ...] = within(((1e-4, 0.08), (1e-2, 0.32), (1.0, 0.45)), 0, 1e6)
    """An exemplar with less is a figure and is left out: nobody wants the painting's eye on their wall."""
    least_texture_for_strokes: float = within(0.15, 0, 1)
    """Lower, since without its tones a figure is hard to recognize."""
    texture_range: float = within(0.5, 1e-3, 1)
    """From the least texture to full strength."""
    free_below: float = within(-0.5, -10, 10)
    free_slope: float = within(4.0, 0, 100)
    """A cell takes sigmoid(slope * (below - saliency)) of the prior: most in a clear sky, none in an eye."""
    colour_share: float = within(0.3, 0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.spacing % self.outline_pool:
            raise InputError("spacing must be a multiple of outline_pool")

    def cut(
        self,
        features: Features,
        saliency: Float[Array, "rows columns"],
        weights: Float[Array, "rows columns"],
        extent: Extent,
    ) -> Exemplars:
        """Return exemplars spread over a painting, each moved as far as it takes to lie inside."""
        width, side = weights.shape[1], 2 * self.spacing
        centres = jnp.divmod(sample_cells(weights.ravel(), self.exemplars), width)
        rows, columns = (
            jnp.maximum(jnp.minimum(centre - self.spacing, size - side), 0)[:, None] + np.arange(side) % size
            for centre, size in zip(centres, extent, strict=True)
        )
        indices = rows[:, :, None] * width + columns[:, None]

        def mean(per_cell: Array) -> Array:
            return per_cell.ravel()[indices].mean((1, 2))

        fine = average_pool(features["detail"] ** 2, CELL).mean(-1) + self.canvas_variance
        coarse = as_rows(average_pool(features["colour"], CELL))[indices].var((1, 2)).mean(-1)
        even, whole = jnp.exp(mean(jnp.log(fine))), mean(fine) + coarse
        peak = jnp.log(mean(jnp.exp(self.saliency_power * saliency))) / self.saliency_power
        texture = jnp.sqrt(even / (whole + self.blank_variance))
        return Exemplars(indices, even / whole / jnp.sum(even / whole), texture, peak)

    def draw(
        self,
        content: Float[Array, "rows columns k"],
        weights: Float[Array, "rows columns"],
        style: Float[Array, "m k"],
        exemplars: Exemplars,
        eps: ArrayLike,
        seed: ArrayLike = 0,
    ) -> Draw:
        """Draw an exemplar per lattice point from its row of a Sinkhorn plan: any at large eps, the best at small."""
        content, weights, style, exemplars, eps = jax.lax.stop_gradient((content, weights, style, exemplars, eps))
        shares = (weights / jnp.maximum(weights.max(), 1e-30))[..., None]
        outlines = self._around_lattice(content[..., : self.outline_keys] * shares)
        offered = average_pool(style[:, : self.outline_keys][exemplars.indices], self.outline_pool)
        vectors = as_rows(outlines), offered.reshape(len(offered), -1)
        masses = self._around_lattice(weights[..., None]).sum(-1).ravel()
        own_eps = self.eps_scale * jnp.power(eps, self.eps_power)
        transport = sinkhorn(*vectors, own_eps, content_weights=masses, style_weights=exemplars.weights)
        chances = assignment_matrix(*vectors, transport).reshape(*outlines.shape[:2], -1)
        chosen = jnp.argmax(jnp.log(chances) + gumbel_noise(chances.shape, seed), -1)
        return self._by_texture(exemplars, chosen, at_eps(self.least_texture, eps))

    def _around_lattice(self, x: Array) -> Array:
        """Return the outline of a map around each lattice point, [rows, columns, _], with 0 beyond its edges."""
        margins = [(self.spacing, self.spacing + -side % self.spacing) for side in x.shape[:2]]
        parts = average_pool(jnp.pad(x, [*margins, (0, 0)]), self.outline_pool)
        step = self.spacing // self.outline_pool
        rows, columns = (np.arange(0, side - step, step)[:, None] + np.arange(2 * step) for side in parts.shape[:2])
        return parts[rows[:, None, :, None], columns[:, None]].reshape(len(rows), len(columns), -1)

    def _by_texture(self, exemplars: Exemplars, chosen: Array, least: ArrayLike) -> Draw:
        return Draw(chosen, jnp.clip((exemplars.texture[chosen] - least) / self.texture_range, 0, 1))

    def overlap(
        self, values: Float[Array, "m v"], exemplars: Exemplars, draw: Draw, shape: tuple[int, ...], origin: Extent
    ) -> Float[Array, "rows columns v"]:
        """Overlap the drawn exemplars of a painting's `values` on a map of `shape` cells that starts at `origin`."""
        spacing, side = self.spacing, 2 * self.spacing
        row, column = np.arange(shape[0])[:, None] + origin[0], np.arange(shape[1]) + origin[1]
        wobble = jnp.exp(self.seam_noise * smooth_noise((*shape, 4), origin, self.seam_noise_spacing))

        def add_corner(corner: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
            i, j = row // spacing + corner // 2, column // spacing + corner % 2
            y, x = row - (i - 1) * spacing, column - (j - 1) * spacing
            window = (jnp.sin(np.pi * (y + 0.5) / side) * jnp.sin(np.pi * (x + 0.5) / side)) ** 2
            # By the point's parity, so that an exemplar keeps its noise from one square of the lattice to the next.
            weight = window[..., None] * jnp.take_along_axis(wobble, (i % 2 * 2 + j % 2)[..., None], -1)
            copied = values[exemplars.indices[draw.exemplar[i, j], y, x]]
            return sums[0] + weight * draw.strength[i, j][..., None] * copied, sums[1] + weight**2

        # Unrolled, the four maps would be in memory at once.
        empty = jnp.zeros((*shape, values.shape[1]), values.dtype), jnp.zeros((*shape, 1), values.dtype)
        total, energy = jax.lax.fori_loop(0, 4, add_corner, empty)
        return total * jax.lax.rsqrt(energy)

    def key_shares(self, saliency: Array, size: int) -> Array:
        """Return how much of the prior each number of a key takes."""
        return jax.nn.sigmoid(self.free_slope * (self.free_below - saliency)) * by_part(size, self.colour_share, 1)

    def strokes(
        self, detail: Float[Array, "m pixels"], exemplars: Exemplars, draw: Draw, shape: tuple[int, ...], origin: Extent
    ) -> Float[Array, "h w 3"]:
        """Overlap the drawn exemplars' own pixels, given the `detail` of each cell of the painting."""
        draw = self._by_texture(exemplars, draw.exemplar, self.least_texture_for_strokes)
        return depth_to_space(self.overlap(detail, exemplars, draw, shape, origin), CELL)
