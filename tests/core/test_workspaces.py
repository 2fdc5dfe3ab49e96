"""The core's decisions when a batch has several repositories."""

import pytest
from core.views import output_of, status_of
from support.simulation import Simulation, task

from taskplane.core import events as e
from taskplane.core.models.check_results import CheckResult, evaluate
from taskplane.tasks.task import Step

pytestmark = pytest.mark.quick

REPOS = ("plans", "api", "web")


def task_in(repo, id, **details):
    steps = (Step(number=1, name="Do it", repo=repo),)
    return task(id, **details).model_copy(update={"repo": repo, "steps": steps})


def in_workspace(*tasks, **options):
    """Its tasks start and end; nothing in it is merged."""
    sim = Simulation(*tasks, **options)
    start = sim.journal[0]
    places = {
        "origins": dict.fromkeys(REPOS, start.origins["."]),
        "placement": e.RepoLayout(repo="plans", roots={repo: repo for repo in REPOS}),
    }
    sim.journal = [start.model_copy(update=places)]
    sim.restart()
    sim.feed(e.BranchesMoved(tips=dict.fromkeys(REPOS, "base")))
    return sim


def test_max_lanes_caps_all_repositories_together(tmp_path):
    sim = in_workspace(*(task_in(repo, f"A-{n}") for n, repo in enumerate(REPOS, 1)), lanes=2)

    assert [lane.repo_id for lane in status_of(sim, tmp_path).lanes] == ["plans", "api"]
    assert sim.batch.statuses()["A-3"] == "pending" and "lane 2, in api" in output_of(sim, tmp_path)
    sim.end("A-1")
    assert sim.running() == ["A-2", "A-3"]


@pytest.mark.parametrize(("second", "running"), [("api", ["A-1"]), ("web", ["A-1", "A-2"])])
def test_only_a_file_of_the_same_repository_makes_tasks_take_turns(second, running):
    tasks = task_in("api", "A-1", scope=["main.py"]), task_in(second, "A-2", scope=[f"{second}/main.py"])
    assert in_workspace(*tasks, assignment={"strategy": "exclusive"}).running() == running


def test_a_failure_that_one_repository_had_before_excuses_none_in_another():
    def results(**statuses):
        return [CheckResult(repo=repo, command="test", status=status) for repo, status in statuses.items()]

    before, after = results(api="failed", web="passed"), results(api="failed", web="failed")
    judgement = evaluate(after, before, strict=False)
    assert (judgement.kind, judgement.repo) == ("red", "web") and "`test` in web" in judgement.reason


def asking_for_a_segment(autonomy):
    sim = in_workspace(task_in("api", "A-1"), supervisor={"autonomy": autonomy})
    step = Step(number=2, name="Show the field", repo="web", added=True)
    sim.feed(e.SegmentRequested(task_id="A-1", attempt=1, step=step, position=0))
    work = dict.fromkeys(["api", "plans"], "A-1@1")
    sim.feed(e.AttemptEnded(task_id="A-1", attempt=1, outcome="segment_wanted", commits=work))
    sim.settle()
    return sim


def test_when_autonomous_a_worker_gets_the_segment_that_it_asks_for():
    sim = asking_for_a_segment("autonomous")

    state = sim.batch.tasks["A-1"]
    assert sim.remedies() == ["add-segment"] and not sim.batch.recovery.asked
    assert sim.running() == ["A-1"] and state.task.repos == ("web", "api") and not state.handoff.crash


def test_a_declined_segment_restarts_the_worker_with_the_reason():
    sim = asking_for_a_segment("supervised")
    assert sim.batch.idle.phase == "paused"

    sim.feed(e.QuestionAnswered(id="Q1", choice="restart"))

    state = sim.batch.tasks["A-1"]
    assert (
        sim.running() == ["A-1"]
        and state.task.repos == ("api",)
        and "That was declined" in state.handoff.crash
    )
