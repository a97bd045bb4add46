import numpy as np
import pytest
from PIL import Image, ImageSequence

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.media.video import first_frame, is_video, map_video, result_suffix
from tests.media.test_video import TIMES, frames_of, write_clip
from tests.support import crop, difference

COLOURS = [(200, 30, 30), (30, 200, 30), (30, 30, 200), (220, 220, 40)]
DURATIONS = [30, 170, 50, 700]
SUFFIXES = [".gif", ".webp"]


def write(path, pictures=None, duration=DURATIONS, **options):
    first, *others = pictures or [Image.new("RGB", (33, 21), colour) for colour in COLOURS]
    first.save(path, save_all=True, append_images=others, duration=duration, lossless=True, **options)
    return path


def read(path):
    with Image.open(path) as image:
        frames = [(frame.convert("RGBA"), frame.info["duration"]) for frame in ImageSequence.Iterator(image)]
    return [picture for picture, _ in frames], [duration for _, duration in frames]


def copied(source, suffix, function=iter):
    map_video(source, result := source.with_name(f"out{suffix}"), function)
    return result


@pytest.mark.parametrize("into", SUFFIXES)
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_frames_and_their_times_survive(tmp_path, suffix, into):
    pictures, durations = read(copied(write(tmp_path / f"in{suffix}"), into))
    assert durations == DURATIONS and {picture.size for picture in pictures} == {(33, 21)}
    assert all(difference(x, (*colour, 255)).max() <= 4 for x, colour in zip(pictures, COLOURS, strict=True))


@pytest.mark.parametrize(("repeats", "plays"), [({}, 1), ({"loop": 0}, 0), ({"loop": 2}, 3)])
def test_it_plays_as_often_in_either_format(tmp_path, repeats, plays):
    webp = copied(write(tmp_path / "in.gif", **repeats), ".webp")
    assert Image.open(webp).info["loop"] == plays
    assert Image.open(copied(webp, ".gif")).info.get("loop") == repeats.get("loop")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_sprite_leaves_no_trail(tmp_path, suffix):
    pixels = np.zeros((4, 16, 32, 4), np.uint8)
    pixels[2] = (*COLOURS[0], 255)
    for index in (0, 1, 3):
        pixels[index, :, 8 * index : 8 * index + 8] = (*COLOURS[1], 255)
    pixels[0, 8, 4] = 0  # Some releases of libwebp would call a file of rectangles opaque.
    pictures, _ = read(copied(write(tmp_path / "in.webp", list(map(Image.fromarray, pixels))), suffix))
    assert np.array_equal(np.stack(pictures)[..., 3], pixels[..., 3])


def test_videos_and_animations_become_each_other(tmp_path):
    assert read(copied(write_clip(tmp_path / "in.mp4"), ".gif"))[1][:-1] == list(np.diff(TIMES))
    times = [time for time, _ in frames_of(copied(write(tmp_path / "in.gif"), ".mp4"))]
    np.testing.assert_allclose(times, np.cumsum([0, *DURATIONS[:-1]]) / 1000)


def test_delays_are_those_that_a_browser_shows(tmp_path):
    assert read(copied(write(tmp_path / "in.gif", duration=[0, 10, 20, 30]), ".webp"))[1] == [100, 100, 20, 30]
    greys = [Image.new("RGB", (8, 8), (4 * index,) * 3) for index in range(60)]
    for duration, kept in ((33, 60), (13, 30)):
        durations = read(copied(write(tmp_path / "in.webp", greys, duration), ".gif"))[1]
        assert min(durations) >= 20 and len(durations) >= kept and abs(sum(durations) - 60 * duration) <= 10


def test_a_gif_keeps_its_palette_while_it_serves(tmp_path):
    photo = crop(examples.CONTENT, 64)
    marked = photo.copy()
    marked.paste(photo.crop((0, 0, 8, 8)), (30, 0))
    pictures, _ = read(copied(write(tmp_path / "in.webp", [photo, marked, photo.point(lambda x: 255 - x)], 50), ".gif"))
    assert not difference(*pictures[:2])[8:].any()
    assert difference(pictures[2].convert("RGB"), 255 - np.asarray(photo)).mean() < 5


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_cut_animation_is_refused_before_the_work(tmp_path, suffix):
    noise = np.random.default_rng(0).integers(256, size=(4, 32, 32, 3), dtype=np.uint8)
    source = write(tmp_path / f"in{suffix}", list(map(Image.fromarray, noise)))
    source.write_bytes(source.read_bytes()[: source.stat().st_size * 2 // 3])
    with pytest.raises(ea.InputError, match=rf"cannot read .*in\{suffix}"):
        copied(source, suffix, lambda _: pytest.fail("a frame was painted"))
    assert list(tmp_path.iterdir()) == [source]


def test_an_animation_is_known_by_its_content(tmp_path):
    misnamed = write(tmp_path / "in.webp").rename(tmp_path / "in.gif")
    crop(examples.CONTENT, 16).save(still := tmp_path / "still.gif")
    assert is_video(misnamed) and result_suffix(misnamed) == ".webp" and not is_video(still)
    assert first_frame(misnamed).getpixel((0, 0)) == COLOURS[0]


def test_the_command_keeps_an_animations_format(command, tmp_path):
    pytest.importorskip("cv2")
    write(tmp_path / "in.gif")
    code, _, _ = command("stylize", "--content", "in.gif", *"--model fast --strength 0 --eps 1 0.1".split())
    results = list((tmp_path / "stylized").iterdir())
    assert code == 0 and [path.suffix for path in results] == [".gif"] * 2 and read(results[0])[1] == DURATIONS
