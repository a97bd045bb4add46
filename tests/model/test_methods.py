import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit, softmax

import epsam_jax as ea
from tests.support import relative_error
from tests.transport.reference import cosine_cost, reference_assignment

rng = np.random.default_rng(0)
X, Y = (np.abs(rng.normal(size=(k, 12))).astype("f") for k in (30, 20))


def std(v):
    return np.sqrt(v.var(0, ddof=1) + 1e-5)


def normalize(v):
    return (v - v.mean(0)) / std(v)


ASSIGNED = reference_assignment(X, Y, 0.05) @ Y
GATE = expit(2 * np.diag(cosine_cost(X, ASSIGNED)) - 1)[:, None]
FORMULAS = {
    "epsam": ASSIGNED + GATE * std(Y) * normalize(X),
    "adain": Y.mean(0) + std(Y) * normalize(X),
    "dfr": Y[cosine_cost(X, Y).argmin(1)] + 0.5 * X,
    "sanet": softmax(normalize(X) @ normalize(Y).T, axis=1) @ Y + X,
    "no_backprop": ASSIGNED + GATE * std(Y) * normalize(X),
    "no_mix": ASSIGNED,
    "constant_mix": ASSIGNED + 0.5 * X,
}


@pytest.mark.parametrize("method", ea.METHODS)
def test_each_method_equals_its_formula(method):
    assert relative_error(ea.assign_and_mix(X, Y, 0.05, 2, -1, method=method, tol=1e-6), FORMULAS[method]) < 1e-5


def test_baselines_work_in_blocks():
    assert relative_error(ea.assign_and_mix(X, Y, method="sanet", memory_budget=8 * 20 * 7), FORMULAS["sanet"]) < 1e-5


@pytest.mark.parametrize("method", ["epsam", "adain", "dfr", "sanet"])
def test_vectors_of_weight_zero_do_not_count(method):
    weights = {"content_weights": np.arange(60) < 30, "style_weights": np.arange(40) < 20}
    padded = ea.assign_and_mix(
        np.vstack([X, 5 + X]), np.vstack([Y, 9 * X[:20]]), 0.05, 2, -1, method=method, tol=1e-6, **weights
    )
    assert relative_error(padded[:30], FORMULAS[method]) < 1e-5


def test_mix_is_the_second_half():
    assert relative_error(ea.mix(X, Y, ASSIGNED, 2, -1), FORMULAS["epsam"]) < 1e-5


def test_no_backprop_cuts_the_gradient_through_the_plan():
    def content_gradient(plan_gradient):
        method = ea.Method(mixing="constant", beta=0.0, plan_gradient=plan_gradient)
        return jax.jit(jax.grad(lambda x: jnp.sum(ea.assign_and_mix(x, Y, 0.05, method=method) ** 2)))(X)

    assert np.any(content_gradient(True)) and not np.any(content_gradient(False))


def test_unknown_methods_are_refused():
    with pytest.raises(ea.InputError, match="choose from epsam"):
        ea.assign_and_mix(X, Y, method="wct")
    with pytest.raises(ea.InputError, match="unknown mixing"):
        ea.Method(mixing="none")
