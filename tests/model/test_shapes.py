import subprocess
import sys

from tests.support import ROOT

# The annotations are instrumented on import, so this needs a process of its own. Tracing is enough to check shapes.
SCRIPT = """
import jax, jaxtyping, pytest
import jax.numpy as jnp

checker = "beartype.beartype(conf=__import__('beartype').BeartypeConf(is_pep484_tower=True))"
with jaxtyping.install_import_hook(["epsam_jax.transport", "epsam_jax.nn", "epsam_jax.model"], checker):
    import epsam_jax as ea
ea.model.variant.Architecture = ea.Architecture  # There it is imported only for type checkers.

photo, painting, x, y = (jax.ShapeDtypeStruct(s, "float32") for s in ((30, 21, 3), (17, 44, 3), (5, 3), (7, 3)))
for model in map(ea.load_model, ("multilevel", "fast", "pyramid", "tests/data/format_1/mirrored.safetensors")):
    assert jax.eval_shape(ea.stylize, model, photo, painting).shape == photo.shape
assert jax.eval_shape(ea.assign_and_mix, x, y).shape == x.shape
with pytest.raises(jaxtyping.TypeCheckError):
    jax.eval_shape(ea.mix, x, y, y)
"""


def test_the_annotated_shapes_hold():
    result = subprocess.run([sys.executable, "-c", SCRIPT], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
