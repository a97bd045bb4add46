"""Inputs at the edges of what the solver takes."""

import jax
import numpy as np
import pytest

import epsam_jax as ea
from tests.support import relative_error
from tests.transport.reference import reference_assignment

rng = np.random.default_rng(0)
X, Y = rng.normal(size=(12, 5)), rng.normal(size=(9, 5))
A, B = (rng.uniform(0.5, 1, count) * (np.arange(count) > 1) for count in (12, 9))
EPS = 0.1
EXPECTED = reference_assignment(X, Y, EPS, A, B)
BUDGETS = pytest.mark.parametrize("budget", [2**30, 8 * 9 * 5], ids=["whole", "blocks"])


def assign(x=X, y=Y, a=A, b=B, values=Y, budget=2**30):
    return ea.assign(x, y, EPS, values=values, content_weights=a, style_weights=b, tol=1e-5, memory_budget=budget)


traced = jax.jit(assign, static_argnames="budget")


@BUDGETS
@pytest.mark.parametrize("solve, scales", [(assign, (1e-300, 1e-50, 1e50, 1e300)), (traced, (1e-35, 1e-7, 1e19, 1e38))])
def test_no_scale_changes_the_plan(solve, scales, budget):
    each_its_own = np.resize(scales, (len(X), 1))
    for scale in scales:
        for name, scaled in (
            ("x", X * scale),
            ("x", X * each_its_own),
            ("y", Y * scale),
            ("a", A * scale),
            ("b", B * scale),
        ):
            assigned, transport = solve(**{"x": X, "y": Y, "a": A, "b": B, name: scaled}, budget=budget)
            assert transport.converged and relative_error(assigned, EXPECTED @ Y) < 1e-3, (name, scale)


@pytest.mark.parametrize("scale", [1e-50, 1e-7, 1e50])
def test_a_solved_plan_applies_at_any_scale(scale):
    solved = X * scale, Y / scale, assign()[1]
    assert relative_error(ea.assignment_matrix(*solved), EXPECTED) < 1e-3
    assert relative_error(ea.apply_transport(*solved, Y), EXPECTED @ Y) < 1e-3


def test_the_gradient_scales_inversely():
    gradient = jax.jit(jax.grad(lambda x: (assign(x)[0] * X).sum()))
    for scale in (1e-20, 1e20):
        assert relative_error(np.asarray(gradient(X * scale), float) * scale, gradient(X)) < 1e-3


@pytest.mark.parametrize("shape", [(9,), (9, 2, 3)])
def test_values_keep_their_other_axes(shape):
    values = np.random.default_rng(1).normal(size=shape)
    (assigned, transport), expected = assign(values=values), np.tensordot(EXPECTED, values, 1)
    for result in (assigned, ea.apply_transport(X, Y, transport, values)):
        assert result.shape == expected.shape and relative_error(result, expected) < 1e-3


@pytest.mark.parametrize("shape", [(), (12, 9)])
def test_values_of_another_length_are_refused(shape):
    with pytest.raises(ValueError, match="a row for each of the 9 style vectors"):
        assign(values=np.ones(shape))


@pytest.mark.parametrize("bad", [-1e-3, np.nan, np.inf])
def test_bad_weights_are_refused_or_do_not_converge(bad):
    for name, side, weights in (("a", "content", np.r_[bad, A[1:]]), ("b", "style", np.r_[bad, B[1:]])):
        for form in (np.asarray, list, jax.numpy.asarray):
            with pytest.raises(ValueError, match=f"{side}_weights must be finite and not negative"):
                assign(**{name: form(weights)})
        assert not traced(**{"x": X, "y": Y, "a": A, "b": B, name: weights}, budget=2**30)[1].converged


@BUDGETS
def test_what_a_vector_of_weight_0_holds_reaches_no_other(budget):
    x, y = X.copy(), Y.copy()
    x[:2, 0] = y[:2, 1] = np.nan, np.inf

    def loss(x, y):
        assigned, transport = assign(x, y, values=y, budget=budget)
        return (assigned[2:] ** 2).sum(), (assigned, transport)

    gradient = jax.jit(jax.grad(loss, (0, 1), has_aux=True))
    gradients, (assigned, transport) = gradient(x, y)
    assert transport.converged and relative_error(assigned[2:], (EXPECTED @ Y)[2:]) < 1e-3
    assert relative_error(np.concatenate(gradients), np.concatenate(gradient(X, Y)[0])) < 1e-3
    assert relative_error(ea.apply_transport(x, y, transport, y)[2:], (EXPECTED @ Y)[2:]) < 1e-3
    x[2, 0] = np.nan
    assert not gradient(x, y)[1][1].converged
