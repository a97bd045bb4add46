"""Passages: squares of the painting that the plan is invited to copy whole.

A plan on single cells has no reason to give neighbours neighbouring strokes, so a swirl falls apart. A coarser plan
therefore draws a passage for each point of a lattice on the photograph. The keys of these overlapping passages make a
sketch, which is added to the photograph's own keys where it has little to say.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from epsam_jax.model.proportions import along_knob
from epsam_jax.nn.encoder import Features
from epsam_jax.nn.grid import CELL, Extent, average_pool, depth_to_space, sample_cells, space_to_depth
from epsam_jax.nn.noise import gumbel_noise, smooth_noise
from epsam_jax.transport import assignment_matrix, sinkhorn

_SPACING = 8  # Cells between lattice points.
_SIDE = 2 * _SPACING
_CANDIDATES = 512
_OUTLINE_KEYS, _OUTLINE_POOL = 16, 4  # Passages are compared by their first keys, in 4 x 4 parts.
# With the knob's own eps, this plan would have settled by 1e-3.
_EPS_SCALE, _EPS_POWER = 1.25, 0.75
_SEAM_WOBBLE = 0.5
_PROMINENCE_POWER = 4
_CANVAS_VARIANCE = 2e-5
_BLANK_VARIANCE = 5e-4  # Bare paper is even, but copying it would only leave a pale square.
# A passage with less brushwork is a figure and is left out: nobody wants the painting's eye on their wall.
_LEAST_BRUSHWORK = {1e-4: 0.08, 1e-2: 0.32, 1.0: 0.45}
_BRUSHWORK_RANGE = 0.5  # From there to full strength.
_LEAST_FOR_STROKES = 0.15  # Without its tones, a figure is hard to recognize.


class Passages(NamedTuple):
    cells: Int[Array, "p side side"]
    """Indices into the painting's cells."""
    weights: Float[Array, " p"]
    brushwork: Float[Array, " p"]
    """About 0.6 for swirls and 0.15 for a smoothly painted face."""
    prominence: Float[Array, " p"]
    """The salience of its most salient cells."""
    strokes: Float[Array, "m pixels"]
    """The detail of each of the painting's cells."""


class Draw(NamedTuple):
    """For each lattice point, a passage and its weight in the sketch."""

    passage: Int[Array, "lattice_rows lattice_columns"]
    strength: Float[Array, "lattice_rows lattice_columns"]


def _contrasts(features: Features, cells: Array) -> tuple[Array, Array]:
    """Return the part of each passage's variance that is fine and spread evenly, and the whole of it."""
    fine = average_pool(features["detail"] ** 2, CELL).mean(-1).ravel() + _CANVAS_VARIANCE
    colours = average_pool(features["colour"], CELL).reshape(-1, 3)
    return jnp.exp(jnp.log(fine)[cells].mean((1, 2))), fine[cells].mean((1, 2)) + colours[cells].var((1, 2)).mean(-1)


def cut_passages(
    features: Features, saliences: Float[Array, "rows columns"], weights: Float[Array, "rows columns"], extent: Extent
) -> Passages:
    """Return passages spread over the painting, each moved as far as it takes to lie inside."""
    width = weights.shape[1]
    centres = jnp.divmod(sample_cells(weights.ravel(), _CANDIDATES), width)
    rows, columns = (
        jnp.maximum(jnp.minimum(centre - _SPACING, size - _SIDE), 0)[:, None] + np.arange(_SIDE) % size
        for centre, size in zip(centres, extent, strict=True)
    )
    cells = rows[:, :, None] * width + columns[:, None]
    even, whole = _contrasts(features, cells)
    prominence = jnp.log(jnp.exp(_PROMINENCE_POWER * saliences).ravel()[cells].mean((1, 2))) / _PROMINENCE_POWER
    brushwork = jnp.sqrt(even / (whole + _BLANK_VARIANCE))
    strokes = space_to_depth(features["detail"], CELL).reshape(weights.size, -1)
    return Passages(cells, even / whole / jnp.sum(even / whole), brushwork, prominence, strokes)


def blend_passages(parts: Sequence[Passages], shares: Array, lengths: Sequence[int]) -> Passages:
    """Unite the passages of paintings whose cells, `lengths` of each, have been concatenated."""
    starts = itertools.accumulate(lengths, initial=0)
    moved = [
        part._replace(cells=part.cells + start, weights=part.weights * share)
        for part, share, start in zip(parts, shares, starts, strict=False)
    ]
    return jax.tree.map(lambda *fields: jnp.concatenate(fields), *moved)


