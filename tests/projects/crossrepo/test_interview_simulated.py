"""The interview in a workspace: what is asked, and which specs are refused."""

import pytest
from support import fixtures
from support.fleet import child, contract, outlined
from support.studio import UNCHECKED

pytestmark = pytest.mark.quick
fleet = fixtures.simulated_fleet


def open_question(fleet):
    (asked,) = fleet.json("orch-status")["questions"]
    return asked


def reply(fleet, subject, *words):
    asked = open_question(fleet)
    assert subject in asked["why"]
    fleet.run("orch-answer", asked["id"], *words)


def test_commands_are_confirmed_once_and_an_invalid_spec_is_not_started(fleet):
    fleet.has_children(child("api", test="make check"), contracts=[])
    fleet.plan("--detach")
    for subject in ("goal", "repositories", "built", "done when", "branches", "not change"):
        reply(fleet, subject, "accept")
    reply(fleet, "end", "staged")
    draft = fleet.own("spec-draft.md")
    draft.write_text((whole := draft.read_text()).replace("  1. api greets\n", ""))
    reply(fleet, "Is it right?", "accept")

    assert "The child api has no acceptance criterion." in open_question(fleet)["evidence"]
    assert not fleet.own("spec.md").exists()

    draft.write_text(whole)
    reply(fleet, "Is it right?", "accept")
    fleet.run("orch-wait")
    fleet.has_children(child("api", test="rm -rf build"), contracts=[])
    fleet.run("plan", "Another idea", "--detach")
    reply(fleet, "goal", "accept")
    reply(fleet, "repositories", "accept")
    for subject in ("done when", "branches", "not change"):
        reply(fleet, subject, "accept")
    reply(fleet, "end", "staged")
    assert "test `make check`" in open_question(fleet)["evidence"]
    fleet.run("plan", "Another idea", "--cancel")


def test_answers_from_a_file_win_and_errors_go_back_to_the_analyst_once(fleet):
    misfit = outlined(contracts=[contract(example={"text": 7})])
    fleet.says("analyst", "intake", misfit, misfit)

    said = fleet.plan(*fleet.answers(), code=1)

    fault = "greeting.example.json does not fit greeting.schema.json, at $.text"
    assert "PHASE1_AMBIGUOUS" in said and fault in said and fault in fleet.heard("analyst", "intake", 2)
    assert len(fleet.asked()) == 2 and not fleet.own("spec.md").exists()

    fleet.has_children()
    answers = {
        "order": {"web": "api"},
        "commands": {"api": {"build": "echo `date` *", "test": "true"}},
        "branches": {"web": "feature/greeting"},
        "out of scope": "api/README.md",
    }
    fleet.plan(*fleet.answers(**answers))

    outline = fleet.events("spec_read")[-1]["outline"]
    api, web = outline["children"]
    assert (api["build"], api["test"], api["branch"]) == ("echo `date` *", "true", "taskplane/add-a-greeting")
    assert (web["dependsOn"], web["test"], web["branch"]) == (["api"], "make test", "feature/greeting")
    assert outline["outOfScope"] == ["api/README.md"] and not fleet.events("operator_asked")
    (published,) = (fleet.root / fleet.area).glob("TP-002-*/PROMPT.md")
    assert '"text": "Hello"' in published.read_text() and "TP-001" in published.read_text()

    fleet.autopilot(*UNCHECKED)

    assert fleet.calls("tester") == ["TP-001", "TP-002"] and len(fleet.asked("intake")) == 3


def test_an_unclear_idea_starts_nothing_when_nobody_can_be_asked(fleet):
    fleet.has_children(clarity=0.5)

    assert "PHASE1_AMBIGUOUS" in fleet.hands_off(code=1)
    assert fleet.asked() == ["analyst/intake"] and "## Children" in fleet.own("spec-draft.md").read_text()


def test_a_spec_by_hand_is_checked_before_anything_is_paid_for(fleet):
    fleet.write(fleet.own("spec.md"), "# Greet\n\n## Children\n\n### api\n\n## Contracts\n\n- greeting\n")

    said = fleet.autopilot(code=2)

    assert "api has no test command" in said and "api has no acceptance criterion" in said
    assert "The contract greeting does not exist" in said and not fleet.asked()

    fleet.write(fleet.own("spec.md"), "Greet people by the name that they gave us.")
    fleet.write(fleet.own("contracts/hello.proto"), "message Hello {}")
    fleet.plan("--detach", *fleet.answers(review="ask"))
    fleet.write(fleet.own("contracts/greeting.rude.example.json"), '{"text": "What?"}')
    reply(fleet, "Is it right?", "no, wait")

    assert "Is it right?" in open_question(fleet)["why"] and fleet.asked() == ["analyst/intake"] * 2
    assert "by the name that they gave us" in fleet.heard("analyst", "intake")
    assert "message Hello" in fleet.heard("analyst", "intake") and "What?" in fleet.heard(
        "analyst", "intake", 2
    )
    kept = {each.name for each in fleet.own("").glob("before-*/contracts/*")}
    assert kept >= {"hello.proto", "greeting.rude.example.json"}
