"""`Stylizer` in several passes, with a model whose proof is 32 pixels."""

import jax
import numpy as np
import pytest
from PIL import Image

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.model.scales import Scale
from epsam_jax.model.variant import Content, Knobs
from epsam_jax.stylizer import canvas, engine, gathering, prepared, shapes
from tests.support import NIGHT, compilations, count_calls, crop, difference, relative_error

PHOTO = crop(examples.PHOTOS / "coffee.jpg", 300)
DETAIL = Scale((64, 64), 2.0, 3)


@pytest.fixture(scope="module")
def painter(tiny_pyramid):
    return ea.Stylizer(tiny_pyramid)


@pytest.fixture(scope="module")
def style(painter):
    return painter.prepare_style(crop(NIGHT, 64), 32)


def test_a_larger_result_is_the_proof_with_finer_detail(painter, style):
    proof, large = (painter(PHOTO, style, size=size) for size in (32, 64))
    enlarged = proof.resize(large.size, Image.Resampling.BICUBIC)
    assert difference(large.reduce(8), enlarged.reduce(8)).mean() < 0.2 * difference(large, enlarged).mean()


def test_tiles_of_the_detail_passes_equal_the_whole(painter, style, monkeypatch):
    whole = painter(PHOTO, style, size=250)
    monkeypatch.setattr(shapes, "MAX_WHOLE_CELLS", 300)
    monkeypatch.setattr(canvas, "TILE_CELLS", 16)
    shares = []
    change = difference(painter(PHOTO, style, size=250, progress=shares.append), whole)
    assert change.max() <= 1 and change.mean() < 0.01
    assert len(shares) == 4 + 4 and shares == sorted(shares) and shares[-1] == 1


def test_a_tiled_picture_of_a_new_size_compiles_nothing(painter, style, monkeypatch):
    monkeypatch.setattr(shapes, "MAX_WHOLE_CELLS", 300)
    monkeypatch.setattr(canvas, "TILE_CELLS", 32)

    def detail_pass(*size):
        photo = canvas.Canvas(PHOTO.resize(size))
        tasks = [engine.Task(engine.Target(style.at(DETAIL), photo.opacity), Knobs(1.0, 0.5), None)]
        tiles = engine.Pass(painter.model.at(3), photo)
        return tiles.paint(tasks, tiles.solve(tasks), lambda _: None)[0]

    detail_pass(456, 56)
    with compilations() as compiled:
        assert detail_pass(720, 50).shape == (50, 720, 3)
    assert not compiled


def test_a_sample_gathered_from_tiles_gives_the_plan_of_all_the_keys(painter, style, monkeypatch):
    monkeypatch.setattr(shapes, "MAX_WHOLE_CELLS", 10)
    monkeypatch.setattr(canvas, "TILE_CELLS", 4)
    rng, model, knobs = np.random.default_rng(0), painter.model.at(3), Knobs(0.1, 0.5, 3)
    keys, weights = rng.normal(size=(8, 11, 63)).astype("f"), rng.uniform(-1, 1, (8, 11)).clip(0).astype("f")
    monkeypatch.setattr(gathering, "_measure", lambda *_: painting.moments)
    painting, gatherer = style.at(DETAIL), gathering.Gatherer(model, weights, (8, 16))
    for window in canvas.windows((8, 11), 1):
        gatherer.add(window, {"keys": keys[window.seen]})
    sample = gatherer.content()
    solve = jax.jit(lambda content: model.variant.solve(content, painting, knobs).transport.style_potential)
    assert isinstance(sample.keys, jax.Array) and sample.keys.shape == (1, 32, 63)
    assert relative_error(solve(sample), solve(Content(keys, weights, sample.moments))) < 1e-4


@pytest.mark.parametrize("scan, sides", [(20, [8, 16, 32, 32]), (48, [8, 16, 32, 48]), (600, [8, 16, 32, 64])])
def test_each_pass_reads_the_painting_at_its_own_scale_as_far_as_the_scan_goes(painter, monkeypatch, scan, sides):
    read = count_calls(monkeypatch, prepared, "encode_style")
    painter.sweep(PHOTO, crop(NIGHT, scan), [1, 1e-2], size=64, style_size=32)
    assert [canvas.size[0] for _, canvas in read] == sides


def test_abstraction_combines_with_sweeps_masks_and_frames(painter, style):
    pytest.importorskip("cv2")
    options = {"size": 64, "abstraction": 0.9, "mask": np.tile(np.arange(64) < 32, (64, 1))}
    alone = painter(PHOTO, style, **options)
    assert (
        alone == painter.sweep(PHOTO, style, [1, 1e-2], **options)[1] == next(painter.frames([PHOTO], style, **options))
    )
    assert not difference(alone, PHOTO.resize((64, 64), Image.Resampling.LANCZOS))[:, 32:].any()
    assert difference(alone, painter(PHOTO, style, **options | {"abstraction": 0}))[:, :32].mean() > 1


def test_a_model_of_one_pass_paints_as_before_at_abstraction_0(fast):
    painter = ea.Stylizer(fast)
    plain, faithful, free = (painter(PHOTO, NIGHT, size=64, style_size=48, abstraction=x) for x in (None, 0, 1))
    assert difference(plain, faithful).max() <= 1 and difference(plain, free).mean() > 5
