"""The multi-level model's steps."""

import math
from collections.abc import Sequence
from typing import Unpack

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from epsam_jax.model.methods import apply_plan, content_term, cosine_distance, solve_plan
from epsam_jax.model.multilevel.decoder import MultiLevelDecoder, entry_maps, project, untransferred
from epsam_jax.model.multilevel.gates import Conditioning, content_gate, gain, initial_gates
from epsam_jax.model.multilevel.keys import COLOURS, by_part, descriptors, key_params, principal_key_params
from epsam_jax.model.multilevel.levels import PER_CELL, level_maps, to_cells
from epsam_jax.model.multilevel.patch_prior import Draw, blend_exemplars
from epsam_jax.model.variant import Content, Knobs, LevelMoments, Place, Reach, Solution, Style, Variant
from epsam_jax.nn.encoder import VGG_REACH, Features, blank_cell
from epsam_jax.nn.grid import CELL, Extent, all_cells, as_rows, patch_centres, upsample_linear
from epsam_jax.nn.moments import matrix_roots, rescale
from epsam_jax.nn.noise import seeded, smooth_noise, white_noise
from epsam_jax.transport import EXACT, MEMORY_BUDGET, Problem, SolverOptions


class MultiLevel(Variant):
    key_level = "keys"
    has_noise = True

    @property
    def reach(self) -> Reach:
        # One cell to enlarge what was assigned, two for the decoder's own enlargements and its outer layers.
        return Reach(VGG_REACH, 3 + math.ceil(np.dot(self.architecture.decoder_depths, (0.25, 0.5, 1, 2))))

    def levels(self, image: Array, activations: Features, extent: Extent) -> Features:
        maps = level_maps(image, activations, extent)
        keys = self.architecture.keys.project(self.params["keys"], maps, self.architecture.blank_contrast)
        return maps | {"keys": keys}

    def cell_values(self, features: Features, extent: Extent) -> Features:
        return {level: to_cells(level, features[level], extent) for level in PER_CELL}

    def as_style(self, features: Features, weights: Array, extent: Extent) -> Style:
        style = super().as_style(features, weights, extent)
        if not self.architecture.sketch:
            return style
        saliency = self._saliency(features["keys"], style.moments)[..., 0]
        return style._replace(prior=self.architecture.patch_prior.cut(features, saliency, weights, extent))

    def blend(self, styles: Sequence[Style], shares: Array) -> Style:
        parts, lengths = [s.prior for s in styles], [len(s.keys) for s in styles]
        prior = blend_exemplars(parts, shares, lengths) if self.architecture.sketch else None
        return super().blend(styles, shares)._replace(prior=prior)

    def _saliency(self, keys: Array, moments: LevelMoments) -> Array:
        return self.architecture.keys.saliency(keys, moments["keys"])

    @property
    def _key_scales(self) -> Array:
        weights = by_part(self.architecture.key_size, self.architecture.colour_weight, 1)
        return jnp.exp(self.params["keys"]["log_scale"]) * weights

    def _scaled(self, keys: Array, moments: LevelMoments) -> Array:
        return self.architecture.keys.standardize(keys, moments["keys"], self.architecture.key_limit) * self._key_scales

    def cost_vectors(self, keys: Array, style: Style, solution: Solution, origin: Extent) -> tuple[Array, Array]:
        """Return scaled keys. The content's also get the patch prior and two kinds of noise."""
        style_keys = self._scaled(style.keys, style.moments)
        prior = self._prior_keys(keys, style_keys, style, solution, origin) if solution.draw else 0
        noise = self._key_noise(keys.shape, seeded(origin, solution.knobs.seed))
        return as_rows(self._scaled(keys, solution.moments) + prior + noise), style_keys

    def _prior_keys(self, keys: Array, style_keys: Array, style: Style, solution: Solution, origin: Extent) -> Array:
        prior = self.architecture.patch_prior
        shares = self.architecture.sketch * prior.key_shares(self._saliency(keys, solution.moments), keys.shape[-1])
        return shares * prior.overlap(style_keys, style.prior, solution.draw, keys.shape[:2], origin)

    def _key_noise(self, shape: tuple[int, ...], origin: Extent) -> Array:
        architecture = self.architecture
        noise = architecture.grain / architecture.key_size**0.5 * white_noise(shape, origin)
        if architecture.flow:
            scales = by_part(architecture.key_size, 0, architecture.flow) * self._key_scales
            noise += scales * smooth_noise(shape, origin, architecture.keys.noise_spacing)
        return noise

    def _draw(self, content: Content, style: Style, knobs: Knobs) -> Draw | None:
        """Draw the patch prior's exemplars, with a penalty on the salient ones."""
        architecture, exemplars = self.architecture, style.prior
        if not exemplars or architecture.method.assignment != "sinkhorn":
            return None
        penalty, owners = architecture.restraint * exemplars.saliency, style.owners[exemplars.indices[:, 0, 0]]
        weights = architecture.marginals.reweight(exemplars.weights, -penalty, owners, knobs.eps)
        keys, style_keys = self._scaled(content.keys, content.moments), self._scaled(style.keys, style.moments)
        exemplars = exemplars._replace(weights=weights)
        return architecture.patch_prior.draw(keys, content.weights, style_keys, exemplars, knobs.eps, knobs.seed)

    def solve(self, content: Content, style: Style, knobs: Knobs, **options: Unpack[SolverOptions]) -> Solution:
        architecture, masses, weights = self.architecture, content.weights.ravel(), style.weights
        solution = Solution(knobs, content.moments, draw=self._draw(content, style, knobs))
        vectors = self.cost_vectors(content.keys, style, solution, jnp.zeros(2, jnp.int32))
        if architecture.slack:
            problem = Problem.pose(*vectors, knobs.eps, masses, weights, options.get("memory_budget", MEMORY_BUDGET))
            demand = architecture.marginals.log_demand(problem, style.values["colour"])
            weights = architecture.marginals.reweight(weights, architecture.slack * demand, style.owners, knobs.eps)
        options |= {"content_weights": masses, "style_weights": weights}
        return solution._replace(transport=solve_plan(architecture.method, *vectors, knobs.eps, **options))

    def _assign(
        self, keys: Array, values: Features, style: Style, solution: Solution, origin: Extent, budget: int
    ) -> tuple[Features, Conditioning]:
        """Eq. 12 for all `values` in one product, and how well it served each cell."""
        x, y = self.cost_vectors(keys, style, solution, origin)
        columns = [*values.values(), y, jnp.sum(y**2, -1, keepdims=True)]
        method, joined = self.architecture.method, jnp.concatenate(columns, -1)
        stacked = apply_plan(method, x, y, joined, solution.transport, style.weights, None, budget)
        ends = np.cumsum([part.shape[1] for part in columns])
        *assigned, mean_key, energy = jnp.split(stacked.reshape(*keys.shape[:2], -1), ends[:-1], -1)
        return dict(zip(values, assigned, strict=True)), Conditioning(
            distance=cosine_distance(x.reshape(keys.shape), mean_key),
            flatness=1 - jnp.sum(mean_key**2, -1, keepdims=True) / (energy + 1e-6),
            saliency=self._saliency(keys, solution.moments),
        )

    def transfer(
        self,
        features: Features,
        style: Style,
        solution: Solution,
        place: Place,
        budget: int,
        matrices: Features | None = None,
    ) -> Features:
        """Eq. 11 at each level, with one assignment for all. A level in `matrices` comes out multiplied by its own."""
        architecture, (origin, extent), matrices = self.architecture, place, matrices or {}
        values = project(style.values, matrices)
        assigned, cell = self._assign(features["keys"], values, style, solution, origin, budget)
        terms = {}
        for level, per_cell in PER_CELL.items():
            x, moments, params = features[level], solution.moments[level], self.params["gates"][level]
            if architecture.cues:
                # This moves the row of A towards the flat plan or away from it: an eye must not become a star.
                mean = jnp.dot(style.weights, values[level], precision=EXACT) / jnp.sum(style.weights)
                assigned[level] = mean + gain(params["gain"], cell) * (assigned[level] - mean)
            assigned[level] = architecture.levels.from_cells(level, assigned[level], x, moments, extent)
            gate = upsample_linear(content_gate(params, cell), per_cell, extent)
            rescaled = rescale(x, moments, style.moments[level], architecture.levels.colour_noise)
            terms[level] = content_term(architecture.method, x, rescaled, gate)
        mixed = jax.tree.map(jnp.add, assigned, project(terms, matrices))
        if architecture.strokes and solution.draw:
            mixed["detail"] += self._strokes(cell, style, solution, place)
        return mixed | {
            "colour_root": matrix_roots(style.moments["colour"].variance)[0],
            "conditioning": jnp.concatenate(cell, -1),
            "noise": white_noise((*features["colour"].shape[:2], 1), seeded(origin, solution.knobs.seed) * CELL),
        }

    def _strokes(self, cell: Conditioning, style: Style, solution: Solution, place: Place) -> Array:
        """Return the drawn exemplars' detail, as far as the plan has averaged the assigned detail away."""
        share = cell.flatness * gain(self.params["gates"]["detail"]["strokes"], cell)
        detail, prior = patch_centres(style.values["detail"]), self.architecture.patch_prior
        strokes = prior.strokes(detail, style.prior, solution.draw, share.shape[:2], place.origin)
        return upsample_linear(share, CELL, place.extent) * strokes

    @property
    def decoder(self) -> MultiLevelDecoder:
        sizes = self.architecture
        return MultiLevelDecoder(sizes.decoder_depths, sizes.decoder_widths, sizes.encoder_widths, sizes.cues)

    @property
    def _entry_maps(self) -> Features:
        return entry_maps(self.params["decoder"], self.architecture.encoder_widths)

    def _decode_entered(self, features: Features, extent: Extent) -> Array:
        return self.decoder.apply({"params": self.params["decoder"]}, features, extent)  # type: ignore[return-value]

    def decode(self, features: Features, extent: Extent) -> Array:
        features = features if "colour_root" in features else untransferred(features)
        return self._decode_entered(project(features, self._entry_maps), extent)

    def paint(self, features: Features, style: Style, solution: Solution, place: Place, budget: int) -> Array:
        # The transfer is linear in what it assigns, so with the decoder's first step before it, it moves fewer columns.
        mixed = self.transfer(features, style, solution, place, budget, self._entry_maps)
        return self._decode_entered(mixed, place.extent)

    def init(self, rng: Array) -> PyTree:
        architecture, (image, extent) = self.architecture, blank_cell()
        encoder_rng, decoder_rng, keys_rng = jax.random.split(rng, 3)
        activations, encoder = self.encoder.init_with_output(encoder_rng, image, extent)
        entered = {level: x[..., :1] for level, x in activations.items()} | {"colour": image, "detail": image}
        shape = descriptors(activations).shape[-1], architecture.key_size - COLOURS
        return {
            "encoder": encoder["params"],
            "decoder": self.decoder.init(decoder_rng, untransferred(entered), extent)["params"],
            "gates": initial_gates(PER_CELL, architecture.cues, architecture.strokes),
            "keys": key_params(jax.random.normal(keys_rng, shape) / shape[0] ** 0.5, jnp.ones(shape[1])),
        }

    def calibrated(self, images: Sequence[np.ndarray]) -> PyTree:
        @jax.jit
        def describe(params: PyTree, image: Array) -> Array:
            return descriptors(MultiLevel(self.architecture, params).activate(image, all_cells(image, 1)))

        maps = [np.asarray(describe(self.params, image), np.float64) for image in images]
        return self.params | {"keys": principal_key_params(maps, self.architecture.key_size)}
