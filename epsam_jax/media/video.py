"""Streaming a video through a function of its frames, keeping timing and sound."""

import contextlib
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from epsam_jax.errors import InputError, import_extra
from epsam_jax.files import atomic_path, check_writable

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".webm", ".mkv"})

_H264 = ("libx264", {"crf": "17", "bf": "0"}, "aac", ("aac", "mp3", "alac", "ac3", "eac3"))
_VP9 = ("libvpx-vp9", {"crf": "22", "b": "0", "row-mt": "1", "cpu-used": "4"}, "libopus", ("opus", "vorbis"))
_CONTAINERS = {".mp4": _H264, ".mov": _H264, ".webm": _VP9}
"""Video encoder, its options, audio encoder, and the audio codecs that are copied as they are."""

_BT709 = 1  # FFmpeg's number for the matrix, the primaries and the transfer curve alike.


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def check_video_format(path: Path) -> None:
    if path.suffix.lower() not in _CONTAINERS:
        raise InputError(f"cannot write {path}: a video's name must end in one of {' '.join(_CONTAINERS)}")


def _upright(frame: Any) -> tuple[Image.Image, bool]:
    """Return the frame as a player shows it, and whether its axes were swapped."""
    pixels = frame.to_ndarray(format="rgb24")
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(bytes(matrix), np.int32)[:5].astype(float)
    swapped = abs(b) > abs(a)
    if swapped:
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return Image.fromarray(pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]), swapped


class _VideoTrack:
    def __init__(
        self, av: Any, source: Any, output: Any, suffix: str, function: Callable[[Image.Image], Image.Image]
    ) -> None:
        self._av, self._source, self._function = av, source, function
        codec, options, *_ = _CONTAINERS[suffix]
        stated = source.average_rate or source.guessed_rate or Fraction(30)
        rate = Fraction(stated.numerator, stated.denominator)
        self._stream = output.add_stream(codec, rate=rate.limit_denominator(65535), options=options)
        self._stream.time_base = self._stream.codec_context.time_base = source.time_base
        self._period, self._next_pts = round(1 / (rate * float(source.time_base))), 0
        self._durations: dict[int, int] = {}
        self.frames = 0

    def _configure(self, picture: Image.Image, swapped: bool) -> None:
        context = self._stream.codec_context
        context.width, context.height = picture.size
        # H.264 can halve the chroma only of even sides.
        odd = context.name == "libx264" and (picture.width % 2 or picture.height % 2)
        context.pix_fmt = "yuv444p" if odd else "yuv420p"
        context.colorspace = context.color_primaries = context.color_trc = _BT709
        if aspect := self._source.sample_aspect_ratio:
            context.sample_aspect_ratio = Fraction(aspect.numerator, aspect.denominator) ** (-1 if swapped else 1)

    def _encode(self, frame: Any) -> list[Any]:
        packets = self._stream.encode(frame)
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts, self._period)
        return packets

    def convert(self, packet: Any) -> list[Any]:
        packets = []
        for frame in packet.decode():
            upright, swapped = _upright(frame)
            picture = self._function(upright)
            if not self.frames:
                self._configure(picture, swapped)
            context = self._stream.codec_context
            result = self._av.VideoFrame.from_image(picture).reformat(
                context.width, context.height, context.pix_fmt, dst_colorspace="ITU709", dst_color_range="MPEG"
            )
            result.pts, result.time_base = self._next_pts if frame.pts is None else frame.pts, self._source.time_base
            self._durations[result.pts] = frame.duration or self._period
            self._next_pts, self.frames = result.pts + self._durations[result.pts], self.frames + 1
            packets += self._encode(result)
        return packets

    def finish(self) -> list[Any]:
        return self._encode(None) if self.frames else []


