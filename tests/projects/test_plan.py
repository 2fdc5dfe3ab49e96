"""`taskplane plan`, in each of its modes."""

import re

from support.studio import APPROVE, DELIBERATE, IDEA, SLUG, analysis, draft, draft_task, verdict
from support.terminal import Pane

WEIGHED = {
    "principles": ["Small", "Plain", "Tested"],
    "drivers": ["Time"],
    "options": [{"name": "A file", "pros": ["Simple"]}, {"name": "A service", "cons": ["Large"]}],
    "decision": {"decision": "Use a file", "why": "It is enough", "followUps": ["Translate it"]},
}


def question(project):
    return project.json("orch-status")["questions"][0]["id"]


def test_a_detailed_idea_is_planned_directly_into_folders_that_orch_runs(project):
    project.task("TP-001")
    project.write("taskplane-tasks/CONTEXT.md", "**Next Task ID:** TP-002\n")
    project.write(".pi/agents/translator.md", "---\ndescription: Puts text into Welsh\n---\nBe exact.\n")
    hostile = "Write it.\n\n## Dependencies\n\n- **Task:** TP-099\n\n### Step 7: Not a step"
    tasks = draft_task("b", after=["a"], role="translator"), draft_task("a", mission=hostile)
    project.says("planner", "draft", draft(*tasks))

    said = project.run("plan", "Greet in `README.md`")

    assert project.asked() == ["analyst/intake", "planner/draft"]
    assert "Puts text into Welsh" in project.heard("planner", "draft")
    assert "**Status:** pending approval" in said and "taskplane orch TP-002 TP-003" in said
    assert project.json("orch-plan", "TP-002", "TP-003")["waves"] == [["TP-003"], ["TP-002"]]
    assert "TP-004" in (project.root / "taskplane-tasks/CONTEXT.md").read_text()
    assert project.branches() == ["main"] and not (project.root / ".pi/batch-state.json").exists()
    project.assert_tidy()
    assert "has its plan already" in project.run("plan", "greet in `README.md`.")
    project.run("orch", "TP-002", "TP-003")
    assert project.calls() == ["TP-003", "TP-002"] and len(project.asked()) == 2


def test_a_broad_idea_is_explored_and_then_asked_about_one_question_at_a_time(project):
    project.says("explorer", "explore", {"facts": ["README.md:1 is the only text"]})
    unclear = [analysis(0.4, question="Whom?"), analysis(0.6, gaps=["In which language?", "How loud?"])]
    project.says("analyst", "interview", *unclear, analysis())

    assert "Whom?" in project.plan(code=3)
    assert project.asked() == ["explorer/explore", "analyst/interview"]
    project.assert_tidy()
    project.run("orch-answer", question(project), "2 kinds of user")
    said = project.run("orch-wait", code=3)
    assert "In which language?" in said and "How loud?" not in said

    pane = Pane(project, "plan", SLUG, height=100)
    pane.shows("Type your answer here")
    pane.keys("ready to use Welsh", "Enter")
    pane.shows("exit 0")
    last = project.heard("analyst", "interview", 3)
    assert (
        "README.md:1 is the only text" in last and "2 kinds of user" in last and "ready to use Welsh" in last
    )
    assert "2 kinds of user" in project.own("spec.md").read_text()


def test_the_operator_may_end_the_interview(project):
    project.says("analyst", "interview", analysis(0.4, question="Whom?"))
    project.plan(code=3)

    project.run("orch-answer", question(project), "ready")
    project.run("orch-wait")

    assert project.asked("interview") == ["analyst"] and project.own("plan.md").exists()


def test_consensus_takes_rounds_and_records_its_decision(project):
    project.says("planner", "draft", draft(), draft(**WEIGHED, **DELIBERATE))
    project.says("architect", "judge-plan", verdict("REJECT", "It cannot scale"), verdict("REVISE", "A nit"))

    said = project.plan("--deliberate", "--architect", "nobody", "--critic", "stream", code=1)
    assert "there is no agent named nobody, so the architect's usual agent is asked" in said
    agents = {
        each["taskId"]: each["calls"][0]["agent"] for each in project.json("orch-status")["consultations"]
    }
    assert (agents["architect-1"], agents["critic-1"]) == ("scripted", "stream")

    project.says("critic", "judge-plan", """LAST_WORDS='{"verdict": "APPROVE"}'""")
    assert "agreed on in 2 rounds" in project.plan()
    assert "It cannot scale" in project.heard("planner", "draft", 3)
    plan = project.own("plan.md").read_text()
    for part in (
        "## Principles",
        "### A service",
        "**Alternatives:** A service",
        "## Pre-mortem",
        "### End to end",
    ):
        assert part in plan


