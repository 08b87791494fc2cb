import pennylane as qml
import pytest


@pytest.fixture(autouse=True)
def _default_switches(monkeypatch):
    """Each test starts with PennyLane's defaults, and without the developer's own rule library."""
    monkeypatch.delenv("PEVAL_CACHE_DIR", raising=False)
    yield
    qml.capture.disable()
    qml.decomposition.disable_graph()
