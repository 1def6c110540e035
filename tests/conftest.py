"""Fixtures that every area shares. One broker serves the whole run; random names keep tests apart."""

import pytest


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    from tests.support.brokers import throwaway_broker

    with throwaway_broker(tmp_path_factory.mktemp("broker")) as running:
        yield running


@pytest.fixture
def deploy(broker, tmp_path):
    """Makes a `Deployment` from configuration keys. Its workers are killed when the test ends."""
    from tests.support.deployment import Deployment

    made = []

    def make(**keys):
        made.append(Deployment(broker.address, tmp_path, **keys))
        return made[-1]

    yield make
    for deployment in made:
        deployment.close()