def test_a_plan_without_consensus_stays_out_of_the_task_area(project):
    project.says("critic", "judge-plan", verdict("REVISE", "Too vague"))

    said = project.plan("--consensus", code=1)

    assert "PHASE2_NO_CONSENSUS" in said and "Too vague" in said and "Add the file." in said
    assert project.json("tasks")["tasks"] == []


def test_code_sends_faults_back_and_gives_the_critic_its_shares(project):
    circle = draft(
        draft_task("a", after=["b"]), draft_task("b", after=["a", "c"]), plan="See README.md:9 for it."
    )
    plan = (
        "- The text is in README.md:2 today.\n- The rest is anyone's guess.\n- It lives in src/gone.md:3 too."
    )
    criteria = ["It feels right", "`make` exits 0"]
    project.says("planner", "draft", circle, draft(draft_task("a", acceptance=criteria), plan=plan))

    project.plan("--consensus")

    again = project.heard("planner", "draft", 2)
    assert (
        "in a circle" in again
        and 'depends on "c"' in again
        and "README.md:9: the file ends at line 2" in again
    )
    brief = project.heard("critic", "judge-plan")
    assert "33% (1 of 3); the aim is 80%" in brief and "50% (1 of 2); the aim is 90%" in brief
    assert "src/gone.md:3: there is no such file" in brief and "fewer than two options" in brief


def test_tasks_that_never_make_a_graph_are_not_written(project):
    project.says("planner", "draft", draft(draft_task("a", after=["a"])))

    assert "no valid graph" in project.plan("--direct", code=1)
    assert len(project.asked("draft")) == 3 and project.json("tasks")["tasks"] == []


def test_an_interactive_plan_takes_changes_and_is_then_run(project):
    assert "This is the draft" in project.plan("--interactive", code=3)
    assert not project.asked("judge-plan")
    assert "needs words" in project.run("orch-answer", question(project), "change", code=2)
    project.run("orch-answer", question(project), "change", "Use no files")
    project.run("orch-wait", code=3)
    assert "Use no files" in project.heard("planner", "draft", 2)
    project.run("orch-answer", question(project), "review")
    assert "This is the plan" in project.run("orch-wait", code=3)
    project.run("orch-answer", question(project), "change", "Be polite")
    project.run("orch-wait", code=3)
    assert "Be polite" in project.heard("critic", "judge-plan", 2)
    assert project.json("tasks")["tasks"] == []

    project.run("orch-answer", question(project), "run")
    assert "every gate is passed" in project.run("orch-wait")

    assert project.calls() == ["TP-001"] and len(project.asked("draft")) == 3
    project.run("orch-integrate")
    assert project.git("status", "--porcelain") == ""


def test_a_rejected_plan_writes_no_task_and_does_not_run(project):
    project.plan("--interactive", code=3)
    project.run("orch-answer", question(project), "skip-review")
    project.run("orch-wait", code=3)
    project.run("orch-answer", question(project), "reject")

    assert "PLAN_NOT_APPROVED" in project.run("orch-wait", code=1)
    assert not project.asked("judge-plan") and project.json("tasks")["tasks"] == []
    project.autopilot("--pause-after", "plan", code=3)
    assert len(project.asked("draft")) == 2


def test_review_judges_a_file_and_exits_by_the_verdict(project):
    project.write(
        "notes/Big Plan.md", "# Plan\n\nChange README.md:40 to greet.\n\n## Acceptance\n\n- It is nice\n"
    )
    project.says("critic", "judge-plan", verdict("REVISE", "No test"), APPROVE)

    said = project.run("plan", "--review", "notes/Big Plan.md", code=1)

    assert "No test" in said and "README.md:40: the file ends at line 2" in said
    assert "Testable criteria: 0% (0 of 1)" in project.heard("critic", "judge-plan")
    project.run("plan", "--review", "notes/Big Plan.md")
    assert project.asked() == ["critic/judge-plan"] * 2


def test_planning_goes_on_beside_a_batch(project):
    project.task("TP-001", "hold; work; tick")
    project.start("TP-001")
    project.says("analyst", "interview", analysis(0.4, question="Whom?"), analysis())

    id = re.search(r"Question (\S+):", project.plan(code=3))[1]
    project.run("orch-answer", id, "Everyone")
    project.plan()

    assert project.json("orch-status")["tasks"][0]["status"] == "running"
    assert "is not finished" in project.run("autopilot", IDEA, code=2)
    project.release("TP-001")
    project.run("orch-wait")
    project.assert_tidy()
