"""What the readers of videos and animations give, and their writers take."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from PIL import Image


class Frame(NamedTuple):
    picture: Image.Image
    pixel_aspect: Fraction
    time: Fraction
    duration: Fraction
    """In seconds, as is `time`."""


class Clip(NamedTuple):
    parts: Iterator[Any]
    """Each `Frame`, and between them the packets of sound, in the file's order."""
    frames: int
    is_transparent: bool
    rate: Fraction
    ticks: int
    """Per second. The times are whole numbers of them."""
    sounds: Sequence[Any] = ()
    """PyAV's streams."""
    plays: int = 0
    """How often an animation plays. 0 is for ever."""
