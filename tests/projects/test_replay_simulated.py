"""A run that is replayed from its journal after every action asks nobody twice, and ends the same."""

from contextlib import closing

import pytest
from support.autopilot_project import APPROVE, analysis, draft, draft_task, verdict
from support.crossrepo_project import CHANGE, about, child
from support.simulated_project import SimulatedAutopilotProject, SimulatedCrossRepoProject
from support.turns import WORK, question

pytestmark = pytest.mark.quick


def with_and_without_restarts(tmp_path, kind, play):
    """Returns what `play` returns, which must be the same both times."""
    results = []
    for restarts in (False, True):
        with closing(kind(tmp_path / str(restarts)).prepare()) as project:
            project.restarts = restarts
            results.append((play(project), project.asked(), project.calls(), project.phases()))
    assert results[0] == results[1]
    return results[0][0]


def test_a_plan_with_an_interview_and_two_rounds(tmp_path):
    def play(project):
        project.says("explorer", "explore", {"facts": ["README.md:1 is the only text"]})
        project.says("analyst", "interview", analysis(0.4, question="Whom?"), analysis())
        project.says("critic", "judge-plan", verdict("REVISE", "Too vague"), APPROVE)
        project.plan(code=3)
        project.run("orch-answer", project.question_id(), "Everyone")
        project.run("plan", "Greet in README.md", "--consensus")
        return project.own("spec.md").read_text(), [task["id"] for task in project.json("tasks")["tasks"]]

    spec, ids = with_and_without_restarts(tmp_path, SimulatedAutopilotProject, play)

    assert "Everyone" in spec and ids == ["TP-001", "TP-002"]


def test_an_autopilot_with_a_fix_in_qa_and_rework_after_validation(tmp_path):
    def play(project):
        project.says("planner", "draft", draft(draft_task("a"), draft_task("b", after=["a"])))
        project.says("verifier", "verify", verdict("REVISE", "It lacks a farewell"), APPROVE)
        project.says("reviewer", "validate", verdict("REJECT"), APPROVE)
        project.autopilot()
        return project.statuses()

    statuses = with_and_without_restarts(tmp_path, SimulatedAutopilotProject, play)

    assert statuses == {f"AP-00{number}": "succeeded" for number in (1, 2, 3, 4)}


def test_a_run_in_a_workspace_whose_contract_changes(tmp_path):
    def play(project):
        project.has_children(child("api"), child("web", after=["api"]))
        project.says("worker", "AP-002", question("In which language?"), WORK)
        project.says("coordinator", about("settle", "web"), CHANGE)
        project.hands_off()
        return project.merges()["api"], project.file_on("taskplane/add-a-greeting", "api/greeting.txt")

    merges, greeting = with_and_without_restarts(tmp_path, SimulatedCrossRepoProject, play)

    assert merges == ["AP-001", "AP-003"] and "language" in greeting
