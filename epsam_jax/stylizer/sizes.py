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


def _scaled(original: tuple[int, int], scale: float) -> tuple[int, int]:
    width, height = (max(1, round(side * scale)) for side in original)
    return width, height


def _resized(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    width, height = size
    if width * height > MAX_PIXELS:
        raise InputError(f"size: {width} x {height} is larger than the limit of {MAX_PIXELS // 10**6} megapixels")
    return image if (width, height) == image.size else image.resize((width, height), Image.Resampling.LANCZOS)


def check_size(size: Size) -> None:
    if size not in (None, "full") and not (isinstance(size, numbers.Integral) and 1 <= size <= MAX_PIXELS):
        raise InputError(f"size must be a positive number of pixels or 'full', got {size!r}")


def check_style_size(style_size: int) -> None:
    if style_size not in STYLE_SIZES:
        raise InputError(f"style size must be from {STYLE_SIZES[0]} to {STYLE_SIZES[-1]} pixels, got {style_size!r}")


def content_size(original: tuple[int, int], size: Size) -> tuple[int, int]:
    check_size(size)
    return original if size == "full" else _scaled(original, (size or min(DEFAULT_MAX_SIDE, *original)) / min(original))


def fit_content(image: Image.Image, size: Size) -> Image.Image:
    return _resized(image, content_size(image.size, size))


def fit_style(image: Image.Image, style_size: int) -> Image.Image:
    check_style_size(style_size)
    return _resized(image, _scaled(image.size, style_size / max(min(image.size), max(image.size) / _MAX_STYLE_SHAPE)))
