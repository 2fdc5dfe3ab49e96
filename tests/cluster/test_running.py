"""A batch whose workers are on two real nodes."""

from support.project import eventually, steps

COMMIT = "git add -A; git commit -qm"


def pin(project, id, attempt=1):
    return f"refs/taskplane/{project.state()['batchId']}/{id}/{attempt}"


def assert_nodes_are_tidy(project):
    for node in project.cluster.nodes.values():
        assert not node.tmux("list-sessions")
        assert not list(node.node_dir.glob("*/*/.worktrees/*"))
        assert not list(node.node_dir.glob("*/.pi/runtime/*"))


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
