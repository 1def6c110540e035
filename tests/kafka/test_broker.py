import socket
import subprocess

import pytest
from kafka import KafkaAdminClient

from redraft.errors import RedraftError
from redraftd.broker import Broker, free_port
from tests.support.waiting import until
from tests.support.worker import COMMAND


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_the_broker_serves_and_ends_with_a_command_that_was_killed(tmp_path):
    port, data = free_port(), tmp_path / "dossier é"
    command = [*COMMAND, "broker", "--port", str(port), "--data", data]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert f"127.0.0.1:{port}" in process.stdout.readline()
            with KafkaAdminClient(bootstrap_servers=f"127.0.0.1:{port}") as admin:
                assert len(admin.describe_cluster()["brokers"]) == 1
        finally:
            process.kill()
    until(lambda: not listening(port))


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(RedraftError, match="another port"):
        Broker(tmp_path, taken.getsockname()[1]).start()
