import pytest

from tests.formats.mock_registry import MockRegistry


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setattr("redraftd.kafka.registry.RETRY_SECONDS", 0)
    with MockRegistry() as server:
        yield server
