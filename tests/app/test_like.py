"""The command's sweeps and masks, and painting a result again."""

from pathlib import Path

import pytest
from PIL import Image

import epsam_jax as ea
from epsam_jax.app.names import result_name
from epsam_jax.stylizer.record import read_record
from tests.app.test_stylize_command import PHOTO, files_in, save
from tests.support import NIGHT, crop, difference

FAST = ("--model", "fast", "--style-size", 32)


@pytest.fixture
def stylize(command):
    save("photo.png")
    save("s.png", image=crop(NIGHT, 64))
    save("m.png", image=Image.linear_gradient("L"))
    return lambda *arguments: command("stylize", "--content", "photo.png", "--style", "s.png", *arguments)


def test_like_gives_the_same_file_and_options_override_it(stylize):
    masks = ("--mask", "m.png", "--protect", "m.png", "--style-mask", "m.png")
    options = ("--eps", 3e-3, "--seed", 9, "--abstraction", 0.6, "--strength", 0.8, "--preserve-color", "--size", 40)
    assert stylize(*FAST, *options, *masks, "--output", "a.jpg")[::2] == (0, "")
    assert stylize("--like", "a.jpg", *masks, "--output", "b.jpg")[::2] == (0, "")
    assert Path("a.jpg").read_bytes() == Path("b.jpg").read_bytes()

    assert stylize("--like", "a.jpg", *masks, "--size", "full", "--no-preserve-color", "--output", "c.png")[0] == 0
    settings = ea.read_settings("a.jpg") | {"size": "full", "preserve_color": False}
    expected = ea.Stylizer("fast")(PHOTO, "s.png", mask="m.png", protect="m.png", style_mask="m.png", **settings)
    assert ea.read_settings("c.png") == settings and not difference(Image.open("c.png"), expected).any()

    code, _, error = stylize("--like", "a.jpg", "--mask", "m.png", "--output", "d.png")
    assert code == 0 and error.count("warning") == 2 and "1 of --protect, and this has 0" in error
    assert "it is an input" in stylize("--like", "a.jpg", "--output", "a.jpg")[2]


def test_like_takes_a_blend_only_for_as_many_paintings(stylize):
    assert stylize("--style", "photo.png", "--blend", 1, 3, "--strength", 0, *FAST, "--output", "a.png")[0] == 0
    assert stylize("--style", "photo.png", "--like", "a.png", "--output", "b.png")[::2] == (0, "")
    assert "2 of --style, and this has 1" in stylize("--like", "a.png", "--output", "c.png")[2]
    assert [ea.read_settings(name)["blend"] for name in ("b.png", "c.png")] == [[1, 3], None]


@pytest.mark.parametrize(
    "change, code, message",
    [
        ({"model": None}, 0, ""),
        ({"weights": "older"}, 0, "other weights of fast"),
        ({"version": "0.4.9"}, 0, "release 0.4.9"),
        ({"model": "own.safetensors", "weights": "own"}, 2, "give its file with --model"),
    ],
)
def test_like_knows_a_model_by_its_weights(stylize, change, code, message):
    picture = ea.Stylizer("fast")(PHOTO, PHOTO, strength=0)
    picture.record |= change
    ea.write_image(picture, "a.png")
    outcome, _, error = stylize("--like", "a.png", "--output", "b.png")
    assert outcome == code and message in error and error.count("\n") == bool(message)
    assert code or read_record("b.png")["model"] == "fast"


def test_like_takes_the_method(stylize):
    assert stylize("--model", "multilevel", "--method", "adain", "--strength", 0, "--output", "a.png")[0] == 0
    for more, method in (((), "adain"), (("--method", "epsam"), None)):
        assert stylize("--like", "a.png", *more, "--output", "b.png")[0] == 0
        assert read_record("b.png")["method"] == method


def test_several_seeds_and_abstractions_write_a_picture_each_and_a_sheet(stylize):
    assert stylize(*FAST, "--strength", 0, "--abstraction", 0, 0.5, "--seed", 3, 1, 3, 2, "--output", "out")[0] == 0
    names = {
        result_name("photo.png", ["s.png"], abstraction=x, seed=seed): (x, seed) for x in (0, 0.5) for seed in (3, 1, 2)
    }
    assert files_in("out") == [*sorted(names), "photo_s_sheet.png"] and "photo_s_abstraction0.5_seed3.png" in names
    for name, values in names.items():
        settings = ea.read_settings(f"out/{name}")
        assert (settings["abstraction"], settings["seed"]) == values
    assert stylize("--like", "out/photo_s_sheet.png", "--abstraction", 1, "--output", "x/a.png")[0] == 0
    assert files_in("x") == ["a_seed1.png", "a_seed2.png", "a_seed3.png", "a_sheet.png"]
