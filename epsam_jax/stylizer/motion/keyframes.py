"""Which frames are painted: as few as leave no part of any frame without paint that fits."""

import collections
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from PIL import Image

from epsam_jax.stylizer.canvas import Canvas
from epsam_jax.stylizer.motion.flow import Pinned, Step, View, is_repeat, step_between
from epsam_jax.stylizer.motion.paint import Key, Layers, between, fresh_key, next_key
from epsam_jax.stylizer.motion.tracks import Track, follow, leave_a_gap

LOOK_AHEAD = 48
_LOOK_AHEAD_PIXELS = 2**27

Painter = Callable[[Image.Image], Layers]


def look_ahead(picture: Image.Image) -> int:
    """Return how many frames of this size may wait."""
    return min(LOOK_AHEAD, _LOOK_AHEAD_PIXELS // math.prod(picture.size))


class _Frame(NamedTuple):
    picture: Image.Image
    view: View
    step: Step | None
    """From the frame before. None where a scene begins, and in a repeat."""
    is_repeat: bool = False


def _followed(pictures: Iterable[Image.Image], pinned: Pinned | None) -> Iterator[_Frame]:
    last = None
    for picture in pictures:
        view = View(Canvas(picture).seen, pinned)
        if last is None or picture.size != last.picture.size:
            last = _Frame(picture, view, None)
        elif is_repeat(view, last.view):  # Of the last that differed, so that a slow change adds up.
            yield _Frame(picture, last.view, None, is_repeat=True)
            continue
        else:
            last = _Frame(picture, view, step_between(view, last.view))
        yield last


def _begins_scene(frame: _Frame) -> bool:
    return frame.step is None and not frame.is_repeat


def _tracks_to_next_key(key: Key, views: list[View], steps: list[Step]) -> tuple[list[Track], list[Track]]:
    """Return the tracks from `key` up to the next key frame, and those from that one to the frames before it."""
    onward: list[Track] = []
    for view, step in zip(views, steps, strict=True):
        onward.append(follow(onward[-1] if onward else None, step.back, view, key.colours))
    end, backward = len(views) - 1, list[Track]()
    while (index := end - 1 - len(backward)) >= 0:
        last = backward[-1] if backward else None
        backward.append(follow(last, steps[index + 1].forth, views[index], views[end].colours))
        if leave_a_gap(onward[index], backward[-1]):
            end, backward = (index + end) // 2, []
    return onward[: end + 1], backward[::-1]


def _passage(key: Key, frames: list[_Frame], paint: Painter) -> tuple[Key, int, Iterator[Layers]]:
    """Make one of `frames` the next key frame. Return it, how many lead up to it, and their paint, its own included."""
    views = [frame.view for frame in frames]
    onward, backward = _tracks_to_next_key(key, views, [frame.step for frame in frames if frame.step])
    count = len(onward)
    end = next_key(key, onward[-1], count, views[count - 1], lambda: paint(frames[count - 1].picture))
    layers = (between(views[i], (key, end), (onward[i], backward[i]), i + 1, count) for i in range(count - 1))
    return end, count, itertools.chain(layers, [end.paint.layers])


def carry_paint(
    pictures: Iterable[Image.Image], paint: Painter, pinned: Pinned | None = None
) -> Iterator[tuple[Image.Image, Layers]]:
    """Yield each picture with its paint, holding at most `LOOK_AHEAD` of them. Only some are given to `paint`."""
    frames, waiting, horizon = _followed(pictures, pinned), collections.deque[_Frame](), LOOK_AHEAD
    ready: Iterator[Layers] = iter(())
    layers: Layers = ()

    def moving_frames() -> list[_Frame]:
        """Read ahead, but not beyond the scene."""
        room = min(horizon, look_ahead(waiting[0].picture))
        while len(waiting) < room and not _begins_scene(waiting[-1]) and (frame := next(frames, None)):
            waiting.append(frame)
        return [frame for frame in waiting if frame.step]

    for frame in iter(lambda: waiting.popleft() if waiting else next(frames, None), None):
        if _begins_scene(frame):
            key = fresh_key(layers := paint(frame.picture), frame.view)
        elif not frame.is_repeat:
            if (carried := next(ready, None)) is None:
                waiting.appendleft(frame)
                key, count, ready = _passage(key, moving_frames(), paint)
                waiting.popleft()
                # Where key frames are close, following the scene far ahead for each would be wasted.
                carried, horizon = next(ready), min(LOOK_AHEAD, max(16, 4 * count))
            layers = carried
        yield frame.picture, layers
