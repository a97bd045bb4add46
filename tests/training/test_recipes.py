"""The recipes other than smoke, shrunk to a few steps, and the parts that they are made of."""

import dataclasses
import json

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.model.pipeline import activate
from epsam_jax.perceptual import rescale_encoder
from epsam_jax.training.config import Config, load_config
from epsam_jax.training.start import grown
from epsam_jax.weights.loading import DEFAULT_MODEL
from tests.support import ROOT, picture, random_model, relative_error

SHRUNK = [f"--config.{side}.{setting}" for side in ("content", "style") for setting in ("crop=32", "resize=32,32")]
SHRUNK += [
    "--config.batch_size=2",
    "--config.log_every=1",
    f"--config.style.source={examples.PAINTINGS}",
    "--workdir=run",
]


def changed_parts(before, after):
    return {
        part
        for part in before.params
        if not all(
            map(np.array_equal, jax.tree.leaves(before.params[part]), jax.tree.leaves(after.params[part]), strict=True)
        )
    }


def test_the_papers_recipe_tunes_a_vgg19_in_mixed_precision(command, tmp_path):
    narrow = ea.Architecture("vgg19", (4, 4, 8, 8))
    ea.save_model(random_model(dataclasses.replace(narrow, decoder="none")), "vgg19.safetensors")
    settings = [
        "encoder_weights=vgg19.safetensors",
        f"content.source={examples.PHOTOS}",
        "steps=2",
        "precision=bfloat16",
    ]
    code, _, error = command("train", f"--config={ROOT}/configs/base.py", *SHRUNK, *(f"--config.{s}" for s in settings))
    assert code == 0, error
    before, after = ea.load_model("run/start/model.safetensors"), ea.load_model("run/model.safetensors")
    assert after.architecture == narrow and changed_parts(before, after) == {"encoder", "decoder", "gates"}
    log = [json.loads(line) for line in (tmp_path / "run/metrics.jsonl").read_text().splitlines()]
    assert len(log) == 2 and all(line["loss"] == pytest.approx(line["content"] + 50 * line["gram"]) for line in log)


def test_fine_tuning_moves_only_the_decoder_and_gates_and_a_new_critic(command, tiny_pyramid, tmp_path):
    config = load_config(ROOT / "configs/finetune.py")
    assert config.init_from == config.loss.network == DEFAULT_MODEL
    ea.save_model(tiny_pyramid, "tiny.safetensors")
    settings = "steps=2", "batch_size=1", "init_from=tiny.safetensors", "loss.network=tiny.safetensors"
    settings = [f"--config.{setting}" for setting in (*settings, "optimizer.muon_rate=0")]
    code, _, error = command("train", f"--config={ROOT}/configs/finetune.py", *SHRUNK, *settings)
    assert code == 0, error
    assert changed_parts(tiny_pyramid, ea.load_model("run/model.safetensors")) == {"decoder", "gates"}
    first, second = map(json.loads, (tmp_path / "run/metrics.jsonl").read_text().splitlines())
    assert second["critic"] != first["critic"] == pytest.approx(np.log(2))


def test_distilling_trains_every_part_of_the_fast_model(command, tmp_path):
    settings = [
        "init_from=",
        "encoder_weights=fast",
        "loss.network=multilevel",
        f"content.source={examples.PHOTOS}",
        "steps=2",
    ]
    (tmp_path / "last_stage.py").write_text(
        f"from epsam_jax.training.config import load_config\n"
        f"def get_config(): return load_config({str(ROOT / 'configs/shipped/fast.py')!r})"
    )
    assert (
        "there is no previous stage"
        in command("train", "--config=last_stage.py", *SHRUNK, f"--config.{settings[3]}")[2]
    )
    arguments = "--config=last_stage.py", *SHRUNK, *(f"--config.{s}" for s in settings)
    assert "a slim encoder cannot measure" in command("train", *arguments, "--config.loss.network=fast")[2]
    code, _, error = command("train", *arguments)
    assert code == 0, error
    before, after = ea.load_model("run/start/model.safetensors"), ea.load_model("run/model.safetensors")
    assert changed_parts(before, after) == {"encoder", "keys", "decoder", "gates"}
    assert 0 < json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[0])["imitation"] < 1


def test_a_grown_model_keeps_its_weights_and_starts_with_silent_cues(tiny_multilevel):
    architecture = dataclasses.replace(tiny_multilevel.architecture, cues=True)
    before, after = (
        flatten_dict(tiny_multilevel.params),
        flatten_dict(grown(tiny_multilevel, Config(architecture)).params),
    )
    assert len(after) > len(before) and all((x == before.get(name, 0)).all() for name, x in after.items())
    with pytest.raises(ea.InputError, match="no place for keys/log_scale, keys/projection"):
        grown(tiny_multilevel, Config(dataclasses.replace(architecture, key_size=9)))


def test_rescaling_only_scales_channels(tiny_mirrored):
    image, run = picture(examples.CONTENT, 32), jax.jit(activate)
    before, after = (
        run(m, image)["relu4_1"] for m in (tiny_mirrored, rescale_encoder(tiny_mirrored, [image], "channel"))
    )
    awake = before.mean((0, 1)) > 0.02 * before.mean()
    assert awake.sum() > 2 and relative_error(after[..., awake], before[..., awake] / before.mean((0, 1))[awake]) < 1e-4
