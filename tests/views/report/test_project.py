"""A project in the report, the pull request, the history and `orch-integrate`."""

import pytest
from support import gh
from support.autopilot_project import IDEA, SLUG, AutopilotProject
from support.simulation import Simulation, task

from taskplane.core import events as e
from taskplane.core.projects.request import PROJECT_PHASES, ProjectRequest
from taskplane.core.reducer.apply import replay
from taskplane.views.project_status import project_result


@pytest.fixture
def project(tmp_path):
    project = AutopilotProject(tmp_path.resolve(), "my pröject #1").prepare()
    yield project
    project.close()


def test_a_project_that_qa_stopped_says_so_everywhere_though_its_tasks_landed(project):
    gh.install(project)
    project.git("init", "-q", "--bare", str(project.scratch / "remote.git"))
    project.git("remote", "add", "origin", str(project.scratch / "remote.git"))
    project.says("verifier", "verify", 'verdict REJECT "@octocat broke $PWD/out"')
    project.plan("--direct")
    planning = project.run("report")
    assert planning.startswith(f"# Planning of {SLUG}: complete\n\n- **Idea:** {IDEA}")
    assert "a plan with 1 task (TP-001)" in planning and "landed" not in planning
    project.autopilot(code=1)

    report = project.json("report")
    parts = [each["laneSeconds"] for each in report["tasks"] + report["consultations"]]
    assert len(parts) == 3 and report["laneSeconds"] == pytest.approx(sum(parts))
    history = project.run("history").splitlines()
    assert history[2::2] == [f"  autopilot {SLUG}: stopped with PHASE4_QA_STUCK", f"  plan {SLUG}: complete"]

    result = project.json("orch-integrate", "--pr")["result"]
    assert (result["validated"], result["stop"]) == (False, "PHASE4_QA_STUCK")
    body = gh.requests(project.control)[0]["body"]
    assert f"# Project {SLUG}: stopped with PHASE4_QA_STUCK" in body and "the work is not validated" in body
    assert "`@octocat` broke out" in body and "validation:** not reached" in body
    assert not [each for each in (str(project.scratch), ".pi/", "`taskplane ") if each in body]
    assert "not validated: the project is stopped with PHASE4_QA_STUCK" in project.run("orch-integrate")
    assert (project.root / "out/TP-001").exists()


@pytest.mark.parametrize(
    ("flags", "last", "words", "validated"),
    [
        ({}, e.ProjectEnded(outcome="Fine"), "complete", True),
        ({"skip_qa": True}, e.ProjectEnded(outcome="Fine"), "complete, but skipped QA", True),
        (
            {"skip_validation": True},
            e.ProjectEnded(outcome="Fine"),
            "complete, but skipped validation",
            False,
        ),
        ({}, e.BatchAborted(), "cancelled in phase 5, validation", False),
        ({}, e.BatchIntegrated(into={}), "unfinished in phase 5, validation", False),
    ],
)
def test_only_a_project_that_passed_every_phase_is_a_success(flags, last, words, validated):
    asked = ProjectRequest(slug=SLUG, idea=IDEA, mode="autopilot", area="main", **flags)
    start = Simulation(task("TP-1")).batch.start.model_copy(update={"project": asked})
    phases = [
        e.PhaseStarted(stage=stage, outcome="Fine") for stage in PROJECT_PHASES if not asked.skips(stage)
    ]

    result = project_result(replay([start, *phases, last]))

    assert (result.words, result.validated, result.is_success) == (words, validated, words == "complete")
