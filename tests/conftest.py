import os

import jax
import numpy as np
import pytest

import epsam_jax as ea
from epsam_jax import compiled, examples
from epsam_jax.app.main import main
from epsam_jax.model.pyramid.settings import Passes
from tests.support import picture, random_model

# Compiling is most of the suite's time, and on such small inputs LLVM's optimizations cost more than they save.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")

TINY = {"encoder": "vgg16", "encoder_widths": (4, 4, 8, 8)}


def pytest_collection_modifyitems(items):
    """The longest files go first, or one worker would be left alone with one at the end."""
    longest = ("test_runs.py", "test_pyramid_recipe.py", "test_pyramid.py", "test_recipes.py")
    items.sort(key=lambda item: item.path.name not in longest)


@pytest.fixture(scope="session", autouse=True)
def compile_once(tmp_path_factory):
    """The commands that the suite starts share a cache with it."""
    cache = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(tmp_path_factory.mktemp("compiled")))
    jax.config.update("jax_compilation_cache_dir", cache)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@pytest.fixture(scope="module", autouse=True)
def room_to_compile():
    """The package bounds its own programs, but not those that tests compile with `jax.jit`."""
    if compiled.memory_mappings() > 0.8 * compiled.MAX_MAPPINGS:
        jax.clear_caches()


@pytest.fixture(scope="session")
def shipped():
    return ea.load_model("multilevel")


@pytest.fixture(scope="session")
def fast():
    return ea.load_model("fast")


@pytest.fixture(scope="session")
def stylizer(shipped):
    return ea.Stylizer(shipped)


@pytest.fixture(scope="session")
def tiny_mirrored():
    return ea.init_model(ea.Architecture(**TINY), jax.random.key(0, impl="rbg"))


@pytest.fixture(scope="session")
def tiny_multilevel():
    architecture = ea.Architecture(
        **TINY, decoder="multilevel", decoder_widths=(4, 4, 8, 8), decoder_depths=(0, 0, 1, 0), key_size=8
    )
    return ea.init_model(architecture, jax.random.key(0, impl="rbg"))


@pytest.fixture(scope="session")
def tiny_pyramid():
    passes = Passes(32, 0.3, ((4, 4, 4),) * 4, ((0, 0, 0),) * 3 + ((0, 0, 1),), (0, 0, 0, 16), (0, 0, 0, 32))
    return random_model(ea.Architecture(**TINY, decoder="pyramid", slack=0.7, passes=passes), spread=0.25)


@pytest.fixture(scope="session")
def vgg_vectors(shipped):
    """1,024 real relu4_1 vectors of a photograph, and as many of a painting."""
    images = picture(examples.CONTENT, 256), picture(examples.STYLE, 256)
    return [np.asarray(ea.encode(shipped, image)["relu4_1"]).reshape(-1, 512) for image in images]


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run `epsam` in an empty folder and return (exit code, standard output, standard error)."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    return run
