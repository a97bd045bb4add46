"""The steps that every kind of model takes, and the values that pass between them.

    painting    encode -> as_style -> (blend) ------------+-----------+
    photograph  encode -> measure -> Content -> solve -> Solution -> paint

Only `solve` needs the whole photograph. The other steps work on any window of it, as tiles need.
That is one pass. A picture takes one per entry of `scales`, each later one encoding a `draft` for the photograph.
"""

import abc
import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Unpack

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float, Int, PyTree

from epsam_jax.model.scales import Dimensions, Scale, up_to
from epsam_jax.nn.encoder import Encoder, Features
from epsam_jax.nn.grid import CELL, Extent, as_rows, sample_cells, soften, upsample_nearest
from epsam_jax.nn.moments import Moments, measure, pool
from epsam_jax.transport import SolverOptions, Transport

if TYPE_CHECKING:
    from epsam_jax.model.model import Architecture

LevelMoments = dict[str, Moments]

IMAGE = "image"
"""The map under which `summarize` keeps a picture that has to be encoded anew at each scale."""

_KEPT_OCTAVE = 0.3  # Of the photograph's finest octave in a draft, at abstraction 1.


class Knobs(NamedTuple):
    """The settings that reach the model. They are traced, so a new value never recompiles."""

    eps: Float[ArrayLike, ""]
    abstraction: Float[ArrayLike, ""] | None = None
    """None is the model's own."""
    seed: Int[ArrayLike, ""] = 0
    """Of the model's noise and draws."""
    fade: Float[ArrayLike, ""] = 1.0
    """That of the pass's `Scale`."""


class Place(NamedTuple):
    """Where a window lies in its picture, in cells."""

    origin: Extent
    extent: Extent


class Style(NamedTuple):
    """A painting, or a blend of several, as a set of weighted cells."""

    keys: Float[Array, "m k"]
    values: dict[str, Float[Array, "m _"]]
    weights: Float[Array, " m"]
    owners: Int[Array, " m"]
    """Which painting of a blend each cell is from."""
    moments: LevelMoments
    prior: PyTree = None
    """Whatever else the variant keeps of the painting."""


class Content(NamedTuple):
    """What `solve` needs of a whole photograph."""

    keys: Float[Array, "rows columns k"]
    weights: Float[Array, "rows columns"]
    moments: LevelMoments
    places: Int[Array, "rows columns 2"] | None = None
    """If given, the cells are a sample of the variant's `content_cells`, and these are their places."""


class Solution(NamedTuple):
    """All that a window of the photograph needs to know of the whole."""

    knobs: Knobs
    moments: LevelMoments
    transport: Transport | None = None
    """None for the methods that need no solve."""
    draw: PyTree = None
    """The variant's discrete choices."""


class Reach(NamedTuple):
    """How many cells on each side a step reads."""

    encode: int
    paint: int


def pool_levels(parts: Sequence[LevelMoments], shares: Array) -> LevelMoments:
    return {level: pool([part[level] for part in parts], shares) for level in parts[0]}


