"""`Stylizer`: paths, PIL images or arrays in, PIL images out."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypedDict, Unpack

import jax
import numpy as np
from PIL import Image

from epsam_jax.errors import InputError
from epsam_jax.files import PathLike
from epsam_jax.media.reading import ImageLike, as_image
from epsam_jax.media.video import map_video
from epsam_jax.model.methods import METHODS, as_method
from epsam_jax.model.model import Model
from epsam_jax.model.pipeline import with_method
from epsam_jax.model.variant import Knobs, Style
from epsam_jax.stylizer.canvas import Canvas
from epsam_jax.stylizer.controls import Finish, Region, check_controls, check_eps, make_regions, read_mask
from epsam_jax.stylizer.engine import Pass, batch_shapes, encode_style
from epsam_jax.stylizer.render import render
from epsam_jax.stylizer.shapes import Shape
from epsam_jax.stylizer.sizes import DEFAULT_STYLE_SIZE, Size, content_size, fit_content, fit_style
from epsam_jax.stylizer.steadiness import Steadier
from epsam_jax.transport import DEFAULT_EPS, SWEEP_EPS
from epsam_jax.weights import load_model


@dataclasses.dataclass(frozen=True, eq=False)
class PreparedStyle:
    """An encoded painting. It goes wherever a style does, with the same model."""

    encoded: Style
    fingerprint: bytes


@dataclasses.dataclass(frozen=True, eq=False)
class PreparedContent:
    """An encoded photograph. It goes wherever a content does."""

    encoded: Pass


StyleLike = ImageLike | PreparedStyle
Styles = StyleLike | Sequence[StyleLike]


class Controls(TypedDict, total=False):
    """Keyword arguments of every way to paint."""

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
        encoding = {name: part for name, part in model.params.items() if name not in ("decoder", "gates")}
        self._fingerprint = np.array([np.asarray(x).sum() for x in jax.tree.leaves(encoding)]).tobytes()
        self._shapes: list[Shape] = []

    def expect(self, sizes: Iterable[tuple[int, int]], size: Size = None) -> None:
        """Announce the (width, height) of each photograph of a batch, so that they share a few compiled programs."""
        self._shapes = batch_shapes(self.model, [content_size(original, size) for original in sizes])

    def prepare_style(self, style: StyleLike, style_size: int = DEFAULT_STYLE_SIZE) -> PreparedStyle:
        """Encode a painting once, for any number of photographs."""
        if isinstance(style, PreparedStyle):
            if style.fingerprint != self._fingerprint:
                raise InputError("this style was prepared with another model")
            return PreparedStyle(jax.device_put(style.encoded, self._device), style.fingerprint)
        canvas = Canvas(fit_style(as_image(style), style_size))
        if not canvas.opacity.any():
            name = f" {style}" if isinstance(style, str | os.PathLike) else ""
            raise InputError(f"style{name}: it is entirely transparent")
        return PreparedStyle(encode_style(self.model, canvas), self._fingerprint)

    def prepare_content(self, content: ImageLike | PreparedContent, size: Size = None) -> PreparedContent:
        """Encode a photograph once, for any number of paintings and settings."""
        if not isinstance(content, PreparedContent):
            return PreparedContent(Pass(self.model, Canvas(fit_content(as_image(content), size)), self._shapes))
        encoded = content.encoded
        return content if encoded.model is self.model else PreparedContent(Pass(self.model, encoded.canvas))

    def __call__(
        self,
        content: ImageLike | PreparedContent,
        style: Styles,
        eps: float = DEFAULT_EPS,
        size: Size = None,
        strength: float = 1.0,
        **controls: Unpack[Controls],
    ) -> Image.Image:
        """Paint `content` in `style`, or in a blend of several.

        `size` is the result's short side: by default the content's, up to 1,024; "full" keeps it.
        `strength` runs from 0, the photograph itself, to 1.
        """
        return self.sweep(content, style, [eps], size, strength, **controls)[0]

    def sweep(
        self,
        content: ImageLike | PreparedContent,
        style: Styles,
        eps: Iterable[float] = SWEEP_EPS,
        size: Size = None,
        strength: float = 1.0,
        **controls: Unpack[Controls],
    ) -> list[Image.Image]:
        """Return one picture per eps, sharing the encoding between them."""
        settings = [_knobs(value) for value in eps]
        content = content if isinstance(content, PreparedContent) else as_image(content)
        regions, finish = self._controls(style, strength, **controls)
        stage = self.prepare_content(content, size).encoded
        return [stage.canvas.as_image(rgb) for rgb in render(stage, regions, settings, finish)]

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
        settings, steadier = [_knobs(eps)], Steadier()
        regions, finish = self._controls(style, strength, **controls)
        last: list[Image.Image] = []

        def paint(frame: ImageLike) -> Image.Image:
            image = as_image(frame)
            # Slides, animation and converted frame rates repeat many frames.
            if not last or image != last[0]:
                canvas = Canvas(fit_content(image, size))
                canvas.seen = steadier.denoise(canvas.seen)
                (rgb,) = render(Pass(self.model, canvas), regions, settings, finish, steadier)
                last[:] = image, canvas.as_image(rgb)
            return last[1].copy()

        return paint

    def _controls(
        self,
        style: Styles,
        strength: float,
        blend: Sequence[float] | None = None,
        mask: ImageLike | Sequence[ImageLike] | None = None,
        preserve_color: bool = False,
        style_size: int = DEFAULT_STYLE_SIZE,
    ) -> tuple[list[Region], Finish]:
        styles, masks = _as_list(style), [read_mask(source) for source in _as_list(mask)]
        check_controls(len(styles), len(masks), blend, strength)
        encoded = [self.prepare_style(source, style_size).encoded for source in styles]
        return make_regions(self.model, encoded, masks, blend), Finish(strength, preserve_color)


def _knobs(eps: float) -> Knobs:
    return Knobs(np.float32(check_eps(eps)))
