"""`Stylizer`: paths, PIL images or arrays in, PIL images out."""

import collections
import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypedDict, Unpack

import jax
import numpy as np
from flax.traverse_util import flatten_dict
from PIL import Image

from epsam_jax.errors import InputError
from epsam_jax.files import PathLike
from epsam_jax.media.reading import ImageLike, as_image
from epsam_jax.media.video import map_video
from epsam_jax.model.methods import METHODS, as_method
from epsam_jax.model.model import Model
from epsam_jax.model.pipeline import check_abstraction, with_method
from epsam_jax.model.variant import Knobs
from epsam_jax.stylizer.controls import Finish, Region, check_controls, check_eps, make_regions, read_mask
from epsam_jax.stylizer.engine import batch_shapes
from epsam_jax.stylizer.prepared import PreparedContent, PreparedStyle, Shapes
from epsam_jax.stylizer.render import Progress, render
from epsam_jax.stylizer.sizes import DEFAULT_STYLE_SIZE, Size, content_size, painting_size
from epsam_jax.transport import DEFAULT_EPS, SWEEP_EPS
from epsam_jax.weights import load_model

StyleLike = ImageLike | PreparedStyle
Styles = StyleLike | Sequence[StyleLike]


class Controls(TypedDict, total=False):
    """Keyword arguments of every way to paint."""

    abstraction: float | None
    """From 0, a faithful picture, to 1, forms rebuilt from the painting's shapes. By default the model's own."""
    blend: Sequence[float] | None
    """A weight per style. Equal by default."""
    mask: ImageLike | Sequence[ImageLike] | None
    """White where to paint: one for all styles, or one per style. It is stretched to the content."""
    preserve_color: bool
    style_size: int
    """The short side at which a painting is read. Larger gives larger strokes."""


def _as_list(value: object) -> list:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _suited_method(model: Model, method: str | None) -> Model:
    architecture = model.architecture
    own = [name for name, known in METHODS.items() if known == architecture.method]
    if method is not None and as_method(method) != architecture.method and method not in architecture.other_methods:
        offered = ", ".join([*own, *architecture.other_methods]) or "only its own"
        raise InputError(f"method {method}: this model's decoder was not trained for it; it offers {offered}")
    return with_method(model, method)


