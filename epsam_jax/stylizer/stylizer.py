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
from epsam_jax.model.transfer import Style
from epsam_jax.stylizer.canvas import Canvas, cell_means
from epsam_jax.stylizer.controls import Region, check_controls, check_eps, compose, make_regions, read_mask
from epsam_jax.stylizer.engine import PreparedContent, batch_shapes, encode_style
from epsam_jax.stylizer.shapes import Shape
from epsam_jax.stylizer.sizes import DEFAULT_STYLE_SIZE, Size, content_size, fit_content, fit_style
from epsam_jax.stylizer.steadiness import Steadier
from epsam_jax.transport import DEFAULT_EPS, SWEEP_EPS
from epsam_jax.weights import load_model


@dataclasses.dataclass(frozen=True, eq=False)
class PreparedStyle:
    """An encoded painting. It goes wherever a style does, with the same model."""

    cells: Style
    fingerprint: bytes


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
        if model.architecture.decoder == "none":
            raise InputError(f"model{name}: it is only an encoder and has no decoder; train one on it")
        self._device = device or jax.local_devices()[0]
        self.model = jax.device_put(_suited_method(model, method), self._device)
        encoding = {part: model.params.get(part) for part in ("encoder", "keys")}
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
            return PreparedStyle(jax.device_put(style.cells, self._device), style.fingerprint)
        canvas = Canvas(fit_style(as_image(style), style_size))
        if not canvas.opacity.any():
            name = f" {style}" if isinstance(style, str | os.PathLike) else ""
            raise InputError(f"style{name}: it is entirely transparent")
        return PreparedStyle(encode_style(self.model, canvas), self._fingerprint)

    def prepare_content(self, content: ImageLike | PreparedContent, size: Size = None) -> PreparedContent:
        """Encode a photograph once, for any number of paintings and settings."""
        if not isinstance(content, PreparedContent):
            return PreparedContent(self.model, Canvas(fit_content(as_image(content), size)), self._shapes)
        return content if content.model is self.model else PreparedContent(self.model, content.canvas)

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
        eps_values = [check_eps(value) for value in eps]
        content = content if isinstance(content, PreparedContent) else as_image(content)
        regions = self._regions(style, strength, **controls)
        return _render(self.prepare_content(content, size), regions, eps_values, strength, controls)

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
        eps_values, regions, steadier = [check_eps(eps)], self._regions(style, strength, **controls), Steadier()

        last: list[Image.Image] = []

        def paint(frame: ImageLike) -> Image.Image:
            image = as_image(frame)
            # Slides, animation and converted frame rates repeat many frames.
            if not last or image != last[0]:
                canvas = Canvas(fit_content(image, size))
                canvas.seen = steadier.denoise(canvas.seen)
                content = PreparedContent(self.model, canvas)
                last[:] = image, *_render(content, regions, eps_values, strength, controls, steadier)
            return last[1].copy()

        return paint

    def _regions(
        self,
        style: Styles,
        strength: float,
        blend: Sequence[float] | None = None,
        mask: ImageLike | Sequence[ImageLike] | None = None,
        preserve_color: bool = False,
        style_size: int = DEFAULT_STYLE_SIZE,
    ) -> list[Region]:
        styles, masks = _as_list(style), [read_mask(source) for source in _as_list(mask)]
        check_controls(len(styles), len(masks), blend, strength)
        return make_regions([self.prepare_style(source, style_size).cells for source in styles], masks, blend)


def _render(
    content: PreparedContent,
    regions: list[Region],
    eps_values: list[float],
    strength: float,
    controls: Controls,
    steadier: Steadier | None = None,
) -> list[Image.Image]:
    canvas = content.canvas
    active, masks, weighted = [], [], []
    for region in regions:
        mask = region.mask and region.mask.resize(canvas.size, Image.Resampling.BILINEAR)
        if strength > 0 and (mask is None or mask.getbbox()):
            weights = canvas.opacity * (1 if mask is None else cell_means(mask))
            active.append(region)
            masks.append(None if mask is None else np.asarray(mask))
            # A speck of a mask can round to nothing on the cells.
            weighted.append((region.style, weights if weights.any() else np.ones_like(weights)))

    results = [canvas.photo.copy() for _ in eps_values]
    if active:
        if steadier:
            plans = [steadier.plans(lambda earlier: content.plans(weighted, eps_values, earlier)[0])]
        else:
            plans = content.plans(weighted, eps_values)
        for index, area, layers in content.paint([region.style for region in active], plans):
            results[index][area] = compose(
                canvas.photo[area],
                layers,
                [None if mask is None else mask[area] for mask in masks],
                [region.share for region in active],
                strength,
                controls.get("preserve_color", False),
            )
    images = [Image.fromarray(result) for result in results]
    if canvas.alpha:
        for image in images:
            image.putalpha(canvas.alpha)
    return images
