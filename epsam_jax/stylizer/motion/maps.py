"""Arithmetic on maps of a frame. An offset, [h, w, 2], is each pixel's (x, y) to its place in another frame."""

import functools

import cv2
import numpy as np


@functools.lru_cache(4)
def places(height: int, width: int) -> np.ndarray:
    return np.dstack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)))


def sampled(source: np.ndarray, ends: np.ndarray, method: int, border: int = cv2.BORDER_REFLECT) -> np.ndarray:
    return cv2.remap(source, ends, None, method, borderMode=border)  # type: ignore[call-overload]


def fetched(
    source: np.ndarray, offset: np.ndarray, method: int = cv2.INTER_LINEAR, border: int = cv2.BORDER_REFLECT
) -> np.ndarray:
    """Return what `source` holds at the end of each offset. By default it is mirrored beyond its edges."""
    return sampled(source, places(*offset.shape[:2]) + offset, method, border)


def doubled(pixels: np.ndarray) -> np.ndarray:
    """Return twice the rows and columns, of which the even ones are the picture's own."""
    size = 2 * pixels.shape[1], 2 * pixels.shape[0]
    return cv2.warpAffine(pixels, 2 * np.eye(2, 3), size, None, cv2.INTER_LANCZOS4, cv2.BORDER_REFLECT)


def clamped(source: np.ndarray, offset: np.ndarray) -> np.ndarray:
    return fetched(source, offset, border=cv2.BORDER_REPLICATE)


def stretched(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(values, (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)


def blurred(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (2 * round(2.5 * sigma) + 1,) * 2, sigma)


def widened(values: np.ndarray, radius: int) -> np.ndarray:
    """Spread high values outwards, with a soft edge."""
    return blurred(cv2.dilate(values, np.ones((2 * radius + 1,) * 2, np.uint8)), radius / 2)


def ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    return np.clip((values - np.float32(start)) / np.float32(end - start), 0, 1)


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Return the root of the sum of squares of each pixel's channels."""
    return cv2.sqrt(cv2.transform(vectors * vectors, np.ones((1, vectors.shape[-1]))))


def overhang(offset: np.ndarray) -> np.ndarray:
    """Return how far beyond the frame's edge each offset ends."""
    grid = places(*offset.shape[:2])
    return lengths(grid + offset - clamped(grid, offset))


def mixed(first: np.ndarray, second: np.ndarray, share: np.ndarray) -> np.ndarray:
    """`share` is the second's."""
    return cv2.blendLinear(first, second, 1 - share, share)
