"""A batch whose workers are on two real nodes."""

import random
from contextlib import closing

import pytest
from support.cluster import ClusterProject
from support.project import eventually, steps
from support.workspace import Workspace, segments

from taskplane.hosts.ray.placements import project_folder_name

COMMIT = "git add -A; git commit -qm"
STREAM = {"worker": {"agent": "stream"}}
IDS = ("TP-001", "TP-002", "TP-003")


def pin(project, id, attempt=1):
    return f"refs/taskplane/{project.state()['batchId']}/{id}/{attempt}"


def mirror_on(project, node):
    return project.cluster.nodes[node].node_dir / project_folder_name(project.root) / "repository"


def assert_nodes_are_tidy(project):
    for name, node in project.cluster.nodes.items():
        mirror = mirror_on(project, name)
        assert not node.tmux("list-sessions")
        assert not (mirror / ".worktrees").exists() and not list(mirror.parent.glob(".pi/runtime/*"))
        assert project.git("-C", mirror, "for-each-ref", "--format=%(refname)") == "refs/taskplane/base"


def test_a_worker_on_a_node_is_confined(project):
    for node in project.cluster.nodes.values():
        (node.home / ".ssh").mkdir(exist_ok=True)
        (node.home / ".ssh/id_ed25519").write_text("dummy")
    tries = "cat ~/.ssh/id_ed25519 > seen; touch ~/stray && echo written >> seen; echo tried >> seen"
    project.task("TP-001", f"(set +e; {tries}); tick")

    project.finish()

    assert project.nodes_of("TP-001")[0] in project.cluster.nodes
    assert project.landed("seen") == "tried\n"


def test_a_node_starts_on_work_that_is_still_being_checked(project):
    check = 'test -e a.txt || exit 0; until [ -e "$CONTROL/go" ]; do sleep 0.05; done'
    project.configure(merge={"verify": [check]})
    project.task("TP-001", "echo good > a.txt; tick")
    project.task("TP-002", "cp a.txt b.txt; tick", after=["TP-001"])
    project.start()
    project.await_status("TP-002", "merging")

    assert project.about("TP-002")["buildsOn"] == ["TP-001"]
    (project.control / "go").touch()
    project.run("orch-wait")

    assert project.nodes_of("TP-002")[0] in project.cluster.nodes
    assert project.landed("b.txt") == "good\n" and project.state()["verified"]


@pytest.mark.real_exec
def test_a_batch_lands_from_both_nodes(project):
    project.task("TP-001", "hold; work; tick")
    project.task("TP-002", "hold; work; tick")
    project.task("TP-003", "cat out/TP-001 out/TP-002 > both; tick", after=["TP-001", "TP-002"])
    project.start("TP-001", "TP-002")
    before = project.checkout()

    assert not project.tmux("list-sessions")
    project.release("TP-001", "TP-002")
    project.run("orch-wait")

    assert sorted(project.nodes_of("TP-001") + project.nodes_of("TP-002")) == ["alpha", "beta"]
    assert project.landed("both") == "TP-001\nTP-002\n"
    assert set(project.git("log", "--format=%an <%ae>", project.state()["orchBranch"]).split("\n")) == {
        "Test <test@example.com>"
    }
    assert project.checkout() == before
    assert project.state()["errors"] == []
    assert "/lane-" not in project.git("for-each-ref", "refs/taskplane")
    project.assert_tidy()
    assert_nodes_are_tidy(project)


def test_each_commit_comes_home_while_the_agent_works_on(project):
    does = f"echo 1 > one; tick_one; {COMMIT} One; hold one; echo 2 > two; {COMMIT} Two; hold two; tick"
    project.task("TP-001", does, steps=steps("One", "Two"))
    project.start("one")

    eventually(lambda: project.file_on(pin(project, "TP-001"), "one"))
    eventually(lambda: project.about("TP-001")["boxesTicked"] == 1)
    assert project.file_on(pin(project, "TP-001"), "two") is None
    project.release("one")
    eventually(lambda: project.file_on(pin(project, "TP-001"), "two"))
    project.release("two")
    project.run("orch-wait")


