"""The panes specific to neural networks."""

from regstudio.figures.scene import Scene
from regstudio.models.network.model import NetworkEstimator


def has_network(scene: Scene) -> bool:
    return isinstance(scene.estimator, NetworkEstimator)


def get_network(scene: Scene) -> NetworkEstimator:
    assert isinstance(scene.estimator, NetworkEstimator)
    return scene.estimator
