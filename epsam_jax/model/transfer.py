"""The transfer function on a model's feature maps, in the steps that tiles, sweeps and video need apart.

`measure_levels`, `draw` and `solve` see the whole picture. Given their results, `transfer` works on any part of it.
"""

from collections.abc import Sequence
from typing import NamedTuple, Unpack

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from epsam_jax.model.keys import is_feature, key_scales, salience, sketch_shares, standard_keys
from epsam_jax.model.methods import add_content, apply_plan, content_term, cosine_distance, gate_logit, solve_plan
from epsam_jax.model.model import STRIDES, Model
from epsam_jax.model.passages import Draw, Passages, blend_passages, cut_passages, draw_passages, sketch, sketch_strokes
from epsam_jax.model.proportions import leaning, log_demand
from epsam_jax.nn import grid
from epsam_jax.nn.encoder import Features
from epsam_jax.nn.grid import CELL, Extent
from epsam_jax.nn.moments import Moments, matrix_roots, measure, pool
from epsam_jax.nn.noise import smooth_noise, white_noise
from epsam_jax.transport import SolverOptions, Transport
from epsam_jax.transport.problem import EXACT, MEMORY_BUDGET, Problem

_EDGE_CONTRAST = 0.2  # A colour difference of this many of the photograph's deviations counts as an edge.

LevelMoments = dict[str, Moments]


class Style(NamedTuple):
    """A painting as a set of weighted cells."""

    keys: Float[Array, "m k"]
    values: dict[str, Float[Array, "m _"]]
    weights: Float[Array, " m"]
    owners: Int[Array, " m"]
    """Which painting of a blend each cell is from."""
    moments: LevelMoments
    passages: Passages | None


class Plan(NamedTuple):
    """All that a part of the content needs to know of the whole."""

    moments: LevelMoments
    transport: Transport | None
    drawn: Draw | None


def _flat(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1])


def key_map(features: Features) -> Array:
    return features.get("keys", features["relu4_1"])


