import jax
import numpy as np

from epsam_jax import examples
from epsam_jax.model.pipeline import activate
from epsam_jax.perceptual import describe
from epsam_jax.training.critic import critic_terms, init_critic
from tests.support import picture


def test_the_critic_learns_to_spot_a_photograph_and_each_player_has_its_own_gradient(tiny_mirrored):
    photo, painting = (picture(path, 16)[None] for path in (examples.CONTENT, examples.STYLE))

    def terms(params, result):
        sides = (jax.vmap(describe)(x, activate(tiny_mirrored, x)) for x in (result, painting))
        return [loss[0] for loss in critic_terms(params, *sides)]

    @jax.jit
    def play(params):
        return terms(params, photo), [jax.grad(lambda *x, i=i: terms(*x)[i], (0, 1))(params, photo) for i in (0, 1)]

    params = init_critic(tiny_mirrored, jax.random.key(0, impl="rbg"))
    for _ in range(10):
        (model_loss, critic_loss), (of_model, of_critic) = jax.device_get(play(params))
        params = jax.tree.map(lambda x, gradient: np.asarray(x) - 0.1 * gradient, params, of_critic[0])
    assert critic_loss < 0.5 * np.log(2) and model_loss > 2 * np.log(2)
    assert of_model[1].any() and not of_critic[1].any()
    assert not any(x.any() for x in jax.tree.leaves(of_model[0]))
