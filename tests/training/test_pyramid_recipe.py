"""The pyramid model's recipe, shrunk to a few steps."""

import json

import jax
import numpy as np
import pytest

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.model.variant import Knobs
from epsam_jax.training.config import Config, Images, load_recipe
from epsam_jax.training.loop import train
from epsam_jax.training.passes import crop_scales, paint_crops
from tests.support import ROOT, picture, random_model


def test_every_term_is_logged_and_the_proofs_three_passes_learn(tiny_pyramid, tmp_path):
    ea.save_model(tiny_pyramid, tmp_path / "start.safetensors")
    ea.save_model(random_model(ea.Architecture("vgg16_deep", (4, 4, 8, 8), "none")), tmp_path / "vgg.safetensors")
    settings = [f"{side}.{setting}" for side in ("content", "style") for setting in ("crop=32", "resize=32,32")]
    settings += [f"content.source={examples.PHOTOS}", f"style.source={examples.PAINTINGS}", "optimizer.muon_rate=0"]
    settings += ["steps=2", "batch_size=1", "log_every=1"]
    config = load_recipe(ROOT / "configs/shipped/pyramid.py", settings)[-2]
    config.init_from = str(tmp_path / "start.safetensors")

    config.loss.network = "multilevel"
    with pytest.raises(ea.InputError, match="deep_form needs a whole VGG"):
        train(config, tmp_path / "run")
    config.loss.network = str(tmp_path / "vgg.safetensors")
    assert train(config, tmp_path / "run")

    after = ea.load_model(tmp_path / "run/model.safetensors").params
    for part in ("decoder", "gates", "keys"):
        same = jax.tree.map(np.array_equal, after[part], tiny_pyramid.params[part])
        assert [jax.tree.all(weights) for weights in same.values()] == [False, False, False, True]
    first, second = map(json.loads, (tmp_path / "run/metrics.jsonl").read_text().splitlines())
    assert all(first[name] > 0 for name, *_ in config.trends)
    assert second["coarse_adversarial"] != first["coarse_adversarial"] == pytest.approx(np.log(2))


def test_the_detail_stage_is_trained_alone_on_the_proofs_real_picture(tiny_pyramid):
    scales = crop_scales(Config(content=Images(crop=64), detail=True), tiny_pyramid)
    assert [(scale.size[0], scale.stage) for scale in scales] == [(8, 0), (16, 1), (32, 2), (64, 3)]
    crops, knobs = picture(examples.CONTENT, 64)[None], Knobs(*np.ones((4, 1), "f"))

    def slope(model, direction):
        return jax.jvp(lambda x: paint_crops(x, crops, crops, scales, knobs, "float32")[0][-1], [model], [direction])[1]

    def only(is_detail):
        return jax.tree.map_with_path(lambda path, x: x * (("pass3" in str(path)) == is_detail), tiny_pyramid)

    earlier, detail = (jax.jit(slope)(tiny_pyramid, only(is_detail)) for is_detail in (False, True))
    assert not earlier.any() and detail.any()


@pytest.mark.parametrize("name, crop, detail", [("fast", 64, True), ("tiny_pyramid", 64, False)])
def test_a_crop_that_fits_no_pass_is_refused(name, crop, detail, request):
    with pytest.raises(ea.InputError, match="detail needs a pyramid model"):
        crop_scales(Config(content=Images(crop=crop), detail=detail), request.getfixturevalue(name))
