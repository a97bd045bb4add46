import jax
import numpy as np

from epsam_jax.model.multilevel.keys import Keys


def test_a_blank_cell_beside_an_edge_has_the_key_of_any_blank_cell():
    rng = np.random.default_rng(0)
    colour = np.full((8, 32, 3), 0.5, "f")
    colour[:, :4] = 0
    features = {"colour": colour, "relu4_1": rng.random((1, 4, 5), "f"), "relu3_1": rng.random((2, 8, 3), "f")}
    params = {"projection": rng.normal(size=(8, 6)).astype("f")}
    plain, blanked = (
        jax.jit(Keys().project, static_argnums=2)(params, features, contrast)[0] for contrast in (0.0, 0.015)
    )
    assert np.abs(plain[1] - plain[3]).max() > 0.1
    np.testing.assert_allclose(blanked[1], blanked[3], atol=1e-6)
    np.testing.assert_allclose(blanked[0], plain[0], rtol=0.01)
