"""The transfer function on a model's feature maps, in the steps that tiles, sweeps and video need apart.

`measure_levels` and `solve` see the whole picture. Given their results, `transfer` is local: it works on any part.
"""

from collections.abc import Sequence
from typing import NamedTuple, Unpack

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from epsam_jax.model import grid
from epsam_jax.model.encoder import Features
from epsam_jax.model.grid import CELL, Extent
from epsam_jax.model.keys import grain, scaled_keys
from epsam_jax.model.methods import add_content, apply_plan, gate_logit, solve_plan
from epsam_jax.model.model import STRIDES, Model
from epsam_jax.model.moments import Moments, matrix_roots, measure, pool
from epsam_jax.transport import SolverOptions, Transport
from epsam_jax.transport.problem import MEMORY_BUDGET

_EDGE_CONTRAST = 0.2  # A colour difference of this many of the photograph's deviations counts as an edge.

LevelMoments = dict[str, Moments]


class Style(NamedTuple):
    """A painting as a set of weighted cells."""

    keys: Float[Array, "m k"]
    values: dict[str, Float[Array, "m _"]]
    weights: Float[Array, " m"]
    moments: LevelMoments


class Plan(NamedTuple):
    """All that a part of the content needs to know of the whole."""

    moments: LevelMoments
    transport: Transport | None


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


def as_style(features: Features, weights: Float[Array, "rows columns"], cells: Extent) -> Style:
    """Pool every level to the cells, except the detail, which stays whole: it is the brushwork itself."""
    values = {
        level: grid.cut_patches(x, cells * CELL) if level == "detail" else grid.average_pool(x, CELL // STRIDES[level])
        for level, x in features.items()
        if level != "keys"
    }
    return Style(
        _flat(key_map(features)), jax.tree.map(_flat, values), weights.ravel(), measure_levels(features, weights)
    )


def blend_styles(styles: Sequence[Style], shares: Array) -> Style:
    """Unite paintings into one, in which each has its share of the mass, and so of the picture."""
    keys, values = jax.tree.map(lambda *parts: jnp.concatenate(parts), *((s.keys, s.values) for s in styles))
    weights = jnp.concatenate([share * s.weights / s.weights.sum() for s, share in zip(styles, shares, strict=True)])
    return Style(keys, values, weights, pool_levels([s.moments for s in styles], shares))


def cost_vectors(model: Model, keys: Array, moments: LevelMoments, style: Style, origin: Extent) -> tuple[Array, Array]:
    """Return the content [n, k] and style [m, k] vectors of Eq. 13. The map `keys` starts at cell `origin`."""
    if not model.architecture.is_multilevel:
        return _flat(keys), style.keys
    params = model.params["keys"]
    content = scaled_keys(params, keys, moments["keys"]) + model.architecture.grain * grain(keys.shape, origin)
    return _flat(content), scaled_keys(params, style.keys, style.moments["keys"])


def solve(
    model: Model, keys: Array, moments: LevelMoments, style: Style, eps: ArrayLike, **options: Unpack[SolverOptions]
) -> Plan:
    """Solve the assignment for the key map of a whole picture."""
    vectors = cost_vectors(model, keys, moments, style, jnp.zeros(2, jnp.int32))
    options["style_weights"] = style.weights
    return Plan(moments, solve_plan(model.architecture.method, *vectors, eps, **options))


def _enlarge(level: str, assigned: Array, content: Array, moments: Moments, cells: Extent) -> Array:
    """Bring a level's assigned values from the cells to its own resolution."""
    if level == "detail":
        return grid.join_patches(assigned, cells)
    if level == "colour":
        edge = _EDGE_CONTRAST * jnp.sqrt(jnp.trace(moments.variance) + 1e-3)
        return grid.upsample_guided(assigned, content / edge, cells)
    return grid.upsample_linear(assigned, CELL // STRIDES[level], cells)


def transfer(
    model: Model,
    content: Features,
    style: Style,
    plan: Plan,
    cells: Extent,
    origin: Extent,
    memory_budget: int = MEMORY_BUDGET,
) -> Features:
    """Eq. 11 at each of the model's levels, with one assignment for all."""
    architecture, shape = model.architecture, key_map(content).shape[:2]
    content_keys, style_keys = cost_vectors(model, key_map(content), plan.moments, style, origin)
    values = dict(style.values)
    if architecture.is_multilevel:
        values |= {"keys": style_keys, "key_energy": jnp.sum(style_keys**2, -1, keepdims=True)}
    stacked = apply_plan(
        architecture.method,
        content_keys,
        style_keys,
        jnp.concatenate(list(values.values()), -1),
        plan.transport,
        style.weights,
        None if architecture.is_multilevel else plan.moments["relu4_1"],
        memory_budget,
    ).reshape(*shape, -1)
    assigned = {}
    for level, value in values.items():
        assigned[level], stacked = stacked[..., : value.shape[1]], stacked[..., value.shape[1] :]

    mixed = {}
    for level in architecture.levels:
        gate, factor = model.params["gates"][level], CELL // STRIDES[level]
        logit = gate_logit(content_keys.reshape(*shape, -1), key_map(assigned), gate["w"], gate["b"])
        if architecture.is_multilevel:
            # The share of the style's variance that averaging has cancelled: 0 for a one-to-one row, 1 for a flat one.
            logit += gate["v"] * (
                1 - jnp.sum(assigned["keys"] ** 2, -1, keepdims=True) / (assigned["key_energy"] + 1e-6)
            )
        mixed[level] = add_content(
            architecture.method,
            content[level],
            _enlarge(level, assigned[level], content[level], plan.moments[level], cells),
            grid.upsample_linear(jax.nn.sigmoid(logit), factor, cells),
            plan.moments[level],
            style.moments[level],
        )
    if architecture.is_multilevel:
        mixed["palette"] = matrix_roots(style.moments["colour"].variance)[0]
    return mixed
