"""The sizes at which pictures are painted and paintings are read."""

import numbers
from typing import Literal

from PIL import Image

from epsam_jax.errors import InputError
from epsam_jax.media.reading import MAX_PIXELS
from epsam_jax.model.scales import Dimensions, scaled

DEFAULT_MAX_SIDE = 1024
DEFAULT_STYLE_SIZE = 512
STYLE_SIZES = range(16, 1025)
_MAX_STYLE_SHAPE = 3  # Long side over `style_size`. A scroll is read smaller, or its cells would swamp the solver.

Size = int | Literal["full"] | None


def resized(image: Image.Image, size: Dimensions) -> Image.Image:
    return image if size == image.size else image.resize(size, Image.Resampling.LANCZOS)


def check_size(size: Size) -> None:
    if size not in (None, "full") and not (isinstance(size, numbers.Integral) and 1 <= size <= MAX_PIXELS):
        raise InputError(f"size must be a positive number of pixels or 'full', got {size!r}")


def check_style_size(style_size: int) -> None:
    if style_size not in STYLE_SIZES:
        raise InputError(f"style size must be from {STYLE_SIZES[0]} to {STYLE_SIZES[-1]} pixels, got {style_size!r}")


def content_size(original: Dimensions, size: Size) -> Dimensions:
    check_size(size)
    side = min(original) if size == "full" else size or min(DEFAULT_MAX_SIDE, *original)
    width, height = scaled(original, side / min(original))
    if width * height > MAX_PIXELS:
        raise InputError(f"size: {width} x {height} is larger than the limit of {MAX_PIXELS // 10**6} megapixels")
    return width, height


def painting_size(original: Dimensions, style_size: int) -> Dimensions:
    check_style_size(style_size)
    return scaled(original, style_size / max(min(original), max(original) / _MAX_STYLE_SHAPE))
