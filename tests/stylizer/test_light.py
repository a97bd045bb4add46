"""Fades and flashes, with a painter that, like the models, ignores how a frame is lit."""

import numpy as np
import pytest
from PIL import Image

from tests.stylizer.test_motion import OTHER, noisy, shot, titled
from tests.support import difference

PAINT = np.random.default_rng(0).integers(60, 160, (96, 128, 3), np.uint8)


@pytest.fixture
def painted(stylizer, night, monkeypatch):
    monkeypatch.setattr("epsam_jax.stylizer.motion.moving_painting.paint_layers", lambda *_: [[PAINT]])
    return lambda frames: [np.asarray(x) for x in stylizer.frames(map(Image.fromarray, frames), night)]


@pytest.mark.parametrize("colour", [0, 255, (200, 0, 0)], ids=str)
@pytest.mark.parametrize(
    "shares",
    [[1, 1, 0.75, 0.5, 0.25, 0, 0, 0.3, 0.6, 1, 1], [0.1, 0.4, 0.7, 1, 1], [1, 1, 0.3, 1, 1]],
    ids=["out and in", "in", "flash"],
)
def test_the_paint_fades_as_the_scene_does(painted, colour, shares):
    def faded(pixels, share):
        return np.rint(share * pixels.astype(float) + (1 - share) * np.array(colour)).astype(np.uint8)

    results = painted([faded(shot(index, pan=0.5), share) for index, share in enumerate(shares)])
    for result, share in zip(results, shares, strict=True):
        assert difference(result.mean((0, 1)), faded(PAINT, share).mean((0, 1))).max() < 6


@pytest.mark.parametrize(
    "frames",
    [
        [shot(index, pan=4) for index in range(30)],
        [shot(index, zoom=0.04) for index in range(30)],
        [shot(0)] * 2 + [(shot(0) * gain).clip(0, 255).astype(np.uint8) for gain in (1.05, 1.1, 1.15, 1.2)],
        [shot(0), OTHER // 5, OTHER // 5],
        noisy([shot(0) // 4] * 5),
        [titled(0 * OTHER)] * 2,
        [0 * OTHER + 128] * 2,
    ],
    ids=["pan", "zoom", "slowly brighter", "cut to a dark scene", "dim and noisy", "title on black", "grey"],
)
def test_nothing_else_relights_the_paint(painted, frames):
    assert max(abs(result.mean() - PAINT.mean()) for result in painted(frames)) < 3
