"""The same command again, in each state that a project can be in."""

from support.studio import SLUG, analysis, answering, draft, verdict
from support.terminal import Pane

UNCHECKED = ("--skip-qa", "--skip-validation")


def test_a_completed_project_is_checked_when_a_flag_or_a_commit_asks_for_it(project):
    project.autopilot(*UNCHECKED)

    project.autopilot("--no-skip-qa")
    assert project.asked("verify") == ["verifier"] and not project.asked("validate")
    assert [each["state"] for each in project.standing()["phases"]] == [*["passed"] * 4, "skipped"]

    branch = project.state()["orchBranch"]
    commit = project.git("commit-tree", f"{branch}^{{tree}}", "-p", branch, "-m", "By hand")
    project.git("update-ref", f"refs/heads/{branch}", commit)
    project.says("verifier", "verify", verdict("REJECT"))
    assert "PHASE4_QA_STUCK" in project.autopilot(code=1)

    project.task("TP-001")
    project.finish()
    assert f"orch-integrate {branch}" in project.autopilot(code=2)


def test_a_later_plan_is_run_and_not_answered_with_the_earlier_result(project):
    project.autopilot(*UNCHECKED)
    project.run("plan", "Say goodbye", "--name", SLUG, "--direct")
    assert "remove taskplane-tasks/TP-001-part-a" in project.run(
        "plan", SLUG, "--direct", "--resume", "fresh"
    )

    project.run("autopilot", SLUG, "--pause-after", "plan", code=3)
    project.run("autopilot", SLUG, *UNCHECKED)

    assert project.calls() == ["AP-001", "TP-002"] and project.standing()["idea"] == "Say goodbye"


def test_a_run_that_follows_an_early_stop_keeps_its_flags_and_fresh_drops_them(project):
    project.says("analyst", "intake", analysis(0.1), analysis())
    project.autopilot("--pause-after", "spec", "--lang", "Welsh", code=1)

    project.run("autopilot", SLUG, code=3)
    assert "Welsh" in project.heard("analyst", "intake", 2)

    assert "is cancelled" in project.autopilot("--resume", "fresh", *UNCHECKED)
    assert "Welsh" not in project.heard("analyst", "intake", 3)


def test_an_interviews_answers_outlast_a_change_of_mode(project):
    project.says("analyst", "interview", analysis(0.4, question="Whom?"))
    project.plan(code=3)
    project.run("orch-answer", project.json("orch-status")["questions"][0]["id"], "Answer only admins")
    project.run("orch-wait", code=3)

    project.plan("--direct")

    assert "Answer only admins" in project.heard("analyst", "intake")
    assert "Answer only admins" in project.own("spec.md").read_text()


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
    assert "The planning of one is not finished" in project.run("orch-status")

    project.release("planners", "critic")
    for idea in ("One", "Two", "Three"):
        project.run("plan", idea)

    assert [task["id"] for task in project.json("tasks")["tasks"]] == ["TP-001", "TP-002", "TP-003"]
    assert project.asked("judge-plan") == ["critic"]


def test_work_that_was_integrated_before_is_named_to_the_judges(project):
    project.configure(merge={"verify": ["true"]}, failure={"maxRetries": 0})
    project.says("planner", "draft", draft({"key": "a", "title": "First"}, {"key": "b", "title": "Second"}))
    project.script("AP-002", "exit 1")
    project.autopilot(code=1)
    project.run("orch-integrate")
    project.script("AP-002", "work; tick")

    project.autopilot("--skip-qa")

    assert project.calls() == ["AP-001", "AP-002", "AP-002"]
    assert "merged before" in project.heard("security-auditor", "validate")
    assert "AP-001-first was merged before this run" in project.own("validation.md").read_text()


def test_after_another_batch_a_project_builds_on_its_own_branch(project):
    project.configure(merge={"verify": ["true"]}, failure={"maxRetries": 0})
    project.says("planner", "draft", draft({"key": "a", "title": "First"}, {"key": "b", "title": "Second"}))
    project.script("AP-002", "exit 1")
    project.autopilot(code=1)
    branch = project.state()["orchBranch"]
    project.task("TP-001")
    project.finish()
    project.script("AP-002", "test -e out/AP-001 -a ! -e out/TP-001; work; tick")

    assert f"builds on {branch}, as it needs AP-001" in project.autopilot(*UNCHECKED)

    assert sorted(project.calls()) == ["AP-001", "AP-002", "AP-002", "TP-001"]


def test_a_project_with_nothing_landed_is_never_complete(project):
    project.configure(failure={"maxRetries": 0})
    project.script("AP-001", "exit 1")
    project.autopilot(code=1)

    project.run("orch-skip", "AP-001")

    assert "every task was skipped" in project.run("orch-wait", code=1) and not project.asked("verify")


def test_a_terminal_is_asked_before_earlier_work_is_taken_up_unless_a_flag_says_not_to(project):
    project.write(f".pi/projects/{SLUG}/spec.md", "Greet in Welsh.")
    command = ("autopilot", SLUG, "--pause-after", "spec")

    Pane(project, *command, "--no-prompt").shows("exit 3", without=["starts it over"])
    assert not project.asked()

    pane = Pane(project, *command, height=60)
    pane.shows(f"Go on with {SLUG}")
    pane.keys("n", "Enter")
    pane.shows("exit 3")
    assert project.asked("intake") == ["analyst"]
    assert [file.read_text() for file in project.own("").glob("before-*/spec.md")] == ["Greet in Welsh."]


def test_an_interview_can_be_asked_for_and_cancelled(project):
    project.says("analyst", "interview", analysis(0.4, question="Whom?"))
    command = ("plan", "Greet in README.md", "--interview")
    assert "Whom?" in project.run(*command, code=3)

    project.run(*command, "--cancel")

    assert project.json("orch-status")["questions"] == []
    assert "Whom?" in project.run(*command, code=3) and project.asked("interview") == ["analyst"]
