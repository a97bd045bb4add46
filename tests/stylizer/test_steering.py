"""Seeds, protected regions and parts of paintings."""

import pickle

import jax
import numpy as np
import pytest
from PIL import Image

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.stylizer import canvas, engine, masks, prepared, shapes
from tests.support import NIGHT, count_calls, crop, difference

PHOTO, PAINTING = crop(examples.PHOTOS / "coffee.jpg", 300), crop(NIGHT, 64)
SMALL = crop(examples.CONTENT, 64)
LEFT = np.tile(np.arange(64) < 32, (64, 1))


@pytest.fixture(scope="module")
def painter(tiny_pyramid):
    return ea.Stylizer(tiny_pyramid)


@pytest.fixture(scope="module")
def style(painter):
    return painter.prepare_style(PAINTING, 32)


@pytest.mark.parametrize("name", ["tiny_pyramid", "fast", "tiny_mirrored"])
def test_a_seed_gives_another_draw_and_the_same_one_again(name, request):
    stylizer = ea.Stylizer(request.getfixturevalue(name))
    options = {"eps": 1e-3, "size": 64, "style_size": 32}
    zero, one, last = stylizer.sweep(SMALL, PAINTING, seed=[0, 1, 2**32 - 1], **options)
    assert zero == stylizer(SMALL, PAINTING, **options) and one == stylizer(SMALL, PAINTING, seed=1, **options)
    assert zero != one != last != zero
    assert difference(np.mean(zero, (0, 1)), np.mean(one, (0, 1))).max() < 8


def test_a_sweep_crosses_its_settings_and_runs_vgg_once_per_scale(painter, style, monkeypatch):
    contexts, encodings = (count_calls(monkeypatch, engine, name) for name in ("_context", "_encode"))
    pictures = painter.sweep(PHOTO, style, iter([1, 1e-2]), 64, abstraction=(0, 1), seed=range(2))
    assert len(contexts) == 1 and all(call[5] for call in encodings if call[0].stage == 1 and len(call) > 4)
    swept = [[x.record["settings"][name] for name in ("eps", "abstraction", "seed")] for x in pictures]
    assert swept == [[eps, abstraction, seed] for eps in (1, 1e-2) for abstraction in (0, 1) for seed in (0, 1)]
    assert pictures[5] == painter(PHOTO, style, 1e-2, 64, abstraction=0, seed=1)


def test_a_protected_part_is_painted_faithfully_and_the_rest_as_before(fast):
    stylizer, options = ea.Stylizer(fast), {"size": 64, "style_size": 32}
    plain, protected = (stylizer(SMALL, PAINTING, 1e-3, protect=x, **options) for x in (None, LEFT))
    assert difference(protected, stylizer(SMALL, PAINTING, 0.1, **options))[:, :31].max() <= 1
    assert not difference(protected, plain)[:, 35:].any() and difference(protected, SMALL)[LEFT].mean() > 20

    def likeness(picture):
        return np.corrcoef(*(np.asarray(x.convert("L"))[LEFT] for x in (picture, SMALL)))[0, 1]

    free, kept = (stylizer(SMALL, PAINTING, 1e-3, abstraction=1, protect=x, **options) for x in (None, LEFT))
    assert likeness(kept) > max(0.7, likeness(free) + 0.1)


def test_protection_lasts_through_every_pass(painter, style):
    free = {"eps": 2e-4, "size": 64, "abstraction": 1}
    assert painter(PHOTO, style, protect=np.ones((2, 2)), **free) == painter(PHOTO, style, 1e-3, 64, abstraction=0)
    assert painter(PHOTO, style, protect=np.zeros((2, 2)), **free) == painter(PHOTO, style, **free)


