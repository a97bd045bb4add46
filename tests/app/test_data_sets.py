"""`epsam stylize` on many files. At a strength of 0 a result is its photograph, and nothing is compiled."""

import collections
import json
import shutil
import threading
import weakref
from pathlib import Path

import pytest
from PIL import Image

import epsam_jax as ea
from epsam_jax.app import batch
from epsam_jax.app.destinations import plan_jobs
from epsam_jax.app.names import Sweep
from tests.app.test_stylize_command import PHOTO, files_in, save

PHOTOS = [f"{kind}/{number}.png" for kind in ("cats", "dogs") for number in range(6)]
PAINTINGS = ["a.png", "b.png", "old/c.png"]


@pytest.fixture
def stylize(command):
    save(*(f"in/{name}" for name in PHOTOS), *(f"art/{name}" for name in PAINTINGS))

    def run(*arguments, content="in", output="out"):
        inputs = "--content", content, "--style", "art", "--output", output, "--pairing", "random"
        return command("stylize", *inputs, "--model", "fast", "--strength", 0, "--style-size", 16, *arguments)

    return run


def pairs_in(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def contents_of(folder):
    return {name: Path(folder, name).read_bytes() for name in files_in(folder)}


def test_a_photographs_painting_depends_on_the_seed_and_its_own_path_alone(stylize):
    assert stylize("--format", "JPG", "--seed", 0, 1)[0] == 0
    first, second = (pairs_in(f"out/pairs_seed{seed}.jsonl") for seed in (0, 1))
    assert [pair["content"] for pair in first] == PHOTOS and {pair["style"] for pair in first} == set(PAINTINGS)
    assert [pair["style"] for pair in first] != [pair["style"] for pair in second]
    assert files_in("out")[:-2] == sorted(pair["result"] for pair in first + second)
    for pair in second:
        assert pair["result"] == f"{pair['content'][:-4]}_{pair['style'][:-4].replace('/', '_')}_seed1.jpg"
        assert Image.open(Path("out", pair["result"])).format == "JPEG"

    shutil.copytree("in/dogs", "moved/dogs")
    assert stylize("--seed", 1, content="moved")[0] == 0
    listed = pairs_in("out/pairs_seed1.jsonl")
    assert listed[:12] == second and [pair["style"] for pair in listed[12:]] == [pair["style"] for pair in second[6:]]


def test_a_file_that_is_no_list_of_pairs_is_kept(stylize):
    Path("out").mkdir()
    Path("out/pairs_seed0.jsonl").write_text("mine")
    code, _, error = stylize()
    assert code == 2 and "not a list of pairs" in error and contents_of("out") == {"pairs_seed0.jsonl": b"mine"}


@pytest.mark.parametrize("pairing, count", [("random", 5), ("all", 2), ("random", 13)])
def test_processes_share_the_work_and_together_equal_one_run(stylize, pairing, count):
    whole = stylize("--pairing", pairing, output="whole")[1].count("Wrote")
    parts = [stylize("--pairing", pairing, "--num-processes", count, "--process-id", own) for own in range(count)]
    written = [output.count(".png\n") for _, output, _ in parts]
    assert {code for code, _, _ in parts} == {0} and max(written) - min(written) <= 1
    assert sum(written) == whole - (pairing == "random") and contents_of("out") == contents_of("whole")


def test_resume_paints_what_is_missing_or_was_made_otherwise(stylize):
    def painted(*arguments, **places):
        code, output, _ = stylize("--resume", *arguments, **places)
        assert code == 0
        return output.count(".png\n")

    stylize()
    shutil.copytree("in", "staged", copy_function=shutil.copy)
    assert painted(content="staged") == 0
    lost, damaged, foreign, *_ = sorted(Path("out/cats").iterdir())
    lost.unlink()
    damaged.write_bytes(b"")
    save(foreign)
    save("in/dogs/0.png", image=PHOTO.rotate(180))
    assert [painted(), painted()] == [4, 0]
    save("art/a.png", image=PHOTO.rotate(180))
    assert painted() == len(list(Path("out").rglob("*_a.png"))) > 0
    assert [painted("--eps", 1), painted("--eps", 1, "--protect", "art/a.png")] == [12, 12]
    assert [painted("--eps", 1, option, "art/b.png") for option in ("--protect", "--mask", "--mask")] == [12, 12, 0]


def test_resume_skips_finished_videos(stylize, monkeypatch):
    monkeypatch.setattr(ea.Stylizer, "video", lambda _, source, path, *__, **___: save_video(path))

    def save_video(path):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b"video")

    save_video(Path("clips/a.mp4"))
    runs = [stylize(*more, content="clips")[1] for more in ((), ["--resume"], ["--resume", "--eps", 1])]
    assert [output.count(".mp4\n") for output in runs] == [1, 0, 1]


