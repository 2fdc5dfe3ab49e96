"""A test gets its CLI from a `setup` parameter, or from a fixture of that name in its own module."""

import ipaddress
import socket

import psutil
import pytest
from agents.real_clis.lane import Lane
from agents.real_clis.model_server import ModelServer


@pytest.fixture(scope="session", autouse=True)
def _only_loopback():
    addresses = [
        ipaddress.ip_address(each.address)
        for interface in psutil.net_if_addrs().values()
        for each in interface
        if each.family in (socket.AF_INET, socket.AF_INET6)
    ]
    if not all(address.is_loopback for address in addresses):
        pytest.exit("These tests start real agents, which must have no network. Run `make test-agents`.", 2)


@pytest.fixture
def server():
    server = ModelServer()
    yield server
    server.close()


@pytest.fixture
def lane(tmp_path, setup, server):
    return Lane(tmp_path, setup, server)
