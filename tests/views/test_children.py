"""What the views say of a project's children, for runs that the core has played."""

import shutil

import pytest
from support import fixtures
from support.simulation import Simulation, report_of, task

from taskplane.core import events as e
from taskplane.core.crossrepo.coordinator_answers import CoordinatorQuestion
from taskplane.core.crossrepo.spec import Child, ChildLink, Contract, CrossRepoSpec
from taskplane.core.models.check_results import CheckResult
from taskplane.core.projects.request import ExtensionResult, Handover, ProjectRequest
from taskplane.core.reducer.apply import replay
from taskplane.settings.workspace.layout import Workspace
from taskplane.views.narration import describe_event
from taskplane.views.next_steps import next_steps
from taskplane.views.report.markdown import markdown
from taskplane.views.report.public import public_report
from taskplane.views.status import batch_status
from taskplane.views.summary import summary
from taskplane.worktrees.run_paths import RunPaths

project = fixtures.short_named_project

ORDER = Contract(name="order", producer="api", consumers=["web"])
ASKED = CoordinatorQuestion(question="Which unit?", child="web", task_id="TP-2")
FILES = (".pi/projects/eta/summary.md",)
RED = CheckResult(command="make", status="failed", how="exited with status 2")


def handed(child, **facts):
    handover = Handover(child=child, branch=f"eta/{child}", base="main", commit="c", **facts)
    return e.ChildHandedOver(key=child, handover=handover)


def landed(id):
    return e.TaskLanded(task_id=id, repos=["."], verified=True)


def advised(name, has_failed):
    advisory = ExtensionResult(name=name, point="post-run", has_failed=has_failed, text="It said\nmuch")
    return e.ExtensionRan(key=name, advisory=advisory)


@pytest.fixture
def status_after(project):
    asked = ProjectRequest(slug="eta", idea="Say when", mode="autopilot", area="main", has_children=True)
    start = Simulation(task("X-1")).batch.start.model_copy(
        update={"project": asked, "tasks": (), "waves": ()}
    )
    outline = CrossRepoSpec(children=[Child(name="api"), Child(name="web")], contracts=[ORDER])
    duties = {"TP-1": ChildLink(child="api"), "TP-2": ChildLink(child="web")}
    tasks = [task("TP-1"), task("TP-2", after=["TP-1"])]
    before = [
        start,
        e.PhaseStarted(stage="execution"),
        e.SpecRead(key="spec", text="# Spec", outline=outline),
        e.TasksAdded(
            key="plan", purpose="plan", tasks=tasks, waves=[["TP-1"], ["TP-2"]], tips={}, duties=duties
        ),
    ]

    def status(*events):
        batch = replay([*before, *events, e.BatchRested(phase="completed")])
        return batch_status(batch, RunPaths.of(Workspace.find(project.root), batch), engine_pid=None)

    return status


def said(status):
    return " ".join(summary(status, every_task=False).split())


def test_a_finished_project_is_to_be_reviewed_with_what_was_assumed_and_not_integrated(project, status_after):
    for name in ("api", "web"):
        project.write(f"review/{name}/file", "")
    events = (
        e.QuestionSettled(inquiry=ASKED, answer="Days.", why="The API counts days."),
        e.QuestionSettled(inquiry=ASKED, answer="As it says.", quote="in whole days"),
        e.ContractChanged(contract=ORDER.model_copy(update={"version": 2}), summary="A date may be null."),
        *(advised("lint", True), advised("audit", True), advised("audit", False)),
        *map(landed, ["TP-1", "TP-2"]),
        handed("api", worktree="review/api"),
        handed("web", worktree="review/web", results=[RED]),
        e.ProjectEnded(outcome="Fine", files=FILES),
    )
    status = status_after(*events)

    assert "api staged TP-1, branch eta/api review/api web staged" in said(status)
    assert "on its branch alone, `make` exited with status 2" in said(status)
    assert "Assumed: - web asked: Which unit? The answer: Days. Contract changes:" in said(status)
    assert "order, to version 2: A date may be null." in said(status)
    assert status.warnings == ["the extension lint, at post-run, failed: It said"]
    assert next_steps(status) == [
        f"read {FILES[0]} and review the staged changes in each worktree; "
        "then `taskplane clean eta --branches` deletes them"
    ]
    shutil.rmtree(project.root / "review")
    status = status_after(*events)
    assert "api tidied" in said(status) and "review" not in said(status)


def test_a_failed_push_is_no_success_and_is_tried_again_before_anything_is_tidied(status_after):
    status = status_after(
        *map(landed, ["TP-1", "TP-2"]),
        handed("api", url="https://example.com/pull/1"),
        handed("web", error="the remote refused"),
        e.PhaseStarted(stage="validation"),
        e.ProjectEnded(stop="NOT_DELIVERED", outcome="web is not delivered", files=FILES),
    )

    assert [each.outcome for each in status.project.children] == ["drafted", "undelivered"]
    assert status.project.phases[-1].state == "passed" and status.project.stop
    assert "https://example.com/pull/1" in said(status) and "the remote refused" in said(status)
    assert next_steps(status) == [
        "fix the cause, and `taskplane autopilot eta` tries the delivery again",
        f"read {FILES[0]} and review the draft pull requests",
    ]


def test_a_pull_request_is_told_no_worktree_and_no_error_of_a_push(project, status_after):
    project.write("review/api/file", "")
    ended = handed("api", worktree="review/api"), handed("web", error="the remote refused")
    status = status_after(*map(landed, ["TP-1", "TP-2"]), *ended)
    simulation = Simulation(task("X-1"))
    report = report_of(project, simulation).model_copy(update={"project_status": status.project})

    shown = markdown(public_report(report, RunPaths.of(Workspace.find(project.root), simulation.batch)))

    assert "review/api" in markdown(report) and "refused" in markdown(report)
    assert "eta/api" in shown and "review/api" not in shown and "refused" not in shown


def test_a_failed_child_blocks_its_dependent_and_can_be_given_guidance(status_after):
    status = status_after(
        e.TaskFailed(task_id="TP-1", reason="No"),
        e.ProjectEnded(stop="PHASE3_BLOCKED", outcome="api failed", task_ids=["TP-1"]),
    )

    assert [each.outcome for each in status.project.children] == ["failed", "blocked"]
    assert "`taskplane autopilot eta --guidance 'api=WHAT TO DO'`" in said(status)


@pytest.mark.parametrize(
    ("event", "words"),
    [
        (
            e.QuestionSettled(inquiry=ASKED, answer="Days,\nrounded up.", why="Simplest.", by=e.COORDINATOR),
            "Assumed, for web: Days, rounded up. (by coordinator: Simplest.)",
        ),
        (
            e.QuestionSettled(inquiry=ASKED, answer="Days.", quote="in days"),
            "Answered from the spec, for web: Days.",
        ),
        (e.WorkersSteered(task_ids=["TP-2"], text="Days.", by=e.COORDINATOR), None),
        (advised("lint", True), "Warning: the extension lint, at post-run, failed: It said"),
        (handed("api", worktree="review/api"), "api is delivered: branch eta/api; staged in review/api"),
        (
            handed("web", remarks=["One\nTwo"], error="the remote refused"),
            "web is not delivered: branch eta/web; One; the remote refused",
        ),
    ],
)
def test_each_decision_and_hand_over_is_told_once(event, words):
    assert describe_event(event) == words
