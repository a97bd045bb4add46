"""Streaming a video or an animation through a function of its frames, keeping timing and sound."""

import collections
import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from PIL import Image

from epsam_jax.errors import InputError, import_extra
from epsam_jax.files import atomic_path, check_writable
from epsam_jax.media.animation_reading import animation_suffix, read_animation
from epsam_jax.media.animation_writing import ANIMATION_WRITERS
from epsam_jax.media.clip import Clip, Frame
from epsam_jax.media.video_reading import read_video
from epsam_jax.media.video_writing import CONTAINERS, write_video

VIDEO_SUFFIXES = frozenset({*CONTAINERS, ".m4v", ".mkv", ".avi"})
_WRITTEN = (*CONTAINERS, *ANIMATION_WRITERS)

FrameFunction = Callable[[Iterator[Image.Image]], Iterable[Image.Image]]
"""Gives a picture for each that it takes, in order. It may read ahead."""
OnFrame = Callable[[int | None, tuple[int, int]], object]
"""Is told after each frame their number, if known, and its size in the source."""


def is_video(path: Path) -> bool:
    """An animated GIF or WebP is one too."""
    suffix = path.suffix.lower()
    return suffix in VIDEO_SUFFIXES or (suffix in ANIMATION_WRITERS and animation_suffix(path) is not None)


def makes_video(source: Path, destination: Path) -> bool:
    """An animation makes a picture instead if the result's format holds only one."""
    return source.suffix.lower() in VIDEO_SUFFIXES or (destination.suffix.lower() in _WRITTEN and is_video(source))


def result_suffix(video: Path) -> str:
    """The video's own format if that can be written, and otherwise MP4."""
    return animation_suffix(video) or (suffix if (suffix := video.suffix.lower()) in CONTAINERS else ".mp4")


def check_video_format(path: Path) -> None:
    if path.suffix.lower() not in _WRITTEN:
        raise InputError(f"cannot write {path}: a video's name must end in one of {' '.join(_WRITTEN)}")


def _refusal(verb: str, source: Path, error: Exception) -> InputError:
    return InputError(f"cannot {verb} {source}: {getattr(error, 'strerror', None) or error}")


@contextlib.contextmanager
def read_clip(source: Path) -> Iterator[Clip]:
    """Open a video or an animation whose frames are upright and in sRGB."""
    av = import_extra("av", "video", f"{source}: a video")
    with contextlib.ExitStack() as stack:
        if animation_suffix(source):
            clip = stack.enter_context(read_animation(source))
        else:
            try:
                clip = stack.enter_context(read_video(av, source))
            except (av.FFmpegError, OSError, ValueError) as error:
                raise _refusal("read", source, error) from error
        try:
            yield clip
        except (av.FFmpegError, InputError) as error:
            raise _refusal("convert", source, error) from error


def first_frame(source: Path) -> Image.Image:
    with read_clip(source) as clip:
        return next(part.picture for part in clip.parts if isinstance(part, Frame))


def _mapped(clip: Clip, function: FrameFunction, on_frame: OnFrame) -> Iterator[Any]:
    """Sound waits with the frames that `function` has read ahead, so that the file keeps its order."""
    waiting, sizes, blank = collections.deque[Any](), collections.deque[tuple[int, int]](), Image.new("RGB", (0, 0))

    def pictures() -> Iterator[Image.Image]:
        for part in clip.parts:
            if isinstance(part, Frame):
                waiting.append(part._replace(picture=blank))  # `function` may hold its own copy.
                sizes.append(part.picture.size)
                yield part.picture
            else:
                waiting.append(part)

    for picture in function(pictures()):
        while not isinstance(part := waiting.popleft(), Frame):
            yield part
        on_frame(clip.frames, sizes.popleft())
        yield part._replace(picture=picture)
    yield from waiting


def map_video(
    source: Path, destination: Path, function: FrameFunction, on_frame: OnFrame = lambda total, size: None
) -> None:
    """Write `function` of the upright frames."""
    av, suffix = import_extra("av", "video", f"{source}: a video"), destination.suffix.lower()
    check_video_format(destination)
    check_writable(destination, [source])
    with contextlib.ExitStack() as stack:
        clip = stack.enter_context(read_clip(source))
        painted = clip._replace(parts=_mapped(clip, function, on_frame))
        with atomic_path(destination) as scratch, stack:
            if suffix in ANIMATION_WRITERS:
                ANIMATION_WRITERS[suffix](painted, scratch)
            else:
                write_video(av, painted, scratch, suffix)
