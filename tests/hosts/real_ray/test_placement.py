"""Which node gets a lane, and what `doctor` says of the nodes."""

import pytest
from support.project import AGENT, eventually, steps

from taskplane.hosts.ray.placements import project_folder_name

IDS = [f"TP-00{number}" for number in range(1, 6)]


def waits(project):
    return [event["why"] for event in project.events("node_awaited")]


def checks(project, name, *options):
    report = project.json("doctor", "--cluster", project.cluster.address, *options)
    return [each for each in report["checks"] if each["name"] == name]


def only_on(project, node):
    return {"resources": {f"node:{project.cluster.nodes[node].host}": 0.1}}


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
        ("127.0.0.1", "127.0.0.1 is not a cluster address"),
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


def test_on_the_only_node_a_failed_setup_or_login_counts_and_names_the_node(project):
    setup = ['[ "$NODE" != beta ] || [ "$TASKPLANE_TASK_ID" = TP-002 ]']
    project.configure(
        worktrees={"beforeTask": setup}, failure={"maxRetries": 0}, cluster=only_on(project, "beta")
    )
    project.task("TP-001")
    project.task(
        "TP-002", '[ $NODE != beta ] || fail 401 "Invalid API key"; work; tick', header="**Agent:** stream"
    )
    project.finish(code=3)
    assert project.statuses() == {"TP-001": "failed", "TP-002": "held"}
    assert all(project.about(id)["exitReason"].startswith("on the node beta, ") for id in IDS[:2])
    project.run("orch-abort")


@pytest.mark.parametrize(
    ("before", "does"),
    [
        ('[ "$NODE" != $BAD ]', "work; tick"),
        ("true", '[ $NODE != $BAD ] || fail 401 "Invalid API key"; work; tick'),
    ],
    ids=["setup", "login"],
)
def test_one_bad_node_fails_no_task(project, before, does):
    project.configure(
        runner={"worker": {"agent": "stream"}},
        worktrees={"beforeTask": [before.replace("$BAD", "beta")]},
        failure={"maxRetries": 0},
    )
    for id in IDS[:3]:
        project.task(id, f"[ $NODE = beta ] || hold all; {does.replace('$BAD', 'beta')}")
    project.start("all")
    eventually(lambda: project.events("attempt_ended"))
    project.release("all")
    project.run("orch-wait")

    unfit = [each["taskId"] for each in project.events("attempt_ended") if each["outcome"] == "unfit_node"]
    assert unfit and len(unfit) == len(set(unfit))


def test_a_new_engine_books_the_room_of_running_lanes_before_any_other(project):
    project.configure(cluster={"cpus": 0.5, **only_on(project, "alpha")})
    project.task("TP-001", "hold; work; tick")
    project.task("TP-002", 'touch "$CONTROL/busy"; hold; work; tick; rm "$CONTROL/busy"')
    project.task("TP-003", 'test ! -e "$CONTROL/busy"; work; tick', after=["TP-001"])
    project.start("TP-001", "TP-002")
    project.configure(cluster={"cpus": 1, **only_on(project, "alpha")}, failure={"maxRetries": 0})
    eventually(lambda: project.events("settings_changed"))
    project.release("TP-001")
    eventually(lambda: waits(project))

    project.kill_engine()
    project.run("orch-resume", "--detach")
    project.run("orch-steer", "TP-002", "Go on")
    (job,) = project.cluster.nodes["alpha"].node_dir.glob(
        f"{project_folder_name(project.root)}/**/lane-2/job.json"
    )
    eventually(lambda: "Go on" in job.read_text())
    assert project.about("TP-003")["node"] is None
    project.run("orch-abort", "--hard")


def test_an_approval_goes_along_to_another_node_although_its_commit_was_rewritten(project):
    rewrites = "git reset -q --soft HEAD~; echo more >> one; git commit -qa --amend -m Better; exit 1"
    does = f"case $CALL in 1) echo good > one; tick_one;; 2) {rewrites};; *) work; tick;; esac"
    project.task("TP-001", does, header="## Review Level: 2", steps=steps("One", "Two"))
    project.script("TP-001", "verdict APPROVE", role="reviewer")
    project.finish()
    assert len(set(project.nodes_of("TP-001"))) == 2 and project.landed("one") == "good\nmore\n"
