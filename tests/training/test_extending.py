"""A config's own loss, and more steps for a finished run."""

import json
import shutil
from pathlib import Path

import jax.numpy as jnp
import pytest

import epsam_jax as ea
from epsam_jax.training.config import Loss, changed, load_config, term_weights
from epsam_jax.training.losses import loss_terms
from epsam_jax.training.own_losses import with_term
from tests.support import ROOT, assert_same_weights

EXAMPLE = ROOT / "configs" / "own_loss.py"
# Nothing but the example's loss moves the model, and little has to be compiled.
ALONE = "loss.content=0 loss.gram=0 loss.colour=0 model.method=adain encoder_scaling=none optimizer.encoder_rate=0"
SHORT = "optimizer.schedule=inverse optimizer.decoder_rate=1e-4 log_every=4 sample_every=0 batch_size=1"


def test_a_run_on_a_loss_of_its_own_goes_on_when_its_steps_are_raised(command):
    def train(workdir, steps, config=EXAMPLE):
        settings = [f"--config.{setting}" for setting in f"{ALONE} {SHORT} steps={steps}".split()]
        return command("train", f"--config={config}", f"--workdir={workdir}", *settings)

    def log(workdir):
        lines = map(json.loads, Path(workdir, "metrics.jsonl").read_text().splitlines())
        return {line["step"]: line for line in lines}

    assert train("straight", 8)[0] == train("raised", 5)[0] == 0
    assert "Resuming from step 5" in train("raised", 8)[1]
    assert_same_weights(ea.load_model("raised/model.safetensors"), ea.load_model("straight/model.safetensors"))
    straight, raised = log("straight"), log("raised")
    assert (raised[5]["loss"] + 3 * raised[8]["loss"]) / 4 == pytest.approx(straight[8]["loss"], rel=1e-5)
    assert straight[8]["loss"] == pytest.approx(5 * straight[8]["total_variation"], rel=1e-5)
    assert straight[8]["gradient_norm"] > 0

    assert "steps was 8, now 7" in train("raised", 7)[2]
    assert "loss.total_variation was 5.0, now 0.0" in train("raised", 8, EXAMPLE.with_name("smoke.py"))[2]
    shutil.rmtree("raised/checkpoints")
    assert "its checkpoints are gone" in train("raised", 9)[2]


def test_its_weight_is_a_setting_like_the_others():
    config = load_config(EXAMPLE, ["loss.total_variation=2", "loss.gram=3"])
    assert term_weights(config) == {"content": 0.1, "gram": 3, "colour": 10, "total_variation": 2}
    assert changed(config, {"loss": {"total_variation": 7.0}}).loss.total_variation == 7


@pytest.mark.parametrize(
    "term, name, message",
    [
        (lambda *_: 0, "", "cannot be called '<lambda>'"),
        (lambda *_: 0, "gram", "cannot be called 'gram'"),
        (lambda *_: 0, "step", "cannot be called 'step'"),
        (lambda *_: jnp.ones(3), "mine", r"loss.mine must return a scalar, got shape \(3,\)"),
        (lambda result, *_: result.picture, "mine", "loss.mine: AttributeError"),
    ],
)
def test_a_faulty_loss_gets_one_line(term, name, message):
    with pytest.raises(ea.InputError, match=message):
        loss_terms(with_term(Loss(content=0, gram=0), term, 1, name), None, None, None, 0.01)