def test_a_format_makes_an_animation_a_picture_unless_it_holds_several_frames(stylize):
    PHOTO.save("in/cats/moving.gif", save_all=True, append_images=[PHOTO.rotate(180)])
    kinds = []
    for suffix in (None, ".jpg", ".webp"):
        jobs = plan_jobs([Path("in")], [Path("art/a.png")], [], Sweep([1]), "out", suffix)
        kinds += [(job.is_video, job.suffix) for job in jobs if job.content.stem == "moving"]
    assert kinds == [(True, ".gif"), (False, ".jpg"), (True, ".webp")]


def test_files_are_read_and_written_while_the_device_paints(stylize, monkeypatch):
    counts, changed, sweep = collections.Counter(), threading.Condition(), ea.Stylizer.sweep

    def counting(name, function, may_start=lambda: True):
        def call(*arguments, **options):
            with changed:
                counts[name] += 1
                changed.notify_all()
                assert changed.wait_for(may_start, 20)
            return function(*arguments, **options)

        return call

    monkeypatch.setattr(batch, "read_image", counting("read", batch.read_image))
    monkeypatch.setattr(ea.Stylizer, "sweep", counting("paint", sweep, lambda: counts["read"] > 1))
    monkeypatch.setattr(batch, "write_image", counting("write", batch.write_image, lambda: counts["paint"] > 1))
    assert stylize()[0] == 0 and counts == {"read": 12, "paint": 12, "write": 12}


def test_each_painting_is_read_once_and_few_are_held(stylize, monkeypatch):
    save(*(f"art/{number}.png" for number in range(20)))
    alive, held, prepare = weakref.WeakSet(), [], ea.Stylizer.prepare_style

    def noting(stylizer, source, *arguments):
        alive.add(style := prepare(stylizer, source, *arguments))
        held.extend([len(alive)] * isinstance(source, Path))
        return style

    monkeypatch.setattr(ea.Stylizer, "prepare_style", noting)
    assert stylize("--seed", 0, 1, 2)[0] == 0
    used = {pair["style"] for seed in range(3) for pair in pairs_in(f"out/pairs_seed{seed}.jsonl")}
    assert len(held) == len(used) > 12 and max(held) <= 5


def test_starting_opens_only_a_sample_of_the_files(stylize, monkeypatch):
    for number in range(300):
        Path(f"in/cats/{number}.jpg").touch()
    opened, probes = [], []
    monkeypatch.setattr(batch, "_SAMPLED_SIZES", 30)
    monkeypatch.setattr(batch, "peek_size", lambda path: opened.append(path) or (8, 8))
    monkeypatch.setattr("epsam_jax.app.destinations.check_writable", probes.append)
    monkeypatch.setattr("epsam_jax.app.destinations.is_video", opened.append)
    sizes = batch._likely_sizes(plan_jobs([Path("in")], [Path("art/a.png")], [], Sweep([1]), "out"))
    assert len(probes) == 2 and len(opened) <= 30 and len(sizes) > 250
