import pytest


@pytest.fixture
def on_workers(monkeypatch):
    """Treat every SNN model as too large to send to tasks."""
    monkeypatch.setattr("covey.api.resident.MOST_GATHERED_BYTES", -1)


@pytest.fixture(params=["in_tasks", "on_workers"])
def either_home(request):
    if request.param == "on_workers":
        request.getfixturevalue("on_workers")
