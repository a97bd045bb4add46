"""A recipe of stages, from its first step to its last model."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

import epsam_jax as ea
from epsam_jax.training import loop
from tests.support import ROOT, assert_same_weights

RECIPE = f"""
from epsam_jax.training.config import load_config, stages

def get_config():
    return stages(load_config({str(ROOT / "configs/smoke.py")!r}, ["max_iters=1"]), {{}})
"""


@pytest.fixture
def train(command):
    Path("two.py").write_text(RECIPE)
    return lambda *more: command("train", "--config=two.py", "--config.steps=2", *more)


def test_one_command_runs_and_resumes_every_stage(train, monkeypatch):
    first, second = Path("runs/two/stage1"), Path("runs/two/stage2")
    with monkeypatch.context() as patch:  # Ctrl-C in a stage's last step must not start the next.
        draw = loop.draw_knobs

        def interrupt(config, step):
            if step == 1:
                os.kill(os.getpid(), signal.SIGINT)
            return draw(config, step)

        patch.setattr(loop, "draw_knobs", interrupt)
        assert train()[0] == 130 and not second.exists()

    shutil.rmtree(first / "checkpoints")
    code, output, _ = train()
    assert code == 0 and "Stage 1 of 2 is finished" in output
    assert_same_weights(ea.load_model(second / "start/model.safetensors"), ea.load_model(first / "model.safetensors"))
    assert ea.load_model(second / "model.safetensors").origin.count("trained for 2 steps") == 2
    assert json.loads((second / "config.json").read_text())["settings"]["seed"] == 1

    Path("runs/two").rename("moved")
    assert train("--workdir=moved")[1].count("is finished") == 2
    assert "loss.gram was 2.0, now 3.0" in train("--workdir=moved", "--config.loss.gram=3")[2]
    assert train("--workdir=moved", "--config.loss.gram=3", "--as-recorded")[1].count("is finished") == 2
    assert "a run without stages" in train("--workdir=moved/stage1")[2]

    shutil.rmtree("moved/stage1")
    code, _, error = train("--workdir=moved")
    assert code and f"or remove {Path('moved/stage2')}" in error and not Path("moved/stage1").exists()


def test_a_fault_in_a_late_stage_is_found_before_the_first_begins(train):
    Path("two.py").write_text(RECIPE.replace("{}", '{"content": {"crop": 30}}'))
    code, _, error = train()
    assert code and "stage2: config: content.crop must be" in error and not Path("runs").exists()
