"""Writing an animated GIF or WebP a frame at a time. Pillow encodes each; its own writers would hold them all."""

import io
import struct
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

from PIL import GifImagePlugin, Image, ImageChops, ImageStat

from epsam_jax.media.clip import Clip, Frame

_CLEAR = 255  # The index of a GIF's transparent colour.
_STALE = 1.25  # A palette is replaced once its error has grown by this factor.
_MAX_LOOPS = 2**16 - 1


def _displayed(frame: Frame) -> Image.Image:
    """These formats have square pixels and one size."""
    return frame.picture.resize((max(1, round(frame.picture.width * frame.pixel_aspect)), frame.picture.height))


def _timed(clip: Clip, per_second: int, shortest: int, longest: int) -> Iterator[tuple[Image.Image, int]]:
    """Yield pictures with their delays, whose rounding does not add up. Players slow down any below `shortest`."""
    frames = (part for part in clip.parts if isinstance(part, Frame))
    first = last = next(frames)
    picture, start = _displayed(first), 0
    size = picture.size

    def ticks(time: Fraction) -> int:
        return round((time - first.time) * per_second)

    def shown_for(delay: int) -> Iterator[tuple[Image.Image, int]]:
        parts = -(-delay // longest)
        return ((picture, (delay + index) // parts) for index in range(parts))

    for last in frames:
        if ticks(last.time) - start >= shortest:
            yield from shown_for(ticks(last.time) - start)
            picture, start = _displayed(last).resize(size), ticks(last.time)
    yield from shown_for(max(shortest, ticks(last.time + last.duration) - start))


class _Palette:
    """Kept while it serves, and used without dither: either change would make still paint shimmer."""

    def __init__(self) -> None:
        self._colours, self._error = Image.new("RGB", (1, 1)).quantize(), 0.0

    def _nearest(self, picture: Image.Image) -> tuple[Image.Image, float]:
        indexed = picture.quantize(palette=self._colours, dither=Image.Dither.NONE)
        return indexed, sum(ImageStat.Stat(ImageChops.difference(indexed.convert("RGB"), picture)).rms)

    def indexed(self, picture: Image.Image) -> Image.Image:
        opaque = picture.convert("RGB")
        indexed, error = self._nearest(opaque)
        if error > _STALE * self._error:
            self._colours = opaque.quantize(_CLEAR)
            indexed, error = self._nearest(opaque)
            self._error = error
        self._error = min(self._error, error)
        if picture.mode == "RGBA":
            indexed.paste(_CLEAR, mask=picture.getchannel("A").point(lambda alpha: 255 * (alpha < 128)))
        indexed.putpalette(bytes(indexed.getpalette() or ()).ljust(3 * 256, b"\0"))
        return indexed


def write_gif(clip: Clip, path: Path) -> None:
    palette = _Palette()
    options = {"transparency": _CLEAR, "disposal": 2} if clip.is_transparent else {}
    with path.open("wb") as file:
        for index, (picture, delay) in enumerate(_timed(clip, 100, shortest=2, longest=2**16 - 1)):
            indexed = palette.indexed(picture)
            if not index:
                repeats = {} if clip.plays == 1 else {"loop": max(0, clip.plays - 1)}
                file.writelines(GifImagePlugin.getheader(indexed.copy(), info={"duration": delay, **repeats})[0])
            file.writelines(
                GifImagePlugin.getdata(indexed, (0, 0), duration=10 * delay, include_color_table=True, **options)
            )
        file.write(b";")


def _chunk(name: bytes, data: bytes) -> bytes:
    return name + struct.pack("<I", len(data)) + data


def _three_bytes(*numbers: int) -> bytes:
    return b"".join(number.to_bytes(3, "little") for number in numbers)


def write_webp(clip: Clip, path: Path) -> None:
    is_animated, has_alpha, replaces_the_last = 0x02, 0x10, b"\x02"
    with path.open("wb") as file:
        for index, (picture, delay) in enumerate(_timed(clip, 1000, shortest=11, longest=2**24 - 1)):
            sides = _three_bytes(picture.width - 1, picture.height - 1)
            if not index:
                flags = struct.pack("<I", is_animated | has_alpha * clip.is_transparent)
                file.write(_chunk(b"RIFF", b"WEBP") + _chunk(b"VP8X", flags + sides))
                file.write(_chunk(b"ANIM", struct.pack("<IH", 0, min(clip.plays, _MAX_LOOPS))))
            picture.save(still := io.BytesIO(), "WEBP", quality=90)
            chunks = still.getvalue()[12:]
            chunks = chunks[18:] if chunks.startswith(b"VP8X") else chunks
            file.write(_chunk(b"ANMF", _three_bytes(0, 0) + sides + _three_bytes(delay) + replaces_the_last + chunks))
        length = file.tell() - 8
        file.seek(4)
        file.write(struct.pack("<I", length))


ANIMATION_WRITERS = {".gif": write_gif, ".webp": write_webp}
