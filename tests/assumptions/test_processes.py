"""Processes on a system that shows less of them than Linux does, or whose clock is set."""

import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from support.project import eventually

from taskplane.agents import process as agent_process
from taskplane.agents.adapters.base import AgentChoice, AgentRequest
from taskplane.agents.adapters.plain_program import PlainProgram
from taskplane.util import processes
from taskplane.util.files import socket_address
from taskplane.util.processes import ProcessId, end_processes

pytestmark = pytest.mark.quick

ORPHAN = "(sleep 600 >/dev/null 2>&1 & echo $! >draft; mv draft orphan)"


@pytest.fixture
def as_on_macos(monkeypatch):
    """It hides the environment of its own programs, and nobody adopts an orphan."""
    monkeypatch.setattr(psutil.Process, "environ", lambda _: {})
    monkeypatch.setattr(processes, "adopt_orphans", lambda: False)


@pytest.fixture
def orphan(tmp_path):
    seen = []

    def wait():
        eventually((tmp_path / "orphan").exists)
        seen.append(psutil.Process(int((tmp_path / "orphan").read_text())))
        return ProcessId.of(seen[0].pid)

    yield wait
    for process in seen:
        with suppress(psutil.Error):
            process.kill()


def test_a_process_is_known_again_after_the_clock_is_set(monkeypatch):
    own, boot = ProcessId.of(psutil.Process().pid), psutil.boot_time()

    monkeypatch.setattr(psutil._psplatform, "boot_time", lambda: boot + 60)

    assert own.is_running()


def test_an_orphan_ends_with_the_command_that_started_it(as_on_macos, orphan, tmp_path):
    with subprocess.Popen(
        ["sh", "-c", f"{ORPHAN}; sleep 600"], cwd=tmp_path, start_new_session=True
    ) as shell:
        left = orphan()
        end_processes("nobody", [ProcessId.of(shell.pid)])

    assert not left.is_running()


def test_an_agent_that_has_ended_leaves_no_orphan(as_on_macos, orphan, tmp_path):
    choice = AgentChoice(name="mine", protocol="command", command=("sh", "-c", ORPHAN))
    adapter = PlainProgram(AgentRequest(choice, "Work.", tmp_path, tmp_path, {}), lambda _: None)
    agent = agent_process.AgentProcess(adapter, "nobody")
    left = orphan()
    assert agent.wait(60) and left.is_running()

    agent.close()

    assert not left.is_running()


@pytest.mark.parametrize("has_proc", [True, False])
def test_a_socket_in_a_folder_with_a_long_path_can_be_reached(tmp_path, monkeypatch, has_proc):
    (folder := tmp_path / ("long" * 40)).mkdir()
    if not has_proc:  # As on macOS.
        is_dir = Path.is_dir
        monkeypatch.setattr(Path, "is_dir", lambda path: path.parts[1] != "proc" and is_dir(path))
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as connection:
        with socket_address(folder / "engine.sock") as address:
            listener.bind(address)
        listener.listen()
        with socket_address(folder / "engine.sock") as address:
            connection.connect(address)
    assert (folder / "engine.sock").is_socket()
