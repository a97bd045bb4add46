"""What an evaluation measures, on which pictures."""

import dataclasses
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from epsam_jax.errors import InputError
from epsam_jax.files import files_under
from epsam_jax.media.reading import IMAGE_SUFFIXES, on_white, read_image
from epsam_jax.nn.grid import CELL
from epsam_jax.stylizer.controls import check_eps
from epsam_jax.transport import SWEEP_EPS

_NOT_ARTISTS = ("unknown", "texture")
_MAX_SIZE = 1024  # The entropy needs the whole assignment matrix.

DEFINITIONS = {
    "pairs": "the n-th photograph with the n-th painting in sorted order, the shorter list repeating; centre crops",
    "entropy": "h(A / n) in nats (Eq. 10) on the model's own cost vectors",
    "content_loss": "mean squared error to the photograph at relu4_1 of the loss network, whose channels are rescaled "
    "to a mean activation of 1 on these pictures",
    "style_loss": "mean squared errors of channel means and deviations to the painting's, summed over relu1_1..4_1",
    "pixel_distance": "mean |a - b| of RGB in 0..1, over the unordered pairs of one input's results at each eps",
    "feature_distance": "the same mean for the squared distance of unit-length loss-network features, summed over "
    "relu1_1..relu4_1; this is not LPIPS: it has no learned weights and no AlexNet",
    "deception_rate": "share of results whose nearest painting by cosine in the embedding is by the style's artist, "
    "among all paintings of the folder that have an artist; 'others' leaves out the painting that was used, and "
    "counts only pairs whose artist has another",
    "seconds": "median wall time of the pure stylize function, both encodings included, after compiling",
}


@dataclasses.dataclass(frozen=True)
class Protocol:
    model: str
    content: Path
    style: Path
    pairs: int = 100
    size: int = 512
    eps: Sequence[float] = SWEEP_EPS
    methods: Sequence[str] = ()
    loss_network: str = "timm/vgg16.tv_in1k"
    embedding: str = "timm/resnet50.a1_in1k"

    def __post_init__(self) -> None:
        for eps in self.eps:
            check_eps(eps)
        if self.pairs < 1:
            raise InputError(f"pairs must be at least 1, got {self.pairs}")
        if self.size not in range(4 * CELL, _MAX_SIZE + 1, CELL):
            raise InputError(f"size must be a multiple of {CELL} from {4 * CELL} to {_MAX_SIZE}, got {self.size}")


def pictures_in(folder: Path, size: int) -> Iterator[tuple[Path, np.ndarray]]:
    """Yield the centre crop of every readable picture, as floats in 0..1."""
    found = False
    for path in files_under(folder):
        if path.suffix.lower() in IMAGE_SUFFIXES:
            try:
                crop = ImageOps.fit(on_white(read_image(path)), (size, size), Image.Resampling.LANCZOS)
            except InputError as error:
                print(f"skipped: {error}", file=sys.stderr)
                continue
            found = True
            yield path, np.asarray(crop, np.float32) / 255
    if not found:
        raise InputError(f"{folder}: not a folder with pictures")


def artist_of(path: Path, folder: Path) -> str | None:
    """Take the artist from a name like ARTIST__title.jpg, or else from the subfolder that holds the file."""
    artist = path.stem.partition("__")[0] if "__" in path.stem else path.relative_to(folder).parent.name
    return artist if artist and artist.lower() not in _NOT_ARTISTS else None
