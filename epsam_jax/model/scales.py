"""The sizes at which a picture is painted, from coarse to fine. Sizes are (width, height)."""

import math
from typing import NamedTuple

Dimensions = tuple[int, int]

_MAX_PROOF_SHAPE = 8  # Long side over the proof's nominal short side. A longer panorama gets a smaller proof.


class Scale(NamedTuple):
    """One pass over the picture."""

    size: Dimensions
    zoom: float = 1.0
    """The size at which the painting is read, as a multiple of its size beside the proof."""
    stage: int = 0
    """Which of the model's sets of weights paints it."""
    fade: float = 1.0
    """How much of the pass's change is kept."""


def scaled(size: Dimensions, factor: float) -> Dimensions:
    width, height = (max(1, round(side * factor)) for side in size)
    return width, height


def up_to(proof: Dimensions) -> list[Scale]:
    """Return passes at a quarter, a half and the whole of a size."""
    return [Scale(scaled(proof, zoom), zoom) for zoom in (0.25, 0.5, 1.0)]


def pyramid(original: Dimensions, size: Dimensions, proof_side: int) -> list[Scale]:
    """Return the passes for a result of `size`. Those up to the proof depend on the `original`'s shape alone.

    Stages 0 to 2 make the proof, and stage 3 adds each octave beyond it. A small result needs only the first two.
    """
    proof = scaled(original, min(proof_side / min(original), _MAX_PROOF_SHAPE * proof_side / max(original)))
    scales = [scale._replace(stage=stage) for stage, scale in enumerate(up_to(proof))]
    octaves = max(math.log2(side / own) for side, own in zip(size, proof, strict=True))
    if octaves <= 0:
        return scales[:2] if min(size) <= proof_side / 2 else scales
    # Counted down from the result, so that the largest and dearest pass has no pixel to spare.
    count = max(1, math.floor(octaves))
    return scales + [Scale(scaled(size, 2.0 ** (n - count)), 2.0**n, 3, min(1, octaves)) for n in range(1, count + 1)]
