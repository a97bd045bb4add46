"""Reading pictures as people save them: any orientation, colour space, depth or transparency."""

import contextlib
import io
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageCms

from epsam_jax.errors import InputError
from epsam_jax.files import PathLike
from epsam_jax.media.colour import SRGB, ColourSpace, to_srgb
from epsam_jax.media.colour_tags import stated_space
from epsam_jax.media.depth import array_to_eight_bits, grey_to_eight_bits
from epsam_jax.media.formats import open_image
from epsam_jax.media.layout import SIDEWAYS, laid_out_as

MAX_PIXELS = 120_000_000
IMAGE_SUFFIXES = frozenset(
    ".avif .bmp .gif .heic .heif .hif .jfif .jp2 .jpe .jpeg .jpg .mpo .pgm .png .ppm .tga .tif .tiff .webp".split()
)
_TOO_LARGE = f"it is larger than the limit of {MAX_PIXELS // 10**6} megapixels"
_STILL_FORMATS = ("MPO", "PSD", "HEIF")  # Their further frames are previews, layers or other views of the picture.

ImageLike = PathLike | Image.Image | np.ndarray


def ignore_odd_tags() -> None:
    warnings.filterwarnings("ignore", module=r"PIL\.")  # Also of sizes, where MAX_PIXELS decides.


@contextlib.contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn whatever a file makes a decoder raise, which can be any type, into one line."""
    try:
        with warnings.catch_warnings():
            ignore_odd_tags()
            yield
    except Image.DecompressionBombError:
        raise InputError(f"cannot read {name}: {_TOO_LARGE}") from None
    except MemoryError:
        raise InputError(f"cannot read {name}: there is not enough memory") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise InputError(f"cannot read {name}: {reason}") from error
    except Exception as error:
        raise InputError(f"cannot read {name}: it is damaged ({' '.join(str(error).split())})") from error


def _to_srgb(image: Image.Image, space: ColourSpace | None, profile: bytes | None) -> Image.Image:
    if image.mode not in ("CMYK", "L"):
        image = image.convert("L" if image.mode in ("1", "LA") else "RGB")
    if space is None and profile:
        # Viewers show a picture with a damaged or mismatched profile as if it had none.
        with contextlib.suppress(OSError, TypeError, ImageCms.PyCMSError):
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            return ImageCms.profileToProfile(image, source, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
    image = image.convert("RGB")
    return image if space is None or space == SRGB else Image.fromarray(to_srgb(np.asarray(image), space))


def _normalize(original: Image.Image) -> Image.Image:
    if original.width * original.height > MAX_PIXELS:
        raise InputError(_TOO_LARGE)
    if original.width * original.height == 0:
        raise InputError("it has no pixels")
    space = stated_space(original)
    original.load()
    image = grey_to_eight_bits(original) if original.mode == "F" or original.mode.startswith("I") else original
    alpha = None
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode in ("L", "LA", "La") else "RGBA")
        alpha = image.getchannel("A")
    result = _to_srgb(image, space, original.info.get("icc_profile"))
    if alpha is not None and alpha.getextrema() != (255, 255):
        result.putalpha(alpha)
    return laid_out_as(result, original)


def _decode(file: IO[bytes]) -> Image.Image:
    with open_image(file if file.seekable() else io.BytesIO(file.read())) as image:
        return _normalize(image)


def read_image(path: PathLike) -> Image.Image:
    """Return the picture upright, in 8-bit sRGB: mode RGB, or RGBA if any of it is transparent."""
    with reading(path), Path(path).open("rb") as file:
        return _decode(file)


def decode_image(data: bytes, name: str) -> Image.Image:
    """Like `read_image`, for a file's bytes."""
    with reading(name):
        return _decode(io.BytesIO(data))


@contextlib.contextmanager
def opened(path: Path) -> Iterator[tuple[IO[bytes], Image.Image]]:
    """Yield a picture's file, and its header."""
    with reading(path), path.open("rb") as file, open_image(file) as image:
        if image.width * image.height > MAX_PIXELS:
            raise InputError(_TOO_LARGE)
        yield file, image


def peek[Answer](path: Path, question: Callable[[Image.Image], Answer]) -> Answer | None:
    """Ask about a file's header, or return None if it cannot be read."""
    with contextlib.suppress(InputError):  # `read_image` will say what is wrong.
        if os.path.isfile(path):  # A pipe can be read only once.
            with opened(path) as (_, image):
                return question(image)
    return None


def peek_size(path: Path) -> tuple[int, int] | None:
    """Return the size that `read_image` will probably give, from the header alone, or None if that cannot tell."""

    def upright_size(image: Image.Image) -> tuple[int, int]:
        (exif := Image.Exif()).load(image.info.get("exif", b""))
        return image.size[::-1] if exif.get(ExifTags.Base.Orientation) in SIDEWAYS else image.size

    return peek(path, upright_size)


def has_more_frames(path: Path) -> bool:
    """Whether the file is an animation or has several pages, of which `read_image` gives the first."""
    return bool(peek(path, lambda image: image.format not in _STILL_FORMATS and getattr(image, "is_animated", False)))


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
        with reading("the image"):
            return _normalize(source)
    array = np.asarray(source)
    if array.ndim not in (2, 3) or array.shape[2:] > (4,) or array.size == 0:
        raise InputError(f"an image array must be [h, w] or [h, w, channels], got {array.shape}")
    return _normalize(Image.fromarray(array_to_eight_bits(array[..., 0] if array.shape[2:] == (1,) else array)))
