"""Loss terms. `config.Loss` holds their weights."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from epsam_jax.model.methods import cosine_distance
from epsam_jax.nn.encoder import TAPS, Features
from epsam_jax.nn.grid import CELL, average_pool
from epsam_jax.nn.moments import Moments, deviation, measure, normalize
from epsam_jax.training.config import Loss

_DIRECTIONS = np.random.default_rng(1).normal(size=(3, 12)).astype(np.float32)
_DIRECTIONS /= np.linalg.norm(_DIRECTIONS, axis=0)
_EVEN_COLOUR = 0.04
_FLAT_EPS = 0.1
_BOLDNESS = 1.3
_OF_BATCHES = ("imitation", "adversarial")


class Description(NamedTuple):
    """What the losses need to know of a picture. Under jit, the parts that no term reads are not computed."""

    activations: Features
    moments: dict[str, Moments]
    """With whole covariances."""
    palette: Array
    image: Array


def _palette(image: Array) -> Array:
    """Sorted projections of a sample of the colours: their mean difference is a sliced Wasserstein distance."""
    pixels = image.reshape(-1, 3)
    sample = pixels[np.random.default_rng(0).choice(len(pixels), 1024, replace=len(pixels) < 1024)]
    return jnp.sort(_DIRECTIONS.T @ sample.T, axis=1)


def describe(image: Array, activations: Features) -> Description:
    activations = {tap: activations[tap].astype(jnp.float32) for tap in TAPS}
    moments = {tap: _covariance(x) for tap, x in activations.items()}
    return Description(activations, moments, _palette(image), image)


def _covariance(x: Array) -> Moments:
    rows = x.reshape(-1, x.shape[-1])
    mean = measure(rows).mean
    return Moments(jnp.float32(len(rows)), mean, _gram(rows - mean))


@jax.custom_vjp
def _gram(rows: Array) -> Array:
    return rows.T @ rows / len(rows)


# Both factors are the same array, so one product does the work of the two that autodiff would run.
_gram.defvjp(lambda rows: (_gram(rows), rows), lambda rows, g: (rows @ ((g + g.T) / len(rows)),))


def _standardized(x: Array) -> Array:
    return normalize(x, measure(x), 1e-2)


def _structure(result: Array, content: Array) -> Array:
    """Compare where each channel is strong, whatever its level and contrast, which are the style's to set."""
    return jnp.mean(cosine_distance(_standardized(result), _standardized(content)))


def _energy(activations: Array) -> Array:
    """Return how far each place stands out in its picture, with a mean near 1."""
    return jnp.mean(_standardized(activations) ** 2, -1, keepdims=True)


def _salient_structure(result: Array, content: Array) -> Array:
    """`_structure` where the photograph has some: an eye counts for much, and a clear sky is free for brushwork."""
    return jnp.mean(_energy(content) * cosine_distance(_standardized(result), _standardized(content)))


