import dataclasses

import jax
import numpy as np
import pytest

import epsam_jax as ea
from epsam_jax.model.multilevel.patch_prior import PatchPrior, blend_exemplars
from epsam_jax.nn.grid import as_rows, cut_patches, patch_centres

PRIOR = PatchPrior()
draw, lay_out = jax.jit(PRIOR.draw), jax.jit(PRIOR.overlap, static_argnames="shape")

SIDE = 32
ONES, CELLS = np.ones((SIDE, SIDE), "f"), np.array([SIDE, SIDE])
KEYS = np.random.default_rng(0).normal(size=(SIDE, SIDE, 16)).astype("f")
GRAIN = np.random.default_rng(1).normal(0, 0.1, (8 * SIDE, 8 * SIDE, 3)).astype("f")


def cut(weights, cells, detail=GRAIN, saliences=0 * ONES):
    return jax.jit(PRIOR.cut)({"colour": 0.5 + detail, "detail": detail}, saliences, weights, cells)


@pytest.mark.parametrize("cells", [(32, 32), (20, 31), (3, 17), (1, 1)])
def test_exemplars_cover_the_painting_and_never_its_padding(cells):
    weights = np.zeros_like(ONES)
    weights[: cells[0], : cells[1]] = 1
    assert set(np.ravel(cut(weights, np.array(cells)).indices).tolist()) == set(np.flatnonzero(weights))


def test_neighbours_in_the_prior_are_neighbours_in_the_painting():
    style, exemplars = KEYS.reshape(-1, 16), cut(ONES, CELLS)
    drawn = draw(np.zeros_like(KEYS), ONES, style, exemplars, 1e-2)
    prior = np.asarray(lay_out(style, exemplars, drawn, (SIDE, SIDE), np.zeros(2, "i")))
    nearest = (prior @ (style / np.linalg.norm(style, axis=1, keepdims=True)).T).argmax(-1)
    assert np.mean(np.diff(nearest, axis=0) == SIDE) > 0.5 and np.mean(np.diff(nearest, axis=1) == 1) > 0.5
    assert len(np.unique(drawn.exemplar)) > 20  # An empty sky does not repeat one exemplar.

    part = lay_out(style, exemplars, drawn, (9, 11), np.array([13, 5], "i"))
    np.testing.assert_allclose(part, prior[13:22, 5:16], atol=1e-5)


def test_a_small_eps_draws_exemplars_that_fit_and_a_large_one_any():
    tone = np.broadcast_to(np.linspace(-3, 3, SIDE, dtype="f")[:, None, None], KEYS.shape)
    style, exemplars = (tone + KEYS).reshape(-1, 16), cut(ONES, CELLS)

    def fit(eps):
        prior = lay_out(style, exemplars, draw(-tone, ONES, style, exemplars, eps), (SIDE, SIDE), np.zeros(2, "i"))
        return np.corrcoef(prior.mean(-1).ravel(), -tone[..., 0].ravel())[0, 1]

    assert fit(1e-3) > 0.6 and fit(1e3) < 0.3


def test_a_figure_on_a_plain_ground_is_left_out_and_texture_counts_more_at_small_eps():
    figure = np.zeros_like(GRAIN)
    figure[112:144, 112:144] = 3 * GRAIN[:32, :32]
    textured = GRAIN * np.where(np.arange(8 * SIDE) % 32 < 16, 1, 0.1).astype("f")[:, None]

    def strength(detail, eps):
        return np.mean(draw(KEYS, ONES, KEYS.reshape(-1, 16), cut(ONES, CELLS, detail), eps).strength)

    assert strength(figure, 1e-2) == 0 < strength(textured, 1e-2) < strength(textured, 1e-4) < strength(GRAIN, 1e-4)


def test_strokes_are_the_paintings_own_pixels():
    exemplars = cut(ONES, CELLS)
    drawn = draw(KEYS, ONES, KEYS.reshape(-1, 16), exemplars, 1.0)
    detail = jax.jit(lambda x: patch_centres(as_rows(cut_patches(x, 8 * CELLS))))(GRAIN)
    strokes = np.asarray(
        jax.jit(PRIOR.strokes, static_argnums=3)(detail, exemplars, drawn, (SIDE, SIDE), np.zeros(2, "i"))
    )
    row, column = 8 * np.array(divmod(exemplars.indices[drawn.exemplar[2, 2], 8, 8], SIDE))
    assert (
        np.corrcoef(strokes[128:144, 128:144].ravel(), GRAIN[row : row + 16, column : column + 16].ravel())[0, 1] > 0.9
    )
    assert strokes.std() == pytest.approx(GRAIN.std(), rel=0.1)


def test_a_small_figure_makes_its_exemplar_salient():
    saliences = -ONES
    saliences[:2, :2] = 1
    exemplars = cut(ONES, CELLS, saliences=saliences)
    holds_figure = np.asarray(exemplars.indices[:, 0, 0] == 0)
    assert exemplars.saliency[holds_figure].min() > -0.1 and np.median(exemplars.saliency) == pytest.approx(-1)


def test_a_blend_draws_from_each_painting_by_its_share():
    exemplars = blend_exemplars([cut(ONES, CELLS)] * 2, np.array([0.8, 0.2], "f"), [SIDE**2] * 2)
    content, style = np.tile(KEYS, (4, 4, 1)), np.concatenate([KEYS, -KEYS]).reshape(-1, 16)
    cells = exemplars.indices[draw(content, np.ones(content.shape[:2], "f"), style, exemplars, 1e-2).exemplar]
    assert np.mean(cells >= SIDE**2) == pytest.approx(0.2, abs=0.06)


def test_a_sample_of_cells_has_no_exemplars(fast):
    with pytest.raises(ea.InputError, match="style_cells"):
        dataclasses.replace(fast.architecture, sketch=1.0)


def test_strokes_need_a_sketch(fast):
    with pytest.raises(ea.InputError, match="strokes needs"):
        dataclasses.replace(fast.architecture, strokes=True)
