from dataclasses import replace
from typing import get_args

import pytest
from core.views import output_of
from support.simulation import Simulation, task

from taskplane.core import events as e
from taskplane.core.reducer.apply import replay
from taskplane_supervisor.playbooks import MAX_LOSSES, PLAYBOOKS
from taskplane_supervisor.remedies import REMEDY_TEXTS, Remedy
from taskplane_supervisor.symptoms import Symptom

pytestmark = pytest.mark.quick


def lone(autonomy="supervised", retries=1):
    return Simulation(task("A-1"), supervisor={"autonomy": autonomy}, failure={"maxRetries": retries})


def in_conflict(autonomy="supervised"):
    sim = Simulation(task("A-1"), task("A-2"), clashes=[("A-1", "A-2")], supervisor={"autonomy": autonomy})
    sim.settle("A-1")
    sim.settle("A-2")
    return sim


def test_every_symptom_has_a_playbook_and_every_remedy_is_explained():
    assert {*PLAYBOOKS} == {*get_args(Symptom)}
    assert {*REMEDY_TEXTS} == {*get_args(Remedy)}


@pytest.mark.parametrize(
    ("symptom", "interactive", "supervised", "autonomous"),
    [
        ("crashed", "?restart", "restart", "restart"),
        ("stalled", "?restart", "restart", "restart"),
        ("interrupted", "?restart", "restart", "restart"),
        ("no_progress", "?guide", "guide", "guide"),
        ("unknown", "?consult", "consult", "consult"),
        ("review_deadlock", "?guide", "?guide", "guide"),
        ("question", "?guide", "?guide", "guide"),
        ("no_verdict", "?restart", "?restart", "restart"),
        ("rejected", "?fail", "?fail", "?fail"),
        ("gave_up", "fail", "fail", "fail"),
    ],
)
def test_the_autonomy_decides_what_is_asked(symptom, interactive, supervised, autonomous):
    for level, expected in {
        "interactive": interactive,
        "supervised": supervised,
        "autonomous": autonomous,
    }.items():
        sim = lone(level)
        sim.settle("A-1", symptom)
        asked = [f"?{question.recommended}" for question in sim.batch.recovery.questions.values()]
        assert sim.remedies() + asked == [expected]


def test_after_the_retries_comes_one_guided_attempt_and_then_the_task_fails(tmp_path):
    sim = Simulation(task("A-1"), task("A-2", after=["A-1"]), task("A-3"), failure={"maxRetries": 2})
    roles = []
    while "A-1" in sim.running():
        roles.append(role := sim.batch.tasks["A-1"].last_attempt.role)
        if role == "supervisor":
            sim.advise("A-1")
        sim.settle("A-1", "finished" if role == "supervisor" else "crashed")
    assert roles == ["worker"] * 3 + ["supervisor", "worker"]
    sim.settle("A-3")
    assert sim.batch.statuses() == {"A-1": "failed", "A-2": "blocked", "A-3": "succeeded"}
    assert sim.batch.idle.phase == "failed" and sim.batch.tasks["A-1"].saved.work == {".": "A-1@5"}
    assert "The supervisor's diagnosis: the cause" in output_of(sim, tmp_path)


def test_without_advice_the_restarts_end_at_max_retries():
    sim = lone(retries=2)
    while sim.running():
        sim.settle("A-1", "crashed")
    assert sim.remedies() == ["restart", "restart", "guide", "fail"] and sim.batch.idle.phase == "failed"


def test_losses_cost_no_retry_and_still_end():
    sim = lone(retries=0)
    while sim.running():
        sim.settle("A-1", "interrupted")
    assert sim.remedies() == ["restart"] * MAX_LOSSES + ["fail"]


def test_a_supervisor_that_is_lost_is_asked_again_and_takes_no_workers_lane():
    sim = Simulation(task("A-1"), task("A-2"), lanes=1)
    sim.settle("A-1", "no_progress")
    sim.settle("A-1", "interrupted")
    assert (
        sim.batch.lanes == {1: "A-2", 2: "A-1"} and sim.batch.tasks["A-1"].last_attempt.role == "supervisor"
    )


