import pytest

from regstudio.models.network.model import NetworkEstimator


@pytest.fixture
def needs_tensorflow():
    if reason := NetworkEstimator.get_unavailable_reason():
        pytest.skip(reason)
