"""Bringing deep grey pictures and arrays to 8 bits, where Pillow would clip them."""

import numpy as np
from PIL import Image
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, SAMPLEFORMAT

from epsam_jax.errors import InputError

_UNSIGNED, _SIGNED = (1,), (2,)
_WHITE_IS_ZERO = 0


def _to_bytes(values: np.ndarray, white: float) -> np.ndarray:
    return np.round(np.clip(values.astype(np.float32) / white, 0, 1) * 255).astype(np.uint8)


def _holds(white: float, low: float, high: float) -> bool:
    """A little overshoot is what `stylize` and filters return; values far outside are another scale."""
    return low >= -white and high <= 2 * white


def _usual_white(values: np.ndarray) -> float:
    """32 bits have no agreed white: programs fill them, or keep the scale that the picture came from."""
    low, high = float(values.min()), float(values.max())
    whites = (1, 255, 65535) if values.dtype.kind == "f" else (255, 65535, np.iinfo(values.dtype).max)
    for white in whites:
        if _holds(white, low, high) and (white == whites[0] or high > white / 16):
            return white
    raise InputError(f"its values run from {low:g} to {high:g}, which is no usual scale; save it with 8 or 16 bits")


def grey_to_eight_bits(image: Image.Image) -> Image.Image:
    """For the modes I, I;16 and F."""
    values, tags = np.nan_to_num(np.asarray(image)), getattr(image, "tag_v2", {})
    sample_format = tags.get(SAMPLEFORMAT, _UNSIGNED)
    if tags and image.mode == "I" and sample_format == _UNSIGNED:
        values = values.view(np.uint32)
    bits = tags.get(BITSPERSAMPLE, [16 if image.format == "PPM" and image.mode == "I" else 8 * values.itemsize])[0]
    grey = _to_bytes(values, 2 ** (bits - (sample_format == _SIGNED)) - 1 if bits <= 16 else _usual_white(values))
    result = Image.fromarray(255 - grey if tags.get(PHOTOMETRIC_INTERPRETATION) == _WHITE_IS_ZERO else grey)
    if "transparency" in image.info:
        result.putalpha(Image.fromarray(values != image.info["transparency"]).convert("L"))
    return result


def array_to_eight_bits(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint8:
        return array
    white = 65535 if array.dtype == np.uint16 else 255 if array.dtype.kind in "iu" else 1
    if not _holds(white, array.min(), array.max()):
        raise InputError(f"an image array of {array.dtype} must lie in 0..{white}, got {array.min()}..{array.max()}")
    return _to_bytes(array, white)
