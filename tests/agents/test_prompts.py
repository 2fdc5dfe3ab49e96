"""Each role's prompt as a real run renders it, compared with the reviewed copy in `prompts/`.

After a deliberate change, run this file with `--update-prompts`, and read the diff as the agent would.
"""

import re
import sys
from pathlib import Path

import pytest
from support import fixtures
from support.autopilot_project import APPROVE, analysis, draft, draft_task, finding, verdict
from support.crossrepo_project import about, asking
from support.project import steps

from taskplane.agents.roles import ROLES

autopilot, crossrepo = fixtures.autopilot, fixtures.crossrepo

SNAPSHOTS = Path(__file__).with_name("prompts")
_VARYING = {
    r"\d{8}T\d{6}": "BATCH",
    r"\b[0-9a-f]{40}\b": "COMMIT",
    r"index \w+\.\.\w+": "index OLD..NEW",
    r"\d{4}-\d\d-\d\d( \d\d:\d\d)?": "DATE",
    r"done in \d+s": "done in Ns",
    r"ports \d+ to \d+": "ports N to M",
    r"(lane[- /]|lanes/|-BATCH-)\d": r"\1N",
}
CHECK = """\
[ -e out/TP-3 ] && [ ! -e fixed ] || exit 0
seq 1000
echo '____ test_total ____'
echo 'E       assert 4 == 5'
seq 1000
echo 'FAILED tests/test_cart.py::test_total - assert 4 == 5'
echo '1 failed, 9 passed in 0.02s'
exit 1
"""


@pytest.fixture
def compare(request):
    def compare(project, prompts):
        for name, prompt in prompts.items():
            text = prompt.replace(str(project.root), "PROJECT").replace(str(project.scratch), "TMP")
            text = text.replace(sys.executable, "python")
            for pattern, replacement in _VARYING.items():
                text = re.sub(pattern, replacement, text)
            if request.config.getoption("update_prompts"):
                (SNAPSHOTS / f"{name}.txt").write_text(text)
            assert text == (SNAPSHOTS / f"{name}.txt").read_text(), name

    return compare


def test_every_role_has_a_snapshot():
    assert {*ROLES} <= {path.name.partition(".")[0] for path in SNAPSHOTS.iterdir()}


def test_the_prompts_of_a_batch(project, compare):
    project.configure(merge={"verify": ["sh check.sh"]})
    project.write("check.sh", CHECK)
    project.write("greeting.txt", "Hello\n")
    project.run("init")
    project.run("notepad", "add", "learning", "The greeting is in greeting.txt.")
    first = "echo Hi > greeting.txt; summarize 'It is shorter.'; tick"
    project.task("TP-1", f'if [ "$CALL" = 3 ]; then work; fi; hold; {first}')
    project.task("TP-2", "hold; echo Welcome > greeting.txt; tick")
    project.script("TP-2", "echo Hi, welcome > greeting.txt", "merger")
    log = r"""$(sed -n 's/^The whole log is in \(.*\)\.$/\1/p' "$PROMPT")"""
    fix = f'work; tick; [ "$CALL" = 1 ] || cp "{log}" fixed'
    project.task("TP-3", fix, after=["TP-2"])
    project.commit()
    project.run("orch", "TP-1", "TP-2", "TP-3", "--detach")
    project.await_holding("TP-1", "TP-2")
    project.run("orch-steer", "TP-1", "Keep it under five letters.")
    project.release("TP-1")
    project.await_status("TP-1", "succeeded")
    project.release("TP-2")
    project.run("orch-wait")
    project.run("orch-revise", "TP-1", "Record the task's ID too.")
    project.run("orch-wait")

    assert project.landed("fixed").startswith("1\n2\n3\n")
    prompts = {
        "worker": project.prompt("TP-1"),
        "worker.message": project.prompt("TP-1", 2),
        "worker.revision": project.prompt("TP-1", 3),
        "worker.failed-check": project.prompt("TP-3", 2),
        "merger": project.prompt("TP-2", role="merger"),
    }
    compare(project, prompts)


def test_the_prompts_of_reviews_and_recovery(project, compare):
    project.write("tests/test_a.sh", "test ! -e out/TP-3\n")
    project.configure(merge={"verify": ["sh tests/test_a.sh"]}, supervisor={"autonomy": "autonomous"})
    plan = r"s/^- \[ \] Build/&\n- [ ] Write out\/TP-1/; s/\[ \] Preflight/[x] Preflight/"
    work = f"""if [ "$CALL" = 1 ]; then edit_status '{plan}'; else work; summarize Done.; tick; fi"""
    project.task(
        "TP-1", work, header="## Review Level: 2", steps=steps("Preflight", "Build", "Test", start=0)
    )
    project.script(
        "TP-1", 'if [ "$CALL" = 2 ]; then verdict REVISE Untested; else verdict APPROVE; fi', "reviewer"
    )
    project.task(
        "TP-2", f'if [ "$CALL" = 1 ]; then {asking("Which name?")}; else work; tick; fi', after=["TP-1"]
    )
    project.script("TP-2", "advise 'The task names none.' 'Use the ID.'", "supervisor")
    project.task(
        "TP-3", "work; echo true > tests/test_a.sh; summarize 'The file is wanted.'; tick", after=["TP-2"]
    )
    project.script("TP-3", "verdict APPROVE", "reviewer")

    project.finish()

    prompts = {
        "worker.before-plan": project.prompt("TP-1"),
        "reviewer.plan": project.prompt("TP-1", role="reviewer"),
        "reviewer.code": project.prompt("TP-1", 2, role="reviewer"),
        "worker.findings": project.prompt("TP-1", 3),
        "supervisor": project.prompt("TP-2", role="supervisor"),
        "reviewer.changed-tests": project.prompt("TP-3", role="reviewer"),
    }
    compare(project, prompts)


def test_the_prompts_of_a_project(autopilot, compare):
    autopilot.says("explorer", "explore", {"facts": ["README.md:1 is the only text"]})
    autopilot.says("analyst", "interview", analysis(0.4, question="Whom?"))
    autopilot.says("planner", "draft", draft(draft_task("a", mission="Write the greeting.")))
    autopilot.says("architect", "judge-plan", verdict("APPROVE", finding("`a` must end the line.", "MINOR")))
    autopilot.plan(code=3)
    autopilot.plan("--cancel")
    autopilot.autopilot("--full-validation")

    calls = (call.split("/") for call in autopilot.asked())
    prompts = {f"{role}.{goal}": autopilot.heard(role, goal) for role, goal in calls}
    compare(autopilot, prompts | {"worker.planned": autopilot.prompt("AP-001")})


def test_the_prompts_of_a_project_with_children(crossrepo, compare):
    crossrepo.works("AP-001", f'if [ "$CALL" = 1 ]; then {asking("Whom do we greet?")}; else implement; fi')
    crossrepo.says(
        "coordinator", about("settle", "api"), {"answer": "The user.", "reason": "It is simplest."}
    )
    crossrepo.says("critic", about("judge-plan", "api"), APPROVE)

    crossrepo.hands_off()

    prompts = {
        "analyst.workspace": crossrepo.heard("analyst", "intake"),
        "planner.child": crossrepo.heard("planner", about("draft", "api")),
        "critic.child": crossrepo.heard("critic", about("judge-plan", "api")),
        "worker.child": crossrepo.prompt("AP-001"),
        "coordinator": crossrepo.heard("coordinator", about("settle", "api")),
        "tester": crossrepo.prompt("AP-001", role="tester"),
    }
    compare(crossrepo, prompts)