def _relief(image: Array) -> Array:
    """Return local light and dark, which VGG barely sees, at half resolution."""
    tone = average_pool(image.mean(-1, keepdims=True), 2)
    return tone - jax.image.resize(average_pool(tone, CELL // 2), tone.shape, "linear")


def _shading(result: Array, content: Array) -> Array:
    """A pupil must stay darker than its eye."""
    own, photo = _relief(result), _relief(content)
    return 1 - jnp.mean(own * photo) * jax.lax.rsqrt((jnp.mean(own**2) + 1e-5) * (jnp.mean(photo**2) + 1e-5))


def _legibility(result: Array, content: Description, style: Array) -> Array:
    """Return by how much the photograph's features fall short of the painting's contrast, cell by cell.

    `_shading` is satisfied by a few strong edges, and lets a face fade into a pale ground.
    """
    own, photo = _relief(result), _relief(content.image)
    power = average_pool(photo**2, CELL // 2) + 1e-5
    drawn = average_pool(own * photo, CELL // 2) * jax.lax.rsqrt(power * (jnp.mean(_relief(style) ** 2) + 1e-4))
    wanted = _BOLDNESS * jnp.sqrt(power / (power + jnp.mean(power) + 1e-4))
    importance = _energy(content.activations["relu4_1"]) ** 2
    return jnp.mean(importance * jax.nn.relu(wanted - drawn) ** 2) / (jnp.mean(importance) + 1e-2)


def _dappling(result: Array, content: Array, eps: ArrayLike) -> Array:
    """Return the change of colour between cells where the photograph has none, if the plan is too flat to bring it."""

    def along(axis: int) -> Array:
        own, photo = (jnp.abs(jnp.diff(average_pool(x, CELL), axis=axis)).mean(-1) for x in (result, content))
        return jnp.mean(own * jnp.exp(-photo / _EVEN_COLOUR))

    return (along(0) + along(1)) / 2 * eps / (eps + _FLAT_EPS)


def imitation(student: Features, teacher: Features) -> Array:
    """Return the share of the teacher's variance over a batch that no linear map of the student's features explains."""

    def unexplained(own: Array, target: Array) -> Array:
        x, y = (_standardized(z).reshape(-1, z.shape[-1]) for z in (own, target))
        covariance, cross = x.T @ x / len(x), x.T @ y / len(x)
        # At its optimum the map's own gradient is 0.
        best = jax.lax.stop_gradient(jnp.linalg.solve(covariance + 1e-2 * jnp.eye(len(covariance)), cross))
        return 1 - jnp.sum(best * (2 * cross - covariance @ best)) / (jnp.mean(y**2) * y.shape[1] + 1e-6)

    return jnp.stack([unexplained(student[tap], teacher[tap]) for tap in TAPS if tap in student]).mean()


def _statistics(result: Moments, style: Moments) -> Array:
    """AdaIN's style loss, which the authors' code uses."""
    deviations = [deviation(m._replace(variance=jnp.diag(m.variance))) for m in (result, style)]
    return jnp.mean((result.mean - style.mean) ** 2) + jnp.mean((deviations[0] - deviations[1]) ** 2)


def style_aware_distance(result: Array, style: Array) -> Array:
    """|G - H|^2 / (|G|^2 + |H|^2), in 0..1 for any style (Cheng et al. 2021).

    The gradient passes through the divisor. Stopped there, it would favour a fainter texture than the style's.
    """
    return jnp.sum((result - style) ** 2) / (jnp.sum(result**2) + jnp.sum(style**2) + 1e-4)


def _uncentred(moments: Moments) -> Array:
    return moments.variance + jnp.outer(moments.mean, moments.mean)


def loss_terms(
    weights: Loss, result: Description, content: Description, style: Description, eps: ArrayLike
) -> dict[str, Array]:
    """Return every term whose weight is not 0, unweighted, but for those that need a whole batch."""

    def over_taps(distance: Callable[[Moments, Moments], Array]) -> Array:
        return jnp.stack([distance(result.moments[tap], style.moments[tap]) for tap in TAPS])

    terms = {
        "content": lambda: jnp.mean((result.activations["relu4_1"] - content.activations["relu4_1"]) ** 2),
        "structure": lambda: _structure(result.activations["relu4_1"], content.activations["relu4_1"]),
        "fine_structure": lambda: _structure(result.activations["relu3_1"], content.activations["relu3_1"]),
        "salient_structure": lambda: jnp.stack(
            [_salient_structure(result.activations[tap], content.activations[tap]) for tap in TAPS[2:]]
        ).mean(),
        "statistics": lambda: over_taps(_statistics).sum(),
        "gram": lambda: over_taps(lambda a, b: style_aware_distance(_uncentred(a), _uncentred(b))).mean(),
        "centred_gram": lambda: over_taps(lambda a, b: style_aware_distance(a.variance, b.variance)).mean(),
        "colour": lambda: jnp.mean(jnp.abs(result.palette - style.palette)),
        "overshoot": lambda: jnp.mean((result.image - jnp.clip(result.image, 0, 1)) ** 2),
        "dappling": lambda: _dappling(result.image, content.image, eps),
        "shading": lambda: _shading(result.image, content.image),
        "legibility": lambda: _legibility(result.image, content, style.image),
    }
    return {name: terms[name]() for name in active_terms(weights) if name not in _OF_BATCHES}


def active_terms(weights: Loss) -> list[str]:
    return [name for name, weight in dataclasses.asdict(weights).items() if name != "network" and weight]
