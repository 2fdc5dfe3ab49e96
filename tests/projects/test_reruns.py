"""The same command again: after a kill, while it runs, and in a terminal."""

from itertools import takewhile

import pytest
from support import fixtures
from support.autopilot_project import SLUG, UNCHECKED, answering, draft
from support.terminal import Pane

from taskplane.checks.clean_room import CleanRoom
from taskplane.core.events import IdsReserved
from taskplane.core.reducer.apply import replay
from taskplane.journal.store import Journal
from taskplane.projects.workflow import next_project_event
from taskplane.settings.workspace.layout import Workspace
from taskplane.worktrees.run_paths import RunPaths

project = fixtures.autopilot


@pytest.mark.real_exec
def test_a_kill_while_it_tidies_up_is_resumed(project):
    teardown = 'touch "$CONTROL/holding-end"; until [ -e "$CONTROL/release-end" ]; do sleep 0.05; done'
    project.configure(worktrees={"setup": ["true"], "teardown": [teardown]})
    project.autopilot("--detach", *UNCHECKED)
    project.await_holding("end")
    project.power_cut()
    project.release("end")

    project.autopilot()

    assert project.calls() == ["AP-001"]
    project.assert_tidy()


def test_plannings_at_one_time_get_ids_of_their_own_and_a_review_is_paid_once(project):
    project.says("planner", "draft", f"hold planners; {answering(draft())}")
    project.says("critic", "judge-plan", "hold critic; verdict APPROVE")
    for idea in ("One", "Two", "Three"):
        project.run("plan", idea, "--direct", "--detach")
    for _ in range(2):
        project.run("plan", "--review", "README.md", "--detach")
    project.await_holding("critic")
    assert "The planning run for one is not finished" in project.run("orch-status")

    project.release("planners", "critic")
    for idea in ("One", "Two", "Three"):
        project.run("plan", idea)

    assert [task["id"] for task in project.json("tasks")["tasks"]] == ["TP-001", "TP-002", "TP-003"]
    assert project.asked("judge-plan") == ["critic"]


def test_a_step_that_is_repeated_reserves_the_same_ids(project):
    project.plan("--direct")
    workspace = Workspace.find(project.root)
    with Journal.open(project.root / ".pi/runtime/journal.db") as journal:
        events = [event for _, event in journal.events(journal.current_id())]
    batch = replay(takewhile(lambda event: not isinstance(event, IdsReserved), events))
    paths = RunPaths.of(workspace, batch)

    repeated = next_project_event(batch, paths, CleanRoom(paths, "merge"))

    assert repeated.task_ids == ("TP-001",)
    assert len(list(project.root.glob("**/TP-00*"))) == 1


def test_a_terminal_is_asked_before_earlier_work_is_taken_up_unless_a_flag_says_not_to(project):
    project.write(f".pi/projects/{SLUG}/spec.md", "Greet in Welsh.")
    command = ("autopilot", SLUG, "--pause-after", "spec")

    Pane(project, *command, "--no-prompt").shows("exit 3", without=["starts it over"])
    assert not project.asked()

    pane = Pane(project, *command, height=60)
    pane.shows(f"Continue {SLUG}")
    pane.keys("n", "Enter")
    pane.shows("exit 3")
    assert project.asked("intake") == ["analyst"]
    assert [file.read_text() for file in project.own("").glob("before-*/spec.md")] == ["Greet in Welsh."]
