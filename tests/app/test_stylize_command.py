import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.app.destinations import plan_jobs
from epsam_jax.app.names import Sweep
from epsam_jax.stylizer import prepared
from tests.support import ROOT, count_calls, crop, difference

SMALL = ("--style-size", 48, "--model", "multilevel")
PHOTO = crop(examples.CONTENT, 60, 44)


def save(*names, image=PHOTO):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        image.save(name)


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def test_with_no_files_it_uses_the_examples_and_never_replaces_a_result(command, stylizer):
    for name in ("astronaut_church_at_auvers.png", "astronaut_church_at_auvers-2.png"):
        code, output, error = command("stylize", "--eps", 1, "--size", 48, *SMALL)
        assert (code, error) == (0, "") and output.count("bundled example") == 2 and f"Wrote stylized/{name}" in output
    expected = stylizer(examples.CONTENT, examples.STYLE, 1, size=48, style_size=48)
    assert not difference(Image.open(f"stylized/{name}"), expected).any()


def test_several_eps_write_a_picture_each_and_a_sheet(command):
    assert command("stylize", "--eps", 1, "2.5e-2", "1e-4", "--size", 48, *SMALL, "--output", "new/a.jpg")[0] == 0
    assert files_in("new") == ["a_eps1.jpg", "a_eps1e-4.jpg", "a_eps2.5e-2.jpg", "a_sheet.jpg"]
    assert Image.open("new/a_sheet.jpg").width > 3 * 48


def test_controls_reach_the_stylizer(command, stylizer):
    save("photo.png")
    save("mask.png", image=Image.linear_gradient("L"))
    styles = [examples.STYLE, examples.PAINTINGS / "night_cafe.jpg"]
    options = ("--blend", 1, 3, "--mask", "mask.png", "--strength", 0.7, "--preserve-color", "--output", "out.png")
    assert command("stylize", "--content", "photo.png", "--style", *styles, *SMALL, *options)[0] == 0
    expected = stylizer(PHOTO, styles, strength=0.7, blend=[1, 3], mask="mask.png", preserve_color=True, style_size=48)
    assert not difference(Image.open("out.png"), expected).any()


def test_it_says_when_it_reduces_a_picture(command, monkeypatch):
    for module in ("app.batch", "stylizer.sizes"):
        monkeypatch.setattr(f"epsam_jax.{module}.DEFAULT_MAX_SIDE", 22)
    save("photo.png")
    assert (
        "Reduced photo.png from 60 x 44" in command("stylize", "--content", "photo.png", *SMALL, "--output", "a.png")[1]
    )
    assert (
        "Reduced" not in command("stylize", "--content", "photo.png", *SMALL, "--output", "b.png", "--size", "full")[1]
    )
    assert (Image.open("a.png").size, Image.open("b.png").size) == ((30, 22), (60, 44))


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("--content missing.jpg", "missing.jpg: no such file"),
        ("--style text.jpg", "text.jpg: it is not an image"),
        ("--content text.jpg", "text.jpg: it is not an image"),
        ("--mask text.jpg", "text.jpg: it is not an image"),
        ("--eps 0", "eps must be a positive number"),
        ("--eps -1e-2", "eps must be a positive number"),
        ("--eps nan", "eps must be a positive number"),
        ("--eps small", "--eps"),
        ("--size big", "size"),
        ("--style-size 99999", "style size"),
        ("--strength 2", "strength"),
        ("--model text.jpg", "model text.jpg: it is damaged"),
        ("--model fancy", "not a shipped model"),
        ("--method sanet", "not trained for it"),
        ("--content photo.png --output photo.png", "it is an input"),
        ("--content photo.png --output new/../photo.png", "it is an input"),
        ("--style photo.png --output link.png", "it is an input"),
        ("--output text.jpg/out.png", "text.jpg is not a folder"),
        ("--output out.xyz", "must end in"),
        ("--content clear.png --output out.jpg", "transparency"),
        ("--seed -1", "seed must be from 0"),
        ("--abstraction 0 2", "abstraction must be from 0 to 1"),
        ("--protect text.jpg", "text.jpg: it is not an image"),
        ("--protect photo.png --output photo.png", "it is an input"),
        ("--style-mask photo.png all", "one style mask per style"),
        ("--style-mask photo.png --output photo.png", "it is an input"),
        ("--style-mask clear.png", "style mask: it is entirely black"),
        ("--like photo.png", "photo.png records no settings"),
        ("--like missing.png", "missing.png: No such file"),
        ("--format gif", "--format"),
        ("--format jpg --output out.png", "not of --format jpg"),
        ("--resume", "--resume needs --output"),
        ("--num-processes 2 --output out", "together"),
        ("--num-processes 2 --process-id 2 --output out", "below --num-processes"),
        ("--num-processes 2 --process-id 0 --content . --output .", "apart from the inputs"),
        ("--content . --output out.png", "need a folder"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(command, arguments, cause):
    save("photo.png")
    save("clear.png", image=Image.new("RGBA", (9, 9)))
    os.link("photo.png", "link.png")
    Path("text.jpg").write_text("hello")
    before = {name: Path(name).read_bytes() for name in files_in(".")}
    code, _, error = command("stylize", *SMALL, *arguments.split())
    assert code != 0 and cause in error and error.count("\n") == 1
    assert before == {name: Path(name).read_bytes() for name in files_in(".")}


def test_folders_keep_results_apart_and_survive_bad_files(command, monkeypatch):
    save("in/a.jpg", "in/a.png", "in/sub/a.png", "styles/s.png", "styles/t.png")
    for name in ("in/broken.jpg", "in/notes.txt", "in/._a.jpg", "styles/broken.png"):
        Path(name).write_text("hello")
    encoded = count_calls(monkeypatch, prepared, "encode_style")
    for _ in range(2):
        code, _, error = command("stylize", "--content", "in", "--style", "styles", *SMALL, "--output", "in/out")
        assert code == 1 and error.count("error:") == 2 and "6 of 12" in error
        assert files_in("in/out") == [f"{name}_{style}.png" for name in ("a.jpg", "a.png", "sub/a") for style in "st"]
    assert len(encoded) == 4


def test_names_that_would_collide_are_numbered(command):
    save("in/a.png", "in/a_b.png", "styles/b.png", "styles/b_b.png")
    outputs = [job.outputs[0] for job in plan_jobs([Path("in")], [Path("styles")], [], Sweep([1e-2]), "in")]
    assert len(set(outputs)) == 4 and not any(path.exists() for path in outputs)


def test_a_folder_is_spread_over_all_devices(tmp_path, tiny_mirrored):
    save(*(tmp_path / "in" / f"{index}.png" for index in range(4)))
    ea.save_model(tiny_mirrored, tmp_path / "tiny.safetensors")
    script = (
        "import runpy; from epsam_jax.stylizer import engine; paint = engine._paint\n"
        "engine._paint = lambda *a: (result := paint(*a), print('device', getattr(result.device, 'id', 'none')))[0]\n"
        f"runpy.run_path({str(ROOT / 'stylize.py')!r}, run_name='__main__')"
    )
    result = subprocess.run(
        [sys.executable, "-c", script, "--content=in", "--style-size=48", "--model=tiny.safetensors"],
        cwd=tmp_path,
        env=os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2", "PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0 and "device 0" in result.stdout and "device 1" in result.stdout, result.stderr
    assert len({path.read_bytes() for path in (tmp_path / "stylized").iterdir()}) == 1
