"""What `epsam stylize` does about other commands, its own earlier results, odd names, failures and signals."""

import io
import os
import signal
import sys
import time
from pathlib import Path

import jax
import pytest
from PIL import Image

import epsam_jax as ea
from epsam_jax.app.destinations import claimed_outputs, plan_jobs
from epsam_jax.app.names import Sweep
from epsam_jax.files import atomic_path
from tests.app.test_stylize_command import PHOTO, SMALL, files_in, save


@pytest.fixture
def stylize(command):
    """The command with a strength of 0, at which a result is its photograph."""
    save("s.png", "t.png")
    return lambda *arguments, style="s.png": command("stylize", "--style", style, "--strength", 0, *SMALL, *arguments)


def test_commands_that_run_at_once_write_different_files(stylize):
    save("A/IMG.png", "B/IMG.png", "C/IMG.png")
    first, second = (plan_jobs([Path(name, "IMG.png")], [Path("s.png")], [], Sweep([1e-2]), None)[0] for name in "AB")
    assert first.outputs == second.outputs
    with claimed_outputs(first) as (unfinished,):
        assert stylize("--content", "C/IMG.png")[:2] == (0, "Wrote stylized/IMG_s-2.png\n")
        with claimed_outputs(second) as (third,):
            save(unfinished, third)
    assert files_in("stylized") == ["IMG_s-2.png", "IMG_s-3.png", "IMG_s.png"]


def test_results_among_their_inputs_are_not_painted_again(stylize):
    save("p/a.png", "p/sub/b.png")
    for style in ("s.png", "s.png", "t.png", "s.png"):
        assert stylize("--content", "p", "--output", "p", style=style)[1].count("Wrote") == 2
    pictures = [name for name in files_in("p") if name.endswith(".png")]
    assert pictures == [f"{name}{tag}.png" for name in ("a", "sub/b") for tag in ("", "_s", "_t")]
    assert stylize("--content", "p", "--output", "elsewhere")[1].count("Wrote") == 6

    save("p/a_s.png", image=PHOTO.resize((59, 43)))
    assert stylize("--content", "p", "--output", "p")[1].count("Wrote") == 3
    assert Image.open("p/a_s.png").size == (59, 43)


def test_no_link_or_name_ends_a_batch(stylize, monkeypatch):
    save("in/кот.png", "in/two\nlines.png", f"in/{'n' * 250}.png", os.fsdecode(b"in/\xff.png"))
    for link, target in {"in/self.png": "self.png", "in/loop": ".", "in/loop2": ".", "gone.png": "nowhere"}.items():
        os.symlink(target, link)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252", write_through=True))
    code, _, error = stylize("--content", "in", "gone.png", "--output", "in/out")
    assert code == 1 and [line.split(":")[1] for line in error.splitlines() if "error:" in line] == [
        " cannot read in/self.png",
        " cannot read gone.png",
    ]
    assert len(files_in("in/out")) == written.getvalue().count(b"\n") == 4 and Path("in/out/кот_s.png").exists()


@pytest.mark.parametrize("option", ["--content", "--style", "--mask", "--model", "--output"])
def test_a_name_that_is_too_long_gets_one_line(command, option):
    code, _, error = command("stylize", option, "n" * 300 + ".png")
    assert code == 2 and "n" * 300 in error and error.count("\n") == 1


@pytest.mark.parametrize(
    "failure, cause",
    [
        (jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: while allocating\n9 GB"), "out of memory"),
        (MemoryError(), "out of memory"),
        (KeyError("tag"), "KeyError: 'tag'"),
    ],
)
def test_a_failure_on_one_picture_leaves_the_others(stylize, monkeypatch, failure, cause):
    save("in/a.png", "in/c.png")
    save("in/b.png", image=PHOTO.resize((59, 43)))
    sweep = ea.Stylizer.sweep

    def failing(stylizer, content, *arguments, **options):
        if content.size != PHOTO.size:
            raise failure
        return sweep(stylizer, content, *arguments, **options)

    monkeypatch.setattr(ea.Stylizer, "sweep", failing)
    code, _, error = stylize("--content", "in")
    assert code == 1 and f"error: cannot paint in/b.png: {cause}" in error
    assert files_in("stylized") == ["a_s.png", "c_s.png"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_a_signal_during_a_video_leaves_no_file(stylize, monkeypatch, number):
    def endless_video(stylizer, source, destination, *_, on_frame, **__):
        with atomic_path(destination) as scratch:
            scratch.write_bytes(b"half")
            for frame in range(1000):
                if frame == 20:
                    os.kill(os.getpid(), number)
                on_frame(None, (8, 8))
                time.sleep(0.01)

    monkeypatch.setattr(ea.Stylizer, "video", endless_video)
    Path("clip.mp4").touch()
    before = signal.signal(number, signal.SIG_DFL)  # The tests may be running under `nohup`.
    code, _, error = stylize("--content", "clip.mp4")
    assert signal.signal(number, before) == signal.SIG_DFL
    assert (code, error, files_in("stylized")) == (128 + number, "interrupted\n", [])
