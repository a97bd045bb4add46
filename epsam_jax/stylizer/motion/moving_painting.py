"""A video from end to end: its layers move with the scene, and its masks and transparency are each frame's own."""

import collections
import functools
from collections.abc import Iterable, Iterator, Sequence

from PIL import Image

from epsam_jax.model.model import Model
from epsam_jax.model.variant import Knobs
from epsam_jax.stylizer.controls import Finish, Region
from epsam_jax.stylizer.motion.keyframes import carry_paint
from epsam_jax.stylizer.motion.light import Light, with_light
from epsam_jax.stylizer.motion.paint import Layers
from epsam_jax.stylizer.prepared import PreparedContent
from epsam_jax.stylizer.render import Overlay, paint_layers
from epsam_jax.stylizer.sizes import Size, content_size


def render_frames(
    model: Model, pictures: Iterable[Image.Image], regions: Sequence[Region], knobs: Knobs, finish: Finish, size: Size
) -> Iterator[Image.Image]:
    overlay = functools.lru_cache(1)(functools.partial(Overlay, regions, finish))

    def prepared(picture: Image.Image) -> PreparedContent:
        return PreparedContent(model, picture, content_size(picture.size, size))

    def paint(picture: Image.Image) -> Layers:
        content = prepared(picture)
        return paint_layers(content, overlay(content.size).regions, [knobs])[0]

    lights = collections.deque[Light]()

    def noting_light() -> Iterator[Image.Image]:
        for picture, light in with_light(pictures):
            lights.append(light)
            yield picture

    protect = next((region.protect.stretched for region in regions if region.protect), None)
    for picture, layers in carry_paint(noting_light(), paint, protect):
        content, light = prepared(picture), lights.popleft()
        yield overlay(content.size).lay(content.canvas(content.size), [light.on(layer) for layer in layers])
