"""Which picture files are opened, and the true reason why another is not."""

import contextlib
from collections.abc import Mapping
from typing import IO, Any

from PIL import ExifTags, Image, UnidentifiedImageError

from epsam_jax.errors import InputError, import_extra

# What Pillow decodes itself. EPS would start Ghostscript, and IPTC can wrap it. Those with no signature come last.
_FORMATS = tuple(
    "JPEG PNG WEBP AVIF TIFF GIF BMP JPEG2000 PPM PSD QOI BLP DIB CUR PCX DCX DDS FITS FLI FTEX GBR ICNS ICO MCIDAS "
    "MSP PIXAR SGI SUN XBM XPM XVTHUMB TGA PCD IM IMT SPIDER".split()
)
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_RAW_SIGNATURES = (b"IIRO", b"IIRS", b"MMOR", b"IIU\0", b"FUJIFILM", b"FOVb", b"\0MRM", b"II*\0\x10\0\0\0CR")
_Tag = ExifTags.Base


def _tiff_tags(file: IO[bytes]) -> Mapping[int, Any]:
    """Return the first directory of a TIFF, even of one that Pillow cannot decode. Other files have none."""
    with contextlib.suppress(Exception):
        (tags := Image.Exif()).load_from_fp(file)
        return dict(tags)
    return {}


def _is_camera_raw(start: bytes, tags: Mapping[int, Any]) -> bool:
    """Most are TIFFs that begin with a thumbnail, which Pillow would take for the picture."""
    hides_picture = tags.get(_Tag.NewSubfileType) == 1 and _Tag.SubIFDs in tags
    return hides_picture or _Tag.DNGVersion in tags or start.startswith(_RAW_SIGNATURES) or start[4:] == b"ftypcrx "


def open_image(file: IO[bytes]) -> Image.Image:
    """Read the header of a seekable file."""
    start = file.read(12)
    if not start:
        raise InputError("the file is empty")
    file.seek(0)
    if _is_camera_raw(start, tags := _tiff_tags(file)):
        raise InputError("it is camera raw; export it as JPEG or TIFF first")
    with contextlib.suppress(UnidentifiedImageError):
        return Image.open(file, formats=_FORMATS)
    if start[4:8] == b"ftyp" and start[8:] in _HEIF_BRANDS:
        import_extra("pillow_heif", "heic", "a HEIC picture").register_heif_opener()
        with contextlib.suppress(UnidentifiedImageError):
            return Image.open(file, formats=["HEIF"])
    if bits := tags.get(_Tag.BitsPerSample):
        raise InputError(f"this kind of TIFF (bits per sample: {bits}) is not supported; save it as 8- or 16-bit RGB")
    raise InputError("it is not an image in a supported format, or its header is damaged")