def test_a_protected_edge_fades_outwards_alike_at_any_size():
    for side in (256, 2048):
        row = np.asarray(masks.read_mask(np.tile(np.arange(side) < side / 2, (4, 1))).feathered((side, side)))[9]
        assert row[: side // 2].min() > 200 and not row[side // 2 + side // 25 :].any()
        assert np.abs(np.diff(row.astype(int))).max() < 60 * 256 / side + 1


def test_nothing_outside_a_style_mask_is_used(painter, style):
    other = Image.composite(PAINTING, Image.new("RGB", (64, 64), "red"), Image.fromarray(np.roll(LEFT, 8, 1) | LEFT))
    part = painter(PHOTO, style, size=64, style_mask=LEFT)
    assert part == painter(PHOTO, painter.prepare_style(PAINTING, 32, LEFT), size=64)
    assert part == painter(PHOTO, other, size=64, style_size=32, style_mask=LEFT)
    assert difference(painter(PHOTO, style, size=64), painter(PHOTO, other, size=64, style_size=32)).mean() > 5
    second_alone = painter(PHOTO, [style, style], size=64, style_mask=[LEFT, None], blend=[0, 1])
    assert second_alone == painter(PHOTO, style, size=64) != part


def test_all_controls_together_are_the_same_in_tiles(painter, style, monkeypatch):
    rows, columns = np.indices((250, 250))
    corner, far = (rows < 20) & (columns < 20), rows + columns > 200
    options = {"mask": [corner, far], "protect": rows > 235, "style_mask": [LEFT, None], "seed": 5, "size": 250}
    whole = painter(PHOTO, [style, style], **options)
    monkeypatch.setattr(shapes, "MAX_WHOLE_CELLS", 300)
    monkeypatch.setattr(canvas, "TILE_CELLS", 16)
    shares, painted = [], count_calls(monkeypatch, engine, "_paint")
    change = difference(painter(PHOTO, [style, style], progress=shares.append, **options), whole)
    assert change.max() <= 1 and change.mean() < 0.01
    assert shares == sorted(shares) and shares[-1] == 1 and len(shares) - len(painted) == 3 + 2 * 2


def test_regions_share_the_encoding_of_tiles(tiny_mirrored, monkeypatch):
    stylizer = ea.Stylizer(tiny_mirrored)
    style = stylizer.prepare_style(PAINTING, 32)
    stylizer(SMALL, style)
    monkeypatch.setattr(shapes, "MAX_WHOLE_CELLS", 10)
    monkeypatch.setattr(canvas, "TILE_CELLS", 4)
    encodings = count_calls(monkeypatch, engine, "_encode")
    stylizer(SMALL, [style, style], mask=[LEFT, ~LEFT], protect=LEFT.T)
    assert len(encodings) == 2 * 4


def test_a_batch_blends_and_stretches_once(painter, style, monkeypatch):
    monkeypatch.setattr(prepared, "blend_styles", lambda _, styles, shares: styles[0])
    blends = count_calls(monkeypatch, prepared, "blend_styles")
    stretches, mask = count_calls(monkeypatch, masks, "_stretched"), masks.read_mask(LEFT)
    for photo in (PHOTO, SMALL):
        painter(photo, [style, style], size=64, blend=[1, 7], mask=mask)
    assert len(blends) == len(stretches) == 4


def test_a_stylizer_and_its_styles_survive_pickling(painter, style):
    expected = painter(PHOTO, style, size=64, style_mask=LEFT)
    twin, twin_style = pickle.loads(pickle.dumps((painter.on(jax.local_devices()[0]), style)))
    result = twin(PHOTO, twin_style, size=64, style_mask=LEFT)
    assert result == expected and result.record == expected.record


@pytest.mark.parametrize(
    "options, message",
    [
        ({"seed": -1}, "seed must be from 0"),
        ({"seed": 2**32}, "seed must be from 0"),
        ({"style_mask": [LEFT, LEFT]}, "one style mask per style"),
        ({"style_mask": np.zeros((4, 4))}, "entirely black"),
        ({"style_mask": np.pad([[0.5]], 200)}, "leaves nothing of the painting at"),
    ],
)
def test_bad_steering_is_refused(painter, style, options, message):
    with pytest.raises(ea.InputError, match=message):
        painter(PHOTO, style, size=64, **options)


@pytest.mark.parametrize("method", ["__call__", "sweep", "frames"])
@pytest.mark.parametrize(
    "options, message",
    [
        (
            {"preserve_colour": True},
            " got an unexpected keyword argument 'preserve_colour'; did you mean 'preserve_color'",
        ),
        ({"eps": "1e-2"}, ": eps must be a number.*got str"),
        ({"eps": None}, ": eps must be a number.*got None"),
        ({"seed": 1.5}, ": seed must be a whole number"),
        ({"abstraction": [0, "1"]}, ": abstraction must be a number.*got list of int and str"),
        ({"blend": 0.5}, ": blend must be a list of numbers"),
        ({"strength": None}, ": strength must be a number"),
        ({"size": (64, 64)}, ": size must be a whole number"),
        ({"mask": 3}, ": mask must be a path"),
        ({"protect": [[0, 1], [0]]}, ": protect must be a path"),
        ({"preserve_color": "no"}, ": preserve_color must be True or False"),
    ],
)
def test_a_slip_names_the_users_own_call(painter, method, options, message):
    with pytest.raises(TypeError, match=rf"^Stylizer\.{method}\(\){message}"):
        getattr(painter, method)([PHOTO] if method == "frames" else PHOTO, PAINTING, **options)