def test_a_mirror_gets_only_what_it_lacks_even_in_the_next_batch(project):
    (project.root / "large").write_bytes(random.Random(0).randbytes(2**20))
    project.configure(cluster={"resources": {f"node:{project.cluster.nodes['alpha'].host}": 0.1}})
    project.task("TP-001")
    project.task("TP-002", "test -s large; test -f out/TP-001; work; tick", after=["TP-001"])
    project.finish()
    project.run("orch-integrate")
    project.task("TP-003", "test -s large; work; tick")
    project.finish()

    sizes = [pack.stat().st_size for pack in mirror_on(project, "alpha").glob(".git/objects/pack/*.pack")]
    assert len(sizes) == 3 and sum(size > 2**20 for size in sizes) == 1
    assert all(pack.stat().st_size < 2**20 for pack in project.root.glob(".git/objects/pack/*.pack"))


@pytest.mark.real_exec
def test_agents_have_their_nodes_environment_and_only_the_named_variables(project):
    project.env["KEPT_HERE"] = "mine"
    project.pass_secrets(DEPLOY_TOKEN="sent-and-secret")
    setup = ["echo setting up with $DEPLOY_TOKEN; sleep 0.5"]
    project.configure(cluster={"sendVariables": ["DEPLOY_TOKEN", "UNSET"]}, worktrees={"setup": setup})
    project.task("TP-001", 'env > "$CONTROL/environment"; echo "it is $DEPLOY_TOKEN"; work; tick')
    output = project.finish()

    seen = dict(line.split("=", 1) for line in (project.control / "environment").read_text().splitlines())
    assert seen["DEPLOY_TOKEN"] == "sent-and-secret" and "KEPT_HERE" not in seen
    assert seen["HOME"] == str(project.cluster.nodes[seen["NODE"]].home)
    assert not [name for name in seen if name.startswith(("RAY_", "OMP_", "LD_PRELOAD"))]
    assert "names UNSET, which this shell does not set" in output
    log = project.run("logs", "TP-001")
    assert "setting up with ***" in log and "it is [redacted]" in log
    files = (each for each in (project.root / ".pi").rglob("*") if each.is_file())
    assert not [file for file in files if b"sent-and-secret" in file.read_bytes()]


def test_reviews_run_on_the_node_and_the_merger_here(project):
    project.task("TP-001", "hold; echo one > same; tick", header="## Review Level: 2")
    project.script("TP-001", "verdict APPROVE", role="reviewer")
    project.task("TP-002", "hold; echo two > same; tick")
    project.script("TP-002", "echo both > same", role="merger")
    project.start("TP-001", "TP-002")
    project.release("TP-001")
    project.await_status("TP-001", "succeeded")
    project.release("TP-002")
    project.run("orch-wait")

    assert set(project.nodes_of("TP-001", "reviewer")) == set(project.nodes_of("TP-001"))
    assert project.nodes_of("TP-002", "merger") == ["local"]
    assert project.landed("same") == "both\n"


def test_a_retry_takes_the_saved_work_and_the_operators_edit_along(project):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-001", "echo half > half; exit 1")
    project.finish(code=1)
    assert project.saved("TP-001", "half") == "half\n"

    project.task("TP-001", "test -f half; work; tick", header="Mind the gap.")
    project.run("orch-retry", "TP-001")
    project.run("orch-wait")
    assert "Mind the gap." in project.prompt("TP-001", 2)
    assert project.landed("half") == "half\n"


def test_a_message_reaches_a_worker_in_its_call(project):
    project.configure(runner=STREAM)
    project.task(
        "TP-001", 'touch "$CONTROL/holding-TP-001"; listen; acknowledge; echo "$HEARD" > heard; tick'
    )
    project.start("TP-001")
    project.run("orch-steer", "TP-001", "Use tabs")
    project.run("orch-wait")
    assert "Use tabs" in project.landed("heard")


