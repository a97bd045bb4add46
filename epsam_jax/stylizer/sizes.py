"""The sizes at which pictures are painted and paintings are read."""

import numbers
from typing import Literal

from PIL import Image

from epsam_jax.errors import InputError
from epsam_jax.media.reading import MAX_PIXELS

DEFAULT_MAX_SIDE = 1024
DEFAULT_STYLE_SIZE = 512
STYLE_SIZES = range(16, 1025)
_MAX_STYLE_SHAPE = 3  # Long side over `style_size`. A scroll is read smaller, or its cells would swamp the solver.

Size = int | Literal["full"] | None


def _scaled(image: Image.Image, scale: float) -> Image.Image:
    width, height = (max(1, round(side * scale)) for side in image.size)
    if width * height > MAX_PIXELS:
        raise InputError(f"size: {width} x {height} is larger than the limit of {MAX_PIXELS // 10**6} megapixels")
    return image if (width, height) == image.size else image.resize((width, height), Image.Resampling.LANCZOS)


def check_size(size: Size) -> None:
    if size not in (None, "full") and not (isinstance(size, numbers.Integral) and 1 <= size <= MAX_PIXELS):
        raise InputError(f"size must be a positive number of pixels or 'full', got {size!r}")


def check_style_size(style_size: int) -> None:
    if style_size not in STYLE_SIZES:
        raise InputError(f"style size must be from {STYLE_SIZES[0]} to {STYLE_SIZES[-1]} pixels, got {style_size!r}")


def fit_content(image: Image.Image, size: Size) -> Image.Image:
    check_size(size)
    if size == "full":
        return image
    return _scaled(image, (size or min(DEFAULT_MAX_SIDE, *image.size)) / min(image.size))


def fit_style(image: Image.Image, style_size: int) -> Image.Image:
    check_style_size(style_size)
    return _scaled(image, style_size / max(min(image.size), max(image.size) / _MAX_STYLE_SHAPE))
