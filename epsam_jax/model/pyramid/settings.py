"""The pyramid model's part of an architecture."""

import dataclasses

from epsam_jax.model.settings import Settings, within

Triple = tuple[int, int, int]


@dataclasses.dataclass(frozen=True)
class Passes(Settings):
    """Tuples have an entry per stage: a quarter, a half and the whole of the proof's size, and each octave beyond."""

    proof_side: int = within(512, 8, 1024)
    """The short side at which the picture is decided."""
    abstraction: float = within(0.5, 0, 1)
    """Used if none is given."""
    widths: tuple[Triple, ...] = within(((32, 64, 112), (48, 96, 160), (32, 64, 128), (24, 32, 64)), 1, 1024)
    """At strides 2, 4 and 8."""
    depths: tuple[Triple, ...] = within(((0, 1, 2), (1, 2, 2), (1, 2, 1), (0, 1, 1)), 0, 8)
    """Residual blocks of the decoder, at the same strides."""
    style_cells: tuple[int, ...] = within((0, 0, 0, 512), 0, 65536)
    """If positive, a painting is represented by a sample of this many of its cells."""
    content_cells: tuple[int, ...] = within((0, 0, 0, 8192), 0, 65536)
    """If positive, the plan is solved on a sample of this many of the photograph's cells, and applied to all."""
