"""Streaming a video through a function of its frames, keeping timing and sound."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL import Image

from epsam_jax.errors import InputError, import_extra
from epsam_jax.files import atomic_path, check_writable
from epsam_jax.media.video_reading import Decoder, open_video, survey
from epsam_jax.media.video_writing import CONTAINERS, AudioTrack, VideoTrack

VIDEO_SUFFIXES = frozenset({*CONTAINERS, ".m4v", ".mkv", ".avi"})


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def result_suffix(video: Path) -> str:
    """The video's own format if that can be written, and otherwise MP4."""
    return suffix if (suffix := video.suffix.lower()) in CONTAINERS else ".mp4"


def check_video_format(path: Path) -> None:
    if path.suffix.lower() not in CONTAINERS:
        raise InputError(f"cannot write {path}: a video's name must end in one of {' '.join(CONTAINERS)}")


def _stream_through(
    av: Any, reader: Any, writer: Any, suffix: str, is_transparent: bool, function: Callable[[Image.Image], Image.Image]
) -> None:
    decoder = Decoder(av, reader)
    video = VideoTrack(av, decoder, writer, CONTAINERS[suffix], is_transparent)
    # A track that FFmpeg has no decoder for, such as a phone's spatial audio, comes beside an ordinary one.
    audible = [stream for stream in reader.streams.audio if stream.codec_context]
    sounds = {stream.index: AudioTrack(stream, writer, CONTAINERS[suffix]) for stream in audible}
    waiting = []
    for packet in reader.demux(decoder.stream, *audible):
        if packet.stream.index in sounds:
            waiting += sounds[packet.stream.index].convert(packet)
        else:
            for frame in decoder.decode(packet):
                waiting += video.convert(frame._replace(picture=function(frame.picture)))
        if video.frames:  # The header, which the first packet triggers, needs the picture's size.
            writer.mux(waiting)
            waiting = []
    if not video.frames:
        raise InputError("it has no frames")
    writer.mux(video.finish() + [packet for sound in sounds.values() for packet in sound.finish()])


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

    def refusal(verb: str, error: Exception) -> InputError:
        return InputError(f"cannot {verb} {source}: {getattr(error, 'strerror', None) or error}")

    try:
        frames, is_transparent = survey(av, source)
    except (av.FFmpegError, OSError, ValueError) as error:
        raise refusal("read", error) from error

    def counted(frame: Image.Image) -> Image.Image:
        result = function(frame)
        on_frame(frames, frame.size)
        return result

    options = CONTAINERS[suffix].options
    with atomic_path(destination) as scratch:
        try:
            with (
                open_video(av, source) as reader,
                # An absolute path, or FFmpeg would take a folder named "10:30" for a protocol.
                av.open(str(scratch.absolute()), "w", format=suffix[1:], container_options=options) as writer,
            ):
                _stream_through(av, reader, writer, suffix, is_transparent, counted)
        except (av.FFmpegError, InputError) as error:
            raise refusal("convert", error) from error