@dataclasses.dataclass(frozen=True)
class Variant(abc.ABC):
    """A kind of model, bound to its weights. Get it as `model.variant`. Extents are in cells."""

    architecture: "Architecture"
    params: PyTree
    stage: int = 0
    overhang: Extent | None = None
    """See `without`."""

    key_level: ClassVar[str]
    """The map of `encode` that the cost is built from, with one vector per cell."""
    has_noise: ClassVar[bool] = False
    """Whether the steps read the seed."""
    draft_reads_knobs: ClassVar[bool] = True
    faithful_eps: ClassVar[float] = 0.1
    """Below it, pieces of the painting's figures enter a face even at abstraction 0."""

    @property
    @abc.abstractmethod
    def reach(self) -> Reach: ...

    @property
    def style_cells(self) -> int:
        return self.architecture.style_cells

    @property
    def content_cells(self) -> int:
        """If positive, `solve` reads only a sample of this many of the photograph's cells."""
        return 0

    @property
    def pass_params(self) -> PyTree:
        """The part of `params` that this stage's steps read."""
        return self.params

    def scales(
        self, original: Dimensions, size: Dimensions, abstract: bool, largest_proof: int | None = None
    ) -> list[Scale]:
        """Return the passes that make a result of `size`. `abstract` says that an abstraction was given."""
        return up_to(size) if abstract else [Scale(size)]

    def draft(self, photo: Array, canvas: Array, knobs: Knobs, extent: Extent) -> Array:
        """Return what a pass after the first encodes, given the `canvas`: the last one's picture, enlarged.

        A model trained for one pass is shown a picture between the photograph and the canvas.
        """
        assert knobs.abstraction is not None
        octave = photo - soften(photo, extent)
        return photo + knobs.abstraction * (canvas + _KEPT_OCTAVE * octave - photo)

    @abc.abstractmethod
    def init(self, rng: Array) -> PyTree:
        """Return random weights. It does not read `params`."""

    def calibrated(self, images: Sequence[np.ndarray]) -> PyTree:
        """Return `params` with the weights that start from data fitted to some pictures."""
        return self.params

    @property
    def encoder(self) -> Encoder:
        return Encoder(self.architecture.encoder, self.architecture.encoder_widths)

    def without(self, overhang: Extent) -> "Variant":
        """Say how many of the next picture's last rows and columns only mirror it up to whole cells."""
        return dataclasses.replace(self, overhang=overhang) if self.architecture.round_up else self

    def activate(self, image: Array, extent: Extent, dtype: DTypeLike | None = None) -> Features:
        """Return every activation of the encoder, computed in `dtype`."""
        image = image.astype(dtype or image.dtype)
        return self.encoder.apply({"params": self.params["encoder"]}, image, extent, self.overhang)  # type: ignore[return-value]

    @abc.abstractmethod
    def levels(self, image: Array, activations: Features, extent: Extent) -> Features:
        """Return the maps that the model works on, given the encoder's activations."""

    @property
    def has_context(self) -> bool:
        return False

    def context(self, photo: Array, extent: Extent, dtype: DTypeLike | None = None) -> list[Array]:
        """Return the part of `encode`'s work that is the same for every draft of a photograph."""
        return []

    def encode(
        self, image: Array, extent: Extent, dtype: DTypeLike | None = None, context: list[Array] | None = None
    ) -> Features:
        """Return the maps that one pass works on."""
        return self.summarize(image, extent, dtype)

    def summarize(self, image: Array, extent: Extent, dtype: DTypeLike | None = None) -> Features:
        """Return all that the transfer needs of a whole picture."""
        return self.levels(image, self.activate(image, extent, dtype), extent)

    def measure(self, features: Features, weights: Float[Array, "rows columns"]) -> LevelMoments:
        """Return each map's moments under weights per cell, with whole covariances for maps of pixels."""

        def of_level(x: Array) -> Moments:
            per_cell = len(x) // len(weights)
            return measure(x, upsample_nearest(weights[..., None], per_cell), covariance=per_cell == CELL)

        return jax.tree.map(of_level, features)

    def cell_values(self, features: Features, extent: Extent) -> Features:
        """Return what each cell of a painting offers to be assigned, as maps with one vector per cell."""
        return features

    def as_style(self, features: Features, weights: Float[Array, "rows columns"], extent: Extent) -> Style:
        keys, values = jax.tree.map(as_rows, (features[self.key_level], self.cell_values(features, extent)))
        masses = weights.ravel()
        if count := self.style_cells:
            chosen = sample_cells(masses, count)
            keys, values, masses = keys[chosen], jax.tree.map(lambda x: x[chosen], values), jnp.ones(count)
        return Style(keys, values, masses, jnp.zeros(len(keys), jnp.int32), self.measure(features, weights))

    def blend(self, styles: Sequence[Style], shares: Array) -> Style:
        """Unite paintings into one, in which each has its share of the mass, and so of the picture."""
        keys, values = jax.tree.map(lambda *parts: jnp.concatenate(parts), *((s.keys, s.values) for s in styles))
        weights = [share * s.weights / s.weights.sum() for s, share in zip(styles, shares, strict=True)]
        owners = np.repeat(np.arange(len(styles), dtype=np.int32), [len(s.keys) for s in styles])
        moments = pool_levels([s.moments for s in styles], shares)
        return Style(keys, values, jnp.concatenate(weights), jnp.asarray(owners), moments)

    def cost_vectors(
        self, keys: Float[Array, "rows columns k"], style: Style, solution: Solution, origin: Extent
    ) -> tuple[Float[Array, "n k"], Float[Array, "m k"]]:
        """Return the content and style vectors of Eq. 13, for a map of keys that starts at `origin`."""
        return as_rows(keys), style.keys

    @abc.abstractmethod
    def solve(self, content: Content, style: Style, knobs: Knobs, **options: Unpack[SolverOptions]) -> Solution:
        """Solve the assignment. The weights are not in `options`."""

    @abc.abstractmethod
    def transfer(self, features: Features, style: Style, solution: Solution, place: Place, budget: int) -> Features:
        """Assign and mix a window's maps, with at most `budget` bytes of n x m arrays."""

    @abc.abstractmethod
    def decode(self, features: Features, extent: Extent) -> Array:
        """Turn transferred maps into a picture, not clipped, computing in their type."""

    def paint(self, features: Features, style: Style, solution: Solution, place: Place, budget: int) -> Array:
        return self.decode(self.transfer(features, style, solution, place, budget), place.extent)
