"""Scores that need no network, on [h, w, 3] RGB in 0..1."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def _filtered(x: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """Apply a separable window wherever it fits the picture."""
    for axis in (0, 1):
        x = sliding_window_view(x, len(taps), axis) @ (taps / taps.sum())
    return x


def ssim(a: np.ndarray, b: np.ndarray) -> float:
    """Structural similarity with the window and constants of Wang et al. (2004)."""
    a, b, window = a.astype(float), b.astype(float), np.exp(-(np.arange(-5, 6) ** 2) / (2 * 1.5**2))
    mean_a, mean_b, squares, product = (_filtered(x, window) for x in (a, b, a * a + b * b, a * b))
    luminance = (2 * mean_a * mean_b + 0.01**2) / (mean_a**2 + mean_b**2 + 0.01**2)
    structure = (2 * (product - mean_a * mean_b) + 0.03**2) / (squares - mean_a**2 - mean_b**2 + 0.03**2)
    return float(np.mean(luminance * structure))


def _finest_detail(image: np.ndarray) -> np.ndarray:
    tone = image.mean(-1, dtype=float)
    sums, counts = (_filtered(np.pad(x, 2), np.ones(5)) for x in (tone, np.ones_like(tone)))
    detail = tone - sums / counts
    return detail - detail.mean()


def residue(a: np.ndarray, b: np.ndarray) -> float:
    """The correlation of the finest light and dark, which is 0 if either picture is blank."""
    x, y = _finest_detail(a), _finest_detail(b)
    return float(np.mean(x * y) / (x.std() * y.std() + 1e-12))


def colour(a: np.ndarray, b: np.ndarray) -> float:
    """The sliced Wasserstein distance in 8-bit levels, with more directions and pixels than training can afford."""
    directions = np.random.default_rng(0).normal(size=(3, 32))
    projected = np.stack([a, b])[:, ::4, ::4].reshape(2, -1, 3) @ (directions / np.linalg.norm(directions, axis=0))
    return 255 * float(np.abs(np.diff(np.sort(projected, axis=1), axis=0)).mean())


def pixel_distance(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.abs(a - b).mean())
