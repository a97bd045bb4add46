"""Every loss against its formula, written out in NumPy and double precision."""

import dataclasses
from typing import NamedTuple

import jax
import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import uniform_filter
from scipy.spatial.distance import cdist

from epsam_jax.model.variant import Knobs
from epsam_jax.nn.encoder import DEEP_TAP, TAPS
from epsam_jax.perceptual import describe, gram_distance
from epsam_jax.training.coarse_losses import coarse_terms
from epsam_jax.training.config import CoarseLoss, Config, Loss
from epsam_jax.training.critic import Critic, critic_terms
from epsam_jax.training.losses import imitation, loss_terms
from epsam_jax.training.step import weighted_sum

SIDE, EPS = 32, 0.03  # 32 x 32 is as many pixels as the colour loss samples.
OF_THE_STEP = "network", "imitation", "adversarial"
TERMS, COARSE_TERMS = (
    [x.name for x in dataclasses.fields(kind) if x.name not in OF_THE_STEP] for kind in (Loss, CoarseLoss)
)


class Picture(NamedTuple):
    image: np.ndarray
    maps: dict


def random_picture(seed, contrast):
    rng = np.random.default_rng(seed)
    maps = {
        tap: rng.exponential(1 + seed, (SIDE >> block, SIDE >> block, 5)) for block, tap in enumerate((*TAPS, DEEP_TAP))
    }
    return Picture(0.5 + contrast * rng.normal(size=(SIDE, SIDE, 3)), maps)


RESULT, PHOTO, PAINTING = random_picture(0, 0.4), random_picture(1, 0.2), random_picture(2, 0.1)