def measure_levels(features: Features, weights: Float[Array, "rows columns"]) -> LevelMoments:
    return {
        level: measure(
            x, grid.upsample_nearest(weights[..., None], CELL // STRIDES[level]), covariance=STRIDES[level] == 1
        )
        for level, x in features.items()
    }


def pool_levels(parts: Sequence[LevelMoments], shares: Array) -> LevelMoments:
    return {level: pool([part[level] for part in parts], shares) for level in parts[0]}


def as_style(model: Model, features: Features, weights: Float[Array, "rows columns"], cells: Extent) -> Style:
    """Pool every level to the cells, except the detail, which stays whole: it is the brushwork itself."""
    values = {
        level: grid.cut_patches(x, cells * CELL) if level == "detail" else grid.average_pool(x, CELL // STRIDES[level])
        for level, x in features.items()
        if level != "keys"
    }
    keys, values, masses = _flat(key_map(features)), jax.tree.map(_flat, values), weights.ravel()
    if count := model.architecture.style_cells:
        chosen = grid.sample_cells(masses, count)
        keys, values, masses = keys[chosen], jax.tree.map(lambda x: x[chosen], values), jnp.ones(count)
    moments, passages = measure_levels(features, weights), None
    if model.architecture.is_multilevel and model.architecture.sketch:
        passages = cut_passages(features, salience(features["keys"], moments["keys"])[..., 0], weights, cells)
    return Style(keys, values, masses, jnp.zeros(len(keys), jnp.int32), moments, passages)


def blend_styles(styles: Sequence[Style], shares: Array) -> Style:
    """Unite paintings into one, in which each has its share of the mass, and so of the picture."""
    keys, values = jax.tree.map(lambda *parts: jnp.concatenate(parts), *((s.keys, s.values) for s in styles))
    weights = jnp.concatenate([share * s.weights / s.weights.sum() for s, share in zip(styles, shares, strict=True)])
    parts, lengths = [s.passages for s in styles if s.passages], [len(s.keys) for s in styles]
    passages = blend_passages(parts, shares, lengths) if parts else None
    owners = jnp.asarray(np.repeat(np.arange(len(styles), dtype=np.int32), lengths))
    return Style(keys, values, weights, owners, pool_levels([s.moments for s in styles], shares), passages)


def _scaled_keys(model: Model, keys: Array, moments: LevelMoments) -> Array:
    scales = key_scales(model.params["keys"], model.architecture.colour_weight)
    return standard_keys(keys, moments["keys"], model.architecture.key_limit) * scales


def cost_vectors(model: Model, keys: Array, style: Style, plan: Plan, origin: Extent) -> tuple[Array, Array]:
    """Return the content [n, k] and style [m, k] vectors of Eq. 13. The map `keys` starts at cell `origin`."""
    architecture = model.architecture
    if not architecture.is_multilevel:
        return _flat(keys), style.keys
    content, style_keys = _scaled_keys(model, keys, plan.moments), _scaled_keys(model, style.keys, style.moments)
    if style.passages and plan.drawn:
        shares = architecture.sketch * sketch_shares(keys, plan.moments["keys"])
        content += shares * sketch(style_keys, style.passages, plan.drawn, keys.shape[:2], origin)
    if architecture.flow:
        scales = is_feature(architecture.key_size) * key_scales(model.params["keys"], architecture.colour_weight)
        content += architecture.flow * scales * smooth_noise(keys.shape, origin)
    content += architecture.grain / architecture.key_size**0.5 * white_noise(keys.shape, origin)
    return _flat(content), style_keys


def draw(
    model: Model,
    keys: Array,
    moments: LevelMoments,
    style: Style,
    eps: ArrayLike,
    weights: Float[Array, "rows columns"],
) -> Draw | None:
    """Draw the passages for the key map of a whole picture, if the model has any."""
    passages = style.passages
    if not passages or model.architecture.method.assignment != "sinkhorn":
        return None
    preference, owners = -model.architecture.restraint * passages.prominence, style.owners[passages.cells[:, 0, 0]]
    passages = passages._replace(weights=leaning(passages.weights, preference, owners, eps))
    content, style_keys = _scaled_keys(model, keys, moments), _scaled_keys(model, style.keys, style.moments)
    return draw_passages(content, weights, style_keys, passages, eps)


def solve(
    model: Model,
    keys: Array,
    moments: LevelMoments,
    style: Style,
    eps: ArrayLike,
    drawn: Draw | None,
    **options: Unpack[SolverOptions],
) -> Plan:
    """Solve the assignment for the key map of a whole picture."""
    plan, weights = Plan(moments, None, drawn), style.weights
    vectors = cost_vectors(model, keys, style, plan, jnp.zeros(2, jnp.int32))
    if model.architecture.is_multilevel and (slack := model.architecture.slack):
        masses, budget = options.get("content_weights"), options.get("memory_budget", MEMORY_BUDGET)
        demand = log_demand(Problem.pose(*vectors, eps, masses, weights, budget), style.values["colour"])
        weights = leaning(weights, slack * demand, style.owners, eps)
    options["style_weights"] = weights
    return plan._replace(transport=solve_plan(model.architecture.method, *vectors, eps, **options))


def _enlarge(level: str, assigned: Array, content: Array, moments: Moments, cells: Extent) -> Array:
    """Bring a level's assigned values from the cells to its own resolution."""
    if level == "detail":
        return grid.join_patches(assigned, cells)
    if level == "colour":
        edge = _EDGE_CONTRAST * jnp.sqrt(jnp.trace(moments.variance) + 1e-3)
        return grid.upsample_guided(assigned, content / edge, cells)
    return grid.upsample_linear(assigned, CELL // STRIDES[level], cells)


def _assign_levels(
    model: Model, vectors: tuple[Array, Array], values: Features, style: Style, plan: Plan, memory_budget: int
) -> Features:
    """Return A @ each of `values`, from one product."""
    architecture = model.architecture
    stacked = apply_plan(
        architecture.method,
        *vectors,
        jnp.concatenate(list(values.values()), -1),
        plan.transport,
        style.weights,
        None if architecture.is_multilevel else plan.moments["relu4_1"],
        memory_budget,
    )
    ends = np.cumsum([value.shape[1] for value in values.values()])
    return dict(zip(values, jnp.split(stacked, ends[:-1], -1), strict=True))


def _gain(cues: Array, weights: Array) -> Array:
    return 2 * jax.nn.sigmoid(cues @ weights[1:, None] + weights[0])


def transfer(
    model: Model,
    content: Features,
    style: Style,
    plan: Plan,
    cells: Extent,
    origin: Extent,
    memory_budget: int = MEMORY_BUDGET,
    then: dict[str, Array] | None = None,
) -> Features:
    """Eq. 11 at each of the model's levels, with one assignment for all. A level in `then` is multiplied by it."""
    architecture, method, shape = model.architecture, model.architecture.method, key_map(content).shape[:2]

    def narrow(level: str, x: Array) -> Array:
        return x @ then[level] if then and level in then else x

    content_keys, style_keys = cost_vectors(model, key_map(content), style, plan, origin)
    values = {level: narrow(level, value) for level, value in style.values.items()}
    if architecture.is_multilevel:
        values |= {"keys": style_keys, "key_energy": jnp.sum(style_keys**2, -1, keepdims=True)}
    assigned = _assign_levels(model, (content_keys, style_keys), values, style, plan, memory_budget)
    content_keys, assigned = jax.tree.map(lambda x: x.reshape(*shape, -1), (content_keys, assigned))

    mixed = {}
    if architecture.is_multilevel:
        mixed["palette"] = matrix_roots(style.moments["colour"].variance)[0]
        # The share of the style's variance that averaging has cancelled: 0 for a one-to-one row, 1 for a flat one.
        flatness = 1 - jnp.sum(assigned["keys"] ** 2, -1, keepdims=True) / (assigned["key_energy"] + 1e-6)
    if architecture.cues:
        standing_out = salience(content["keys"], plan.moments["keys"])
        mixed["cues"] = jnp.concatenate([cosine_distance(content_keys, assigned["keys"]), flatness, standing_out], -1)
        mixed["noise"] = white_noise((*content["colour"].shape[:2], 1), origin * CELL)
    for level in architecture.levels:
        gate, part = model.params["gates"][level], assigned[level]
        logit = gate_logit(content_keys, key_map(assigned), gate["w"], gate["b"])
        if architecture.is_multilevel:
            logit += gate["v"] * flatness
        if architecture.cues:
            logit += gate["u"] * standing_out
            # This moves the row of A towards the flat plan or away from it: an eye must not become a star.
            mean = jnp.dot(style.weights, values[level], precision=EXACT) / jnp.sum(style.weights)
            part = mean + _gain(mixed["cues"], gate["gain"]) * (part - mean)
        mixed[level] = add_content(
            method,
            narrow(level, content_term(method, content[level], plan.moments[level], style.moments[level])),
            _enlarge(level, part, content[level], plan.moments[level], cells),
            grid.upsample_linear(jax.nn.sigmoid(logit), CELL // STRIDES[level], cells),
        )
    if architecture.strokes and style.passages and plan.drawn:
        share = flatness * _gain(mixed["cues"], model.params["gates"]["detail"]["strokes"])
        mixed["detail"] += grid.upsample_linear(share, CELL, cells) * sketch_strokes(
            style.passages, plan.drawn, shape, origin
        )
    return mixed
