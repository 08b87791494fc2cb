import jax
import pytest


@pytest.fixture(autouse=True)
def x64():
    """Whether or not another test has imported Catalyst, which switches this on."""
    with jax.experimental.enable_x64():
        yield
