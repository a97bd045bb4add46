"""One pass of the pyramid model: assign and mix on its encoder's features, then repaint the canvas."""

import math
from typing import Unpack

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float, PyTree

from epsam_jax.model.methods import apply_plan, content_term, cosine_distance, solve_plan
from epsam_jax.model.pyramid.keys import anchored, initial_keys, raw_keys, scaled_keys, with_noise
from epsam_jax.model.pyramid.networks import LAYERS, PassDecoder, PassEncoder
from epsam_jax.model.scales import Dimensions, Scale, pyramid
from epsam_jax.model.variant import IMAGE, Content, Knobs, LevelMoments, Place, Reach, Solution, Style, Variant
from epsam_jax.nn import grid
from epsam_jax.nn.colour import colour_axes, recolour
from epsam_jax.nn.encoder import VGG_REACH, Features, blank_cell
from epsam_jax.nn.grid import CELL, Extent, as_rows, average_pool, low_pass
from epsam_jax.nn.moments import rescale
from epsam_jax.nn.noise import seeded, white_noise
from epsam_jax.transport import MEMORY_BUDGET, Problem, SolverOptions, as_float, unit

STAGES = ("pass0", "pass1", "pass2", "pass3")
_VGG_STAGES, _DETAIL_STAGE = (0, 1), 3
_PIXEL_INPUTS, _CUES = 13, 3


def sharpness(eps: ArrayLike) -> Array:
    """Return eps on a logarithmic scale, from 0 at 1 to 1 at 1e-4."""
    return jnp.clip(-jnp.log10(eps) / 4, 0, 1)


def _initial_gates() -> PyTree:
    """A layer's gain starts linear in the abstraction and the sharpness, so an untrained model already pastes."""
    slopes = jnp.array([[0.4, -0.3, 0.2, -0.3], [0.0, 0.0, 0.3, 0.0]])
    return {"w": jnp.zeros(()), "b": jnp.zeros(()), "layers": jnp.array([0.7, -0.3, 0.3, 0.25]), "slopes": slopes}


