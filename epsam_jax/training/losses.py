"""The loss terms. `config.Loss` holds their weights, and `perceptual` the distances that evaluation shares."""

import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from epsam_jax.model.methods import cosine_distance
from epsam_jax.nn.encoder import TAPS, Features
from epsam_jax.nn.grid import CELL, as_rows, average_pool, space_to_depth
from epsam_jax.nn.moments import measure, normalize
from epsam_jax.perceptual import Description, colour_distance, content_distance, gram_distance, statistics_distance
from epsam_jax.training.config import Loss
from epsam_jax.training.own_losses import own_terms
from epsam_jax.transport import unit

_EDGE_CONTRAST = 0.04
"""The difference between two cells of the photograph at which their total variation counts 1 / e."""
_FLAT_EPS = 0.1
"""The eps at which the total variation has half its weight."""
_WANTED_CONTRAST = 1.3
"""Of the photograph's strongest features in the result, in units of the painting's contrast."""


def _standardized(x: Array) -> Array:
    return normalize(x, measure(x), 1e-2)


def _saliency(activations: Array) -> Array:
    """The mean square of the standardized channels at each place. Its mean over the picture is near 1."""
    return jnp.mean(_standardized(activations) ** 2, -1, keepdims=True)


def structure(result: Description, content: Description, tap: str, salient: float = 0.0) -> Array:
    """The mean cosine distance of instance-normalized activations, its share `salient` weighted by saliency.

    Normalizing leaves each channel's level and contrast for the style to set. With saliency an eye counts for much,
    and a clear sky is free for brushwork.
    """
    own, photo = result.activations[tap], content.activations[tap]
    distance = cosine_distance(_standardized(own), _standardized(photo))
    return jnp.mean((1 - salient + salient * _saliency(photo)) * distance)


def nearest_distance(result: Description, style: Description, stride: int = 1) -> Array:
    """The mean cosine distance from the result's activations to their nearest in the painting, at relu3_1 and relu4_1.

    Both are centred on the painting's mean, and relu3_1 is sampled with `stride`. Unlike a Gram matrix it asks that
    every place, the subject too, could be a place of the painting.
    """

    def at(tap: str, step: int) -> Array:
        own, painting = (as_rows(x.activations[tap][::step, ::step]) - style.moments[tap].mean for x in (result, style))
        return jnp.mean(cosine_distance(own, painting[jnp.argmax(own @ unit(painting).T, 1)]))

    return (at("relu3_1", stride) + at("relu4_1", 1)) / 2


def _subject_gram(result: Description, content: Description, style: Description) -> Array:
    """The centred Gram distance between the result where the photograph is salient, and the painting where it is.

    Over the whole picture that distance can be met by filling the background and leaving the subject a photograph.
    """

    def where_salient(picture: Description, guide: Description) -> Description:
        saliency = nn.avg_pool(_saliency(guide.activations["relu4_1"]), (3, 3), padding="SAME")[..., 0]
        maps = {tap: picture.activations[tap] for tap in TAPS[1:]}
        moments = {
            tap: measure(x, jax.image.resize(saliency**2, x.shape[:2], "nearest"), covariance=True)
            for tap, x in maps.items()
        }
        return picture._replace(moments=picture.moments | moments)

    return gram_distance(where_salient(result, content), where_salient(style, style), centred=True)


def _finest(image: Array) -> Array:
    """The mean of R, G and B, less its 5 x 5 mean."""
    tone = image.mean(-1, keepdims=True)
    # The windows' share inside the picture. Left to XLA, this constant takes so long that it prints a warning.
    inside = np.outer(*(np.convolve(np.ones(side), np.full(5, 0.2))[2:-2] for side in tone.shape[-3:-1]))
    return tone - nn.avg_pool(tone, (5, 5), padding="SAME") / inside[..., None]


def _lattice(image: Array) -> Array:
    """The share of the finest detail's power that repeats from cell to cell, per block of 4 x 4 cells.

    It is 1 / 16 for noise and 1 for a grid, however faint. VGG takes a grid for canvas.
    """
    cells = space_to_depth(_finest(image), CELL)
    return jnp.mean(jnp.mean(average_pool(cells, 4) ** 2, -1) / (average_pool(cells**2, 4).mean(-1) + 1e-6))


def _residue(result: Array, content: Array) -> Array:
    """The squared correlation with the photograph's finest light and dark, per block of 2 x 2 cells.

    The worst shift of up to two pixels counts, or the result would be the photograph moved or embossed.
    """
    own, photo = _finest(result), _finest(content)
    shifted = jnp.concatenate([jnp.roll(photo, step, (0, 1)) for step in itertools.product(range(-2, 3), repeat=2)], -1)
    product, own_power, power = (average_pool(x, 2 * CELL) for x in (own * shifted, own**2, photo**2))
    squares = jnp.max(product**2, -1, keepdims=True) / ((own_power + 1e-5) * (power + 1e-5))
    return jnp.sum(jnp.sqrt(power) * squares) / (jnp.sum(jnp.sqrt(power)) + 1e-3)


def overshoot(image: Array) -> Array:
    """The mean square of what lies outside 0..1."""
    return jnp.mean((image - jnp.clip(image, 0, 1)) ** 2)


def _high_pass(image: Array) -> Array:
    """The mean of R, G and B at half resolution, less its interpolated mean over each cell."""
    tone = average_pool(image.mean(-1, keepdims=True), 2)
    return tone - jax.image.resize(average_pool(tone, CELL // 2), tone.shape, "linear")


def shading(result: Array, content: Array) -> Array:
    """One minus the correlation of high-passed luminance.

    VGG barely sees the sign of local contrast, such as that a pupil is darker than its eye.
    """
    own, photo = _high_pass(result), _high_pass(content)
    return 1 - jnp.mean(own * photo) * jax.lax.rsqrt((jnp.mean(own**2) + 1e-5) * (jnp.mean(photo**2) + 1e-5))


def _legibility(result: Array, content: Description, style: Array) -> Array:
    """A squared hinge on the contrast with which each cell shows the photograph, weighted by squared saliency.

    That contrast is the projection of the result's high-passed luminance on the photograph's, in units of the
    painting's. `shading` alone is satisfied by a few strong edges, and lets a face fade into a pale ground.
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
        "structure": lambda: structure(result, content, "relu4_1"),
        "fine_structure": lambda: structure(result, content, "relu3_1"),
        "salient_structure": lambda: jnp.stack(
            [structure(result, content, tap, salient=1) for tap in ("relu3_1", "relu4_1")]
        ).mean(),
        "statistics": lambda: statistics_distance(result, style),
        "gram": lambda: gram_distance(result, style, centred=False),
        "centred_gram": lambda: gram_distance(result, style, centred=True),
        "colour": lambda: colour_distance(result, style),
        "overshoot": lambda: overshoot(result.image),
        "dappling": lambda: _edge_aware_variation(result.image, content.image, eps),
        "shading": lambda: shading(result.image, content.image),
        "legibility": lambda: _legibility(result.image, content, style.image),
        "small_form": lambda: structure(result, content, "relu4_1", salient=1),
        "nearest": lambda: nearest_distance(result, style, stride=2),
        "subject_gram": lambda: _subject_gram(result, content, style),
        "residue": lambda: _residue(result.image, content.image),
        "lattice": lambda: _lattice(result.image),
    } | own_terms(weights, result, content, style, eps)
    return {name: term() for name, term in terms.items() if getattr(weights, name)}
