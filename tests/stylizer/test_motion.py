"""Carrying paint along the flow, with a painter whose strokes are unrelated from one frame to the next."""

import itertools
import weakref
import zlib

import numpy as np
import pytest
from PIL import Image, ImageDraw

from epsam_jax import examples
from tests.support import crop, difference

cv2 = pytest.importorskip("cv2")
from epsam_jax.stylizer.motion.keyframes import LOOK_AHEAD, carry_paint  # noqa: E402

SIZE = (128, 96)
SCENE = np.asarray(crop(examples.PHOTOS / "coffee.jpg", 400))
OTHER = np.asarray(crop(examples.CONTENT, *SIZE))


def painted(frame):
    pixels = np.asarray(frame.convert("RGB") if isinstance(frame, Image.Image) else frame)
    noise = np.random.default_rng(zlib.crc32(pixels.tobytes())).normal(size=pixels.shape[:2])
    strokes = cv2.GaussianBlur(noise, (0, 0), 1.2) - cv2.GaussianBlur(noise, (0, 0), 1.8)
    return (0.6 * pixels + 50 + 15 * strokes[..., None] / (strokes.std() or 1)).clip(0, 255).astype(np.uint8)


def carried(frames, painter=painted, **options):
    """Return the painted frames and the numbers of the key frames."""
    pictures, keys = [Image.fromarray(frame) for frame in frames], []

    def paint(picture):
        keys.append([x is picture for x in pictures].index(True))
        return [painter(picture)]

    results = list(carry_paint(pictures, paint, **options))
    assert all(picture is given for (picture, _), given in zip(results, pictures, strict=True))
    return [layer for _, (layer,) in results], keys


def camera(index, pan=0.0, zoom=0.0, roll=0.0):
    matrix = cv2.getRotationMatrix2D((200, 200), roll * index, 0.7 * (1 + zoom) ** index)
    matrix[:, 2] -= (136 + pan * index, 152)
    return np.vstack([matrix, [0, 0, 1]])


