"""A model: an architecture and its weights, as one pytree."""

import dataclasses
from functools import partial

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, PyTree

from epsam_jax.errors import InputError
from epsam_jax.model.decoders import MirroredDecoder, MultiLevelDecoder, without_cues
from epsam_jax.model.keys import descriptors, key_params
from epsam_jax.model.methods import Method, as_method
from epsam_jax.nn.encoder import DEPTHS, VGG_WIDTHS, Encoder
from epsam_jax.nn.grid import CELL

_LEVELS = {
    "mirrored": ("relu4_1",),
    "multilevel": ("colour", "detail", "relu2_1", "relu3_1", "relu4_1"),
    "none": ("relu4_1",),
}
STRIDES = {"colour": 1, "detail": 1, "relu2_1": 2, "relu3_1": 4, "relu4_1": 8, "keys": 8}


@dataclasses.dataclass(frozen=True)
class Architecture:
    """Widths and depths run from the finest block to the coarsest."""

    encoder: str = "vgg19"
    encoder_widths: tuple[int, ...] = VGG_WIDTHS
    decoder: str = "mirrored"
    """"mirrored" (the paper's), "multilevel", or "none" for an encoder alone."""
    method: Method = dataclasses.field(default_factory=Method)
    """The choice of A and M that the decoder is trained with."""
    other_methods: tuple[str, ...] = ()
    """Further names of `METHODS` that give a good picture with this decoder."""

    # Of the multi-level model only.
    decoder_widths: tuple[int, ...] = (24, 64, 128, 192)
    decoder_depths: tuple[int, ...] = (0, 1, 2, 1)
    """A first width of 0 leaves out the block at full resolution."""
    key_size: int = 64
    colour_weight: float = 1.0
    """Of a cell's colour in its key. More spreads the knob's effect towards small eps."""
    key_limit: float = 0.0
    """If positive, a cap on the mean square of a key's features, which in an eye would swamp the colour."""
    grain: float = 0.3
    """Noise on the content's keys. Without it a clear sky repeats one stroke as a lattice."""
    flow: float = 0.0
    """Smooth noise on the content's keys, so that neighbouring cells of a clear sky choose like strokes."""
    cues: bool = False
    """Tell the gates and the decoder how salient each cell is and how well the plan served it."""
    style_cells: int = 0
    """If positive, a painting is represented by a sample of this many of its cells."""
    sketch: float = 0.0
    """The weight of whole passages of the painting in the content's keys. More gives larger figures and freer forms."""
    slack: float = 0.0
    """From 0 to 1, how far the painting's proportions give way to what the photograph asks for."""
    restraint: float = 0.0
    """How strongly passages that stand out in the painting are avoided."""
    blank_contrast: float = 0.0
    """A cell whose pixels deviate by less than this has little but colour in its key. It prevents halos."""
    strokes: bool = False
    """Where the plan averages the painting's detail away, lay in that of the sketch's passages."""

    def __post_init__(self) -> None:
        for name, choices in (("encoder", DEPTHS), ("decoder", _LEVELS)):
            if getattr(self, name) not in choices:
                raise InputError(f"unknown {name} {getattr(self, name)!r}; choose from {', '.join(choices)}")
        if not len(self.encoder_widths) == len(self.decoder_widths) == len(self.decoder_depths) == 4:
            raise InputError("widths and depths need four entries each")
        if self.sketch and self.style_cells:
            raise InputError("sketch needs all of a painting's cells: set style_cells to 0")
        if self.strokes and not (self.sketch and self.cues):
            raise InputError("strokes needs a sketch and cues")
        for name in self.other_methods:
            as_method(name)

    @property
    def levels(self) -> tuple[str, ...]:
        """The maps that are assigned and mixed."""
        return _LEVELS[self.decoder]

    @property
    def is_multilevel(self) -> bool:
        return self.decoder == "multilevel"

    def build_encoder(self) -> Encoder:
        return Encoder(self.encoder, self.encoder_widths)

    def build_decoder(self) -> MirroredDecoder | MultiLevelDecoder:
        if self.decoder == "none":
            raise InputError("this model is only an encoder: it has no decoder, so it cannot paint")
        if self.is_multilevel:
            return MultiLevelDecoder(self.decoder_depths, self.decoder_widths, self.encoder_widths, self.cues)
        return MirroredDecoder(DEPTHS[self.encoder], self.encoder_widths)


@struct.dataclass
class Model:
    params: PyTree
    """{"encoder", "decoder", "gates"}, and "keys" in a multi-level model."""
    architecture: Architecture = struct.field(pytree_node=False)
    origin: str = struct.field(pytree_node=False, default="")
    """Where the weights came from, in words."""


def _initial_gates(architecture: Architecture) -> PyTree:
    if not architecture.is_multilevel:
        return {"relu4_1": {"w": jnp.ones(()), "b": jnp.zeros(())}}
    # The flatter the plan, the more of the picture's contrast has to come from the content.
    starts = {"colour": (-3.0, 5.0), "detail": (-0.5, 0.0)}
    cued = {"u": jnp.zeros(()), "gain": jnp.zeros(4)} if architecture.cues else {}
    gates = {
        level: dict(zip("wbv", map(jnp.float32, (0.0, *starts.get(level, (0.0, 1.0)))), strict=True)) | cued
        for level in architecture.levels
    }
    if architecture.strokes:
        gates["detail"]["strokes"] = jnp.array([0.0, 0.0, 0.0, -1.5])
    return gates


@partial(jax.jit, static_argnums=0)
def init_model(architecture: Architecture, rng: Array) -> Model:
    """Return a model with random weights."""
    encoder_rng, decoder_rng, keys_rng = jax.random.split(rng, 3)
    image, cells = jnp.zeros((CELL, CELL, 3)), jnp.ones(2, jnp.int32)
    features, variables = architecture.build_encoder().init_with_output(encoder_rng, image, cells)
    params = {"encoder": variables["params"]}
    if architecture.decoder != "none":
        features = without_cues({**features, "colour": image, "detail": image, "palette": jnp.eye(3)})
        params["decoder"] = architecture.build_decoder().init(decoder_rng, features, cells)["params"]
        params["gates"] = _initial_gates(architecture)
    if architecture.is_multilevel:
        shape = (descriptors(features).shape[-1], architecture.key_size - 3)
        params["keys"] = key_params(jax.random.normal(keys_rng, shape) / shape[0] ** 0.5, jnp.ones(shape[1]))
    return Model(params, architecture, "random weights")
