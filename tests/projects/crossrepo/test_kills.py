"""Whatever stage a kill comes in, no finished call is paid for twice, and no change is lost."""

import json
from collections import Counter

import pytest
from support import fixtures
from support.autopilot_project import answering
from support.crossrepo_project import about, asking, child, child_plan, outlined

project = fixtures.crossrepo

pytestmark = pytest.mark.real_exec

CHANGE = {"name": "greeting", "summary": "Shorter.", "files": {"greeting.example.json": {"text": "Hi"}}}
# In the order in which they come, with what holds each.
STAGES = [
    "analyst",
    "planner",
    "critic",
    "AP-001",
    "tester",
    "post-test",
    "coordinator",
    "AP-003",
    "post-run",
]


def waiting(name):
    return f'touch "$CONTROL/holding-{name}"; until [ -e "$CONTROL/release-{name}" ]; do sleep 0.05; done'


@pytest.mark.timeout(500)  # Ten starts, on a busy machine.
@pytest.mark.parametrize("end", ["kill_engine", "power_cut"])
def test_a_kill_in_each_stage(project, end):
    children = child("api"), child("web", after=["api"])
    project.has_children(*children)
    project.says("analyst", "intake", f"hold analyst; {answering(outlined(*children))}")
    project.says("planner", about("draft", "api"), f"hold planner; {answering(child_plan('api'))}")
    project.says("critic", about("judge-plan", "api"), "hold critic; verdict APPROVE")
    settlement = {"answer": "Be brief.", "reason": "It reads better.", "contract": CHANGE}
    project.says("coordinator", about("settle", "web"), f"hold coordinator; {answering(settlement)}")
    project.works("AP-001", "hold; implement")
    project.script("AP-001", "hold tester; verdict APPROVE", "tester")
    project.works(
        "AP-002", f'if grep -q "Be brief" "$PROMPT"; then implement; else {asking("How long?")}; fi'
    )
    project.works("AP-003", "hold; implement")
    extensions = {
        at: {"at": at, "command": f"touch litter; {waiting(at)}"} for at in ("post-test", "post-run")
    }
    config = project.root / ".pi/taskplane-config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"extensions": extensions}))

    for name in STAGES:
        project.hands_off("--detach")
        project.await_holding(name)
        if name in ("planner", "critic"):
            project.await_answers({"planner": 2, "critic": 4}[name])
        getattr(project, end)()
        project.release(name)
    project.hands_off()

    calls = 2 if end == "power_cut" else 1  # The one that it cut short is made again.
    held = ["analyst/intake", "planner/draft@api", "critic/judge-plan@api", "coordinator/settle@web"]
    others = ["planner/draft@web", "critic/judge-plan@web"]
    assert Counter(project.asked()) == Counter(held * calls + others)
    assert project.calls().count("AP-001") == project.calls("tester").count("AP-001") == calls
    assert project.merges()["api"] == ["AP-001", "AP-003"] and len(project.events("contract_changed")) == 1
    assert "Hi" in project.on_orch("api/greeting.txt") and "Hi" in project.on_orch("web/greeting.txt")
    assert not project.on_orch("api/litter") and project.own("summary.md").exists()
