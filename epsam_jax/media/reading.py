"""Reading pictures as people save them: any orientation, colour space, depth or transparency."""

import io
import os
import warnings
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from epsam_jax.errors import InputError, import_extra
from epsam_jax.files import PathLike

MAX_PIXELS = 120_000_000
IMAGE_SUFFIXES = frozenset(
    ".avif .bmp .gif .heic .heif .hif .jfif .jp2 .jpe .jpeg .jpg .mpo .pgm .png .ppm .tga .tif .tiff .webp".split()
)
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_TOO_LARGE = f"it is larger than the limit of {MAX_PIXELS // 10**6} megapixels"

ImageLike = PathLike | Image.Image | np.ndarray


def _open(path: Path) -> Image.Image:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # MAX_PIXELS decides.
        try:
            return Image.open(path)
        except UnidentifiedImageError:
            with path.open("rb") as file:
                start = file.read(12)
            if start[4:8] == b"ftyp" and start[8:] in _HEIF_BRANDS:
                import_extra("pillow_heif", "heic", "a HEIC picture").register_heif_opener()
                return Image.open(path)
            raise InputError("it is not an image" if start else "the file is empty") from None


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scale deep grey to 8 bits, where Pillow would clip it."""
    values = np.asarray(image)
    grey = np.nan_to_num(values.astype(np.float32)) * (255 if image.mode == "F" else 1 / 257)
    result = Image.fromarray(np.clip(np.round(grey), 0, 255).astype(np.uint8))
    if "transparency" in image.info:
        result.putalpha(Image.fromarray(values != image.info["transparency"]).convert("L"))
    return result


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.mode not in ("CMYK", "L"):
        image = image.convert("L" if image.mode in ("1", "LA") else "RGB")
    if profile:
        try:
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            return ImageCms.profileToProfile(image, source, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
        except (OSError, ImageCms.PyCMSError):
            pass  # Viewers show a picture with a damaged or mismatched profile as if it had none.
    return image.convert("RGB")


def _normalize(image: Image.Image) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise InputError(_TOO_LARGE)
    if image.width * image.height == 0:
        raise InputError("it has no pixels")
    image = ImageOps.exif_transpose(image)
    profile = image.info.get("icc_profile")
    if image.mode == "F" or image.mode.startswith("I"):
        image = _to_eight_bits(image)
    alpha = None
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode in ("L", "LA", "La") else "RGBA")
        alpha = image.getchannel("A")
    result = _to_srgb(image, profile)
    result.info = {}
    if alpha is not None and alpha.getextrema() != (255, 255):
        result.putalpha(alpha)
    return result


def read_image(path: PathLike) -> Image.Image:
    """Return the picture upright, in 8-bit sRGB: mode RGB, or RGBA if any of it is transparent."""
    try:
        with _open(Path(path)) as image:
            return _normalize(image)
    except Image.DecompressionBombError:
        raise InputError(f"cannot read {path}: {_TOO_LARGE}") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:  # What decoders raise on damage.
        reason = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise InputError(f"cannot read {path}: {reason}") from error


def peek_size(path: Path) -> tuple[int, int] | None:
    """Return the size that `read_image` will probably give, from the header alone, or None if that cannot tell."""
    if not path.is_file():  # A pipe can be read only once.
        return None
    try:
        with _open(path) as image:
            (exif := Image.Exif()).load(image.info.get("exif", b""))
            return image.size[::-1] if exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8) else image.size
    except Exception:  # `read_image` will say what is wrong.
        return None


def on_white(image: Image.Image) -> Image.Image:
    """Return a result of `read_image` as RGB, as a viewer shows it."""
    if image.mode == "RGB":
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def as_image(source: ImageLike) -> Image.Image:
    """Like `read_image`, but also for a PIL image or an array: [h, w] or [h, w, 1 to 4], unsigned or floats in 0..1."""
    if isinstance(source, str | os.PathLike):
        return read_image(source)
    if isinstance(source, Image.Image):
        return _normalize(source)
    array = np.asarray(source)
    if array.ndim not in (2, 3) or array.shape[2:] > (4,) or array.size == 0:
        raise InputError(f"an image array must be [h, w] or [h, w, channels], got {array.shape}")
    if array.dtype != np.uint8:
        peak = 65535 if array.dtype == np.uint16 else 255 if array.dtype.kind in "iu" else 1
        # A little overshoot is what `stylize` returns; values far outside are another scale.
        if not (array.min() >= -peak and array.max() <= 2 * peak):
            raise InputError(f"an image array of {array.dtype} must lie in 0..{peak}, got {array.min()}..{array.max()}")
        array = np.round(np.clip(array.astype(np.float32) / peak, 0, 1) * 255).astype(np.uint8)
    return _normalize(Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array))