def shot(index, **move):
    return cv2.warpAffine(SCENE, camera(index, **move)[:2], SIZE, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def noisy(frames):
    rng = np.random.default_rng(0)
    return [(frame + rng.normal(0, 1.5, frame.shape)).round().clip(0, 255).astype(np.uint8) for frame in frames]


def sharpness(frame):
    grey = frame.mean(-1)
    return (grey - cv2.blur(grey, (5, 5))).std()


def form_error(result, frame):
    """How far each place is from the frame's colours as `painted` gives them, strokes aside."""
    return np.abs(cv2.blur(result - (0.6 * frame + 50), (9, 9))).max(-1)[2:-2, 2:-2]


@pytest.mark.parametrize("move", [{"pan": 1.3}, {"pan": 0.04}, {"zoom": 0.01}, {"zoom": -0.01}, {"roll": 0.6}], ids=str)
def test_strokes_move_with_the_camera_and_stay_sharp(move):
    frames = [shot(index, **move) for index in range(60)]
    results, keys = carried(frames)
    errors = []
    for index in range(1, len(frames)):
        motion = (camera(index, **move) @ np.linalg.inv(camera(index - 1, **move)))[:2]
        moved = cv2.warpAffine(results[index - 1], motion, SIZE, flags=cv2.INTER_LANCZOS4)
        errors.append(difference(moved, results[index])[6:-6, 6:-6].mean())
    assert np.mean(errors) < 2 and max(errors) < 3 and len(keys) <= 6
    assert sum(map(sharpness, results)) > 0.85 * sum(sharpness(painted(frame)) for frame in frames)
    assert max(form_error(x, frame).max() for x, frame in zip(results, frames, strict=True)) < 20


def test_a_still_scene_stays_exactly_still_until_it_moves():
    results, keys = carried(noisy([shot(0)] * 60 + [shot(index, pan=2) for index in range(1, 4)]))
    assert keys[0] == 0 and min(keys[1:]) >= 60 and all(np.array_equal(x, results[0]) for x in results[:60])


@pytest.mark.parametrize("side", [6, 24])
def test_a_fast_object_is_in_each_frame_and_disturbs_nothing_else(side):
    frames = [shot(0) for _ in range(11)]
    for index, frame in enumerate(frames[3:8]):
        frame[8 : 8 + side, 2 + 25 * index :][:, :side] = (0, 90, 255)
    results, keys = carried(frames := noisy(frames))
    assert (set(range(3, 8)) <= set(keys)) == (side == 24)
    for result, frame in zip(results, frames, strict=True):
        assert form_error(result, frame).max() < 20 and np.array_equal(result[64:], results[0][64:])


def titled(frame):
    ImageDraw.Draw(picture := Image.fromarray(frame)).text((20, 30), "The End", "white", font_size=20)
    return np.asarray(picture)


@pytest.mark.parametrize(
    "change",
    [
        lambda frame, index: OTHER if index >= 5 else frame,
        lambda frame, index: frame // 3 + 170 if index == 5 else frame,
        lambda frame, index: (frame * abs(1 - index / 6)).astype(np.uint8),
        lambda frame, index: titled(frame) if 4 <= index < 8 else frame,
        lambda frame, index: titled(0 * frame) if index >= 5 else 0 * frame,
    ],
    ids=["cut", "flash", "fade", "title", "title on black"],
)
def test_a_change_is_followed_at_once(change):
    frames = [change(shot(index, pan=1), index) for index in range(12)]
    for result, frame in zip(carried(frames)[0], frames, strict=True):
        assert form_error(result, frame).max() < 20 and form_error(result, frame).mean() < 5


def test_a_scene_begins_with_its_own_still_even_at_another_size():
    frames = [shot(0), shot(1, pan=1), OTHER, OTHER[:40], OTHER[:1, :1], OTHER[:3], OTHER[1:4]]
    results, _ = carried(frames)
    assert [x.shape for x in results] == [x.shape for x in frames]
    assert all(np.array_equal(results[index], painted(frames[index])) for index in (0, 2, 3, 4, 5))


def test_paint_does_not_leave_a_pinned_mask():
    mask = Image.fromarray(np.tile(np.arange(128) < 64, (96, 1))).convert("L")
    frames, inside = [shot(index, pan=2) for index in range(24)], np.asarray(mask.convert("RGB"))
    strays = [
        max(difference(x, inside).mean() for x in carried(frames, lambda _: inside, pinned=pinned)[0]) / 255
        for pinned in (None, mask.resize)
    ]
    assert strays[1] < 0.06 and strays[0] > 0.1


@pytest.mark.parametrize("pan", [0, 1])
def test_an_endless_video_is_held_only_as_far_as_the_look_ahead(pan):
    pictures = []

    def endless():
        for index in itertools.count():
            pictures.append(weakref.ref(picture := Image.fromarray(shot(index, pan=pan)[:32, :48])))
            yield picture

    for done, _ in enumerate(itertools.islice(carry_paint(endless(), lambda x: [painted(x)]), 3 * LOOK_AHEAD)):
        assert len(pictures) <= done + LOOK_AHEAD and sum(x() is not None for x in pictures) <= LOOK_AHEAD + 2


def test_masks_and_transparency_stay_with_the_frame(stylizer, night, monkeypatch):
    def paint_layers(content, regions, settings):
        return [[np.full((*content.size[::-1], 3), 100 * (n + 1), np.uint8) for n in range(len(regions))]]

    monkeypatch.setattr("epsam_jax.stylizer.motion.moving_painting.paint_layers", paint_layers)
    columns = np.tile(np.arange(128), (96, 1))
    frames = [np.dstack([shot(index, pan=3), np.uint8(255 - columns - index)]) for index in range(8)]
    results = stylizer.frames(frames, [night, night], mask=[columns < 40, columns >= 80], protect=columns < 20)
    for result, frame in zip(map(np.asarray, results), frames, strict=True):
        assert np.array_equal(result[:, 40:80], frame[:, 40:80]) and np.array_equal(result[..., 3], frame[..., 3])
        assert np.median(result[:, :40, :3]) == 100 and np.median(result[:, 80:, :3]) == 200
    assert [x.size for x in stylizer.frames(frames, night, size=48)] == [(64, 48)] * 8
