"""How well a painted video follows its source. Frames are 8-bit RGB arrays."""

from collections.abc import Sequence

import cv2
import numpy as np

from epsam_jax.stylizer.motion.maps import fetched

Frames = Sequence[np.ndarray]


def _moved(values: np.ndarray, flow: np.ndarray) -> np.ndarray:
    return fetched(values.astype(np.float32), flow, cv2.INTER_LANCZOS4)


def warp_errors(source: Frames, results: Sequence[Frames]) -> np.ndarray:
    """Return [result, frame]: the mean difference from the frame before, once that is moved along the source's flow.

    A pixel counts if its flows there and back agree within a pixel, and the source within 10 levels. A frame counts if
    30% of its pixels do.
    """
    estimator, errors = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM), []
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in source]
    interior = np.pad(np.ones(np.subtract(greys[0].shape, 8), np.float32), 4)  # Lanczos reads four pixels each way.
    for now in range(1, len(source)):
        back, forth = (estimator.calc(greys[a], greys[b], None) for a, b in ((now, now - 1), (now - 1, now)))  # type: ignore[call-overload]
        counts = fetched(interior, back, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT) > 0
        counts &= np.hypot(*cv2.split(back + _moved(forth, back))) < 1
        counts &= np.abs(_moved(greys[now - 1], back) - greys[now]) < 10
        if counts.mean() > 0.3:
            errors.append([np.abs(_moved(frames[now - 1], back) - frames[now])[counts].mean() for frames in results])
    return np.transpose(errors)


def sharpness(frames: Frames) -> float:
    """Return the deviation of what a box filter of five pixels removes."""
    greys = (frame.mean(-1) for frame in frames)
    return float(np.mean([np.std(grey - cv2.blur(grey, (5, 5))) for grey in greys]))


def lag(result: np.ndarray, still: np.ndarray, last_still: np.ndarray, is_changed: np.ndarray) -> float:
    """Return 0 if a changed part has the forms of its own still, and 1 if it has those of the frame before."""
    own, last, shown = (
        cv2.GaussianBlur(x.astype(np.float32), (0, 0), 3)[is_changed] for x in (still, last_still, result)
    )
    return float(np.sum((shown - own) * (last - own)) / np.sum((last - own) ** 2))
