import jax
import numpy as np
import pytest

from epsam_jax.training.config import Optimizer
from epsam_jax.training.optimizer import make_optimizer, rate_schedule


@pytest.mark.parametrize(
    "settings, shares",
    [
        (Optimizer(), {0: 1, 99_999: 1}),
        (Optimizer(warmup_steps=3), {0: 0.25, 1: 0.5, 3: 1, 50: 1}),
        (Optimizer(schedule="linear"), {0: 1, 25_000: 0.75, 100_000: 0}),
        (Optimizer(schedule="linear", final_share=0.6), {0: 1, 50_000: 0.8, 100_000: 0.6}),
        (Optimizer(schedule="linear", warmup_steps=99_999), {49_999: 0.25}),
        (Optimizer(schedule="inverse"), {0: 1, 20_000: 0.5, 60_000: 0.25}),
    ],
)
def test_schedule_values(settings, shares):
    schedule = rate_schedule(settings, 100_000, 0.01)
    assert {step: float(schedule(step)) / 0.01 for step in shares} == pytest.approx(shares, rel=1e-3, abs=1e-6)


def test_each_part_descends_at_its_own_scheduled_rate():
    """On a constant gradient, Adam's step is the rate."""
    rates = {"encoder": 0.1, "decoder": 0.2, "gates": 0.3, "keys": 0.4, "critic": 0.5}
    settings = Optimizer(0.1, 0.2, 0.3, 0.4, critic_rate=0.5, weight_decay=0, schedule="linear", warmup_steps=1)
    ones = dict.fromkeys(rates, np.ones((), np.float32))
    optimizer = make_optimizer(settings, 4, ones)
    state, update = optimizer.init(ones), jax.jit(optimizer.update)
    for share in (0.5, 0.75, 0.5, 0.25):
        steps, state = update(ones, state, ones)
        assert jax.tree.map(float, steps) == pytest.approx({part: -share * x for part, x in rates.items()}, rel=1e-4)