@pytest.mark.parametrize(
    ("autonomy", "pick", "status"),
    [
        ("supervised", "restart", "running"),
        ("supervised", "start-over", "held"),
        ("autonomous", "start-over", "running"),
        ("autonomous", "skip", "held"),
        ("autonomous", "fail", "failed"),
    ],
)
def test_the_agents_pick_passes_the_autonomy_check(autonomy, pick, status):
    sim = lone(autonomy)
    sim.settle("A-1", "unknown")
    sim.advise("A-1", pick)
    sim.settle("A-1")
    assert sim.batch.statuses() == {"A-1": status}


def test_a_deadlock_that_guidance_did_not_end_waits_for_the_operator():
    sim = lone("autonomous")
    sim.settle("A-1", "review_deadlock")
    sim.advise("A-1")
    sim.settle("A-1")
    sim.settle("A-1", "review_deadlock")
    assert sim.batch.phase == "paused" and sim.batch.recovery.question_about("A-1")


@pytest.mark.parametrize(("autonomy", "last"), [("supervised", []), ("autonomous", ["restart"])])
def test_a_merger_gets_twice_the_time_once_and_then_the_worker_may_adapt(autonomy, last):
    sim = in_conflict(autonomy)
    sim.settle("A-2", "overtime")
    sim.settle("A-2", "overtime")
    assert sim.remedies() == ["merge", "merge-longer", *last]


def test_under_interactive_a_conflict_is_asked_about_once():
    sim = in_conflict("interactive")
    assert not sim.running()
    sim.feed(e.QuestionAnswered(id="Q1", choice="merge"))
    sim.settle()
    sim.settle("A-2")
    assert sim.landed() == ["A-1", "A-2"]


def test_a_chosen_autonomy_outlasts_other_edits_of_the_config():
    sim, other = lone("interactive"), lone("interactive", retries=5)
    sim.feed(e.AutonomyChanged(level="autonomous"))
    sim.feed(e.ConfigEdited(config=other.batch.config))
    assert sim.batch.recovery.autonomy == "autonomous"
    sim.feed(e.ConfigEdited(config=lone("supervised").batch.config))
    assert sim.batch.recovery.autonomy == "supervised"


def test_no_crash_skips_a_merge_fails_an_unstarted_task_or_miscounts():
    """The state is a replay, so a crash after any event leaves a batch that goes on to the same end."""
    tasks = [task("A-1"), task("A-2", after=["A-1"]), task("A-3", after=["A-2"])]
    for steps in range(14):
        sim = Simulation(*tasks)
        for _ in range(steps):
            if chores := sim.chores():
                sim.feed(sim.perform(chores[0]))
            elif sim.running():
                sim.end(sim.running()[0])
        before = sim.batch.statuses()
        sim.restart()
        assert sim.batch.statuses() == before
        sim.settle()
        while sim.running():
            sim.settle(sim.running()[0])
        assert sim.landed() == ["A-1", "A-2", "A-3"] and replay(sim.journal).phase == "completed"
        assert [state.last_attempt.number for state in sim.batch.tasks.values()] == [1, 1, 1]


def test_a_late_result_of_a_replaced_attempt_is_never_merged():
    sim = lone()
    late = sim.ending("A-1")
    sim.settle("A-1", "interrupted")
    sim.feed(late)
    sim.settle()
    assert sim.landed() == [] and sim.batch.statuses() == {"A-1": "running"}


def test_asking_a_question_costs_no_retry():
    sim = lone()
    sim.settle("A-1", "question")
    sim.feed(e.QuestionAnswered(id="Q1", choice="restart", text="Take the first"))
    sim.settle("A-1", "crashed")
    assert sim.remedies() == ["restart", "restart"]


def test_a_playbook_that_escalates_costs_no_retry_until_then(monkeypatch):
    playbook = replace(PLAYBOOKS["stalled"], free_uses=2, escalates_to="crashed")
    monkeypatch.setitem(PLAYBOOKS, "stalled", playbook)
    sim = Simulation(task("A-1"))

    for _ in range(3):
        sim.settle("A-1", "stalled")

    assert [event.cost for event in sim.journal if isinstance(event, e.TaskRequeued)] == [
        "loss",
        "loss",
        "retry",
    ]
