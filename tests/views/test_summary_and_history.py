"""The live view's lines, the summary and the history, for a batch that the core has played."""

import pytest
from support import fixtures
from support.simulation import Simulation, task

from taskplane.cli.terminal.panel import panel
from taskplane.core import events as e
from taskplane.core.models.usage import Usage
from taskplane.settings.workspace.layout import Workspace
from taskplane.views.estimate import estimate_remaining
from taskplane.views.history import batch_record
from taskplane.views.status import batch_status
from taskplane.views.summary import summary
from taskplane.worktrees.run_paths import RunPaths

project = fixtures.short_named_project


@pytest.fixture
def status_of(project):
    workspace = Workspace.find(project.root)
    return lambda run: batch_status(run.batch, RunPaths.of(workspace, run.batch), engine_pid=1)


@pytest.fixture
def troubled():
    run = Simulation(*(task(f"TP-00{n}") for n in range(1, 10)), lanes=4)
    run.end("TP-001")
    for id in ("TP-007", "TP-008", "TP-009"):
        run.feed(e.TaskFailed(task_id=id, reason="No"))
    return run


def view(run, status, width=79, height=22):
    return [
        line.plain
        for line in panel(status, estimate_remaining(run.batch, [], 0, is_running=True), width, height)
    ]


@pytest.mark.parametrize("height", [2, 3, 5, 8, 11, 14, 22])
def test_the_headline_and_the_first_need_are_the_last_to_go(troubled, status_of, height):
    lines = view(troubled, status_of(troubled), height=height)
    text = "\n".join(lines)
    assert len(lines) <= height and "Batch b" in text and "NEEDS YOU TP-007" in text
    if height >= 5:
        assert "`taskplane orch-skip TP-007`" in text
        assert "NEEDS YOU TP-009" in text or "more; `taskplane orch-status`" in text


@pytest.mark.parametrize("width", [1, 3])
def test_a_terminal_of_any_width_has_a_view(troubled, status_of, width):
    assert "NEEDS YOU TP-007 failed: No" in view(troubled, status_of(troubled), width)


def test_the_tally_and_the_next_steps_fit_80_columns_with_failures_first(troubled, status_of):
    status = status_of(troubled)
    (tally,) = (line for line in view(troubled, status) if "landed" in line)
    assert tally.endswith("  0 of 9 landed, 3 failed, 4 running, 1 merging, 1 pending") and len(tally) < 80
    words = summary(status, every_task=True)
    assert max(map(len, words.splitlines())) < 80 and "`taskplane orch-skip TP-007`" in words


def test_what_is_unknown_of_a_cost_is_neither_zero_nor_a_share_of_the_budget(status_of):
    run = Simulation(task("A"), budget={"batchUsd": 50})
    call = {"task_id": "A", "attempt": 1}
    run.feed(e.CallStarted(**call, role="worker", agent="x", model="", steerable=False))
    usage = Usage(input_tokens=1000)
    run.feed(e.CallProgressed(**call, usage=usage, priced=False, tool_calls=0, context_percent=None))
    run.end("A")
    assert "Cost: unknown (budget $50.00); 1,000 tokens in.\n" in summary(status_of(run), every_task=True)
    assert "Spent: unknown (budget $50.00)" in view(run, status_of(run))


def test_a_batch_is_pausing_until_it_rests():
    run = Simulation(task("A"), task("B", after=["A"]))
    run.feed(e.BatchPaused())
    assert batch_record(None, run.batch, has_engine=True).state == "pausing"
    run.settle("A")
    assert batch_record(None, run.batch, has_engine=False).state == "paused"
