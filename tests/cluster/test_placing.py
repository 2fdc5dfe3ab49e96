"""Which node gets a lane, and what `doctor` says of the nodes."""

import pytest
from support.project import AGENT, eventually

IDS = [f"TP-00{number}" for number in range(1, 6)]


def waits(project):
    return [event["why"] for event in project.events("node_awaited")]


def checks(project, name, *options):
    return [each for each in project.json("doctor", *options)["checks"] if each["name"] == name]


def install_on(machine, program):
    (machine.bin / program).write_text(f"#!/bin/sh\nexec {' '.join(AGENT)}\n")
    (machine.bin / program).chmod(0o755)


def with_agent_of_the_nodes(project):
    project.configure(runner={"worker": {"agent": "theirs"}})
    project.run("config", "agents.theirs.command", '["their-agent"]')


@pytest.mark.parametrize("lane", [{"cpus": 1}, {"cpus": 0.1, "memoryGb": 40}])
def test_lanes_beyond_the_clusters_room_take_turns(project, lane):
    project.configure(lanes={"maxLanes": 4}, cluster=lane)
    alone = 'mkdir "$CONTROL/busy-$NODE"; hold all; work; tick; rmdir "$CONTROL/busy-$NODE"'
    for id in IDS:
        project.task(id, alone)
    project.start("all")
    eventually(lambda: len(waits(project)) >= 2)
    assert waits(project)[0].startswith("room on a node")
    project.release("all")
    project.run("orch-wait")

    assert sorted(project.calls()) == IDS
    project.assert_tidy()


def test_a_lane_stays_where_its_worktree_is_set_up(project):
    project.configure(lanes={"maxLanes": 1}, worktrees={"setup": ['echo "$NODE" >> "$CONTROL/setups"']})
    for id in IDS[:3]:
        project.task(id)
    project.finish()
    (node,) = (project.control / "setups").read_text().split()
    assert [project.nodes_of(id) for id in IDS[:3]] == [[node]] * 3


def test_a_node_that_joins_takes_the_task_that_needs_its_resource(project, own_cluster):
    project.configure(cluster={"resources": {"database": 1}})
    project.task("TP-001")
    project.start()
    assert eventually(lambda: waits(project)) == ["a node that can take it (1 CPU, 1 GiB, 1 database)"]
    own_cluster.add_node("gamma", resources={"database": 1})
    project.run("orch-wait")
    assert project.nodes_of("TP-001") == ["gamma"]


def test_a_node_without_the_agent_or_with_another_version_gets_no_task(project, own_cluster, tmp_path):
    (about := tmp_path / "site/taskplane-99.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: taskplane\nVersion: 99\n")
    install_on(own_cluster.add_node("newer", cpus=8, env={"PYTHONPATH": str(about.parent)}), "their-agent")
    install_on(own_cluster.nodes["beta"], "their-agent")
    with_agent_of_the_nodes(project)
    for id in IDS[:3]:
        project.task(id)
    project.finish()
    assert [project.nodes_of(id) for id in IDS[:3]] == [["beta"]] * 3

    found = {each["finding"].partition(":")[0]: each for each in checks(project, "node")}
    assert {name: each["status"] for name, each in found.items()} == {
        "alpha": "failed",
        "beta": "ok",
        "head": "ok",
        "newer": "failed",
    }
    assert "their-agent is not installed" in found["alpha"]["finding"]
    assert "it has Taskplane 99" in found["newer"]["finding"]


def test_a_task_that_no_node_has_the_agent_for_says_so(project):
    with_agent_of_the_nodes(project)
    project.task("TP-001")
    project.start()
    why = eventually(lambda: waits(project))[-1]
    assert "not alpha: agent theirs: their-agent is not installed" in why and "not beta" in why
    project.run("orch-abort")
    project.assert_tidy()


def test_doctor_checks_every_node(project):
    project.task("TP-001")
    project.commit()
    (whole,) = checks(project, "cluster")
    assert "3 nodes, with room for 2 lanes of 1 CPU, 1 GiB" in whole["finding"]
    alpha, beta, _head = checks(project, "node")
    for check, node in zip((alpha, beta), project.cluster.nodes.values(), strict=True):
        assert check["status"] == "ok"
        for word in (node.name, "taskplane 0.", "git version", "tmux 3", "scripted", str(node.node_dir)):
            assert word in check["finding"]
    logins = [each["finding"] for each in checks(project, "login", "--overnight")]
    assert [each.partition(":")[0] for each in logins[:2]] == ["alpha", "beta"]


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("127.0.0.1:1", "cannot reach the cluster at 127.0.0.1:1 (Connection refused)"),
        ("127.0.0.1", "127.0.0.1 is no address of a cluster"),
        ("http://127.0.0.1:8265", "give it as HOST:PORT"),
    ],
)
def test_an_address_at_which_no_head_is_starts_nothing(project, address, words):
    project.task("TP-001")
    assert words in project.finish("--cluster", address, code=2)
    assert project.branches() == ["main"]
    project.assert_tidy()


def test_a_wish_that_ray_refuses_starts_nothing(project):
    project.configure(cluster={"resources": {"GPU": 1.5}})
    project.task("TP-001")
    assert "Ray refuses what a lane asks for" in project.finish(code=2)
    assert project.branches() == ["main"]
