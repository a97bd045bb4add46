import json

import jax
import numpy as np
import pytest
from safetensors.numpy import save_file

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.evaluation.embedding import resnet_features
from epsam_jax.evaluation.measurements import deceives
from epsam_jax.evaluation.protocol import artist_of
from tests.support import crop, picture, relative_error
from tests.weights.state_dicts import random_state


def tiny_resnet():
    convolutions = {"conv1": ("bn1", (8, 3, 7, 7))}
    for block in ("layer1.0", "layer1.1", "layer2.0", "layer3.0", "layer4.0"):
        for index, shape in enumerate([(4, 8, 1, 1), (4, 4, 3, 3), (8, 4, 1, 1)], 1):
            convolutions[f"{block}.conv{index}"] = f"{block}.bn{index}", shape
        convolutions[f"{block}.downsample.0"] = f"{block}.downsample.1", (8, 8, 1, 1)
    shapes = {f"{name}.weight": shape for name, (_, shape) in convolutions.items()}
    parts = ("weight", "bias", "running_mean", "running_var")
    shapes |= {f"{norm}.{part}": shape[:1] for norm, shape in convolutions.values() for part in parts}
    return {name: x + (x.ndim == 1 and name.endswith(("weight", "var"))) for name, x in random_state(shapes).items()}


def test_the_resnet_matches_pytorch():
    torch = pytest.importorskip("torch")
    functional, state, image = torch.nn.functional, tiny_resnet(), picture(examples.CONTENT, 64)

    def layer(x, conv, norm, stride=1):
        kernel = torch.from_numpy(state[f"{conv}.weight"])
        statistics = [torch.from_numpy(state[f"{norm}.{p}"]) for p in ("running_mean", "running_var", "weight", "bias")]
        return functional.batch_norm(functional.conv2d(x, kernel, None, stride, kernel.shape[-1] // 2), *statistics)

    x = torch.from_numpy((image - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float().permute(2, 0, 1)[None]
    x = functional.max_pool2d(layer(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block, stride in (("layer1.0", 1), ("layer1.1", 1), ("layer2.0", 2), ("layer3.0", 2), ("layer4.0", 2)):
        y = layer(layer(x, f"{block}.conv1", f"{block}.bn1").relu(), f"{block}.conv2", f"{block}.bn2", stride).relu()
        x = x if block == "layer1.1" else layer(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = (x + layer(y, f"{block}.conv3", f"{block}.bn3")).relu()
    assert relative_error(jax.jit(resnet_features)(state, image), x[0].mean((1, 2)).numpy()) < 1e-4


def test_deception_with_and_without_the_painting_used():
    gallery, artists = np.eye(3), ["a", "a", "b"]
    assert deceives(np.array([3.0, 1, 2]), 0, gallery, artists) == {
        "deception_rate": True,
        "deception_rate_others": False,
    }
    assert deceives(np.array([3.0, 2, 1]), 0, gallery, artists) == {
        "deception_rate": True,
        "deception_rate_others": True,
    }
    assert deceives(np.array([3.0, 2, 1]), 2, gallery, artists) == {"deception_rate": False}


def test_artists_come_from_file_or_folder_names(tmp_path):
    names = ["monet__1.jpg", "monet/1.jpg", "1.jpg", "unknown__1.jpg"]
    assert [artist_of(tmp_path / name, tmp_path) for name in names] == ["monet", "monet", None, None]


def test_the_command_writes_its_report(command, tiny_mirrored, tmp_path):
    pytest.importorskip("matplotlib")
    styles = tmp_path / "<b>$a_b$"
    styles.mkdir()
    for index, path in enumerate(sorted(examples.PAINTINGS.iterdir())):
        crop(path, 40).save(styles / f"artist{index % 2}__{index}.png")
    (styles / "broken.jpg").write_text("")
    ea.save_model(tiny_mirrored, "model.safetensors")
    save_file(tiny_resnet(), "resnet.safetensors")
    code, output, error = command(
        *("evaluate", "--model", "model.safetensors", "--content", examples.PHOTOS, "--style", styles, "--size", 32),
        *("--loss-network", "model.safetensors", "--embedding", "resnet.safetensors", "--methods", "no_mix"),
    )
    assert code == 0 and "broken.jpg" in error and output.count("Wrote") == 4
    results = json.loads((tmp_path / "evaluation/results.json").read_text())
    settings = results["settings"]
    assert (results["protocol"]["pairs"], results["protocol"]["artists"], results["protocol"]["size"]) == (4, 2, 32)
    assert settings["adain"]["entropy"]["value"] == pytest.approx(np.log(16 * 16))
    assert settings["dfr"]["entropy"]["value"] == pytest.approx(np.log(16))
    assert settings["eps 1"]["entropy"]["value"] > settings["eps 0.0001"]["entropy"]["value"]
    assert settings["no_mix"]["content_loss"]["value"] != settings["eps 0.01"]["content_loss"]["value"]
    assert settings["eps 0.01"]["deception_rate_others"]["count"] == 4
    assert results["diversity"]["pixel_distance"]["count"] == 4 * 10
    table = (tmp_path / "evaluation/results.md").read_text()
    assert "| eps 0.01 |" in table and "not LPIPS" in table and "<b>" not in table
