"""`Stylizer`: paths, PIL images or arrays in, PIL images out."""

import collections
import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

import jax
import numpy as np
from flax.traverse_util import flatten_dict
from PIL import Image

from epsam_jax._release import __version__
from epsam_jax.errors import InputError, import_extra
from epsam_jax.files import PathLike
from epsam_jax.media.reading import ImageLike, as_image
from epsam_jax.media.video import OnFrame, map_video
from epsam_jax.model.methods import METHODS, as_method
from epsam_jax.model.model import Model
from epsam_jax.model.pipeline import check_abstraction, with_method
from epsam_jax.model.variant import Knobs
from epsam_jax.stylizer.arguments import ONE_STYLE, SWEPT, checked, is_several
from epsam_jax.stylizer.controls import Finish, Region, check_controls, check_eps, check_seed, make_regions
from epsam_jax.stylizer.engine import batch_shapes
from epsam_jax.stylizer.masks import MaskLike, read_mask
from epsam_jax.stylizer.prepared import Blend, PreparedContent, PreparedStyle, Shapes
from epsam_jax.stylizer.record import weights_digest
from epsam_jax.stylizer.render import Progress, render
from epsam_jax.stylizer.sizes import DEFAULT_STYLE_SIZE, Size, content_size
from epsam_jax.transport import DEFAULT_EPS, SWEEP_EPS
from epsam_jax.weights import load_model
from epsam_jax.weights.loading import SHIPPED

StyleLike = ImageLike | PreparedStyle
Styles = StyleLike | Sequence[StyleLike]


class _SharedControls(TypedDict, total=False):
    blend: Sequence[float] | None
    """A weight per style. Equal by default."""
    mask: MaskLike | Sequence[MaskLike] | None
    """White where to paint: one for all styles, or one per style. It is stretched to the content."""
    protect: MaskLike | None
    """White where the picture is painted but keeps its likeness."""
    style_mask: MaskLike | Sequence[MaskLike | None] | None
    """White on the part of a painting to use: one per style, or None for all of it. It is stretched to the painting."""
    preserve_color: bool
    style_size: int
    """The short side at which a painting is read. Larger gives larger strokes."""


class Controls(_SharedControls, total=False):
    """Keyword arguments of every way to paint."""

    abstraction: float | None
    """From 0, a faithful picture, to 1, forms rebuilt from the painting's shapes. By default the model's own."""
    seed: int | None
    """Another draw of the same look. 0 by default."""


class SweepControls(_SharedControls, total=False):
    abstraction: float | Iterable[float] | None
    seed: int | Iterable[int] | None


def _as_list(value: object) -> list:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _suited_method(model: Model, method: str | None) -> Model:
    architecture = model.architecture
    if method is not None and as_method(method) != architecture.method and method not in architecture.other_methods:
        own = [name for name, known in METHODS.items() if known == architecture.method]
        offered = ", ".join([*own, *architecture.other_methods]) or "only its own"
        raise InputError(f"method {method}: this model's decoder was not trained for it; it offers {offered}")
    return with_method(model, method)


