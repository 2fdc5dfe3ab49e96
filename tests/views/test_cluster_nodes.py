"""What the status, the live view and the report say of lanes on nodes."""

import pytest
from support import fixtures
from support.staged import LOST_HEAD, NO_ROOM, StagedBatch, ssh_command

from taskplane.cli.terminal.panel import panel
from taskplane.core import events as e
from taskplane.operations.runs import RunReader
from taskplane.views.next_steps import why_no_work_starts
from taskplane.views.report.build import batch_report
from taskplane.views.report.public import public_report
from taskplane.views.status import batch_status

project = fixtures.short_named_project


@pytest.fixture
def run(project):
    run = StagedBatch(project)
    with run.engine:
        yield run


def view(mirror):
    mirror.refresh()
    return "\n".join(line.plain for line in panel(mirror.status(), mirror.outlook(), 79, 22))


def test_each_view_has_a_tasks_node_or_what_it_waits_for(project, run):
    status = project.json("orch-status")
    assert (status["cluster"], status["awaitsHead"]) == ("head:6379", False)
    tasks = [(each["node"], each["awaitsNode"], each["sessionName"]) for each in status["tasks"]]
    assert tasks == [("alpha", None, "on-alpha"), (None, NO_ROOM, None), (None, None, None)]
    placed, waiting = status["lanes"]
    assert (placed["node"], placed["sshCommand"]) == ("alpha", ssh_command("alpha"))
    assert (placed["worktreePath"], placed["tmuxSessionName"]) == ("/alpha/w", "on-alpha")
    assert (waiting["node"], waiting["sshCommand"]) == (None, None)

    words, live, report = (
        project.run("orch-status"),
        view(RunReader(run.workspace, "b")),
        project.run("report"),
    )
    assert "lane 1 on alpha\n" in words and f"lane 2\n      waits for {NO_ROOM}\n" in words
    assert "  on alpha\n" in live and f"  waits for {NO_ROOM}\n" in live
    assert "TP-1 (on alpha, " in report and f"- It waits for {NO_ROOM}\n" in report


def test_the_cached_status_follows_a_lane_to_its_next_task_and_node(run):
    mirror = RunReader(run.workspace, "b")
    for change in (lambda: run.end("TP-1"), lambda: run.place("TP-3", "beta"), lambda: run.end("TP-2")):
        mirror.status()
        change()
        mirror.refresh()
        assert mirror.status() == batch_status(run.batch, run.layout, mirror.engine_pid)
    assert [each.node for each in mirror.status().tasks] == ["alpha", None, "beta"]
    assert mirror.status().lanes[0].node == "beta"


def test_a_lost_head_is_what_the_batch_waits_for(project, run):
    mirror = RunReader(run.workspace, "b")
    run.feed(LOST_HEAD)
    assert why_no_work_starts(run.batch) == "The batch waits for the cluster's head."
    assert "NEEDS YOU The batch waits for the cluster's head at head:6379" in view(mirror)
    assert "Warning: head:6379 does not answer\nNext: bring the head back" in project.run("orch-status")

    run.feed(e.TroubleOver(symptom="lost_head"))
    assert why_no_work_starts(run.batch) is None and "NEEDS YOU" not in view(mirror)


def test_late_work_is_told_to_the_operator_and_no_node_to_the_public(project, run):
    run.feed(run.ending("TP-1", "lost_node").model_copy(update={"reason": "the node alpha has left"}))
    run.place("TP-3", "beta")
    run.feed(e.LateWorkSaved(task_id="TP-1", attempt=1, node="alpha", branches={".": "saved/x"}, cost_usd=0))
    for command in ("orch-status", "report"):
        assert "its later work is on saved/x, and is not merged" in project.run(command)

    shared = public_report(batch_report(run.workspace, "b", lambda: 1), run.layout).model_dump_json()
    assert "lost_node" in shared and not any(name in shared for name in ("alpha", "beta", "saved/x"))