def test_what_one_node_spends_stops_the_other(project):
    project.configure(runner=STREAM, budget={"batchUsd": 1})
    project.task("TP-001", "work; hold")
    project.task("TP-002", "hold; request 400000; hold again")
    project.start("TP-001", "TP-002")
    project.release("TP-002")

    assert "the batch's budget is spent" in project.run("orch-wait", code=3)
    assert project.about("TP-002")["costUsd"] == 2.4  # A prompt that long costs $6 for a million tokens.
    assert project.saved("TP-001", "out/TP-001")
    eventually(lambda: not project.processes())
    project.run("orch-abort")
    assert_nodes_are_tidy(project)


def test_an_abort_ends_the_agents_and_brings_their_work_home(project):
    for id in IDS:
        project.task(id, "work; hold")
    project.commit()
    project.run("orch", "all", "--detach")
    eventually(lambda: len(list(project.control.glob("holding-*"))) == 2 and project.events("node_awaited"))
    project.run("orch-abort", "--hard")

    assert len(started := project.calls()) == 2
    assert all(project.saved(id, f"out/{id}") for id in started)
    project.assert_tidy()
    assert_nodes_are_tidy(project)


def test_a_pause_does_not_wait_for_room(project):
    project.configure(cluster={"cpus": 2})
    project.task("TP-001")
    project.commit()
    assert "no node has 2 CPU, 1 GiB" in project.run("orch", "all", "--detach")
    eventually(lambda: project.events("node_awaited"))
    project.run("orch-pause")
    project.run("orch-wait", code=3)

    project.configure(failure={"maxRetries": 0})
    project.run("orch-resume")
    assert project.calls() == ["TP-001"]


def test_the_shell_agent_works_in_its_lane_although_it_names_the_operators_checkout(tmp_path, cluster):
    with closing(ClusterProject(tmp_path.resolve(), cluster)) as project:
        script = f"```sh\necho $NODE > {project.root}/made\n```\n"
        project.task("TP-001", header="**Agent:** shell", steps=steps("Make it") + script)
        project.finish()
        assert project.landed("made") in ("alpha\n", "beta\n")
        assert not (project.root / "made").exists()


def test_a_task_spans_the_repositories_of_a_workspace(tmp_path, cluster):
    class Both(ClusterProject, Workspace):
        pass

    with closing(Both(tmp_path.resolve(), cluster)) as project:
        project.task("TP-001", "work; tick_one", steps=segments("api", "web"))
        project.finish()
        assert project.merges() == {"plans": ["TP-001"], "api": ["TP-001"], "web": ["TP-001"]}
        assert project.landed("api/out/TP-001") and project.landed("web/out/TP-001")
        assert "local" not in project.nodes_of("TP-001")


def test_a_shallow_clone_and_its_private_ignores_travel(project):
    project.commit("One")
    project.commit("Two")
    project.write(".git/shallow", project.git("rev-parse", "HEAD") + "\n")
    project.git("prune", "--expire=now")
    project.write(".git/info/exclude", "junk\n")
    project.task("TP-001", "git log > /dev/null; touch junk; work; tick")
    project.finish()
    assert project.landed("out/TP-001") and project.landed("junk") is None


def test_a_machine_that_is_no_node_connects_as_a_client(project):
    project.configure(cluster={"address": ""})
    project.task("TP-001")
    project.finish("--cluster", project.cluster.client_address)
    assert project.nodes_of("TP-001") in (["alpha"], ["beta"])
    project.assert_tidy()


def test_the_flag_keeps_a_batch_on_this_machine(project):
    project.task("TP-001")
    project.finish("--cluster", "local")
    assert project.nodes_of("TP-001") == ["local"]
