import numpy as np
import pytest

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.stylizer import canvas, engine, shapes
from tests.support import NIGHT, crop, difference

WIDE = crop(examples.PHOTOS / "coffee.jpg", 443, 317)


@pytest.mark.parametrize("seed", range(20))
def test_window_cores_cover_every_cell_once(seed):
    cells = tuple(np.random.default_rng(seed).integers(1, 700, 2))
    covered = np.zeros(cells, int)
    for window in canvas.windows(cells, 15):
        covered[window.core] += 1
        assert (window.extent <= window.shape).all() and np.prod(window.shape) <= shapes.MAX_WHOLE_CELLS
    assert (covered == 1).all()


@pytest.mark.parametrize("name", ["shipped", "fast", "tiny_mirrored"])
def test_tiled_equals_whole_with_and_without_masks(name, request, monkeypatch):
    stylizer = ea.Stylizer(request.getfixturevalue(name))
    style = stylizer.prepare_style(NIGHT, 48)
    rows, columns = np.indices((317, 443))
    in_every_tile, in_one = np.clip((rows + columns - 250) / 200, 0, 1), (rows < 100) & (columns < 150)

    def pictures():
        return stylizer(WIDE, style), stylizer(WIDE, [style, style], mask=[in_every_tile, in_one])

    whole = pictures()
    monkeypatch.setattr(shapes, "MAX_WHOLE_CELLS", 100)
    monkeypatch.setattr(canvas, "TILE_CELLS", 28)
    assert len(canvas.windows((40, 56), 0)) == 4
    for change in map(difference, pictures(), whole):
        assert change.max() <= 1 and change.mean() < 0.01


def with_square(left, noise=0):
    frame = np.asarray(WIDE) + np.random.default_rng(left).integers(-noise, noise + 1, (317, 443, 3))
    frame[20:60, left : left + 40] = 255
    return frame.clip(0, 255).astype(np.uint8)


def test_a_moving_object_does_not_repaint_the_background(stylizer, night):
    frames = [with_square(10, 2), with_square(10, 2), with_square(34, 2)]
    first, repeat, moved = stylizer.frames(frames, night)
    alone = [stylizer(frames[index], night) for index in (0, 2)]
    assert first == repeat == alone[0]
    assert not difference(first, moved)[:, 200:].any() and difference(*alone)[:, 200:].mean() > 0.5
    assert difference(first, moved)[20:60, 50:74].mean() > 10


def test_a_scene_keeps_its_exemplars_and_a_cut_draws_new_ones(stylizer, monkeypatch):
    solutions, solve = [], engine._solve
    monkeypatch.setattr(engine, "_solve", lambda *problem: solutions.append(solve(*problem)) or solutions[-1])
    scene, style = np.asarray(crop(examples.CONTENT, 60)), stylizer.prepare_style(crop(NIGHT, 192), 192)
    list(stylizer.frames([scene, scene[::-1], np.zeros_like(scene), scene[::-1]], style))
    first, turned, _, after_cut = (solution.draw.exemplar for solution in solutions)
    assert np.array_equal(first, turned) and not np.array_equal(first, after_cut)


def test_a_new_scene_is_painted_as_if_alone_and_a_pan_eases(stylizer, night):
    scene = np.asarray(crop(examples.CONTENT, 60))
    pan = np.roll(scene, 5, axis=1)
    _, cut, eased, still = stylizer.frames([np.zeros_like(scene), scene, pan, pan], night)
    assert difference(cut, stylizer(scene, night)).mean() < 1
    assert eased == still and 0 < difference(eased, stylizer(pan, night)).mean() < difference(eased, cut).mean()
