"""The recipes other than smoke, shrunk to a few steps, and the parts that they are made of."""

import dataclasses
import json

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict
from safetensors.numpy import save_file

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.model.pipeline import activate
from epsam_jax.perceptual import describe, rescale_encoder
from epsam_jax.training.config import Config, Loss
from epsam_jax.training.losses import imitation, loss_terms
from epsam_jax.training.start import grown
from tests.support import ROOT, picture, relative_error
from tests.weights.state_dicts import torchvision_state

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
        if not all(map(np.array_equal, jax.tree.leaves(before.params[part]), jax.tree.leaves(after.params[part])))
    }


def test_the_papers_recipe_tunes_a_vgg19_in_mixed_precision(command, tmp_path):
    save_file(torchvision_state("vgg19"), "vgg19.safetensors")
    settings = [
        "encoder_weights=vgg19.safetensors",
        f"content.source={examples.PHOTOS}",
        "steps=2",
        "precision=bfloat16",
    ]
    code, _, error = command("train", f"--config={ROOT}/configs/base.py", *SHRUNK, *(f"--config.{s}" for s in settings))
    assert code == 0, error
    before, after = ea.load_model("run/start/model.safetensors"), ea.load_model("run/model.safetensors")
    assert after.architecture == ea.Architecture("vgg19") and changed_parts(before, after) == {
        "encoder",
        "decoder",
        "gates",
    }
    log = [json.loads(line) for line in (tmp_path / "run/metrics.jsonl").read_text().splitlines()]
    assert len(log) == 2 and all(line["loss"] == pytest.approx(line["content"] + 50 * line["gram"]) for line in log)


def test_fine_tuning_moves_only_the_decoder_and_gates(command, shipped):
    code, _, error = command("train", f"--config={ROOT}/configs/finetune.py", *SHRUNK, "--config.steps=2")
    assert code == 0, error
    assert changed_parts(shipped, ea.load_model("run/model.safetensors")) == {"decoder", "gates"}


def test_distilling_with_a_critic_trains_every_part_of_the_fast_model(command, tmp_path):
    settings = [
        "init_from=",
        "encoder_weights=fast",
        "loss.network=default",
        f"content.source={examples.PHOTOS}",
        "steps=2",
    ]
    settings.append("loss.adversarial=0.5")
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
    first, second = map(json.loads, (tmp_path / "run/metrics.jsonl").read_text().splitlines())
    assert 0 < first["imitation"] < 1 and second["critic"] != first["critic"] == pytest.approx(np.log(2))
    assert "Resuming from step 2" in command("train", *arguments)[1]


def test_imitation_is_the_variance_that_no_linear_map_explains():
    student, unrelated = np.random.default_rng(0).normal(size=(2, 4, 30, 30, 6)).astype("f")
    teacher = np.concatenate([3 * student[..., ::-1] + 1, unrelated[..., :2]], -1)
    assert jax.jit(imitation)({"relu4_1": student}, {"relu4_1": teacher}) == pytest.approx(2 / 8, abs=0.01)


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


def test_losses_follow_their_formulas(tiny_mirrored):
    weights, images = (
        Loss(*[1] * 9, dappling=1, shading=1, legibility=1),
        [picture(path, 32) for path in (examples.CONTENT, examples.STYLE)],
    )
    model = rescale_encoder(tiny_mirrored, images, "layer")
    photo, painting = (jax.jit(lambda x: describe(x, activate(model, x)))(image) for image in images)
    terms = jax.jit(lambda *descriptions, eps=1.0: loss_terms(weights, *descriptions, eps))
    same, other = terms(photo, photo, photo), terms(photo._replace(image=photo.image + 2), painting, painting)
    floored = ("structure", "fine_structure", "salient_structure", "shading")
    assert all(abs(same[name]) < 1e-5 < other[name] for name in same.keys() - {*floored, "dappling", "legibility"})
    assert all(same[name] < 0.1 * other[name] for name in floored)
    assert terms(photo._replace(image=1 - photo.image), photo, photo)["shading"] == pytest.approx(2, abs=0.01)

    bold, faint = (terms(photo._replace(image=gain * photo.image), photo, photo)["legibility"] for gain in (2, 0.2))
    assert bold < 1e-3 and faint > 0.1

    sky = photo._replace(image=np.zeros_like(photo.image))
    on_sky = terms(photo, sky, painting)["dappling"]
    assert terms(sky, photo, painting)["dappling"] == 0 and same["dappling"] < 0.3 * on_sky
    assert 0 < terms(photo, sky, painting, eps=1e-3)["dappling"] < 0.02 * on_sky

    def grams(description):
        return [
            (rows := np.reshape(x, (-1, x.shape[-1]))).T @ rows / len(rows) for x in description.activations.values()
        ]

    expected = [
        ((g - h) ** 2).sum() / ((g**2).sum() + (h**2).sum()) for g, h in zip(grams(photo), grams(painting), strict=True)
    ]
    assert other["gram"] == pytest.approx(np.mean(expected), rel=1e-3)
