import pytest

from epsam_jax import examples


@pytest.fixture(scope="session")
def church(stylizer):
    return stylizer.prepare_style(examples.STYLE, 48)


@pytest.fixture(scope="session")
def road(stylizer):
    return stylizer.prepare_style(examples.PAINTINGS / "road_to_tarascon.jpg", 48)
