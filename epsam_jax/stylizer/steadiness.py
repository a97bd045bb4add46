"""What keeps a video from flickering.

Given its solution, a frame is painted locally. So the solution is held while the scene stays, and a moving object then
changes only its own surroundings.
"""

import copy
from collections.abc import Callable

import jax
import numpy as np
from jaxtyping import PyTree
from PIL import Image

from epsam_jax.model.variant import Solution, pool_levels
from epsam_jax.nn.grid import CELL
from epsam_jax.stylizer.canvas import Canvas

# In 8-bit levels.
_NOISE_MEAN, _NOISE_PEAK = 3, 24  # A cell that changes by less shows only the noise of the sensor or the codec.
_MOVED = 10
_CUT = 24  # A change of palette this large is a new scene.

_MOVED_SHARE = 0.2  # Of the cells, since the last solve. Up to this the solution is held.
_MIN_RATE = 0.2


@jax.jit
def _ease(old: Solution, new: Solution, rate: float) -> Solution:
    moments = pool_levels([old.moments, new.moments], jax.numpy.array([1 - rate, rate]))
    if old.transport is None or new.transport is None:
        return new._replace(moments=moments)
    eased = {
        name: (1 - rate) * getattr(old.transport, name) + rate * getattr(new.transport, name)
        for name in ("style_potential", "style_weights")
    }
    return new._replace(moments=moments, transport=new.transport._replace(**eased))


def _cell_colours(pixels: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(pixels).reduce(CELL), np.float32)


class Steadier:
    """The memory of one pass over one region of a video: a frame and a solution."""

    def __init__(self) -> None:
        self._held = np.zeros((0, 0, 3), np.uint8)
        self._solved_colours = np.zeros((0, 0, 3), np.float32)
        self._solution: Solution | None = None

    def denoise(self, canvas: Canvas) -> Canvas:
        """Keep showing the encoder a cell's old pixels until it really changes: the assignment would amplify noise."""
        canvas, pixels = copy.copy(canvas), canvas.seen
        if pixels.shape == self._held.shape:
            difference = np.maximum(pixels, self._held) - np.minimum(pixels, self._held)
            # Saturating the large differences lets one mean per cell catch both kinds of change.
            changed = _cell_colours(np.where(difference > _NOISE_PEAK, np.uint8(255), difference)).max(-1) > _NOISE_MEAN
            changed = changed.repeat(CELL, 0).repeat(CELL, 1)[: len(pixels), : pixels.shape[1], None]
            pixels = np.where(changed, pixels, self._held)
        self._held = canvas.seen = pixels
        return canvas

    def _rate(self, colours: np.ndarray) -> float:
        """Return how far to move towards this frame's own solution."""
        old = self._solved_colours
        if colours.shape != old.shape:
            return 1.0
        # Statistics of a blank frame cannot serve even a small title that appears on it.
        contrasts = [x.std((0, 1)).mean() + 2 for x in (colours, old)]
        if max(contrasts) > 1.5 * min(contrasts):
            return 1.0
        if np.mean(np.abs(colours - old).max(-1) > _MOVED) < _MOVED_SHARE:
            return 0.0
        palette_change = np.abs(np.sort(colours.reshape(-1, 3), 0) - np.sort(old.reshape(-1, 3), 0)).mean()
        return float(np.clip(palette_change / _CUT, _MIN_RATE, 1))

    def solution(self, solve: Callable[[PyTree], Solution]) -> Solution:
        """Return the solution for the frame that `denoise` saw last, calling `solve` only if the scene has moved.

        Within a scene `solve` is given the last solution's draw to keep: a new one would appear all at once.
        """
        colours, last = _cell_colours(self._held), self._solution
        rate = self._rate(colours)
        if last and not rate:
            return last
        self._solution = _ease(last, solve(last.draw), rate) if last and rate < 1 else solve(None)
        self._solved_colours = colours
        return self._solution
