"""From what the brushes have drawn to the masks that `Stylizer` takes."""

import base64
import io
from collections.abc import Mapping, Sequence

from PIL import Image, ImageChops

from epsam_jax.media.reading import decode_image

_PREFIX = "data:image/png;base64,"


def as_drawing(mask: Image.Image) -> str:
    mask.save(file := io.BytesIO(), "PNG")
    return _PREFIX + base64.b64encode(file.getvalue()).decode()


def _from_drawing(drawing: str | None) -> Image.Image | None:
    """A mask that has been erased is no mask."""
    if not drawing:
        return None
    mask = decode_image(base64.b64decode(drawing.removeprefix(_PREFIX)), "the mask").convert("L")
    return mask if mask.getbbox() else None


def _regions(painted: Image.Image | None, second: Image.Image | None) -> list[Image.Image]:
    """The second painting takes its own region, and the first all the rest."""
    if not second:
        return [painted] if painted else []
    regions = [ImageChops.invert(second), second]
    if not painted:
        return regions
    return [ImageChops.multiply(painted, one.resize(painted.size, Image.Resampling.BILINEAR)) for one in regions]


def masks_of(drawings: Mapping[str, str | None], styles: int) -> dict[str, Sequence[Image.Image | None]]:
    """Take each brush's drawing, and return the masks of each of the command's options."""
    drawn = {name: _from_drawing(drawing) for name, drawing in drawings.items()}
    parts = [drawn["style_mask"], drawn["second_style_mask"]][:styles]
    return {
        "mask": _regions(drawn["mask"], drawn["second_mask"] if styles > 1 else None),
        "protect": [drawn["protect"]] if drawn["protect"] else [],
        "style_mask": parts if any(parts) else [],
    }