class _AudioTrack:
    def __init__(self, source: Any, output: Any, suffix: str) -> None:
        *_, encoder, copied = _CONTAINERS[suffix]
        self._copies = source.codec_context.codec.canonical_name in copied
        if self._copies:
            self._stream = output.add_stream_from_template(source)
        else:
            layout = {1: "mono", 6: "5.1", 8: "7.1"}.get(source.codec_context.layout.nb_channels, "stereo")
            self._stream = output.add_stream(encoder, rate=48000, layout=layout)

    def convert(self, packet: Any) -> list[Any]:
        if not self._copies:
            return [encoded for frame in packet.decode() for encoded in self._stream.encode(frame)]
        packet.stream = self._stream
        return [packet] if packet.size else []

    def finish(self) -> list[Any]:
        return [] if self._copies else self._stream.encode(None)


def _is_cut_short(reader: Any, counts: dict[int, int], ends: dict[int, float]) -> bool:
    """Compare the packets that each track gave, and the second at which they ended, with what the header states."""
    streams = [stream for stream in reader.streams if stream.index in counts and stream.frames and stream.duration]
    if not streams:  # WebM states only its length, in microseconds.
        return max(ends.values()) < (reader.duration or 0) / 1e6 - 1
    # A trimmed clip also has fewer packets than it states, but all of its length.
    return any(
        counts[stream.index] < stream.frames
        and ends[stream.index] < ((stream.start_time or 0) + stream.duration) * float(stream.time_base) - 0.02
        for stream in streams
    )


def _stream_through(
    av: Any, reader: Any, writer: Any, suffix: str, function: Callable[[Image.Image], Image.Image]
) -> None:
    source = reader.streams.best("video")
    if source is None:
        raise InputError("it has no video track")
    video = _VideoTrack(av, source, writer, suffix, function)
    # A track that FFmpeg has no decoder for, such as a phone's spatial audio, comes beside an ordinary one.
    sounds = [stream for stream in reader.streams.audio if stream.codec_context]
    tracks: dict[int, _VideoTrack | _AudioTrack] = {
        stream.index: _AudioTrack(stream, writer, suffix) for stream in sounds
    }
    tracks[source.index] = video
    waiting, counts, ends = [], dict.fromkeys(tracks, 0), dict.fromkeys(tracks, 0.0)
    for packet in reader.demux(source, *sounds):
        index = packet.stream.index
        if packet.size and packet.pts is not None:
            counts[index] += 1
            ends[index] = max(ends[index], (packet.pts + (packet.duration or 0)) * float(packet.time_base))
        waiting += tracks[index].convert(packet)
        if video.frames:  # The header, which the first packet triggers, needs the picture's size.
            writer.mux(waiting)
            waiting = []
    if _is_cut_short(reader, counts, ends):
        raise InputError("it is cut short")
    if not video.frames:
        raise InputError("it has no frames")
    writer.mux([packet for track in tracks.values() for packet in track.finish()])


def map_video(
    source: Path,
    destination: Path,
    function: Callable[[Image.Image], Image.Image],
    on_frame: Callable[[int | None, tuple[int, int]], object] = lambda total, size: None,
) -> None:
    """Write `function` of each upright frame. `on_frame` gets the number of frames, if known, and their size."""
    av, suffix = import_extra("av", "video", f"{source}: a video"), destination.suffix.lower()
    check_video_format(destination)
    check_writable(destination, [source])
    with contextlib.ExitStack() as stack:
        try:
            # Only these two formats, so that a playlist named .mp4 cannot make FFmpeg open other files or addresses.
            file = stack.enter_context(source.open("rb"))
            reader = stack.enter_context(av.open(file, container_options={"format_whitelist": "mov,matroska"}))
        except av.FFmpegError as error:
            raise InputError(f"cannot read {source}: it is damaged, or not an MP4, MOV or WebM video") from error
        except OSError as error:
            raise InputError(f"cannot read {source}: {error.strerror}") from error

        def counted(frame: Image.Image) -> Image.Image:
            result = function(frame)
            on_frame(reader.streams.best("video").frames or None, frame.size)
            return result

        scratch = stack.enter_context(atomic_path(destination))
        try:
            with av.open(str(scratch), "w", format=suffix[1:]) as writer:
                _stream_through(av, reader, writer, suffix, counted)
        except (av.FFmpegError, InputError) as error:
            raise InputError(f"cannot convert {source}: {getattr(error, 'strerror', None) or error}") from error
