import pennylane as qml
import pytest


@pytest.fixture(autouse=True)
def _default_switches(monkeypatch):
    """Each test has PennyLane's defaults, the IR verifier, and no rule library of a developer."""
    monkeypatch.setenv("PEVAL_VERIFY_IR", "1")
    monkeypatch.delenv("PEVAL_CACHE_DIR", raising=False)
    yield
    qml.capture.disable()
    qml.decomposition.disable_graph()
