"""A test gets its CLI from a `setup` parameter, or from a fixture of that name in its own module."""

import ipaddress
import json
import socket

import psutil
import pytest
from agents.real_clis.lane import Lane
from agents.real_clis.model_server import ModelServer
from support.project import Project

from taskplane.agents.adapters.registry import CLIS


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


@pytest.fixture
def project(tmp_path, setup, server):
    project = Project(tmp_path.resolve())
    project.env |= setup.aim(project.scratch / "home", server.url)
    role = {"agent": setup.name, "model": setup.model}
    own = {} if setup.name in CLIS else {setup.name: {"command": setup.command, "protocol": setup.protocol}}
    config = {
        "agents": own,
        "taskRunner": {"worker": role, "reviewer": role},
        "orchestrator": {
            "monitoring": {"pollInterval": 0.2},
            "failure": {"maxRetries": 0},
            "supervisor": role,
            "rateLimit": {"backoffSeconds": 0.5},
        },
    }
    project.write(".pi/taskplane-config.json", json.dumps(config))
    project.task("TP-001", scope=["shed.txt"], header="## Review Level: 0")
    yield project
    project.close()
