"""Encoding frames and sound in the forms that the most players take."""

import math
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from epsam_jax.errors import InputError
from epsam_jax.media.clip import Clip, Frame
from epsam_jax.media.video_reading import BT709


class _Codec(NamedTuple):
    name: str
    pixel_format: str
    options: dict[str, str]
    side_multiple: int = 1
    """H.264 halves chroma only of even sides."""


class Container(NamedTuple):
    opaque: _Codec
    transparent: _Codec | None
    audio: str
    copied_audio: tuple[str, ...]
    options: dict[str, str]


_H264 = _Codec("libx264", "yuv420p", {"crf": "17", "bf": "0", "preset": "veryfast"}, side_multiple=2)
_VP9 = _Codec("libvpx-vp9", "yuv420p", {"crf": "22", "b": "0", "row-mt": "1", "cpu-used": "4"})
_PRORES = _Codec("prores_ks", "yuva444p10le", {"profile": "4444"})
_MP4 = Container(_H264, None, "aac", ("aac", "mp3", "alac", "ac3", "eac3"), {"movflags": "+faststart"})
CONTAINERS = {
    ".mp4": _MP4,
    ".mov": _MP4._replace(transparent=_PRORES),
    ".webm": Container(_VP9, _VP9._replace(pixel_format="yuva420p"), "libopus", ("opus", "vorbis"), {}),
}


class VideoTrack:
    def __init__(self, av: Any, source: Clip, output: Any, container: Container) -> None:
        codec = container.transparent if source.is_transparent else container.opaque
        if codec is None:
            raise InputError("MP4 cannot keep its transparency; use .mov or .webm")
        self._av, self._codec, self._mode = av, codec, "RGBA" if source.is_transparent else "RGB"
        self._stream = output.add_stream(codec.name, rate=source.rate.limit_denominator(65535), options=codec.options)
        # Fine enough for frames that are a millisecond apart, and still exact for the source's times.
        self._tick = Fraction(1, source.ticks * math.ceil(1000 / source.ticks))
        self._stream.time_base = self._stream.codec_context.time_base = self._tick
        self._durations: dict[int, int] = {}
        self.frames = 0

    def _configure(self, pixels: np.ndarray, pixel_aspect: Fraction) -> None:
        context = self._stream.codec_context
        context.height, context.width = pixels.shape[:2]
        context.pix_fmt, context.sample_aspect_ratio = self._codec.pixel_format, pixel_aspect
        context.colorspace = context.color_primaries = context.color_trc = BT709

    def _encode(self, frame: Any) -> list[Any]:
        packets = self._stream.encode(frame)
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts, 0)
        return packets

    def convert(self, frame: Frame) -> list[Any]:
        pixels = np.asarray(frame.picture.convert(self._mode))
        padding = [(0, -side % self._codec.side_multiple) for side in pixels.shape[:2]]
        pixels = np.pad(pixels, [*padding, (0, 0)], "edge")
        if not self.frames:
            self._configure(pixels, frame.pixel_aspect)
        context = self._stream.codec_context
        result = self._av.VideoFrame.from_ndarray(pixels, "rgba" if self._mode == "RGBA" else "rgb24").reformat(
            context.width, context.height, context.pix_fmt, dst_colorspace="ITU709", dst_color_range="MPEG"
        )
        result.pts, result.time_base = round(frame.time / self._tick), self._tick
        self._durations[result.pts] = round(frame.duration / self._tick)
        self.frames += 1
        return self._encode(result)

    def finish(self) -> list[Any]:
        return self._encode(None)


class AudioTrack:
    def __init__(self, source: Any, output: Any, container: Container) -> None:
        self._copies = source.codec_context.codec.canonical_name in container.copied_audio
        if self._copies:
            self._stream = output.add_stream_from_template(source)
        else:
            layout = {1: "mono", 6: "5.1", 8: "7.1"}.get(source.codec_context.layout.nb_channels, "stereo")
            self._stream = output.add_stream(container.audio, rate=48000, layout=layout)
        self._stream.metadata.update({tag: text for tag, text in source.metadata.items() if tag == "language"})
        self._stream.disposition = source.disposition.value
        self._earliest = -math.inf

    def _in_order(self, packets: list[Any]) -> list[Any]:
        """Recorders repeat the times of sound too."""
        for packet in packets:
            if packet.pts is not None:
                packet.pts = packet.dts = max(packet.pts, self._earliest)
                self._earliest = packet.pts + math.ceil(0.001 / float(packet.time_base))
        return packets

    def convert(self, packet: Any) -> list[Any]:
        if not self._copies:
            return self._in_order([encoded for frame in packet.decode() for encoded in self._stream.encode(frame)])
        packet.stream = self._stream
        return self._in_order([packet] if packet.size else [])

    def finish(self) -> list[Any]:
        return [] if self._copies else self._in_order(self._stream.encode(None))


def write_video(av: Any, clip: Clip, path: Path, suffix: str) -> None:
    container = CONTAINERS[suffix]
    # An absolute path, or FFmpeg would take a folder named "10:30" for a protocol.
    with av.open(str(path.absolute()), "w", format=suffix[1:], container_options=container.options) as writer:
        video = VideoTrack(av, clip, writer, container)
        sounds = {stream.index: AudioTrack(stream, writer, container) for stream in clip.sounds}
        waiting = []
        for part in clip.parts:
            waiting += video.convert(part) if isinstance(part, Frame) else sounds[part.stream.index].convert(part)
            if video.frames:  # The header, which the first packet triggers, needs the picture's size.
                writer.mux(waiting)
                waiting = []
        writer.mux(video.finish() + [packet for sound in sounds.values() for packet in sound.finish()])