def pool(x, side):
    return x.reshape(len(x) // side, side, -1, side, *x.shape[2:]).mean((1, 3))


def standardized(x, axes=(0, 1)):
    return (x - x.mean(axes)) / np.sqrt(x.var(axes) + 1e-2)


def saliency(tap):
    return (standardized(PHOTO.maps[tap]) ** 2).mean(-1)


def cosine_distances(tap):
    a, b = standardized(RESULT.maps[tap]), standardized(PHOTO.maps[tap])
    return 1 - (a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


def over_taps(distance):
    return np.array([distance(*(side.maps[tap].reshape(-1, 5) for side in (RESULT, PAINTING))) for tap in TAPS])


def statistics(x, y):
    return ((x.mean(0) - y.mean(0)) ** 2 + (x.std(0, ddof=1) - y.std(0, ddof=1)) ** 2).mean()


def gram(x, y):
    g, h = x.T @ x / len(x), y.T @ y / len(y)
    return ((g - h) ** 2).sum() / ((g**2).sum() + (h**2).sum())


def centred_gram(x, y):
    return gram(x - x.mean(0), y - y.mean(0))


def colour():
    directions = np.random.default_rng(1).normal(size=(3, 12))
    a, b = (np.sort(side.image.reshape(-1, 3) @ directions, axis=0) for side in (RESULT, PAINTING))
    return np.abs((a - b) / np.linalg.norm(directions, axis=0)).mean()


def high_pass(picture):
    tone = pool(picture.image.mean(-1), 2)
    return tone - Image.fromarray(pool(tone, 4).astype(np.float32)).resize(tone.shape, Image.Resampling.BILINEAR)


def shading(size=1):
    a, b = (high_pass(side._replace(image=pool(side.image, size))) for side in (RESULT, PHOTO))
    return 1 - (a * b).mean() / np.sqrt(((a**2).mean() + 1e-5) * ((b**2).mean() + 1e-5))


def legibility():
    result, photo, painting = map(high_pass, (RESULT, PHOTO, PAINTING))
    power, weights = pool(photo**2, 4) + 1e-5, saliency("relu4_1") ** 2
    contrast = pool(result * photo, 4) / np.sqrt(power) / np.sqrt((painting**2).mean() + 1e-4)
    shortfall = 1.3 * np.sqrt(power / (power + power.mean() + 1e-4)) - contrast
    assert shortfall.min() < 0 < shortfall.max()  # Both sides of the hinge.
    return (weights * shortfall.clip(0) ** 2).mean() / (weights.mean() + 1e-2)


def dappling():
    result, photo = (
        np.array([np.abs(np.diff(pool(side.image, 8), axis=axis)).mean(-1).ravel() for axis in (0, 1)])
        for side in (RESULT, PHOTO)
    )
    return (result * np.exp(-photo / 0.04)).mean() * EPS / (EPS + 0.1)


def nearest(stride):
    def at(tap, step):
        x, y = (
            side.maps[tap][::step, ::step].reshape(-1, 5) - PAINTING.maps[tap].mean((0, 1))
            for side in (RESULT, PAINTING)
        )
        return cdist(x, y, "cosine").min(1).mean()

    return (at("relu3_1", stride) + at("relu4_1", 1)) / 2


def subject_gram():
    def covariance(side, guide, tap):
        x, weights = side.maps[tap], (standardized(guide.maps["relu4_1"]) ** 2).mean(-1)
        weights = np.kron(uniform_filter(weights, 3, mode="constant") ** 2, np.ones((len(x) // len(weights),) * 2))
        return np.cov(x.reshape(-1, 5).T, aweights=None if tap == "relu1_1" else weights.ravel(), ddof=0)

    pairs = [(covariance(RESULT, PHOTO, tap), covariance(PAINTING, PAINTING, tap)) for tap in TAPS]
    return np.mean([((g - h) ** 2).sum() / ((g**2).sum() + (h**2).sum()) for g, h in pairs])


def finest(picture):
    tone, inside = picture.image.mean(-1), uniform_filter(np.ones((SIDE, SIDE)), 5, mode="constant")
    return tone - uniform_filter(tone, 5, mode="constant") / inside


def lattice():
    detail = finest(RESULT)
    return (detail.reshape(4, 8, 4, 8).mean((0, 2)) ** 2).mean() / ((detail**2).mean() + 1e-6)


def residue():
    own, photo = finest(RESULT), finest(PHOTO)
    products = [pool(own * np.roll(photo, (y, x), (0, 1)), 16) for y in range(-2, 3) for x in range(-2, 3)]
    power = pool(photo**2, 16)
    squares = np.square(products).max(0) / (pool(own**2, 16) + 1e-5) / (power + 1e-5)
    return (np.sqrt(power) * squares).sum() / (np.sqrt(power).sum() + 1e-3)


def layout():
    colours = (pool(side.image, 8).reshape(-1, 3) for side in (RESULT, PHOTO))
    a, b = (np.sqrt(cdist(x, x, "sqeuclidean") + 1e-4) for x in colours)
    return np.abs(a / a.mean() - b / b.mean()).mean()


def unevenness():
    result, photo = (
        np.array([(np.diff(pool(side.image, 8), axis=axis) ** 2).mean(-1).ravel() + 1e-6 for axis in (0, 1)])
        for side in (RESULT, PHOTO)
    )
    return 2 * (result * np.exp(-np.sqrt(photo) / 0.03)).mean() / (PAINTING.image.var((0, 1)).mean() + 2e-3)


def form(tap):
    return ((0.4 + 0.6 * saliency(tap)) * cosine_distances(tap)).mean() ** 3


FORMULAS = {
    "content": lambda: ((RESULT.maps["relu4_1"] - PHOTO.maps["relu4_1"]) ** 2).mean(),
    "structure": lambda: cosine_distances("relu4_1").mean(),
    "fine_structure": lambda: cosine_distances("relu3_1").mean(),
    "salient_structure": lambda: np.mean([(saliency(tap) * cosine_distances(tap)).mean() for tap in TAPS[2:]]),
    "statistics": lambda: over_taps(statistics).sum(),
    "gram": lambda: over_taps(gram).mean(),
    "centred_gram": lambda: over_taps(centred_gram).mean(),
    "colour": colour,
    "overshoot": lambda: ((np.abs(RESULT.image - 0.5) - 0.5).clip(0) ** 2).mean(),
    "dappling": dappling,
    "shading": shading,
    "legibility": legibility,
    "small_form": lambda: (saliency("relu4_1") * cosine_distances("relu4_1")).mean(),
    "nearest": lambda: nearest(2),
    "subject_gram": subject_gram,
    "residue": residue,
    "lattice": lattice,
}
COARSE_FORMULAS = {
    "gram": FORMULAS["centred_gram"],
    "nearest": lambda: nearest(1),
    "form": lambda: form("relu4_1"),
    "deep_form": lambda: form("relu5_1"),
    "shading": lambda: (shading() + shading(2)) / 2,
    "layout": layout,
    "unevenness": unevenness,
    "overshoot": FORMULAS["overshoot"],
}


@pytest.fixture(scope="module")
def terms():
    weights = Loss(**dict.fromkeys(TERMS, 2.0))
    return jax.jit(lambda *sides: loss_terms(weights, *(describe(*x) for x in sides), EPS))(RESULT, PHOTO, PAINTING)


@pytest.mark.parametrize("name", TERMS)
def test_a_term_follows_its_formula(terms, name):
    assert terms[name] == pytest.approx(FORMULAS[name](), rel=1e-4) and terms[name] > 1e-3


def test_the_coarse_terms_follow_their_formulas():
    weights = CoarseLoss(**dict.fromkeys(COARSE_TERMS, 2.0))
    terms = jax.jit(lambda *sides: coarse_terms(weights, *(describe(*x) for x in sides)))(RESULT, PHOTO, PAINTING)
    assert terms == pytest.approx({name: COARSE_FORMULAS[name]() for name in COARSE_TERMS}, rel=1e-4)


@pytest.mark.parametrize(
    "abstraction, eps, factor", [(0.5, 1e-2, 1), (1, 1e-2, 3), (0, 1e-2, 1 / 3), (0, 1e-4, 5 / 3), (0.5, 1, 1 / 5)]
)
def test_a_trend_scales_its_term_alone(abstraction, eps, factor):
    config = Config(loss=Loss(content=2, gram=0), coarse_loss=CoarseLoss(form=7), trends=(("coarse_form", 3, 5),))
    total = weighted_sum(config, {"content": 10.0, "coarse_form": 1.0}, Knobs(eps, abstraction))
    assert total == pytest.approx(20 + 7 * factor, rel=1e-5)


def test_the_gram_matrices_own_gradient_rule_gives_the_formulas_slope():
    def distance(maps):
        return gram_distance(describe(RESULT.image, maps), describe(*PAINTING), centred=True)

    gradient, x, y = jax.jit(jax.grad(distance))(RESULT.maps), RESULT.maps["relu3_1"], PAINTING.maps["relu3_1"]
    direction = PHOTO.maps["relu3_1"]
    ahead, behind = (centred_gram((x + t * direction).reshape(-1, 5), y.reshape(-1, 5)) for t in (1e-5, -1e-5))
    assert np.vdot(gradient["relu3_1"], direction) == pytest.approx((ahead - behind) / 2e-5 / len(TAPS), rel=1e-3)


def test_imitation_is_the_variance_that_no_linear_map_explains():
    student, unrelated = np.random.default_rng(0).normal(size=(2, 4, 30, 30, 6)).astype("f")
    teacher = np.concatenate([3 * student[..., ::-1] + 1, unrelated[..., :2]], -1)
    assert jax.jit(imitation)({"relu4_1": student}, {"relu4_1": teacher}) == pytest.approx(2 / 8, abs=0.01)


def test_the_adversarial_terms_are_the_relativistic_average_loss(monkeypatch):
    fake, real = np.random.default_rng(0).normal(size=(2, 3, 4, 4, 1))
    monkeypatch.setattr(Critic, "apply", lambda self, params, verdicts, paintings: [verdicts])
    leads = np.stack([real.mean((1, 2), keepdims=True) - fake, real - fake.mean((1, 2), keepdims=True)])
    expected = [np.log1p(np.exp(sign * leads)).mean((0, 2, 3, 4)) for sign in (1, -1)]
    expected[1] += 0.1 * (leads**2).mean((0, 2, 3, 4))
    np.testing.assert_allclose(critic_terms({}, fake, real, drift=0.1), expected, rtol=1e-5)
