"""A model: an architecture and its weights, as one pytree."""

import dataclasses
import itertools
from functools import partial

import jax
from flax import struct
from jaxtyping import Array, PyTree

from epsam_jax.errors import InputError
from epsam_jax.model.marginals import Marginals
from epsam_jax.model.methods import Method, as_method
from epsam_jax.model.multilevel.keys import Keys
from epsam_jax.model.multilevel.levels import Levels
from epsam_jax.model.multilevel.patch_prior import PatchPrior
from epsam_jax.model.multilevel.transfer import MultiLevel
from epsam_jax.model.paper import EncoderOnly, Paper
from epsam_jax.model.pyramid.settings import Passes
from epsam_jax.model.pyramid.transfer import Pyramid
from epsam_jax.model.settings import Settings, within
from epsam_jax.model.variant import Variant
from epsam_jax.nn.encoder import DEEP_DEPTHS, DEPTHS, VGG_WIDTHS

VARIANTS: dict[str, type[Variant]] = {
    "mirrored": Paper,
    "multilevel": MultiLevel,
    "pyramid": Pyramid,
    "none": EncoderOnly,
}


@dataclasses.dataclass(frozen=True)
class Architecture(Settings):
    """All but the weights that decides a picture. Widths and depths run from the finest block to the coarsest."""

    encoder: str = "vgg19"
    encoder_widths: tuple[int, ...] = within(VGG_WIDTHS, 0, 4096)
    decoder: str = "mirrored"
    """Names the variant: "mirrored" (the paper's), "multilevel", "pyramid", or "none" for an encoder alone."""
    method: Method = dataclasses.field(default_factory=Method)
    """The choice of A and M that the decoder is trained with."""
    other_methods: tuple[str, ...] = ()
    """Further names of `METHODS` that give a good picture with this decoder."""
    round_up: bool = within(False, 0, 1)
    """Round odd sides up at each pooling, as the authors' code does, instead of mirroring the picture first."""

    # Of the multi-level model only, but that `slack` and `marginals` also serve the pyramid model.
    decoder_widths: tuple[int, ...] = within((24, 64, 128, 192), 0, 4096)
    """A first width of 0 leaves out the block at full resolution."""
    decoder_depths: tuple[int, ...] = within((0, 1, 2, 1), 0, 16)
    key_size: int = within(64, 4, 1024)
    colour_weight: float = within(1.0, 0, 100)
    """Of a cell's colour in its key. More spreads the knob's effect towards small eps."""
    key_limit: float = within(0.0, 0, 1000)
    """If positive, a cap on the mean square of a key's features, which in an eye would swamp the colour."""
    grain: float = within(0.3, 0, 100)
    """White noise on the content's keys. Without it a clear sky repeats one stroke as a lattice."""
    flow: float = within(0.0, 0, 100)
    """Smooth noise on the content's keys, so that neighbouring cells of a clear sky choose like strokes."""
    cues: bool = within(False, 0, 1)
    """Condition the gates and the decoder on how salient each cell is and how well the plan served it."""
    style_cells: int = within(0, 0, 65536)
    """If positive, a painting is represented by a sample of this many of its cells."""
    sketch: float = within(0.0, 0, 100)
    """The weight of the patch prior in the content's keys. More gives larger figures and freer forms."""
    slack: float = within(0.0, 0, 10)
    """The strength of marginal reweighting: 0 keeps the painting's proportions, 1 follows the photograph's."""
    restraint: float = within(0.0, 0, 10)
    """The penalty on the saliency of the patch prior's exemplars."""
    blank_contrast: float = within(0.0, 0, 1)
    """A cell whose pixels deviate by less than this has little but colour in its key. It prevents halos."""
    strokes: bool = within(False, 0, 1)
    """Where the plan averages the painting's detail away, lay in that of the patch prior's exemplars."""
    keys: Keys = dataclasses.field(default_factory=Keys)
    levels: Levels = dataclasses.field(default_factory=Levels)
    patch_prior: PatchPrior = dataclasses.field(default_factory=PatchPrior)
    marginals: Marginals = dataclasses.field(default_factory=Marginals)

    passes: Passes = dataclasses.field(default_factory=Passes)
    """Of the pyramid model only."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, choices in (("encoder", DEPTHS), ("decoder", VARIANTS)):
            if getattr(self, name) not in choices:
                raise InputError(f"unknown {name} {getattr(self, name)!r}; choose from {', '.join(choices)}")
        if 0 in self.decoder_widths[1:] or 0 in itertools.compress(self.encoder_widths, DEPTHS[self.encoder]):
            raise InputError("a width may be 0 only in the first block of a slim encoder or a multi-level decoder")
        if self.encoder in DEEP_DEPTHS and self.decoder != "none":
            raise InputError(f"the encoder {self.encoder} is only a loss network and takes no decoder")
        if self.round_up and self.decoder not in ("mirrored", "none"):
            raise InputError("round_up needs the mirrored decoder")
        if self.sketch and self.style_cells:
            raise InputError("sketch needs all of a painting's cells: set style_cells to 0")
        if self.strokes and not (self.sketch and self.cues):
            raise InputError("strokes needs a sketch and cues")
        for name in self.other_methods:
            as_method(name)


@struct.dataclass
class Model:
    params: PyTree
    """{"encoder", "decoder", "gates"}, and "keys" in a multi-level or pyramid model."""
    architecture: Architecture = struct.field(pytree_node=False)
    origin: str = struct.field(pytree_node=False, default="")
    """Where the weights came from, in words."""
    stage: int = struct.field(pytree_node=False, default=0)
    """Which pass `variant` makes, for a model with weights per scale."""

    def at(self, stage: int) -> "Model":
        return dataclasses.replace(self, stage=stage)

    @property
    def variant(self) -> Variant:
        return VARIANTS[self.architecture.decoder](self.architecture, self.params, self.stage)

    def require_decoder(self, name: str = "this model") -> None:
        if isinstance(self.variant, EncoderOnly):
            raise InputError(f"{name} is only an encoder and has no decoder, so it cannot paint; train one on it")


@partial(jax.jit, static_argnums=0)
def init_model(architecture: Architecture, rng: Array) -> Model:
    """Return a model with random weights."""
    return Model(Model({}, architecture).variant.init(rng), architecture, "random weights")
