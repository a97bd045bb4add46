import types

import numpy as np
import pytest

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.stylizer import canvas, shapes
from tests.support import NIGHT, crop, difference

WIDE = crop(examples.PHOTOS / "coffee.jpg", 443, 317)


@pytest.mark.parametrize("statistics, count", [(None, 48), ({"bytes_limit": 2e9}, 99), ({"bytes_limit": 6e10}, 9)])
def test_windows_grow_with_the_devices_memory(statistics, count):
    room = shapes.room_on(types.SimpleNamespace(memory_stats=lambda: statistics))
    tiles = canvas.windows((750, 1000), 12, room=room)
    assert len(tiles) == count and np.prod(tiles[0].shape) <= room * shapes.MAX_WHOLE_CELLS


@pytest.mark.parametrize("seed", range(20))
def test_window_cores_cover_every_cell_once(seed):
    cells = tuple(np.random.default_rng(seed).integers(1, 700, 2))
    covered = np.zeros(cells, int)
    for window in canvas.windows(cells, 15, one_shape=seed % 2):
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
    for change in map(difference, pictures(), whole, strict=True):
        assert change.max() <= 1 and change.mean() < 0.01
