"""A batch outlives the loss of a node, the engine or the head, and a wrong token."""

import shutil
from contextlib import closing

import pytest
from support.cluster import Cluster
from support.project import eventually

from taskplane.hosts.ray.connection import ClusterConnection
from taskplane.hosts.ray.placements import project_folder_name

COMMITS_AND_HOLDS = "touch early-$TASKPLANE_TASK_ID; git add early-*; git commit -qm Early; hold"
FULL_WHILE = """import os, shutil
real = shutil.disk_usage
shutil.disk_usage = lambda path: real(path)._replace(free=0) if os.path.exists({flag!r}) else real(path)
"""
BOTH = ("TP-1", "TP-2")

pytestmark = pytest.mark.timeout(360)  # Some start a cluster twice.


def start(project, *ids, then="work; tick"):
    """Each task is held in its agent, with a commit that was copied back. No loss may cost a retry."""
    project.configure(failure={"maxRetries": 0})
    for id in ids:
        project.task(id, f"{COMMITS_AND_HOLDS}; {then}")
    project.start(*ids)
    for id in ids:
        pin = f"refs/taskplane/{project.state()['batchId']}/{id}/1"
        eventually(lambda id=id, pin=pin: project.file_on(pin, f"early-{id}") is not None)


def node_of(project, id):
    return project.cluster.nodes[project.nodes_of(id)[0]]


def endings(project):
    return sorted(each["outcome"] for each in project.events("attempt_ended"))


def head_warnings(project):
    return [each for each in project.json("orch-status")["warnings"] if "cluster" in each]


def assert_landed_at_the_first_attempt(project, *ids):
    assert all(project.landed(f"out/{id}") for id in ids)
    assert sorted(project.calls()) == [*ids] and endings(project) == ["finished"] * len(ids)
    project.assert_tidy()


@pytest.mark.parametrize("orphan", ["tick", "true"], ids=["finishes", "would go on"])
def test_a_killed_nodes_task_goes_on_elsewhere_and_its_late_work_is_never_merged(
    project, own_cluster, orphan
):
    start(project, "TP-1", then=f"echo late > late; {orphan}; hold last")
    project.script("TP-1", "test -f early-TP-1; hold again; work; tick")
    (node := node_of(project, "TP-1")).kill()
    project.await_holding("again")

    project.release("TP-1", "last")
    project.await_holding("last")
    node.start()
    (late,) = eventually(lambda: project.events("late_work_saved"))
    project.release("again")
    project.run("orch-wait")

    assert sorted(project.nodes_of("TP-1")) == ["alpha", "beta"]
    assert endings(project) == ["finished", "lost_node"]
    assert project.landed("out/TP-1") and project.landed("late") is None
    (branch,) = late["branches"].values()
    assert branch.startswith("saved/op-lane-") and project.file_on(branch, "late") == "late\n"
    project.assert_tidy()


def test_a_batch_ends_without_a_node_that_never_returns(project, own_cluster):
    start(project, "TP-1")
    project.script("TP-1", "test -f early-TP-1; work; tick")
    node_of(project, "TP-1").power_cut()

    project.run("orch-wait")

    assert project.landed("out/TP-1") and endings(project) == ["finished", "lost_node"]
    project.assert_tidy()


@pytest.mark.real_exec
def test_a_killed_engine_adopts_its_lanes_whether_they_go_on_or_have_finished(project):
    start(project, *BOTH, then='work; tick; touch "$CONTROL/over"')
    project.kill_engine()
    project.release("TP-1")
    eventually((project.control / "over").exists)

    project.run("orch-resume", "--detach")
    project.await_status("TP-1", "succeeded")
    project.release("TP-2")
    project.run("orch-wait")

    assert_landed_at_the_first_attempt(project, *BOTH)


def test_a_wrong_token_starts_nothing(project, cluster):
    project.task("TP-1")
    project.env |= cluster.env_with_new_token()

    assert "token" in project.finish(code=2)

    assert not project.calls() and project.branches() == ["main"]
    assert not (project.root / ".pi/batch-state.json").exists()
    project.assert_tidy()


@pytest.mark.real_exec
def test_a_wrong_token_at_a_resume_loses_nothing(project, cluster):
    start(project, "TP-1")
    project.kill_engine()
    project.env |= cluster.env_with_new_token()

    assert "token" in project.run("orch-resume", code=2)

    assert project.json("orch-status")["enginePid"] is None
    project.env |= cluster.env
    project.release("TP-1")
    project.run("orch-resume")
    assert_landed_at_the_first_attempt(project, "TP-1")


def test_a_killed_head_is_waited_for_and_costs_no_attempt(project, own_cluster):
    start(project, *BOTH)
    own_cluster.head.kill()
    eventually(lambda: head_warnings(project), 180)
    assert project.statuses() == dict.fromkeys(BOTH, "running")
    project.release("TP-1")

    own_cluster.restart()
    project.await_status("TP-1", "succeeded")
    assert not head_warnings(project)
    project.release("TP-2")
    project.run("orch-wait")

    assert_landed_at_the_first_attempt(project, *BOTH)


def test_an_abort_while_the_head_is_gone_keeps_what_has_come_home_and_a_clean_brings_the_rest(
    project, own_cluster
):
    start(project, "TP-1", then="echo late > late; hold last")
    own_cluster.head.kill()
    eventually(lambda: head_warnings(project), 180)

    output = project.run("orch-abort", "--hard")

    assert project.saved("TP-1", "early-TP-1") is not None
    assert project.about("TP-1")["partialProgressBranch"] in output
    assert project.state()["phase"] == "stopped" and "taskplane clean" in output
    project.release("TP-1")
    project.await_holding("last")

    own_cluster.restart()
    assert "TP-1's attempt 1 kept running after the node" in project.run("clean")

    (late,) = (branch for branch in project.branches() if branch.startswith("saved/op-lane-"))
    assert project.file_on(late, "late") == "late\n"
    project.assert_tidy()


