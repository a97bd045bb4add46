"""The loss terms. `config.Loss` holds their weights, and `perceptual` the distances that evaluation shares."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from epsam_jax.model.methods import cosine_distance
from epsam_jax.nn.encoder import TAPS, Features
from epsam_jax.nn.grid import CELL, average_pool
from epsam_jax.nn.moments import measure, normalize
from epsam_jax.perceptual import Description, colour_distance, content_distance, gram_distance, statistics_distance
from epsam_jax.training.config import Loss

_EDGE_CONTRAST = 0.04
"""The difference between two cells of the photograph at which their total variation counts 1 / e."""
_FLAT_EPS = 0.1
"""The eps at which the total variation has half its weight."""
_WANTED_CONTRAST = 1.3
"""Of the photograph's strongest features in the result, in units of the painting's contrast."""
_OF_BATCHES = ("imitation", "adversarial")


def _standardized(x: Array) -> Array:
    return normalize(x, measure(x), 1e-2)


def _saliency(activations: Array) -> Array:
    """The mean square of the standardized channels at each place. Its mean over the picture is near 1."""
    return jnp.mean(_standardized(activations) ** 2, -1, keepdims=True)


def _structure(result: Description, content: Description, tap: str, *, salient: bool = False) -> Array:
    """The mean cosine distance of instance-normalized activations, weighted by the photograph's saliency if `salient`.

    Normalizing leaves each channel's level and contrast for the style to set. With saliency an eye counts for much,
    and a clear sky is free for brushwork.
    """
    own, photo = result.activations[tap], content.activations[tap]
    distance = cosine_distance(_standardized(own), _standardized(photo))
    return jnp.mean(_saliency(photo) * distance if salient else distance)


def _high_pass(image: Array) -> Array:
    """The mean of R, G and B at half resolution, less its interpolated mean over each cell."""
    tone = average_pool(image.mean(-1, keepdims=True), 2)
    return tone - jax.image.resize(average_pool(tone, CELL // 2), tone.shape, "linear")


def _shading(result: Array, content: Array) -> Array:
    """One minus the correlation of high-passed luminance.

    VGG barely sees the sign of local contrast, such as that a pupil is darker than its eye.
    """
    own, photo = _high_pass(result), _high_pass(content)
    return 1 - jnp.mean(own * photo) * jax.lax.rsqrt((jnp.mean(own**2) + 1e-5) * (jnp.mean(photo**2) + 1e-5))


def _legibility(result: Array, content: Description, style: Array) -> Array:
    """A squared hinge on the contrast with which each cell shows the photograph, weighted by squared saliency.

    That contrast is the projection of the result's high-passed luminance on the photograph's, in units of the
    painting's. `_shading` alone is satisfied by a few strong edges, and lets a face fade into a pale ground.
    """
    own, photo = _high_pass(result), _high_pass(content.image)
    power = average_pool(photo**2, CELL // 2) + 1e-5
    drawn = average_pool(own * photo, CELL // 2) * jax.lax.rsqrt(power * (jnp.mean(_high_pass(style) ** 2) + 1e-4))
    wanted = _WANTED_CONTRAST * jnp.sqrt(power / (power + jnp.mean(power) + 1e-4))
    importance = _saliency(content.activations["relu4_1"]) ** 2
    return jnp.mean(importance * jax.nn.relu(wanted - drawn) ** 2) / (jnp.mean(importance) + 1e-2)


def _edge_aware_variation(result: Array, content: Array, eps: ArrayLike) -> Array:
    """The total variation of the cells' mean colours, discounted at the photograph's edges and at small eps.

    A sharp plan brings the painting's own changes of colour into a clear sky. With a flat plan they are only blotches.
    """

    def along(axis: int) -> Array:
        own, photo = (jnp.abs(jnp.diff(average_pool(x, CELL), axis=axis)).mean(-1) for x in (result, content))
        return jnp.mean(own * jnp.exp(-photo / _EDGE_CONTRAST))

    return (along(0) + along(1)) / 2 * eps / (eps + _FLAT_EPS)


def imitation(student: Features, teacher: Features) -> Array:
    """Feature distillation: the share of the teacher's variance over a batch that a ridge regression on the student's
    features leaves unexplained, averaged over the student's taps."""

    def unexplained(own: Array, target: Array) -> Array:
        x, y = (_standardized(z).reshape(-1, z.shape[-1]) for z in (own, target))
        covariance, cross = x.T @ x / len(x), x.T @ y / len(x)
        # At its optimum the map's own gradient is 0.
        best = jax.lax.stop_gradient(jnp.linalg.solve(covariance + 1e-2 * jnp.eye(len(covariance)), cross))
        return 1 - jnp.sum(best * (2 * cross - covariance @ best)) / (jnp.mean(y**2) * y.shape[1] + 1e-6)

    return jnp.stack([unexplained(student[tap], teacher[tap]) for tap in TAPS if tap in student]).mean()


def loss_terms(
    weights: Loss, result: Description, content: Description, style: Description, eps: ArrayLike
) -> dict[str, Array]:
    """Return every term whose weight is not 0, unweighted, but for those that need a whole batch."""
    terms = {
        "content": lambda: content_distance(result, content),
        "structure": lambda: _structure(result, content, "relu4_1"),
        "fine_structure": lambda: _structure(result, content, "relu3_1"),
        "salient_structure": lambda: jnp.stack(
            [_structure(result, content, tap, salient=True) for tap in ("relu3_1", "relu4_1")]
        ).mean(),
        "statistics": lambda: statistics_distance(result, style),
        "gram": lambda: gram_distance(result, style, centred=False),
        "centred_gram": lambda: gram_distance(result, style, centred=True),
        "colour": lambda: colour_distance(result, style),
        "overshoot": lambda: jnp.mean((result.image - jnp.clip(result.image, 0, 1)) ** 2),
        "dappling": lambda: _edge_aware_variation(result.image, content.image, eps),
        "shading": lambda: _shading(result.image, content.image),
        "legibility": lambda: _legibility(result.image, content, style.image),
    }
    return {name: terms[name]() for name in active_terms(weights) if name not in _OF_BATCHES}


def active_terms(weights: Loss) -> list[str]:
    return [name for name, weight in dataclasses.asdict(weights).items() if name != "network" and weight]
