"""The paper's model: assign and mix on VGG's relu4_1 (Eqs. 11 to 15), then the encoder backwards."""

from typing import Unpack

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PyTree

from epsam_jax.model.methods import Method, apply_plan, content_term, cosine_distance, solve_plan
from epsam_jax.model.variant import Content, Knobs, Place, Reach, Solution, Style, Variant
from epsam_jax.nn.encoder import VGG_REACH, Features, MirroredDecoder, blank_cell
from epsam_jax.nn.grid import CELL, Extent, as_rows
from epsam_jax.nn.moments import Moments, rescale
from epsam_jax.transport import SolverOptions, as_float

LEVEL = "relu4_1"


def gated_mix(
    method: Method,
    x: Float[Array, "n d"],
    assigned: Float[Array, "n d"],
    moments: tuple[Moments, Moments],
    w: ArrayLike,
    b: ArrayLike,
) -> Float[Array, "n d"]:
    """Add content back where the assignment is far from it. `moments` are the content's and the style's."""
    gate = jax.nn.sigmoid(w * cosine_distance(x, assigned) + b)  # Eq. 15
    return assigned + content_term(method, x, rescale(x, *moments), gate)  # Eq. 11


class Paper(Variant):
    key_level = LEVEL
    reach = Reach(encode=VGG_REACH, paint=VGG_REACH)

    def levels(self, image: Array, activations: Features, extent: Extent) -> Features:
        return {LEVEL: as_float(activations[LEVEL])}

    def solve(self, content: Content, style: Style, knobs: Knobs, **options: Unpack[SolverOptions]) -> Solution:
        x, y = as_rows(content.keys), style.keys
        options |= {"content_weights": content.weights.ravel(), "style_weights": style.weights}
        transport = solve_plan(self.architecture.method, x, y, knobs.eps, **options)  # Eqs. 13 and 14
        return Solution(knobs, content.moments, transport)

    def transfer(self, features: Features, style: Style, solution: Solution, place: Place, budget: int) -> Features:
        method, x, y = self.architecture.method, as_rows(features[LEVEL]), style.keys
        moments = solution.moments[LEVEL], style.moments[LEVEL]
        assigned = apply_plan(method, x, y, y, solution.transport, style.weights, moments[0], budget)  # Eq. 12
        mixed = gated_mix(method, x, assigned, moments, **self.params["gates"][LEVEL])
        return {LEVEL: mixed.reshape(features[LEVEL].shape)}

    @property
    def decoder(self) -> MirroredDecoder:
        return MirroredDecoder(self.architecture.encoder, self.architecture.encoder_widths)

    def decode(self, features: Features, extent: Extent) -> Array:
        return self.decoder.apply({"params": self.params["decoder"]}, features[LEVEL], extent)  # type: ignore[return-value]

    def init(self, rng: Array) -> PyTree:
        (encoder_rng, decoder_rng, _), (image, extent) = jax.random.split(rng, 3), blank_cell()
        activations, encoder = self.encoder.init_with_output(encoder_rng, image, extent)
        decoder = self.decoder.init(decoder_rng, activations[LEVEL], extent)
        gates = {LEVEL: {"w": jnp.ones(()), "b": jnp.zeros(())}}
        return {"encoder": encoder["params"], "decoder": decoder["params"], "gates": gates}


class EncoderOnly(Paper):
    """An imported VGG, or a loss network."""

    def init(self, rng: Array) -> PyTree:
        return {"encoder": self.encoder.init(rng, jnp.zeros((2 * CELL, 2 * CELL, 3)), jnp.full(2, 2))["params"]}
