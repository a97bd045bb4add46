import collections
import os
from pathlib import Path

import pytest
from PIL import Image

import epsam_jax as ea
from epsam_jax.evaluation.pairs import artist_of, find_pairs
from epsam_jax.evaluation.protocol import Protocol


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8)).save(name)


def pairs(*results, **settings):
    return find_pairs(Protocol(None, Path("c"), Path("s"), list(map(Path, results)), **settings))


def names(*results, **settings):
    return [pair.name for pair in pairs(*results, **settings)]


def test_pairs_are_in_turn_or_crossed_and_a_limit_uses_the_pictures_equally():
    make("c/1.png", "c/2.png", "c/3.png", "s/a.png", "s/b.png")
    assert names() == ["1_a", "2_b", "3_a"]
    assert names(cross=True) == ["1_a", "1_b", "2_a", "2_b", "3_a", "3_b"]
    make("s/c.png")
    assert set(collections.Counter("".join(names(cross=True, pairs=6)).replace("_", "")).values()) == {2}


def test_only_pairs_in_turn_are_limited_by_default():
    make("s/a.png", *(f"{name}.png" for n in range(101) for name in (f"c/{n}", f"r/{n}_a")))
    assert [len(names()), len(names(cross=True)), len(names("r")), len(names("r", pairs=3))] == [100, 101, 101, 3]


def test_the_results_of_stylize_are_found_under_any_name(command):
    odd = os.fsdecode(b"caf\xe9")
    make("c/a_b.v2.jpg", "c/trip/twin.jpg", "c/trip/twin.png", f"c/{'n' * 200}.png", f"c/{odd}.png")
    make("s/monet/1.png", "s/x_y.jpg")
    assert command("stylize", "--content=c", "--style=s", "--output=r", "--strength=0", "--model=fast")[0] == 0
    found = pairs("r", cross=True)
    assert len(found) == 10 and all(x.results[Path("r")] == Path("r", f"{x.name}.png") for x in found)


def test_folders_are_compared_on_the_pairs_that_all_have():
    make("c/1.png", "c/2.png", "s/a.png", "s/b.png", "r/1_b.jpg", "r/2_a.png", "q/2_a.webp", "q/sheet.png")
    with pytest.warns(UserWarning) as warned:
        assert names("r", "q") == ["2_a"]
    assert ["sheet.png" in str(warned[0].message), "1 of 2 in r" in str(warned[1].message)] == [True, True]


def test_an_earlier_report_among_the_photographs_is_not_one():
    make("c/1.png", "s/a.png", "c/evaluation/sheets/1.jpg")
    for name in ("results.json", "results.md"):
        Path("c/evaluation", name).touch()
    assert names() == ["1_a"]


@pytest.mark.parametrize(
    "files, results, settings, message",
    [
        (["r/other.png"], ["r"], {}, "r: no picture is named CONTENT_STYLE, such as 1_a.png"),
        ([], ["r"], {}, "r: not a folder with pictures"),
        (["r/1_a.png", "r/1_a.jpg"], ["r"], {}, "results for the same pair"),
        (["c/2.png", "r/1_a.png", "q/2_a.png"], ["r", "q"], {}, "no pair has a picture in every folder"),
        (["c/2.png", "r/1_a.png"], ["r"], {"cross": True}, "r has only 1 of the 2 crossed pairs"),
        (["c/1_x.png", "s/x_a.png", "r/1_x_a.png"], ["r"], {}, "1_x_a.png could be"),
        (["c/1_x.png", "s/x_a.png"], [], {"cross": True}, "1_x_a could be"),
        (["r/1_a.png"], ["r"], {"abstraction": 0.0}, "add --model"),
    ],
)
def test_pairs_that_cannot_be_told_are_refused(files, results, settings, message):
    make("c/1.png", "s/a.png", *files)
    with pytest.raises(ea.InputError, match=message):
        pairs(*results, **settings)


def test_a_damaged_result_is_refused_before_any_is_scored():
    make("c/1.png", "s/a.png", "r/1_a.png")
    Path("r/1_a.png").write_text("")
    with pytest.raises(ea.InputError, match="cannot read r/1_a"):
        pairs("r")


def test_artists_come_from_file_or_folder_names(tmp_path):
    names = ["monet__1.jpg", "monet/1.jpg", "1.jpg", "unknown__1.jpg"]
    assert [artist_of(tmp_path / name, tmp_path) for name in names] == ["monet", "monet", None, None]
