"""Reading a video as a player shows it: upright, in sRGB, with its transparency and with times that only go forward."""

import contextlib
import re
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from epsam_jax.errors import InputError
from epsam_jax.media.clip import Clip, Frame
from epsam_jax.media.colour import SRGB, numbered_space, to_srgb

BT709 = 1  # FFmpeg's number for the matrix, the primaries and the transfer curve alike.
_UNSPECIFIED = 2
# Bicubic, full chroma, exact rounding. The quick way is a level too dark.
_EXACT_SCALING = 0x4 | 0x2000 | 0x40000
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own decoders pass over WebM's transparency.


class Survey(NamedTuple):
    frames: int
    is_transparent: bool


def _fraction(value: Any) -> Fraction:
    return Fraction(value.numerator, value.denominator)


@contextlib.contextmanager
def open_video(av: Any, path: Path) -> Iterator[Any]:
    if path.is_fifo():
        raise InputError("it is a pipe, and a video is read twice")
    with contextlib.ExitStack() as stack:
        try:
            # Only these formats, so that a playlist named .mp4 cannot make FFmpeg open other files or addresses.
            file = stack.enter_context(path.open("rb"))
            reader = stack.enter_context(av.open(file, container_options={"format_whitelist": "mov,matroska,avi"}))
        except av.FFmpegError as error:
            raise InputError("it is damaged, or not an MP4, MOV, WebM, MKV or AVI video") from error
        except OSError as error:
            raise InputError(error.strerror) from error
        yield reader


def _has_alpha(layout: Any) -> bool:
    return layout is not None and (layout.has_palette or any(part.is_alpha for part in layout.components))


def _pixels(frame: Any) -> np.ndarray:
    """Return 8-bit sRGB, with a fourth channel if the frame has one."""
    if frame.colorspace == _UNSPECIFIED and (frame.width >= 1280 or frame.height > 576):
        frame.colorspace = BT709  # What players take untagged HD for; FFmpeg would take BT.601.
    space, has_alpha = numbered_space(frame.color_primaries, frame.color_trc), _has_alpha(frame.format)
    scaling = {"src_color_range": frame.color_range, "interpolation": _EXACT_SCALING}
    if space == SRGB:
        return frame.to_ndarray(format="rgba" if has_alpha else "rgb24", **scaling)
    deep = frame.to_ndarray(format="rgba64le" if has_alpha else "rgb48le", **scaling)
    return np.dstack([to_srgb(deep[..., :3], space), (deep[..., 3:] >> 8).astype(np.uint8)])


def _upright(frame: Any) -> tuple[Image.Image, bool]:
    """Return the frame as a player shows it, and whether its axes were swapped."""
    pixels = _pixels(frame)
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(bytes(matrix), np.int32)[:5].astype(float)
    swapped = abs(b) > abs(a)
    if swapped:
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return Image.fromarray(pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]), swapped


def _is_avi(reader: Any) -> bool:
    return reader.format.name == "avi"


class Decoder:
    """Turns the packets of a file's main video track into frames."""

    def __init__(self, av: Any, reader: Any) -> None:
        self.stream = stream = reader.streams.best("video")
        if stream is None:
            raise InputError("it has no video track")
        if stream.codec_context is None:
            raise InputError("its video codec is not supported")
        self.rate = _fraction(stream.average_rate or stream.guessed_rate or 30)
        self._codec, self.may_be_transparent = stream.codec_context, _has_alpha(stream.codec_context.format)
        tags = {name.lower(): value for name, value in stream.metadata.items()}
        if tags.get("alpha_mode") == "1" and self._codec.name in _ALPHA_DECODERS:
            self._codec, self.may_be_transparent = av.CodecContext.create(_ALPHA_DECODERS[self._codec.name], "r"), True
        self._is_avi = _is_avi(reader)
        self._delay: int | None = None
        self.last: Frame | None = None

    def _stated_time(self, frame: Any) -> int | None:
        if not self._is_avi or frame.dts is None:
            return None if self._is_avi else frame.pts
        # AVI states only when a frame is decoded, which B-frames put off by a fixed delay.
        if self._delay is None:
            self._delay = frame.dts - (self.stream.start_time or 0)
        return frame.dts - self._delay

    def decode(self, packet: Any) -> Iterator[Frame]:
        tick, aspect = _fraction(self.stream.time_base), _fraction(self.stream.sample_aspect_ratio or 1)
        for frame in self._codec.decode(packet):
            picture, swapped = _upright(frame)
            stated, last = self._stated_time(frame), self.last
            time = stated * tick if stated is not None else last.time + last.duration if last else Fraction(0)
            if last and time <= last.time:  # Recorders repeat times, which MP4 cannot hold.
                time = last.time + Fraction(1, 1000)
            duration = frame.duration * tick if frame.duration else 1 / self.rate
            self.last = Frame(picture, 1 / aspect if swapped else aspect, time, duration)
            yield self.last


def _ends_early(reader: Any, stream: Any, count: int, end: float) -> bool:
    """Compare the packets that a track gave, and the second at which they ended, with what its header states."""
    if stated := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):  # Matroska.
        return end < sum(float(part) * unit for part, unit in zip(stated.groups(), (3600, 60, 1), strict=True)) - 1
    if _is_avi(reader):  # Its frames are ticks, some of them empty, and FFmpeg fits the duration to what is there.
        return stream.type == "video" and end < stream.frames * float(stream.time_base) - 1
    # A trimmed clip also has fewer packets than it states, but all of its length.
    length = ((stream.start_time or 0) + (stream.duration or 0)) * float(stream.time_base)
    return count < stream.frames and end < length - 0.02


def survey(av: Any, path: Path) -> Survey:
    """Go through the file once, so that whatever is wrong with it shows before any frame is painted."""
    with open_video(av, path) as reader:
        decoder, is_transparent = Decoder(av, reader), False
        counts, ends = [0] * len(reader.streams), [0.0] * len(reader.streams)
        for packet in reader.demux():
            index, time = packet.stream.index, packet.dts if packet.pts is None else packet.pts
            counts[index] += packet.size > 0
            if time is not None:
                ends[index] = max(ends[index], (time + (packet.duration or 0)) * float(packet.time_base))
            if index == decoder.stream.index and decoder.may_be_transparent and not is_transparent:
                pictures = (frame.picture for frame in decoder.decode(packet))
                is_transparent = any(p.mode == "RGBA" and p.getchannel("A").getextrema()[0] != 255 for p in pictures)
        tracks = [decoder.stream, *reader.streams.audio]
        if any(_ends_early(reader, track, counts[track.index], ends[track.index]) for track in tracks) or (
            # Matroska may state only the length of its longest track, in microseconds.
            not decoder.stream.frames and max(ends) < (reader.duration or 0) / 1e6 - 1
        ):
            raise InputError("it is cut short")
        return Survey(counts[decoder.stream.index], is_transparent)


@contextlib.contextmanager
def read_video(av: Any, path: Path) -> Iterator[Clip]:
    frames, is_transparent = survey(av, path)
    with open_video(av, path) as reader:
        decoder = Decoder(av, reader)
        # A track that FFmpeg has no decoder for, such as a phone's spatial audio, comes beside an ordinary one.
        sounds = [stream for stream in reader.streams.audio if stream.codec_context]

        def parts() -> Iterator[Any]:
            for packet in reader.demux(decoder.stream, *sounds):
                yield from decoder.decode(packet) if packet.stream.index == decoder.stream.index else [packet]
            if decoder.last is None:
                raise InputError("it has no frames")

        yield Clip(parts(), frames, is_transparent, decoder.rate, decoder.stream.time_base.denominator, sounds)
