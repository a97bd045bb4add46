"""MicroAST (AAAI 2023), from a clone of github.com/EndyWon/MicroAST."""

import functools
import importlib
import sys
from collections.abc import Callable
from pathlib import Path

import inputs
import numpy as np
import torch
from PIL import Image


def as_batch(image: Image.Image) -> torch.Tensor:
    return torch.from_numpy(inputs.as_array(image)).permute(2, 0, 1)[None].contiguous()


@functools.cache
def _parts(clone: Path) -> list[torch.nn.Module]:
    sys.path.append(str(clone))
    module, parts = importlib.import_module("net_microAST"), []
    for name in ("content_encoder", "style_encoder", "modulator", "decoder"):
        parts.append(part := getattr(module, name.split("_")[-1].title())().eval().requires_grad_(False))
        part.load_state_dict(torch.load(clone / f"models/{name}_iter_160000.pth.tar", "cpu", weights_only=True))
    return parts


def network(clone: Path, painting: Image.Image) -> Callable[[torch.Tensor], torch.Tensor]:
    """Return the authors' network with their weights, and the painting encoded."""
    encode, encode_style, modulate, decode = _parts(clone)
    filters = modulate(style := encode_style(as_batch(painting)))
    return lambda content: decode(encode(content), style, *filters, 1.0)


def painter(clone: Path, painting: Image.Image) -> Callable[[Image.Image], Image.Image]:
    paint = network(clone, painting)

    def picture(photo: Image.Image) -> Image.Image:
        result = paint(as_batch(photo))[0, :, : photo.height, : photo.width].permute(1, 2, 0).numpy()
        return Image.fromarray(np.rint(255 * result.clip(0, 1)).astype(np.uint8))

    return picture
