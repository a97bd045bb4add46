"""Work folders as releases wrote them. Never regenerate the archives: they stand for what users have stored."""

import dataclasses
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

import epsam_jax as ea
from epsam_jax.training.config import FREE_ON_RESUME, load_config
from epsam_jax.training.workdir import Workdir, check_workdir, load_start, recorded_config, resumed_config
from tests.support import DATA, ROOT, assert_same_weights, relative_error

SMOKE = ROOT / "configs" / "smoke.py"
STATE = Path("checkpoints/120/state")


@pytest.fixture
def finished(tmp_path):
    zipfile.ZipFile(DATA / "format_1" / "run.zip").extractall(tmp_path)
    return tmp_path


@pytest.fixture
def half_done(tmp_path):
    """A user's config, its run at step 3 of 6 with Muon and a critic, and what release 0.4.0 went on to make of it.

    The critic's large arrays were rounded to powers of two before they were saved, to keep the archive small.
    """
    zipfile.ZipFile(DATA / "format_1" / "half_done_run.zip").extractall(tmp_path)
    return tmp_path


def test_a_finished_run_gives_its_model_again(command, finished):
    stored = ea.load_model(finished / "model.safetensors")
    (finished / "model.safetensors").unlink()
    code, output, _ = command("train", f"--config={SMOKE}", "--workdir", finished)
    assert code == 0 and "Resuming from step 120" in output
    assert_same_weights(ea.load_model(finished / "model.safetensors"), stored)


def test_a_run_that_began_without_grey_pictures_resumes_without_them(finished, capsys):
    keeping_grey = load_config(SMOKE, ["content.skip_grey=false", "style.skip_grey=false"])
    check_workdir(finished, resumed_config(finished, keeping_grey), [3, 4])
    assert "style.skip_grey on, and keeps that" in capsys.readouterr().out
    assert resumed_config(finished / "new", keeping_grey) == keeping_grey


def test_a_linear_schedule_cannot_be_extended(command, finished):
    code, _, error = command("train", f"--config={SMOKE}", "--workdir=.", "--config.steps=200")
    assert code and "--config.init_from=model.safetensors" in error and error.count("\n") == 1


def test_a_half_done_run_goes_on_as_its_release_would(command, half_done):
    code, output, error = command("train", "--config=mine.py", "--workdir=run")
    assert code == 0 and "Resuming from step 3" in output, error
    log, expected_log = (Path(name, "metrics.jsonl").read_text().splitlines() for name in ("run", "expected"))
    for line, expected_line in zip(log, expected_log, strict=True):
        assert json.loads(line) == pytest.approx(json.loads(expected_line), rel=1e-3)
    start, own, expected = (ea.load_model(f"{name}/model.safetensors") for name in ("run/start", "run", "expected"))
    for part in ("decoder", "gates", "keys"):
        before, after, wanted = (ravel_pytree(model.params[part])[0] for model in (start, own, expected))
        assert relative_error(after - before, wanted - before) < 0.01, part


def test_a_run_whose_config_file_has_changed_keeps_its_recorded_settings(command, half_done):
    assert "or resume it with --as-recorded" in command("train", f"--config={SMOKE}", "--workdir=run")[2]
    today, then = load_config(SMOKE), load_config("mine.py")
    free = {name: getattr(today, name) for name in FREE_ON_RESUME}
    assert recorded_config(Path("run"), today) == dataclasses.replace(then, **free)


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize(
    "fault, message",
    [
        (lambda: cut(STATE / "_METADATA"), "120 is damaged; remove it"),
        (lambda: cut(max(STATE.glob("*/d/*"), key=lambda path: path.stat().st_size)), "120 is damaged; remove it"),
        # Like a missing permission, but also for root.
        (lambda: (STATE / "loop").symlink_to("loop"), "cannot read checkpoints/120/state/loop"),
    ],
    ids=["cut metadata", "cut arrays", "unreadable"],
)
def test_a_checkpoint_that_fails_to_load_gets_one_line(command, finished, fault, message):
    fault()
    code, _, error = command("train", f"--config={SMOKE}", "--workdir=.")
    assert code and message in error and error.count("\n") == 1


def test_the_reads_that_a_failed_load_abandons_print_nothing(finished):
    """In a process of its own, as pytest would catch them."""
    (finished / STATE / "manifest.ocdbt").unlink()
    arguments = [sys.executable, ROOT / "train.py", f"--config={SMOKE}", f"--workdir={finished}"]
    error = subprocess.run(arguments, capture_output=True, text=True).stderr
    assert "120 is damaged; remove it" in error and "Traceback" not in error


def test_a_sound_checkpoint_that_does_not_fit_is_not_called_damaged(finished):
    workdir = Workdir(finished, load_config(SMOKE), [3, 4], load_start(finished))
    with pytest.raises(ea.InputError, match=r"^cannot restore .*120: .*do not match"):
        workdir.restore({"other": np.zeros(2)})
    workdir.close()
