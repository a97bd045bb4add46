"""Which way up and how large a picture is meant to be seen. As in a viewer, a tag that is garbled counts as absent."""

import contextlib
from typing import Any

from PIL import ExifTags, Image

_Tag = ExifTags.Base
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
SIDEWAYS = (5, 6, 7, 8)
_INCH, _CENTIMETRE = 2, 3
_MAX_DPI = 65535  # What JPEG can state.

Pair = tuple[float, float]


def _tag(image: Image.Image, tag: int, default: Any = None) -> Any:
    with contextlib.suppress(Exception):
        return image.getexif().get(tag, default)
    return default


def _is_resolution(dpi: Pair) -> bool:
    return all(1 < value <= _MAX_DPI for value in dpi)  # 1 is what programs write for none.


def _resolution(image: Image.Image) -> Pair | None:
    with contextlib.suppress(TypeError, ValueError, KeyError, ZeroDivisionError):
        units = {_INCH: 1, _CENTIMETRE: 2.54}
        x, y = image.info.get("dpi") or (
            float(_tag(image, axis)) * units[_tag(image, _Tag.ResolutionUnit, _INCH)]
            for axis in (_Tag.XResolution, _Tag.YResolution)
        )
        return dpi if _is_resolution(dpi := (float(x), float(y))) else None
    return None


def laid_out_as(pixels: Image.Image, original: Image.Image) -> Image.Image:
    """Turn `pixels` as the tags of the loaded `original` say, and leave them no metadata but its `dpi`."""
    # `ImageOps.exif_transpose` also writes all tags anew, which fails on any of an unusual type.
    orientation, dpi = _tag(original, _Tag.Orientation), _resolution(original)
    if orientation in _TURNS:
        pixels = pixels.transpose(_TURNS[orientation])
    pixels.info = {"dpi": dpi[::-1] if orientation in SIDEWAYS else dpi} if dpi else {}
    return pixels


def print_size(image: Image.Image) -> Pair | None:
    """Return the width and height in inches of a result of `read_image`, if its file stated them."""
    dpi = image.info.get("dpi")
    return (image.width / dpi[0], image.height / dpi[1]) if dpi else None


def resolution_options(image: Image.Image, inches: Pair | None) -> dict[str, Any]:
    """Return the arguments of `Image.save` that make a picture print at this size."""
    if not inches or not _is_resolution(dpi := (image.width / inches[0], image.height / inches[1])):
        return {}
    exif = Image.Exif()  # WebP and AVIF have no other place for it, and JPEG's own holds only whole numbers.
    exif.update({_Tag.XResolution: dpi[0], _Tag.YResolution: dpi[1], _Tag.ResolutionUnit: _INCH})
    return {"dpi": dpi, "exif": exif}
