"""The interview in a workspace: what is asked, and which specs are refused."""

import pytest
from support import fixtures
from support.autopilot_project import UNCHECKED, verdict
from support.crossrepo_project import about, child, contract, outlined

pytestmark = pytest.mark.quick
project = fixtures.simulated_crossrepo


def open_question(project):
    (asked,) = project.json("orch-status")["questions"]
    return asked


def reply(project, subject, *words):
    asked = open_question(project)
    assert subject in asked["why"]
    project.run("orch-answer", asked["id"], *words)


def test_commands_are_confirmed_once_and_an_invalid_spec_is_not_started(project):
    project.has_children(child("api", test="make check"), contracts=[])
    project.plan("--detach")
    for subject in ("goal", "repositories", "built", "done when", "branches", "not change"):
        reply(project, subject, "accept")
    reply(project, "end", "staged")
    draft = project.own("spec-draft.md")
    draft.write_text((whole := draft.read_text()).replace("  1. api greets\n", ""))
    reply(project, "Is it right?", "accept")

    assert "The child api has no acceptance criterion." in open_question(project)["evidence"]
    assert not project.own("spec.md").exists()

    draft.write_text(whole)
    reply(project, "Is it right?", "accept")
    project.run("orch-wait")
    project.has_children(child("api", test="rm -rf build"), contracts=[])
    project.run("plan", "Another idea", "--detach")
    reply(project, "goal", "accept")
    reply(project, "repositories", "accept")
    for subject in ("done when", "branches", "not change"):
        reply(project, subject, "accept")
    reply(project, "end", "staged")
    assert "test `make check`" in open_question(project)["evidence"]
    project.run("plan", "Another idea", "--cancel")


def test_answers_from_a_file_win_and_errors_go_back_to_the_analyst_once(project):
    misfit = outlined(contracts=[contract(example={"text": 7})])
    project.says("analyst", "intake", misfit, misfit)

    said = project.plan(*project.answers(), code=1)

    fault = "greeting.example.json does not fit greeting.schema.json, at $.text"
    assert "PHASE1_AMBIGUOUS" in said and fault in said and fault in project.heard("analyst", "intake", 2)
    assert len(project.asked()) == 2 and not project.own("spec.md").exists()

    project.has_children()
    answers = {
        "order": {"web": "api"},
        "commands": {"api": {"build": "echo `date` *", "test": "true"}},
        "branches": {"web": "feature/greeting"},
        "out of scope": "api/README.md",
    }
    project.plan(*project.answers(**answers))

    outline = project.events("spec_read")[-1]["outline"]
    api, web = outline["children"]
    assert (api["build"], api["test"], api["branch"]) == ("echo `date` *", "true", "taskplane/add-a-greeting")
    assert (web["dependsOn"], web["test"], web["branch"]) == (["api"], "make test", "feature/greeting")
    assert outline["outOfScope"] == ["api/README.md"] and not project.events("operator_asked")
    (published,) = (project.root / project.area).glob("TP-002-*/PROMPT.md")
    assert '"text": "Hello"' in published.read_text() and "TP-001" in published.read_text()

    project.autopilot(*UNCHECKED)

    assert project.calls("tester") == ["TP-001", "TP-002"] and len(project.asked("intake")) == 3


def test_an_unclear_idea_starts_nothing_when_nobody_can_be_asked(project):
    project.has_children(clarity=0.5)

    assert "PHASE1_AMBIGUOUS" in project.hands_off(code=1)
    assert project.asked() == ["analyst/intake"] and "## Children" in project.own("spec-draft.md").read_text()


def test_a_spec_by_hand_is_checked_before_anything_is_paid_for(project):
    project.write(project.own("spec.md"), "# Greet\n\n## Children\n\n### api\n\n## Contracts\n\n- greeting\n")

    said = project.autopilot(code=2)

    assert "api has no test command" in said and "api has no acceptance criterion" in said
    assert "The contract greeting does not exist" in said and not project.asked()

    project.write(project.own("spec.md"), "Greet people by the name that they gave us.")
    project.write(project.own("contracts/hello.proto"), "message Hello {}")
    project.plan("--detach", *project.answers(review="ask"))
    project.write(project.own("contracts/greeting.rude.example.json"), '{"text": "What?"}')
    reply(project, "Is it right?", "no, wait")

    assert "Is it right?" in open_question(project)["why"] and project.asked() == ["analyst/intake"] * 2
    assert "by the name that they gave us" in project.heard("analyst", "intake")
    assert "message Hello" in project.heard("analyst", "intake") and "What?" in project.heard(
        "analyst", "intake", 2
    )
    kept = {each.name for each in project.own("").glob("before-*/contracts/*")}
    assert kept >= {"hello.proto", "greeting.rude.example.json"}


def test_a_direct_plan_stops_at_the_threshold(project):
    project.says("analyst", "intake", outlined(clarity=0.5))

    assert "PHASE1_AMBIGUOUS" in project.plan("--direct", code=1)


def test_what_a_childs_reviewers_find_reaches_its_worker(project):
    project.says("critic", about("judge-plan", "api"), verdict("APPROVE", "Mind the encoding"))

    project.hands_off()

    assert ["Mind the encoding" in project.prompt(id) for id in ("AP-001", "AP-002")] == [True, False]
