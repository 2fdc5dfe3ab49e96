"""Adding, rejecting and syncing across repositories."""

from support import fixtures
from support.workspace import segments

workspace = fixtures.workspace


def test_a_task_is_added_synced_rejected_and_redone_in_all_of_its_repositories(workspace):
    workspace.define(web={"verify": ["test ! -e out/TP-2 || test -e out/TP-1"]})
    workspace.task("TP-1", 'work; echo "$CALL" > call; tick', steps=segments("api web"))
    workspace.finish()
    workspace.task("TP-2", repo="web", after=["TP-1"])
    workspace.run("orch-add", "all")
    workspace.run("orch-wait")
    workspace.write("api/call", "base\n")
    workspace.git("-C", "api", "add", "call")
    workspace.git("-C", "api", "commit", "-qm", "Move the base")
    workspace.script("sync", "echo both > call", role="merger")
    workspace.script("reject-TP-1", "echo base > call; git add call", role="merger")

    workspace.run("orch-sync")
    assert workspace.landed("api/call") == "both\n"
    workspace.run("orch-reject", "TP-1", "No")

    assert workspace.statuses() == {"TP-1": "failed", "TP-2": "blocked"}
    work = ("api/out/TP-1", "web/out/TP-1", "web/out/TP-2", "plans/tasks/TP-1-job/.DONE")
    assert not any(workspace.landed(path) is not None for path in work)
    assert workspace.saved("TP-1", "api/out/TP-1") and workspace.saved("TP-2", "web/out/TP-2")
    assert "Nothing" in workspace.run("orch-repair")

    workspace.run("orch-retry", "TP-1", "--fresh")
    workspace.run("orch-wait")
    workspace.run("orch-integrate")
    assert all((workspace.root / path).exists() for path in work)