class Stylizer:
    """Paints with one model on one device. `model` is a `Model`, or anything that `load_model` takes."""

    @checked()
    def __init__(
        self, model: Model | PathLike = "default", *, method: str | None = None, device: jax.Device | None = None
    ) -> None:
        name, model = ("", model) if isinstance(model, Model) else (os.fspath(model), load_model(model))
        model.require_decoder(f"model {name}".strip())
        self._name = SHIPPED[name].stem if name in SHIPPED else None  # What "default" stands for can change.
        is_own = method is None or as_method(method) == model.architecture.method
        self._method = None if is_own else method
        self._device = device
        self.model = jax.device_put(_suited_method(model, method), device or jax.local_devices()[0])
        encoding = [x for path, x in flatten_dict(model.params).items() if "encoder" in path or "keys" in path]
        self._fingerprint = np.sort([np.asarray(x).sum() for x in encoding]).tobytes()
        self._shapes: Shapes = {}
        self._last_blend: Blend | None = None

    def __getstate__(self) -> dict[str, Any]:
        place = self._device and (self._device.platform, self._device.id)
        return vars(self) | {"model": jax.device_get(self.model), "_device": place, "_last_blend": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A chosen device serves again if this process has it."""
        place = state["_device"]
        devices = jax.local_devices(backend="cpu" if place and place[0] == "cpu" else None)
        device = next((x for x in devices if (x.platform, x.id) == place), None)
        vars(self).update(state, _device=device, model=jax.device_put(state["model"], device or devices[0]))

    @checked()
    def on(self, device: jax.Device) -> Stylizer:
        """Return the same `Stylizer` on another device."""
        other = Stylizer.__new__(Stylizer)
        vars(other).update(vars(self), model=jax.device_put(self.model, device), _device=device, _last_blend=None)
        return other

    @functools.cached_property
    def maker(self) -> dict[str, str | None]:
        """The part of a result's record that names the release and the model."""
        weights = weights_digest(self.model)
        return {"version": __version__, "model": self._name, "weights": weights, "method": self._method}

    @checked()
    def expect(self, sizes: Iterable[tuple[int, int]], size: Size = None) -> None:
        """Announce the (width, height) of each photograph of a batch, so that they share a few compiled programs."""
        by_zoom = collections.defaultdict(list)
        for original in sizes:
            with contextlib.suppress(InputError):  # It is refused in its turn.
                for scale in self.model.variant.scales(original, content_size(original, size), abstract=False):
                    by_zoom[scale.zoom].append(scale.size)
        self._shapes = {zoom: batch_shapes(self.model, sizes) for zoom, sizes in by_zoom.items()}

    @checked(**ONE_STYLE)
    def prepare_style(
        self, style: StyleLike, style_size: int = DEFAULT_STYLE_SIZE, style_mask: MaskLike | None = None
    ) -> PreparedStyle:
        """Encode a painting, or the part of it that is white in `style_mask`, once for any number of photographs."""
        if not isinstance(style, PreparedStyle):
            scan = as_image(style)
            if scan.mode == "RGBA" and not scan.getchannel("A").getbbox():
                name = f" {style}" if isinstance(style, str | os.PathLike) else ""
                raise InputError(f"style{name}: it is entirely transparent")
            style = PreparedStyle(self.model, self._fingerprint, scan, style_size)
        if style.fingerprint != self._fingerprint:
            raise InputError("this style was prepared with another model")
        return style if style_mask is None else style.within(read_mask(style_mask))

    @checked()
    def prepare_content(self, content: ImageLike | PreparedContent, size: Size = None) -> PreparedContent:
        """Encode a photograph once, for any number of paintings and settings."""
        if not isinstance(content, PreparedContent):
            image = as_image(content)
            return PreparedContent(self.model, image, content_size(image.size, size), self._shapes, size)
        if content.model is self.model:
            return content
        return PreparedContent(self.model, content.original, content.size, asked=content.asked)

    @checked()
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

    @checked(**SWEPT)
    def sweep(
        self,
        content: ImageLike | PreparedContent,
        style: Styles,
        eps: float | Iterable[float] = SWEEP_EPS,
        size: Size = None,
        strength: float = 1.0,
        *,
        progress: Progress | None = None,
        **controls: Unpack[SweepControls],
    ) -> list[Image.Image]:
        """Return a picture for each eps, `abstraction` and `seed`, the last changing fastest, from one encoding."""
        axes = (x if is_several(x) else [x] for x in (eps, controls.get("abstraction"), controls.get("seed")))
        swept = [_single_settings(*values) for values in itertools.product(*axes)]  # type: ignore[arg-type]
        content = content if isinstance(content, PreparedContent) else as_image(content)
        styles = self._styles(style, strength, controls)
        regions, finish = self._controls(styles, strength, controls)
        content = self.prepare_content(content, size)
        pictures = render(content, regions, [_knobs(**each) for each in swept], finish, progress)
        for picture, each in zip(pictures, swept, strict=True):
            # Not in `info`, by which equal pictures would compare as different.
            vars(picture)["record"] = self._record(content, styles, finish, each, controls)
        return pictures

    def _record(
        self,
        content: PreparedContent,
        styles: list[PreparedStyle],
        finish: Finish,
        swept: dict[str, Any],
        controls: _SharedControls,
    ) -> dict[str, Any]:
        blend = controls.get("blend")
        settings = swept | {
            "size": content.asked if isinstance(content.asked, str | None) else int(content.asked),
            "strength": float(finish.strength),
            "blend": None if blend is None else list(map(float, blend)),
            "preserve_color": bool(finish.preserve_color),
            "style_size": styles[0].style_size,
        }
        inputs = {
            "style": len(styles),
            "mask": len(_as_list(controls.get("mask"))),
            "style_mask": sum(style.mask is not None for style in styles),
            "protect": int(controls.get("protect") is not None),
        }
        return self.maker | {"inputs": inputs, "settings": settings}

    @checked()
    def frames(
        self,
        frames: Iterable[ImageLike],
        style: Styles,
        eps: float = DEFAULT_EPS,
        size: Size = None,
        strength: float = 1.0,
        **controls: Unpack[Controls],
    ) -> Iterator[Image.Image]:
        """Paint consecutive frames with strokes that move with the scene. It reads some way ahead."""
        return self._frame_painter(style, eps, size, strength, controls)(iter(frames))

    @checked()
    def video(
        self,
        source: PathLike,
        destination: PathLike,
        style: Styles,
        eps: float = DEFAULT_EPS,
        size: Size = None,
        strength: float = 1.0,
        *,
        on_frame: OnFrame = lambda total, size: None,
        **controls: Unpack[Controls],
    ) -> None:
        """Paint a video or animation into another. After each frame, `on_frame` gets their number and size."""
        map_video(Path(source), Path(destination), self._frame_painter(style, eps, size, strength, controls), on_frame)

    def _frame_painter(
        self, style: Styles, eps: float, size: Size, strength: float, controls: Controls
    ) -> Callable[[Iterator[ImageLike]], Iterator[Image.Image]]:
        import_extra("cv2", "video", "painting frames")
        from epsam_jax.stylizer.motion.moving_painting import render_frames

        knobs = _knobs(eps, controls.get("abstraction"), controls.get("seed"))
        regions, finish = self._controls(self._styles(style, strength, controls), strength, controls)
        return lambda frames: render_frames(self.model, map(as_image, frames), regions, knobs, finish, size)

    def _styles(self, style: Styles, strength: float, controls: _SharedControls) -> list[PreparedStyle]:
        styles, masks, style_masks = map(_as_list, (style, controls.get("mask"), controls.get("style_mask")))
        check_controls(len(styles), len(masks), controls.get("blend"), strength, len(style_masks))
        style_size = controls.get("style_size", DEFAULT_STYLE_SIZE)
        return [self.prepare_style(x, style_size, mask) for x, mask in itertools.zip_longest(styles, style_masks)]

    def _controls(
        self, styles: list[PreparedStyle], strength: float, controls: _SharedControls
    ) -> tuple[list[Region], Finish]:
        masks, protect = list(map(read_mask, _as_list(controls.get("mask")))), controls.get("protect")
        protected = None if protect is None else read_mask(protect)
        regions = make_regions(self._blend, styles, masks, controls.get("blend"), protected)
        return regions, Finish(strength, bool(controls.get("preserve_color")))

    def _blend(self, styles: list[PreparedStyle], shares: list[float]) -> Blend:
        """The last blend serves again, as it does throughout a batch."""
        blend, last = Blend(self.model, styles, shares), self._last_blend
        self._last_blend = blend = last if last and last.parts == blend.parts else blend
        return blend


def _single_settings(eps: float, abstraction: float | None, seed: int | None) -> dict[str, Any]:
    check_abstraction(abstraction)
    abstraction = None if abstraction is None else float(abstraction)
    return {"eps": check_eps(eps), "abstraction": abstraction, "seed": check_seed(seed or 0)}


def _knobs(eps: float, abstraction: float | None, seed: int | None) -> Knobs:
    values = _single_settings(eps, abstraction, seed)
    wrapped = np.uint32(values["seed"]).astype(np.int32)
    return Knobs(np.float32(eps), None if abstraction is None else np.float32(abstraction), wrapped)