class Pyramid(Variant):
    key_level = "keys"
    has_noise = True
    draft_reads_knobs = False
    faithful_eps = 1e-3

    def scales(
        self, original: Dimensions, size: Dimensions, abstract: bool, largest_proof: int | None = None
    ) -> list[Scale]:
        side = self.architecture.passes.proof_side
        return pyramid(original, size, min(side, largest_proof or side))

    @property
    def reach(self) -> Reach:
        # Beyond the residual blocks: the enlargements, the outer layers, and two low-pass filters.
        blocks = math.ceil(np.dot(self.architecture.passes.depths[self.stage], (0.5, 1, 2)))
        return Reach(encode=VGG_REACH + 1 if self.stage in _VGG_STAGES else 3, paint=blocks + 4)

    @property
    def style_cells(self) -> int:
        return self.architecture.passes.style_cells[self.stage]

    @property
    def content_cells(self) -> int:
        return self.architecture.passes.content_cells[self.stage]

    @property
    def pass_params(self) -> PyTree:
        own = {part: {STAGES[self.stage]: self._own(part)} for part in ("decoder", "keys", "gates")}
        return own | {"encoder": self.params["encoder"] if self.has_context else {}}

    def _own(self, part: str) -> PyTree:
        return self.params[part][STAGES[self.stage]]

    def _networks(self, stage: int) -> tuple[PassEncoder, PassDecoder]:
        passes = self.architecture.passes
        return PassEncoder(passes.widths[stage]), PassDecoder(passes.widths[stage], passes.depths[stage])

    def _abstraction(self, knobs: Knobs) -> ArrayLike:
        return self.architecture.passes.abstraction if knobs.abstraction is None else knobs.abstraction

    def draft(self, photo: Array, canvas: Array, knobs: Knobs, extent: Extent) -> Array:
        return jnp.concatenate([photo, canvas], -1)

    def levels(self, image: Array, activations: Features, extent: Extent) -> Features:
        return {IMAGE: image, "relu4_1": as_float(activations["relu4_1"])}

    @property
    def has_context(self) -> bool:
        return self.stage in _VGG_STAGES

    def context(self, photo: Array, extent: Extent, dtype: DTypeLike | None = None) -> list[Array]:
        if not self.has_context:
            return []
        activations = self.activate(photo, extent, dtype)
        return [jnp.log1p(activations["relu4_1"]), jnp.log1p(average_pool(activations["relu3_1"], 2))]

    def encode(
        self, image: Array, extent: Extent, dtype: DTypeLike | None = None, context: list[Array] | None = None
    ) -> Features:
        """Encode a `draft`, or a picture whose canvas is itself without the finest octave."""
        photo, dtype = image[..., :3], dtype or image.dtype
        canvas = image[..., 3:] if image.shape[-1] > 3 else grid.soften(photo, extent)
        pixels = jnp.concatenate([3 * (canvas - 0.5), 8 * (photo - low_pass(photo, 4, extent))], -1)
        context = context or self.context(photo, extent, dtype)
        weights = {"params": self._own("decoder")["encoder"]}
        maps, learned = self._networks(self.stage)[0].apply(weights, pixels.astype(dtype), context, extent)
        return maps | {"keys": raw_keys(photo, canvas, as_float(learned), extent), "photo": photo, "canvas": canvas}  # type: ignore[operator, arg-type]

    def measure(self, features: Features, weights: Float[Array, "rows columns"]) -> LevelMoments:
        return super().measure({name: as_float(features[name]) for name in ("keys", "photo", "stride8")}, weights)

    def cell_values(self, features: Features, extent: Extent) -> Features:
        painting = features["photo"]
        detail = grid.cut_patches(painting - low_pass(painting, CELL, extent), extent * CELL)
        return {"features": as_float(features["stride8"]), "detail": detail, "colour": average_pool(painting, CELL)}

    def _scaled_keys(self, keys: Array, moments: LevelMoments, knobs: Knobs) -> Array:
        return scaled_keys(self._own("keys"), keys, moments["keys"], self._abstraction(knobs))

    def cost_vectors(self, keys: Array, style: Style, solution: Solution, origin: Extent) -> tuple[Array, Array]:
        knobs = solution.knobs
        content = self._scaled_keys(keys, solution.moments, knobs)
        content = with_noise(self._own("keys"), content, self._abstraction(knobs), seeded(origin, knobs.seed))
        return anchored(as_rows(content)), anchored(self._scaled_keys(style.keys, style.moments, knobs))

    def solve(self, content: Content, style: Style, knobs: Knobs, **options: Unpack[SolverOptions]) -> Solution:
        architecture, solution, masses = self.architecture, Solution(knobs, content.moments), content.weights.ravel()
        if count := self.content_cells:
            keys, places = content.keys, content.places
            if places is None:
                places = jnp.stack(jnp.divmod(grid.sample_cells(masses, count), keys.shape[1]), -1)
                keys = keys[places[:, 0], places[:, 1]]
            each_alone = jax.vmap(self.cost_vectors, (0, None, None, 0), (0, None))
            x, y = each_alone(keys.reshape(count, 1, 1, -1), style, solution, places.reshape(count, 2))
            x, masses = x[:, 0], jnp.ones(count)
        else:
            x, y = self.cost_vectors(content.keys, style, solution, jnp.zeros(2, jnp.int32))
        problem = Problem.pose(x, y, knobs.eps, masses, style.weights, options.get("memory_budget", MEMORY_BUDGET))
        demand = architecture.marginals.log_demand(problem, style.values["colour"])
        weights = architecture.marginals.reweight(style.weights, architecture.slack * demand, style.owners, knobs.eps)
        options |= {"content_weights": masses, "style_weights": weights}
        return solution._replace(transport=solve_plan(architecture.method, x, y, knobs.eps, **options))

    def transfer(self, features: Features, style: Style, solution: Solution, place: Place, budget: int) -> Features:
        method, gates, knobs, extent = self.architecture.method, self._own("gates"), solution.knobs, place.extent
        cells, moments = features["keys"].shape[:2], solution.moments
        x, y = self.cost_vectors(features["keys"], style, solution, place.origin)
        values = style.values | {"keys": unit(y)}
        stacked = jnp.concatenate(list(values.values()), -1)
        # In single precision the product is a third of the proof's time. The first passes would spread its rounding.
        rough = None if self.stage in _VGG_STAGES else jnp.bfloat16
        stacked = apply_plan(method, x, y, stacked, solution.transport, style.weights, None, budget, rough)  # Eq. 12
        ends = np.cumsum([value.shape[1] for value in values.values()])
        assigned = dict(zip(values, jnp.split(stacked.reshape(*cells, -1), ends[:-1], -1), strict=True))

        own, distance = as_float(features["stride8"]), cosine_distance(x.reshape(*cells, -1), assigned["keys"])
        gate = jax.nn.sigmoid(gates["w"] * distance + gates["b"])  # Eq. 15
        rescaled = rescale(own, moments["stride8"], style.moments["stride8"])
        mixed = assigned["features"] + content_term(method, own, rescaled, gate)  # Eq. 11
        flatness = 1 - jnp.sum(assigned["keys"] ** 2, -1, keepdims=True)
        energy = jnp.sum(self._scaled_keys(features["keys"], moments, knobs) ** 2, -1, keepdims=True)
        mixed = jnp.concatenate([mixed, 6 * distance, 4 * flatness, 1.5 * jnp.log(energy + 0.05)], -1)

        colours = style.moments["photo"]
        photo = recolour(features["photo"], moments["photo"], colours)
        canvas = features["canvas"] if self.stage else recolour(features["canvas"], moments["photo"], colours)
        ground = low_pass(canvas, CELL, extent)
        strokes = grid.join_patches(assigned["detail"], extent)
        tint = grid.upsample_linear(assigned["colour"], CELL, extent) - ground
        contrast = jnp.sqrt(jnp.trace(colours.variance) / 3 + 1e-3)
        shown = jnp.concatenate([canvas - colours.mean, 3 * strokes, tint, 1.5 * (photo - canvas)], -1) / contrast
        noise = white_noise((*canvas.shape[:2], 1), seeded(place.origin, knobs.seed) * CELL)

        settings = jnp.stack([self._abstraction(knobs) - 0.5, sharpness(knobs.eps) - 0.5])
        summary, axes = style.moments["stride8"], colour_axes(colours)
        condition = [8 * settings, 4 * axes.ravel(), 2 * colours.mean - 1]
        condition += [0.3 * summary.mean, 0.3 * jnp.log(summary.variance + 1e-2)]
        dtype = features["stride8"].dtype
        return {name: x for name, x in features.items() if name.startswith("stride")} | {
            STAGES[self.stage]: mixed.astype(dtype),  # Its name tells `decode` the stage.
            "pixels": jnp.concatenate([shown, 0.5 * noise], -1).astype(dtype),
            "condition": jnp.concatenate(condition),
            "canvas": canvas,
            "layers": jnp.concatenate([strokes, canvas - ground, tint, photo - canvas], -1),
            "gains": gates["layers"] + settings @ gates["slopes"],
            "axes": axes,
            "fade": jnp.asarray(knobs.fade),
        }

    def decode(self, features: Features, extent: Extent) -> Array:
        """Add to the canvas four layers, each with a gain per pixel, and a correction.

        The layers are the assigned strokes, the canvas's own detail, and its differences from the assigned colours and
        from the recoloured photograph.
        """
        stage = next((stage for stage, name in enumerate(STAGES) if name in features), None)
        if stage is None:  # Straight from `summarize`.
            return features[IMAGE]
        weights, maps = self.params["decoder"][STAGES[stage]]["decoder"], {"mixed": features[STAGES[stage]]}

        def repaint(features: Features) -> Array:
            correction, gains = self._networks(stage)[1].apply({"params": weights}, features, extent)
            change, gains = grid.mix_colours(correction, features["axes"]), gains + features["gains"]  # type: ignore[arg-type, operator]
            for index, layer in enumerate(jnp.split(features["layers"], LAYERS, -1)):
                change += gains[..., index, None] * layer
            # Only the two finest octaves may change, so a print stays its proof. Once through the filter leaks.
            for _ in range(2 if stage == _DETAIL_STAGE else 0):
                change -= low_pass(change, 4, extent)
            return features["canvas"] + features["fade"] * change

        for _ in range(features["canvas"].ndim - 3):
            repaint = jax.vmap(repaint)
        return repaint(features | maps)

    def init(self, rng: Array) -> PyTree:
        (image, extent), (vgg_rng, *rngs) = blank_cell(), jax.random.split(rng, 1 + 2 * len(STAGES))
        activations, vgg = self.encoder.init_with_output(vgg_rng, image, extent)
        context, networks = [activations["relu4_1"], average_pool(activations["relu3_1"], 2)], {}
        for stage, name in enumerate(STAGES):
            (encoder, decoder), width = self._networks(stage), self.architecture.passes.widths[stage][-1]
            inputs = jnp.tile(image, 2), context if stage in _VGG_STAGES else [], extent
            (maps, _), first = encoder.init_with_output(rngs[2 * stage], *inputs)
            maps |= {"mixed": jnp.zeros((1, 1, width + _CUES)), "pixels": jnp.zeros((CELL, CELL, _PIXEL_INPUTS))}
            second = decoder.init(rngs[2 * stage + 1], maps | {"condition": jnp.zeros(14 + 2 * width)}, extent)
            networks[name] = {"encoder": first["params"], "decoder": second["params"]}
        keys, gates = ({name: start() for name in STAGES} for start in (initial_keys, _initial_gates))
        return {"encoder": vgg["params"], "decoder": networks, "keys": keys, "gates": gates}
