"""Whole runs of configs/smoke.py, as separate processes."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

import epsam_jax as ea
from tests.support import ROOT

SMOKE = f"--config={ROOT / 'configs' / 'smoke.py'}"
# A small eps would multiply the differences in rounding.
COMPARABLE = ("--config.eps_range=0.1,1", "--config.log_every=1", "--config.sample_every=0")


def arguments(workdir, *more):
    return [sys.executable, str(ROOT / "train.py"), SMOKE, f"--workdir={workdir}", *more]


def start(workdir, *more, devices=1):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    return subprocess.Popen(
        arguments(workdir, *more), env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def finish(process, code=0):
    output, _ = process.communicate(timeout=400)
    assert process.returncode == code, output
    return output


def signal_when(process, condition, number):
    while not condition():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.001)
    process.send_signal(number)


def log_of(workdir):
    return [json.loads(line) for line in (workdir / "metrics.jsonl").read_text().splitlines()]


def has_logged(workdir, step):
    log = workdir / "metrics.jsonl"
    return lambda: log.exists() and f'"step": {step},' in log.read_text()


def assert_trains_alike(workdir, reference):
    """Rounding differs between device counts and training amplifies it, so only the start is compared closely."""
    log, expected = log_of(workdir), log_of(reference)
    assert [line["step"] for line in log] == [line["step"] for line in expected]
    assert log[0] == pytest.approx(expected[0], rel=2e-3)  # The same batch, and the same gradient's norm.
    assert log[1]["loss"] == pytest.approx(expected[1]["loss"], rel=2e-4)  # The same update.
    last, expected_last = (np.mean([line["loss"] for line in lines[-30:]]) for lines in (log, expected))
    assert last == pytest.approx(expected_last, rel=0.1)


@pytest.fixture(scope="module")
def one_device(tmp_path_factory):
    finish(start(workdir := tmp_path_factory.mktemp("one_device"), *COMPARABLE))
    return workdir


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    finish(start(workdir := tmp_path_factory.mktemp("undisturbed")))
    return workdir


def test_smoke_learns_and_leaves_its_files(undisturbed):
    log = log_of(undisturbed)
    assert [line["step"] for line in log] == list(range(10, 121, 10)) and log[-1]["loss"] < 0.7 * log[0]["loss"]
    model, judge = (ea.load_model(undisturbed / name) for name in ("model.safetensors", "start/judge.safetensors"))
    assert "120 steps" in model.origin
    assert not np.allclose(model.params["encoder"]["conv4_1"]["kernel"], judge.params["encoder"]["conv4_1"]["kernel"])
    assert sorted(path.name for path in (undisturbed / "checkpoints").iterdir()) == ["100", "120"]
    events = next((undisturbed / "tensorboard").iterdir()).read_bytes()
    assert b"loss" in events and b"sweep" in events and b"\x89PNG" in events


def test_killed_and_stopped_runs_end_bit_identical(undisturbed, tmp_path):
    def saving_step_50():
        return any((tmp_path / "checkpoints").glob("50*"))

    signal_when(process := start(tmp_path), saving_step_50, signal.SIGKILL)
    finish(process, -signal.SIGKILL)
    # As a kill during the removal of an old checkpoint leaves it.
    (tmp_path / "checkpoints" / "5" / "state").mkdir(parents=True)
    with (tmp_path / "metrics.jsonl").open("a") as log:
        log.write('{"step": 6')  # As a kill in the middle of a line leaves it.
    for step, number in ((60, signal.SIGTERM), (80, signal.SIGINT)):
        signal_when(process := start(tmp_path), has_logged(tmp_path, step), number)
        stopped_at = int(finish(process, 130).split("saved at step ")[1].split(";")[0])
        assert stopped_at >= step and f"{stopped_at} steps" in ea.load_model(tmp_path / "model.safetensors").origin
    assert f"Resuming from step {stopped_at}" in finish(start(tmp_path))
    for name in ("model.safetensors", "metrics.jsonl"):
        assert (tmp_path / name).read_bytes() == (undisturbed / name).read_bytes()


def test_two_devices_train_like_one_and_one_resumes_them(one_device, tmp_path):
    process = start(tmp_path, *COMPARABLE, devices=2)
    signal_when(process, has_logged(tmp_path, 30), signal.SIGTERM)
    assert "2 of 2" in finish(process, 130)
    assert "Resuming" in finish(start(tmp_path, *COMPARABLE))
    assert_trains_alike(tmp_path, one_device)


def test_two_processes_train_like_one(one_device, tmp_path):
    # Gloo listens on the machine's own address, so both processes run where only loopback exists.
    isolated = ["unshare", "--net", "--uts", "--map-root-user", "sh", "-c"]
    setup = "ip link set lo up && hostname localhost"
    if not shutil.which("unshare") or subprocess.run([*isolated, setup], capture_output=True).returncode:
        pytest.skip("needs a network namespace and iproute2")
    script = f'{setup} && {{ "$@" --process-id=1 & "$@" --process-id=0 && wait $!; }}'
    hosts = arguments(tmp_path, *COMPARABLE, "--coordinator=127.0.0.1:45871", "--num-processes=2")
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    environment["JAX_COMPILATION_CACHE_DIR"] = str(tmp_path / "compiled")
    result = subprocess.run(
        [*isolated, script, "sh", *hosts], env=environment, capture_output=True, text=True, timeout=400
    )
    assert result.returncode == 0, result.stderr
    assert not list(tmp_path.glob("compiled/*-cache"))  # A hit on one host alone would leave the others waiting.
    assert_trains_alike(tmp_path, one_device)


def test_another_config_is_refused_and_nothing_changes(undisturbed, command):
    before = {path: path.read_bytes() for path in undisturbed.rglob("*") if path.is_file()}
    code, _, error = command("train", SMOKE, "--workdir", undisturbed, "--config.seed=1")
    assert code and "seed was 0, now 1" in error
    assert before == {path: path.read_bytes() for path in undisturbed.rglob("*") if path.is_file()}


def test_somebody_elses_model_file_is_not_overwritten(command, tmp_path):
    (tmp_path / "model.safetensors").write_text("mine")
    code, _, error = command("train", SMOKE, "--workdir", tmp_path)
    assert code and "another --workdir" in error and (tmp_path / "model.safetensors").read_text() == "mine"


def test_a_non_finite_loss_never_reaches_a_checkpoint(command, tmp_path, monkeypatch):
    from epsam_jax.training import loop

    draw = loop.draw_knobs
    monkeypatch.setattr(
        loop,
        "draw_knobs",
        lambda config, step: (knobs := draw(config, step))._replace(eps=knobs.eps * (np.nan if step == 73 else 1)),
    )
    code, _, error = command("train", SMOKE, "--workdir", tmp_path, "--config.sample_every=0")
    assert code and "stopped being finite by step 75" in error
    assert sorted(path.name for path in (tmp_path / "checkpoints").iterdir()) == ["25", "50"]
    assert "50 steps" in ea.load_model(tmp_path / "model.safetensors").origin


def test_a_coordinator_that_only_its_own_host_could_reach_is_refused(command, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [(socket.AF_INET, 1, 6, "", ("127.0.1.1", 0))])
    monkeypatch.setattr("jax.distributed.initialize", lambda *_, **__: pytest.fail("it began to listen"))
    code, _, error = command("train", SMOKE, "--coordinator=node0:1234", "--num-processes=2", "--process-id=0")
    assert code and "node0 means 127.0.1.1 on this host" in error