def _around_lattice(x: Array) -> Array:
    """Return the outline of a map around each lattice point, [rows, columns, _], with 0 beyond its edges."""
    margins = [(_SPACING, _SPACING + -side % _SPACING) for side in x.shape[:2]]
    parts = average_pool(jnp.pad(x, [*margins, (0, 0)]), _OUTLINE_POOL)
    step = _SPACING // _OUTLINE_POOL
    rows, columns = (np.arange(0, side - step, step)[:, None] + np.arange(2 * step) for side in parts.shape[:2])
    return parts[rows[:, None, :, None], columns[:, None]].reshape(len(rows), len(columns), -1)


def draw_passages(
    content: Float[Array, "rows columns k"],
    weights: Float[Array, "rows columns"],
    style: Float[Array, "m k"],
    passages: Passages,
    eps: ArrayLike,
) -> Draw:
    """Draw one passage per lattice point from its row of a Sinkhorn plan: freely at large eps, the best at small."""
    content, weights, style, passages, eps = jax.lax.stop_gradient((content, weights, style, passages, eps))
    outlines = _around_lattice(content[..., :_OUTLINE_KEYS] * (weights / jnp.maximum(weights.max(), 1e-30))[..., None])
    vectors = (
        outlines.reshape(-1, outlines.shape[-1]),
        average_pool(style[:, :_OUTLINE_KEYS][passages.cells], _OUTLINE_POOL).reshape(len(passages.cells), -1),
    )
    masses = _around_lattice(weights[..., None]).sum(-1).ravel()
    own_eps = _EPS_SCALE * jnp.power(eps, _EPS_POWER)
    transport = sinkhorn(*vectors, own_eps, content_weights=masses, style_weights=passages.weights)
    chances = assignment_matrix(*vectors, transport).reshape(*outlines.shape[:2], -1)
    passage = jnp.argmax(jnp.log(chances) + gumbel_noise(chances.shape), -1)
    return _by_brushwork(passages, passage, along_knob(_LEAST_BRUSHWORK, eps))


def _by_brushwork(passages: Passages, passage: Array, least: ArrayLike) -> Draw:
    return Draw(passage, jnp.clip((passages.brushwork[passage] - least) / _BRUSHWORK_RANGE, 0, 1))


def sketch(
    style: Float[Array, "m k"], passages: Passages, drawn: Draw, shape: tuple[int, ...], origin: Extent
) -> Float[Array, "rows columns k"]:
    """Overlap the `drawn` passages of `style` on a map of `shape` cells that starts at `origin`."""
    row, column = np.arange(shape[0])[:, None] + origin[0], np.arange(shape[1]) + origin[1]
    # The heaviest passage tends to win a cell outright, so plain windows would leave straight seams.
    wobble = jnp.exp(_SEAM_WOBBLE * smooth_noise((*shape, 4), origin))

    def add_corner(corner: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
        i, j = row // _SPACING + corner // 2, column // _SPACING + corner % 2
        y, x = row - (i - 1) * _SPACING, column - (j - 1) * _SPACING
        window = (jnp.sin(np.pi * (y + 0.5) / _SIDE) * jnp.sin(np.pi * (x + 0.5) / _SIDE)) ** 2
        # By the point's parity, so that a passage keeps its noise from one square of the lattice to the next.
        weight = window[..., None] * jnp.take_along_axis(wobble, (i % 2 * 2 + j % 2)[..., None], -1)
        keys = style[passages.cells[drawn.passage[i, j], y, x]]
        return sums[0] + weight * drawn.strength[i, j][..., None] * keys, sums[1] + weight**2

    # Unrolled, the four maps would be in memory at once.
    empty = jnp.zeros((*shape, style.shape[1]), style.dtype), jnp.zeros((*shape, 1), style.dtype)
    total, energy = jax.lax.fori_loop(0, 4, add_corner, empty)
    return total * jax.lax.rsqrt(energy)


def sketch_strokes(passages: Passages, drawn: Draw, shape: tuple[int, ...], origin: Extent) -> Float[Array, "h w 3"]:
    """Return the detail of the `drawn` passages, in pixels."""
    drawn = _by_brushwork(passages, drawn.passage, _LEAST_FOR_STROKES)
    return depth_to_space(sketch(passages.strokes, passages, drawn, shape, origin), CELL)
