"""Where a key frame's paint belongs in another frame, and how well it fits there."""

from typing import NamedTuple

import cv2
import numpy as np

from epsam_jax.stylizer.motion.flow import View
from epsam_jax.stylizer.motion.maps import clamped, fetched, overhang, stretched

_STRAIN_UNSEEN, _STRAIN_SMEARED = 0.2, 0.7  # Logarithms of the factor by which strokes grow or shrink.
_MARGIN = 1.5  # Pixels of a view beyond the key frame's edge for which its mirror image will do.
_GAP_SIDE = 1 / 8  # Of the short side.


class Track(NamedTuple):
    offset: np.ndarray
    """From a frame to the key frame."""
    strain: np.ndarray
    misfit: np.ndarray
    """0 where the paint is as good as fresh, and 1 or more where it will not do."""


def _strain(offset: np.ndarray) -> np.ndarray:
    """Return the logarithm of the most that a stroke is stretched or squeezed in any direction."""
    coarse = cv2.pyrDown(cv2.pyrDown(offset)) / 4
    (dx_dy, dx_dx), (dy_dy, dy_dx) = (np.gradient(x) for x in cv2.split(coarse))
    even, uneven = np.hypot(2 + dx_dx + dy_dy, dy_dx - dx_dy) / 2, np.hypot(dx_dx - dy_dy, dy_dx + dx_dy) / 2
    return stretched(np.log(np.maximum(even + uneven, 1 / np.maximum(even - uneven, 0.2))), offset.shape)


def follow(last: Track | None, flow: np.ndarray, view: View, key_colours: np.ndarray) -> Track:
    """Extend a track to `view`, whose `flow` leads to the frame of `last`, or else to the key frame itself."""
    offset = flow + clamped(last.offset, flow) if last else flow
    strain = _strain(offset)
    smear = np.maximum(strain - _STRAIN_UNSEEN, 0) / (_STRAIN_SMEARED - _STRAIN_UNSEEN)
    misfit = np.maximum(view.mismatch(fetched(key_colours, offset)), smear)
    if view.pinned is not None:
        misfit = np.maximum(misfit, 1.5 * np.abs(view.pinned - clamped(view.pinned, offset)))
    return Track(offset, strain, np.minimum(np.maximum(misfit, overhang(offset) / _MARGIN), 3))


def leave_a_gap(before: Track, after: Track) -> bool:
    """Whether neither key frame has paint for some part of the frame that is large enough to need its own."""
    bare = (np.minimum(before.misfit, after.misfit) > 1).astype(np.float32)
    side = round(_GAP_SIDE * min(bare.shape))
    return bool(cv2.blur(bare, (side, side), borderType=cv2.BORDER_CONSTANT).max() > 0.6 or bare.mean() > 0.05)
