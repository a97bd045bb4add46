"""Reading an animated GIF or WebP as a browser shows it."""

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

from PIL import Image, ImageSequence

from epsam_jax.media.clip import Clip, Frame
from epsam_jax.media.formats import open_image
from epsam_jax.media.reading import as_image, peek, reading

_SUFFIXES = {"GIF": ".gif", "WEBP": ".webp"}
_UNSTATED, _USUAL = 10, 100  # Milliseconds. Browsers show a frame of at most the first for the second.


def animation_suffix(path: Path) -> str | None:
    """Return the suffix of the file's real format, if it is a GIF or WebP of several frames."""
    return peek(path, lambda image: _SUFFIXES.get(image.format or "") if getattr(image, "is_animated", False) else None)


def _frames(image: Image.Image, path: Path) -> Iterator[Frame]:
    time, sequence = Fraction(0), ImageSequence.Iterator(image)
    while True:
        with reading(path):
            if next(sequence, None) is None:
                return
            image.load()
        stated = round(image.info.get("duration", 0))
        duration = Fraction(stated if stated > _UNSTATED else _USUAL, 1000)
        yield Frame(as_image(image), Fraction(1), time, duration)
        time += duration


def _plays(image: Image.Image) -> int:
    loop = image.info.get("loop")
    # A GIF counts its repeats, and says nothing if there are none.
    return 1 if loop is None else loop + 1 if loop and image.format == "GIF" else loop


@contextlib.contextmanager
def read_animation(path: Path) -> Iterator[Clip]:
    """Goes through the file once, so that whatever is wrong with it shows before any frame is painted."""
    with path.open("rb") as file, open_image(file) as image:
        plays, count, length, is_transparent = _plays(image), 0, Fraction(0), False
        for frame in _frames(image, path):
            count, length = count + 1, length + frame.duration
            is_transparent |= frame.picture.mode == "RGBA"
        yield Clip(_frames(image, path), count, is_transparent, count / length, 1000, plays=plays)