def test_what_an_orphan_spends_is_told_and_it_starts_no_further_call(project, own_cluster):
    project.configure(runner={"worker": {"agent": "stream"}})
    project.task("TP-1", "hold; COST=0.75; work")
    project.start("TP-1")
    project.script("TP-1", "hold again; work; tick")
    (node := node_of(project, "TP-1")).kill()
    project.await_holding("again")
    project.release("TP-1")
    (log,) = node.node_dir.glob("*/.pi/runtime/*/logs/TP-1.log")
    eventually(lambda: "No call starts until it is back" in log.read_text())

    node.start()
    (late,) = eventually(lambda: project.events("late_work_saved"))
    project.release("again")

    assert late["costUsd"] == 0.75 and "that cost $0.75" in project.run("orch-wait")
    assert project.calls() == ["TP-1", "TP-1"]


def test_a_checkpoint_does_not_follow_a_bisection_and_outlasts_the_lanes_files(project):
    start(project, "TP-1", then="git checkout -q HEAD~; echo bisecting; hold last")
    project.release("TP-1")
    eventually(lambda: "bisecting" in project.run("logs", "TP-1"))
    project.script("TP-1", "test -f early-TP-1; work; tick")

    shutil.rmtree(node_of(project, "TP-1").node_dir / project_folder_name(project.root))

    project.run("orch-wait")
    assert project.landed("early-TP-1") is not None


@pytest.mark.real_exec
def test_a_long_transcript_comes_home_whole_and_under_another_host_name(project):
    # A call's output is cut at 8 MiB, so it takes three.
    project.task("TP-1", f"hold; yes {'x' * 999} | head -n 6000; [ $CALL != 3 ] || {{ work; tick; }}")
    project.start("TP-1")
    project.kill_engine()
    project.release("TP-1")
    (log,) = node_of(project, "TP-1").node_dir.glob(f"{project_folder_name(project.root)}/**/TP-1.log")
    eventually(lambda: "sent to the merge queue" in log.read_text())
    written = log.read_bytes()
    project.write("../site/sitecustomize.py", "import socket\nsocket.gethostname = lambda: 'elsewhere'\n")
    project.env["PYTHONPATH"] = str(project.scratch / "site")

    project.run("orch-resume")

    assert len(written) > 2**24 and next(project.root.glob(".pi/**/TP-1.log")).read_bytes() == written
    assert endings(project) == ["finished"]
    project.assert_tidy()


def test_a_node_whose_disk_fills_up_is_left_and_its_work_fetched_once_there_is_room(
    project, own_cluster, tmp_path
):
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text(FULL_WHILE.format(flag=str(flag := tmp_path / "full")))
    own_cluster.add_node("small", cpus=8, resources={"first": 1}, env={"PYTHONPATH": str(site)})
    project.configure(cluster={"resources": {"first": 1}})
    project.task("TP-1", f"{COMMITS_AND_HOLDS} one; work; hold")
    project.release("one")
    project.start("TP-1")
    eventually(
        lambda: project.file_on(f"refs/taskplane/{project.state()['batchId']}/TP-1/1", "early-TP-1") == ""
    )
    project.script("TP-1", "test -f early-TP-1; hold again; work; tick")

    flag.touch()
    assert "is full" in eventually(lambda: project.events("node_awaited"))[0]["why"]
    project.configure(failure={"maxRetries": 0})
    project.await_holding("again")
    flag.unlink()
    project.release("again")
    project.run("orch-wait")

    (late,) = project.events("late_work_saved")
    assert project.file_on(*late["branches"].values(), "out/TP-1")
    assert endings(project) == ["finished", "lost_node"]


@pytest.mark.real_exec
def test_finished_work_waits_on_its_node_while_the_disk_here_is_full(project, tmp_path):
    project.write("../site/sitecustomize.py", FULL_WHILE.format(flag=str(flag := tmp_path / "full")))
    project.env["PYTHONPATH"] = str(project.scratch / "site")
    refuses = f'case "$*" in *unbundle*) [ ! -e {flag} ] || exit 128;; esac'
    project.program("git", f'{refuses}\nexec {shutil.which("git")} "$@"')
    start(project, "TP-1")

    flag.touch()
    project.release("TP-1")
    (log,) = node_of(project, "TP-1").node_dir.glob(f"{project_folder_name(project.root)}/**/TP-1.log")
    eventually(lambda: "sent to the merge queue" in log.read_text() and project.events("trouble_seen"))
    flag.unlink()
    project.run("orch-wait")

    assert_landed_at_the_first_attempt(project, "TP-1")


def test_a_client_tries_again_when_the_server_that_the_head_starts_for_it_dies(tmp_path, monkeypatch):
    (tmp_path / "dies").touch()
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "if '--mode=specific-server' in sys.orig_argv and os.path.exists(os.environ['DIES']):\n"
        "    os.remove(os.environ['DIES'])\n"
        "    os._exit(1)\n"
    )
    with Cluster() as cluster:
        cluster.head.env |= {"PYTHONPATH": str(tmp_path), "DIES": str(tmp_path / "dies")}
        cluster.start()
        for name, value in cluster.env.items():
            monkeypatch.setenv(name, value)
        with closing(ClusterConnection(cluster.client_address)) as connection:
            assert connection.is_open and not (tmp_path / "dies").exists()