class Stylizer:
    """Paints with one model on one device. `model` is a `Model`, or anything that `load_model` takes."""

    def __init__(
        self, model: Model | PathLike = "default", *, method: str | None = None, device: jax.Device | None = None
    ) -> None:
        name, model = ("", model) if isinstance(model, Model) else (f" {model}", load_model(model))
        model.require_decoder(f"model{name}")
        self._device = device or jax.local_devices()[0]
        self.model = jax.device_put(_suited_method(model, method), self._device)
        encoding = [x for path, x in flatten_dict(model.params).items() if "encoder" in path or "keys" in path]
        self._fingerprint = np.sort([np.asarray(x).sum() for x in encoding]).tobytes()
        self._shapes: Shapes = {}

    def expect(self, sizes: Iterable[tuple[int, int]], size: Size = None) -> None:
        """Announce the (width, height) of each photograph of a batch, so that they share a few compiled programs."""
        by_zoom = collections.defaultdict(list)
        for original in sizes:
            with contextlib.suppress(InputError):  # It is refused in its turn.
                for scale in self.model.variant.scales(original, content_size(original, size), abstract=False):
                    by_zoom[scale.zoom].append(scale.size)
        self._shapes = {zoom: batch_shapes(self.model, sizes) for zoom, sizes in by_zoom.items()}

    def prepare_style(self, style: StyleLike, style_size: int = DEFAULT_STYLE_SIZE) -> PreparedStyle:
        """Encode a painting once, for any number of photographs."""
        if isinstance(style, PreparedStyle):
            if style.fingerprint != self._fingerprint:
                raise InputError("this style was prepared with another model")
            return style
        scan = as_image(style)
        if scan.mode == "RGBA" and not scan.getchannel("A").getbbox():
            name = f" {style}" if isinstance(style, str | os.PathLike) else ""
            raise InputError(f"style{name}: it is entirely transparent")
        return PreparedStyle(self.model, self._fingerprint, scan, painting_size(scan.size, style_size))

    def prepare_content(self, content: ImageLike | PreparedContent, size: Size = None) -> PreparedContent:
        """Encode a photograph once, for any number of paintings and settings."""
        if isinstance(content, PreparedContent):
            return (
                content if content.model is self.model else PreparedContent(self.model, content.original, content.size)
            )
        image = as_image(content)
        return PreparedContent(self.model, image, content_size(image.size, size), self._shapes)

    def __call__(
        self,
        content: ImageLike | PreparedContent,
        style: Styles,
        eps: float = DEFAULT_EPS,
        size: Size = None,
        strength: float = 1.0,
        *,
        progress: Progress | None = None,
        **controls: Unpack[Controls],
    ) -> Image.Image:
        """Paint `content` in `style`, or in a blend of several.

        `size` is the result's short side: by default the content's, up to 1,024; "full" keeps it.
        `strength` runs from 0, the photograph itself, to 1. `progress` is told the share of the work that is done.
        """
        return self.sweep(content, style, [eps], size, strength, progress=progress, **controls)[0]

    def sweep(
        self,
        content: ImageLike | PreparedContent,
        style: Styles,
        eps: Iterable[float] = SWEEP_EPS,
        size: Size = None,
        strength: float = 1.0,
        *,
        progress: Progress | None = None,
        **controls: Unpack[Controls],
    ) -> list[Image.Image]:
        """Return one picture per eps, sharing the encoding between them."""
        settings = [_knobs(value, controls) for value in eps]
        content = content if isinstance(content, PreparedContent) else as_image(content)
        regions, finish = self._controls(style, strength, **controls)
        return render(self.prepare_content(content, size), regions, settings, finish, progress)

    def frames(
        self,
        frames: Iterable[ImageLike],
        style: Styles,
        eps: float = DEFAULT_EPS,
        size: Size = None,
        strength: float = 1.0,
        **controls: Unpack[Controls],
    ) -> Iterator[Image.Image]:
        """Paint consecutive frames steadily, one at a time."""
        return map(self._frame_painter(style, eps, size, strength, controls), frames)

    def video(
        self,
        source: PathLike,
        destination: PathLike,
        style: Styles,
        eps: float = DEFAULT_EPS,
        size: Size = None,
        strength: float = 1.0,
        *,
        on_frame: Callable[[int | None, tuple[int, int]], object] = lambda total, size: None,
        **controls: Unpack[Controls],
    ) -> None:
        """Paint a video file into another. After each frame, `on_frame` gets their number, if known, and size."""
        map_video(Path(source), Path(destination), self._frame_painter(style, eps, size, strength, controls), on_frame)

    def _frame_painter(
        self, style: Styles, eps: float, size: Size, strength: float, controls: Controls
    ) -> Callable[[ImageLike], Image.Image]:
        settings = [_knobs(eps, controls)]
        regions, finish = self._controls(style, strength, **controls)
        last: list[Image.Image] = []

        def paint(frame: ImageLike) -> Image.Image:
            image = as_image(frame)
            # Slides, animation and converted frame rates repeat many frames.
            if not last or image != last[0]:
                content = PreparedContent(self.model, image, content_size(image.size, size))
                last[:] = image, *render(content, regions, settings, finish)
            return last[1].copy()

        return paint

    def _controls(
        self,
        style: Styles,
        strength: float,
        abstraction: float | None = None,
        blend: Sequence[float] | None = None,
        mask: ImageLike | Sequence[ImageLike] | None = None,
        preserve_color: bool = False,
        style_size: int = DEFAULT_STYLE_SIZE,
    ) -> tuple[list[Region], Finish]:
        styles, masks = _as_list(style), [read_mask(source) for source in _as_list(mask)]
        check_controls(len(styles), len(masks), blend, strength)
        prepared = [self.prepare_style(source, style_size) for source in styles]
        return make_regions(prepared, masks, blend), Finish(strength, preserve_color)


def _knobs(eps: float, controls: Controls) -> Knobs:
    check_abstraction(abstraction := controls.get("abstraction"))
    return Knobs(np.float32(check_eps(eps)), None if abstraction is None else np.float32(abstraction))
