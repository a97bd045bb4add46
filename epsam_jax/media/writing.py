"""Writing pictures, and laying several out on a labelled sheet."""

import functools
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image, ImageCms, ImageDraw, ImageFont, ImageOps

from epsam_jax.errors import InputError
from epsam_jax.files import PathLike, atomic_path
from epsam_jax.media.layout import Pair, resolution_options
from epsam_jax.media.record_tag import as_packet, packet_options

_JPEG = {"format": "JPEG", "quality": 95, "subsampling": 0}
_TIFF = {"format": "TIFF", "compression": "tiff_deflate"}
_FORMATS: dict[str, dict[str, Any]] = {
    ".png": {"format": "PNG", "compress_level": 1},  # Brushwork hardly compresses, however long zlib tries.
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".webp": {"format": "WEBP", "quality": 95},
    ".avif": {"format": "AVIF", "quality": 90},
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".bmp": {"format": "BMP"},
}
FORMATS = tuple(suffix[1:] for suffix in _FORMATS)
_MAX_SIDES = {"JPEG": 65500, "WEBP": 16383, "AVIF": 16384}
_SHEET_TILE, _SHEET_COLUMNS, _SHEET_GAP, _LABEL_HEIGHT = 512, 5, 8, 40


def same_format(suffix: str, other: str) -> bool:
    return _FORMATS[suffix.lower()] == _FORMATS[other.lower()]


def check_format(path: Path, mode: str = "RGB", size: tuple[int, int] = (1, 1)) -> None:
    """Refuse a file name whose format is unknown or cannot hold a picture of this mode and size."""
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"cannot write {path}: a picture's name must end in one of {' '.join(_FORMATS)}")
    name = _FORMATS[path.suffix.lower()]["format"]
    if mode == "RGBA" and name in ("JPEG", "BMP"):
        raise InputError(f"cannot write {path}: {name} cannot keep the picture's transparency; use .png or .webp")
    if name in _MAX_SIDES and max(size) > _MAX_SIDES[name]:
        raise InputError(f"cannot write {path}: {name} allows at most {_MAX_SIDES[name]} pixels a side; use .png")


@functools.cache
def _srgb_profile() -> bytes:
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    # A fixed date in place of the present one, so that the same picture is the same file.
    return profile[:24] + struct.pack(">6H", 2000, 1, 1, 0, 0, 0) + profile[36:]


def write_image(image: Image.Image, path: PathLike, inches: Pair | None = None) -> None:
    """Write an sRGB picture, tagged as such, that prints at a width and height of `inches`.

    A `Stylizer`'s result is written with its `record`.
    """
    path = Path(path)
    check_format(path, image.mode, image.size)
    options = _FORMATS[path.suffix.lower()] | resolution_options(image, inches)
    packet = as_packet(image.record) if hasattr(image, "record") else b""
    options |= packet_options(options["format"], packet) if packet else {}
    with atomic_path(path) as scratch:
        image.save(scratch, icc_profile=_srgb_profile(), **options)
        if options["format"] == "BMP":
            with scratch.open("ab") as file:
                file.write(packet)


def contact_sheet(images: Sequence[Image.Image], labels: Sequence[str], columns: int = _SHEET_COLUMNS) -> Image.Image:
    tiles = [image.convert("RGBA") for image in images]
    for tile in tiles:
        tile.thumbnail((_SHEET_TILE, _SHEET_TILE), Image.Resampling.LANCZOS)
    font = ImageFont.load_default(24)
    width = max(*(tile.width for tile in tiles), *(int(font.getlength(label)) for label in labels)) + _SHEET_GAP
    height = max(tile.height for tile in tiles) + _LABEL_HEIGHT
    columns = min(columns, len(tiles))
    sheet = Image.new("RGB", (columns * width - _SHEET_GAP, -(-len(tiles) // columns) * height), "white")
    for index, (tile, label) in enumerate(zip(tiles, labels, strict=True)):
        left, top = index % columns * width, index // columns * height
        sheet.paste(tile, (left + (width - _SHEET_GAP - tile.width) // 2, top), tile)
        centre = (left + (width - _SHEET_GAP) / 2, top + height - _LABEL_HEIGHT / 2)
        ImageDraw.Draw(sheet).text(centre, label, "black", font, anchor="mm")
    return ImageOps.expand(sheet, _SHEET_GAP, "white")
