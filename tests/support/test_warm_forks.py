"""What the other tests rely on when Taskplane's processes are forks."""

import signal
import subprocess

import psutil
import pytest

from support.project import eventually


@pytest.fixture
def forking(project):
    project.forks = True  # Also under --real-exec.
    project.task("TP-1", "hold; work; tick")
    project.start("TP-1")
    return project


def follower(project):
    """A command that runs until the batch ends, and its fork."""
    before = set(project.processes())
    command = [*project.command, "events", "-f"]
    client = subprocess.Popen(command, cwd=project.root, env=project.env, stdout=subprocess.PIPE)
    client.stdout.readline()
    (fork,) = forks(project) - before
    return client, fork


def forks(project):
    found = project.command_lines().items()
    return {psutil.Process(pid) for pid, line in found if "support.warm.server" in line}


def test_the_engine_and_the_runner_are_forks_that_the_project_knows(forking):
    found = {each.pid for each in forks(forking)}
    assert len(found) == 2 and forking.state()["enginePid"] in found

    forking.release("TP-1")
    forking.run("orch-wait")
    forking.assert_tidy()


def test_a_fork_that_outlives_its_client_is_found_and_ended(forking):
    client, fork = follower(forking)
    fork.suspend()  # Or it would end with its client.
    eventually(lambda: fork.status() == psutil.STATUS_STOPPED)
    client.kill()
    client.wait()
    assert fork in forking.processes()

    forking.power_cut()
    eventually(lambda: not fork.is_running())


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_signal_to_the_client_reaches_its_fork(forking, number, code):
    client, fork = follower(forking)
    client.send_signal(number)
    assert client.wait() == code
    eventually(lambda: not fork.is_running())


@pytest.mark.real_exec
def test_the_mark_gives_new_interpreters(project):
    project.task("TP-1", "hold")
    project.start("TP-1")
    assert "-m taskplane.daemon" in project.command_lines()[project.state()["enginePid"]]
    assert not forks(project)
