import pytest

from epsam_jax import examples
from tests.support import NIGHT


@pytest.fixture(scope="session")
def night(stylizer):
    return stylizer.prepare_style(NIGHT, 48)


@pytest.fixture(scope="session")
def road(stylizer):
    return stylizer.prepare_style(examples.PAINTINGS / "road_to_tarascon.jpg", 48)
