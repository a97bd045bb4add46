"""How the scene moves from one frame to the next. Lengths are in pixels of a `View`, and colours in 8-bit levels."""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from epsam_jax.model.scales import Dimensions
from epsam_jax.stylizer.motion.maps import blurred, clamped, fetched, lengths, mixed, overhang, places, ramp, widened

_VIEW_PIXELS = (2**13, 2**17)  # Within these a view has half the frame's sides.
_VIEW_SIDES = (32, 2048)
_NOISE = 4  # What a sensor or a codec changes, once it is blurred.
_BETTER = (1.06, 1.18)  # One flow's error over another's. Below this the other has only fitted the noise.
_EVIDENCE_SIGMA = 7  # Wide enough for the outline of an even object to speak for its inside.
_SLIGHT = 0.25  # A motion, or a difference between two.
_SAMPLES, _DETAIL = 600, 2e-5
_RIM = 8  # Here the dense flow is biased, which would add up from frame to frame.
_CONTRASTS = (10, 50)
_SAME, _OTHER = 0.3, 0.7  # Differences of colour, in contrasts.

Pinned = Callable[[Dimensions], Image.Image]
"""Gives at any size a mask that stays with the frame and changes how it is painted. No paint may cross its edge."""


class View:
    """A frame, small enough to follow quickly."""

    def __init__(self, pixels: np.ndarray, pinned: Pinned | None = None) -> None:
        area = math.prod(pixels.shape[:2])
        factor = min(1, math.sqrt(np.clip(area / 4, *_VIEW_PIXELS) / area))
        height, width = (int(np.clip(round(side * factor), *_VIEW_SIDES)) for side in pixels.shape[:2])
        small = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
        self.grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
        self.colours = blurred(small.astype(np.float32), 0.8)
        self.contrast = float(cv2.meanStdDev(self.colours)[1].mean())
        self.pinned = np.asarray(pinned((width, height)), np.float32) / 255 if pinned else None

    def mismatch(self, colours: np.ndarray) -> np.ndarray:
        """Return 0 where this view shows those colours, and 1 or more where it shows something else."""
        # A painting spends its whole palette on a dim scene too, and so shows its small differences.
        difference = blurred(lengths(self.colours - colours), 1.5) / float(np.clip(self.contrast, *_CONTRASTS))
        return np.maximum(difference - _SAME, 0) / (_OTHER - _SAME)


class Step(NamedTuple):
    back: np.ndarray
    """The offset from a frame to the one before."""
    forth: np.ndarray
    """From the one before to it."""


def _dense_flow(new: View, old: View) -> np.ndarray:
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    estimator.setFinestScale(0)  # The view is reduced already.
    estimator.setPatchStride(4)
    estimator.setGradientDescentIterations(12)
    return estimator.calc(new.grey, old.grey, None)  # type: ignore[call-overload]


def _camera_flow(flow: np.ndarray, view: View) -> np.ndarray:
    """Return the affine motion that detail all over the frame shares, or rest if there is none."""
    grid, every = places(*view.grey.shape), max(2, round(math.sqrt(view.grey.size / _SAMPLES)))
    samples = np.s_[_RIM:-_RIM:every, _RIM:-_RIM:every]
    has_detail = cv2.cornerMinEigenVal(view.grey, 7)[samples] > _DETAIL
    starts, ends = grid[samples][has_detail], (grid + flow)[samples][has_detail]
    if len(starts) > 5:
        matrix, agrees = cv2.estimateAffine2D(starts, ends, ransacReprojThreshold=_SLIGHT)
        if matrix is not None and cv2.contourArea(cv2.convexHull(starts[agrees.ravel() > 0])) > view.grey.size / 5:
            return cv2.transform(grid, matrix) - grid
    return np.zeros_like(flow)


def _flow(new: View, old: View) -> np.ndarray:
    """Follow the camera wherever that explains the frame as well: in even areas the dense flow wanders."""
    dense = _dense_flow(new, old)
    camera = _camera_flow(dense, new)
    was_seen = widened(overhang(camera), 2) < 0.1  # No flow explains what has just come into the frame.

    def errors(flow: np.ndarray) -> np.ndarray:
        return blurred(was_seen * lengths(fetched(old.colours, flow) - new.colours), _EVIDENCE_SIGMA) + 0.1

    rest = np.zeros_like(dense)
    by_rest, by_camera, by_dense = map(errors, (rest, camera, dense))
    if np.median(by_rest / by_camera) < _BETTER[0] and np.abs(camera).max() < _SLIGHT:
        camera, by_camera = rest, by_rest
    return mixed(camera, dense, ramp(by_camera / by_dense, *_BETTER))


def _inverse(offset: np.ndarray) -> np.ndarray:
    inverse = -offset
    for _ in range(3):
        inverse = -clamped(offset, inverse)
    return inverse


def is_repeat(new: View, old: View) -> bool:
    """Whether only noise tells two frames apart."""
    return float(lengths(blurred(new.colours - old.colours, 1)).max()) < _NOISE


def step_between(new: View, old: View) -> Step | None:
    """Return None at a cut: most of the frame is new, or its contrast is, which changes how all of it is painted."""
    if max(new.contrast, old.contrast) + 1 > 1.5 * (min(new.contrast, old.contrast) + 1):
        return None
    back = _flow(new, old)
    return None if np.mean(new.mismatch(fetched(old.colours, back)) > 1) > 0.5 else Step(back, _inverse(back))
