import json
import os
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.evaluation.painter import Painter
from epsam_jax.evaluation.protocol import Protocol
from epsam_jax.evaluation.scores import Picture
from epsam_jax.media.writing import contact_sheet
from tests.evaluation.networks import thin_vgg, tiny_dino, tiny_resnet
from tests.support import crop

STYLES = Path("<b>$a_b$")
SCORES = ["likeness", "residue", "content", "style", "colour", "ssim", "lpips", "content_loss", "style_loss"]


@pytest.fixture
def evaluate(command, tiny_mirrored):
    pytest.importorskip("matplotlib")
    STYLES.mkdir()
    for index, path in enumerate(sorted(examples.PAINTINGS.iterdir())):
        crop(path, 40).save(STYLES / f"artist{index % 2}__{index}.png")
    ea.save_model(tiny_mirrored, "model")
    networks = {"embedding": tiny_resnet(), "lpips-network": thin_vgg(), "likeness-network": tiny_dino()}
    for name, state in networks.items():
        save_file(state, name)
    common = [f"--content={examples.PHOTOS}", f"--style={STYLES}", "--size=32", "--loss-network=model"]
    return lambda *more: command("evaluate", *common, *(f"--{name}={name}" for name in networks), *more)


def results_in(folder):
    return json.loads(Path(folder, "results.json").read_text())


def test_a_model_is_scored_and_its_saved_pictures_score_the_same_in_another_set(evaluate):
    (STYLES / "broken.jpg").write_text("")
    code, output, error = evaluate("--model=model", "--methods", "no_mix")
    assert code == 0 and "broken.jpg" in error and "| eps 0.01 |" in output
    results = results_in("evaluation")
    settings = results["settings"]
    assert (results["protocol"]["pairs"], results["protocol"]["artists"], results["protocol"]["size"]) == (4, 2, 32)
    assert settings["adain"]["entropy"]["value"] == pytest.approx(np.log(16 * 16))
    assert settings["dfr"]["entropy"]["value"] == pytest.approx(np.log(16))
    assert settings["eps 1"]["entropy"]["value"] > settings["eps 0.0001"]["entropy"]["value"]
    assert settings["no_mix"]["content_loss"]["value"] != settings["eps 0.01"]["content_loss"]["value"]
    assert settings["eps 0.01"]["deception_rate_others"]["count"] == 4
    assert results["diversity"]["pixel_distance"]["count"] == results["diversity"]["lpips"]["count"] == 4 * 10
    table = Path("evaluation/results.md").read_text()
    assert "| eps 0.01 |" in table and "| LPIPS |" in table and "<b>" not in table
    assert all(Path("evaluation", name).exists() for name in ("entropy.png", "losses.png", "sheets/1.jpg"))

    saved = Path("evaluation/pictures/eps_0.01")
    for pair in results["pairs"][:3]:
        (saved / f"{pair['name']}.png").unlink()
        Path(pair["style"]).unlink()
    assert evaluate("--results", saved)[0] == 0
    (again,), first = results_in("evaluation-2")["settings"][f"{saved}/"]["samples"], settings["eps 0.01"]["samples"][3]
    assert again == {name: first[name] for name in SCORES}

    code, _, error = evaluate("--results", saved, "--model=model", "--output=evaluation")
    assert code and "it is an input" in error


def test_folders_give_one_table_and_sheets(evaluate, monkeypatch):
    monkeypatch.setattr("epsam_jax.evaluation.sheets.contact_sheet", laid_out := mock.Mock(wraps=contact_sheet))
    copies = {"adain": "photo", os.fsdecode(b"_a|$^^$\xe9"): "painting"}
    for photo in examples.PHOTOS.iterdir():
        for painting in STYLES.iterdir():
            for folder, side in copies.items():
                Path(folder).mkdir(exist_ok=True)
                crop(photo if side == "photo" else painting, 32).save(f"{folder}/{photo.stem}_{painting.name}")
    code, output, error = evaluate("--results", *copies)
    assert code == 0 and "| adain/ |" in output and r"| \_a\|\$^^\$" in output, error
    results = results_in("evaluation")
    photos, paintings = ({name: row[name]["value"] for name in SCORES} for row in results["settings"].values())
    for name, best in {"likeness": 1, "residue": 1, "ssim": 1, "content": 0, "lpips": 0, "content_loss": 0}.items():
        assert photos[name] == pytest.approx(best, abs=1e-5) and abs(paintings[name] - best) > 1e-4, name
    for name in ("style", "colour", "style_loss"):
        assert paintings[name] == 0 < photos[name], name
    assert results["diversity"]["lpips"]["value"] == pytest.approx(paintings["lpips"])

    sheets = [Image.open(path) for path in sorted(Path("evaluation/sheets").iterdir())]
    assert len(results["pairs"]) == 12 and len(sheets) == 2 and sheets[0].height > 1.9 * sheets[1].height
    images, labels, columns = laid_out.call_args.args
    assert columns == 4 and labels[-4:-1] == ["rocket", "artist1__3", "adain/"]
    assert images[-4] == images[-2] != images[-3] == images[-1]


@pytest.mark.parametrize("output", ["pictures", "."])
def test_no_picture_is_written_among_the_photographs(command, output):
    Path("pictures").mkdir()
    arguments = "--content=pictures", "--style=paintings", f"--output={output}", "--measures=ssim"
    assert "cannot write to pictures: it is an input" in command("evaluate", *arguments)[2]


def test_only_the_chosen_measures_need_their_networks(evaluate):
    Path("r").mkdir()
    crop(examples.CONTENT, 64).save("r/astronaut_artist0__0.jpg")
    wrong = ("--results=r", "--lpips-network=embedding", "--likeness-network=missing", "--loss-network=missing")
    assert "| Setting | SSIM |\n" in evaluate(*wrong, "--measures", "ssim")[1]
    assert "embedding is not a whole VGG-16: missing 'features.0.weight'" in evaluate(*wrong, "--measures", "lpips")[2]
    assert "missing, for a DINOv2" in evaluate(*wrong, "--measures", "likeness")[2]


@pytest.mark.parametrize("name, size, style_size", [("tiny_mirrored", 64, 64), ("tiny_pyramid", 64, 32)])
def test_a_painting_is_read_at_the_photographs_scale(name, size, style_size, request, tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr("epsam_jax.evaluation.painter.load_model", lambda _: request.getfixturevalue(name))
    monkeypatch.setattr(ea.Stylizer, "__call__", lambda *_, **controls: calls.append(controls))
    painter = Painter(name, Protocol(name, tmp_path, tmp_path, size=size, abstraction=0.25, measures=["ssim"]))
    painter.paint("eps 1", *[Picture(np.zeros(0), {})] * 2)
    assert calls == [{"abstraction": 0.25, "style_size": style_size}]
