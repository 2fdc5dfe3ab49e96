"""`taskplane mcp`, through the MCP SDK's client."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.types import Implementation
from support import gh
from support.autopilot_project import IDEA, SLUG, AutopilotProject, analysis, draft
from support.crossrepo_project import CrossRepoProject
from support.project import eventually

from taskplane.cli.mcp.digest import MAX_LENGTH


class Partner:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def use(self, tool, refused=False, **arguments):
        result = self._portal.call(self._client.call_tool, tool, arguments)
        (content,) = result.content
        assert result.is_error == refused, content.text
        assert len(content.text) <= MAX_LENGTH
        return content.text


@contextmanager
def connect(project, *options):
    program, *arguments = *project.command, "mcp", "-C", str(project.root), *options
    server = StdioServerParameters(command=program, args=arguments, env=project.env, cwd=project.scratch)
    client = Client(server, client_info=Implementation(name="partner", version="1"))
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Partner(portal, client)


@pytest.fixture
def partner(project):
    with connect(project) as partner:
        yield partner


@pytest.mark.real_exec
def test_a_batch_is_started_steered_read_and_integrated(project, partner):
    project.task("TP-001", "echo Mixing the paint.; hold; work; tick", header="## Review Level: 2")
    project.script("TP-001", 'verdict APPROVE "The door is unpainted."', role="reviewer")
    project.commit()
    assert "No batch has run" in partner.use("orch_status")
    assert partner.use("orch_plan").startswith("Wave 1: TP-001")

    partner.use("orch_start", target="all", reason="The operator asked.")
    project.await_holding("TP-001")
    # Some clients end a server together with its descendants.
    assert psutil.Process() not in psutil.Process(project.json("orch-status")["enginePid"]).parents()

    eventually(lambda: "Mixing the paint." in partner.use("read_lane_logs", lane=1))
    assert json.loads(partner.use("read_task", taskId="tp-001"))["worktreePath"].endswith("lane-1")
    partner.use("send_agent_message", to="TP-001", content="--help", reason="It looks stuck.")
    partner.use("broadcast_message", content="Use green.", reason="A late wish.")
    assert [message["text"] for message in project.json("orch-status")["tasks"][0]["messages"]] == [
        "--help",
        "Use green.",
    ]
    partner.use("add_note", kind="decision", text="--green it is", reason="For later tasks.")
    assert partner.use("read_notepad") == "d633b6c - decision, from mcp:partner: --green it is"
    assert partner.use("read_notepad", kind="issue") == "There is no such entry."
    partner.use("orch_pause", reason="Lunch.")
    assert "next: run `taskplane orch-wait`" in partner.use("orch_integrate", refused=True, reason="Now.")
    partner.use("orch_resume", reason="Back again.")
    project.release("TP-001")
    project.run("orch-wait")

    assert "1 of 1 landed" in partner.use("orch_status")
    assert "MAJOR: The door is unpainted." in partner.use("read_reviews", taskId="TP-001")
    assert json.loads(partner.use("read_costs"))["usageByRole"]["reviewer"]["unpricedCalls"] == 1
    assert "TP-001 landed" in partner.use("read_events", taskId="TP-001")
    partner.use("orch_integrate", refused=True, mode="pr", reason="For review.")
    partner.use("orch_integrate", reason="All landed.")
    assert (project.root / "out/TP-001").exists()
    trail = partner.use("read_events", audit=True).splitlines()
    reasons = [
        "The operator asked.",
        "It looks stuck.",
        "A late wish.",
        "For later tasks.",
        "Lunch.",
        "Back again.",
        "All landed.",
    ]
    assert [line.partition(" (by mcp:partner: ")[2].removesuffix(")") for line in trail] == reasons


def test_a_failed_task_is_retried_and_skipped_and_the_batch_aborted(project, partner):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-001", "exit 1")
    project.task("TP-002", "hold", after=["TP-001"])
    project.finish(code=1)

    refusal = partner.use("orch_retry_task", refused=True, taskId="TP-002", reason="Why not.")
    assert "TP-002 is blocked by TP-001\nnext: run `taskplane orch-retry TP-001`" in refusal
    assert partner.use("list_tasks", status="blocked") == "1 of 1, from offset 0\nTP-002 blocked Job"
    assert "0 of 2 landed" in partner.use("orch_resume", reason="The batch's exit code is no refusal.")
    partner.use("orch_retry_task", taskId="TP-001", reason="It may be flaky.")
    project.run("orch-wait", code=1)
    assert project.calls() == ["TP-001", "TP-001"]

    partner.use("orch_skip_task", refused=True, taskId="TP-001", reason=" ")
    partner.use("orch_skip_task", taskId="TP-001", reason="It is obsolete.")
    project.await_holding("TP-002")
    assert "stopped" in partner.use("orch_abort", hard=True, reason="Enough.")
    (skip,) = project.events("task_skipped")
    assert (skip["by"], skip["why"]) == ("mcp:partner", "It is obsolete.")


def test_a_question_is_answered_the_autonomy_raised_and_a_lost_branch_repaired(project, partner):
    project.configure(supervisor={"autonomy": "interactive"})
    project.task("TP-001", '[ "$CALL" = 1 ] && echo Out of paint. && exit 1; work; tick')
    project.finish(code=3)

    assert "Question Q1 about TP-001" in partner.use("orch_status")
    (question,) = json.loads(partner.use("read_task", taskId="TP-001"))["questions"]
    assert "Out of paint." in question["evidence"]
    partner.use("orch_answer", id="Q1", choice="restart", text="Buy more.", reason="The operator agreed.")
    project.run("orch-wait")
    assert "Buy more." in project.prompt("TP-001", call=2)
    assert "Autonomy: autonomous" in partner.use("orch_autonomy", level="autonomous", reason="Bedtime.")

    project.run("orch-wait")
    project.git("branch", "-D", project.state()["orchBranch"])
    assert json.loads(partner.use("orch_repair", dryRun=True, reason="Only a look."))["mismatches"]
    assert project.landed("out/TP-001") is None
    partner.use("orch_repair", reason="It was deleted by mistake.")
    assert project.landed("out/TP-001") == "TP-001\n"
    trail = partner.use("read_events", audit=True)
    assert "Q1 is answered: restart (by mcp:partner: The operator agreed.)" in trail


def test_a_week_goes_from_issues_to_drafts(project, partner):
    gh.install(project)
    gh.file_issues(project.control, project.root.name, {"number": 7, "labels": ["bug"]})
    project.configure(merge={"verify": ["true"]})
    project.task("TP-001")
    project.commit()
    project.git("clone", "-q", "--bare", ".", remote := project.scratch / "remote.git")
    project.git("remote", "add", "origin", remote)

    checked = json.loads(partner.use("check_overnight", reason="Bedtime."))
    assert {"verification": "ok", "autonomy": "warning"}.items() <= {
        check["name"]: check["status"] for check in checked["checks"]
    }.items()
    assert "2099" in partner.use("orch_start", target="all", until="2099-01-01 07:00", reason="Bedtime.")
    project.run("orch-wait")
    branch = project.state()["orchBranch"]
    assert f"TP-001 already landed on {branch}" in partner.use("orch_plan")
    assert f"TP-001 already landed on {branch}" in partner.use("orch_start", target="all", reason="Again.")

    partner.use("new_from_issues", refused=True, reason="Which?")
    assert "TP-002-mend-it" in partner.use("new_from_issues", labels=["bug"], reason="Triage.")
    project.script("TP-002", "work; tick")
    project.script("TP-002", "verdict APPROVE", role="reviewer")
    partner.use("orch_add", target="TP-002", reason="It is urgent.")
    project.run("orch-wait")
    project.script("TP-002", "echo More >> out/TP-002; tick")
    partner.use("orch_revise_task", taskId="TP-002", change="Say more.", reason="The operator's review.")
    project.run("orch-wait")
    assert "Say more." in project.prompt("TP-002", 2)
    partner.use("orch_reject_task", taskId="TP-001", fault="--too green", reason="The operator's review.")
    project.run("orch-wait", code=1)
    assert "rejected: --too green" in partner.use("orch_status")
    project.git("commit", "-q", "--allow-empty", "-m", "A colleague's work")
    partner.use("orch_sync", reason="The base has moved.")
    project.run("orch-wait", code=1)
    assert project.git("merge-base", "HEAD", branch) == project.git("rev-parse", "HEAD")

    assert not gh.requests(project.control)
    assert partner.tools()["open_pull_requests"].annotations.open_world_hint
    partner.use("open_pull_requests", perTask=True, reason="The operator asked.")
    (request,) = gh.requests(project.control)
    assert request["title"].startswith("TP-002") and "Closes #7" in request["body"]


@pytest.fixture
def autopilot(tmp_path):
    autopilot = AutopilotProject(tmp_path.resolve()).prepare()
    yield autopilot
    autopilot.close()


def test_a_project_is_planned_beside_a_batch_and_then_carried_out(autopilot):
    autopilot.task("TP-001", "hold; work; tick")
    autopilot.start("TP-001")
    autopilot.says("explorer", "explore", {"facts": []})
    autopilot.says("analyst", "interview", analysis(0.4, question="Whom?"), analysis())
    autopilot.says("planner", "draft", draft(plan="A long plan. " * 1000))
    autopilot.says("verifier", "verify", "echo Looking closely.; verdict REJECT 'It greets nobody'")

    with connect(autopilot) as partner:
        partner.use("start_planning", idea=IDEA, mode="interview", reason="The operator's wish.")
        asked = eventually(lambda: re.search(r"Question (\S+): Whom\?", partner.use("orch_status")))
        assert partner.use("read_project", name=SLUG, part="question") == "Whom?"
        partner.use("orch_answer", id=asked[1], choice="answer", text="ready people", reason="They said so.")
        eventually(autopilot.own("plan.md").exists)
        assert "ready people" in partner.use("read_project", name=SLUG, part="spec")
        offset = re.search(r"at offset (\d+)]$", partner.use("read_project", name=SLUG, part="plan"))[1]
        assert "## Task folders" in partner.use("read_project", name=SLUG, part="plan", offset=int(offset))
        partner.use("read_project", refused=True, name="../..", part="plan")
        autopilot.release("TP-001")
        autopilot.run("orch-wait")

        partner.use("start_autopilot", idea=SLUG, reason="The plan is good.")
        autopilot.run("orch-wait", code=1)
        assert "PHASE4_QA_STUCK" in partner.use("orch_status")
        assert "verifier-1 succeeded" in partner.use("list_tasks")
        assert "Looking closely." in partner.use("read_lane_logs", taskId="verifier-1")
        assert json.loads(partner.use("read_task", taskId="verifier-1"))["answer"]["verdict"] == "REJECT"
        assert "verifier-1" in json.loads(partner.use("read_costs"))["dearestTasks"]


@pytest.fixture
def crossrepo(tmp_path):
    crossrepo = CrossRepoProject(tmp_path.resolve()).prepare()
    yield crossrepo
    crossrepo.close()


def test_a_project_in_a_workspace_takes_its_answers_and_then_guidance_for_each_failed_child(crossrepo):
    crossrepo.configure(failure={"maxRetries": 0})
    crossrepo.works("AP-001", 'grep -q "Be brief" "$PROMPT"; implement')
    crossrepo.works("AP-002", 'grep -q -- "--be polite" "$PROMPT"; implement')
    _, answers = crossrepo.answers(branches={"web": "feature/hello"})

    with connect(crossrepo) as partner:
        assert "`draft-pr` it PUSHES" in partner.tools()["start_autopilot"].description
        partner.use("start_autopilot", idea=IDEA, answers=answers, reason="The operator's wish.")
        crossrepo.run("orch-wait", code=1)
        assert "--guidance 'api=WHAT TO DO'" in partner.use("orch_status")
        guidance = ["api=Be brief", "web=--be polite"]
        partner.use("start_autopilot", idea=SLUG, guidance=guidance, reason="The operator said how.")
        crossrepo.run("orch-wait")

        assert "feature/hello" in partner.use("read_project", name=SLUG, part="summary")
        contracts = partner.use("read_project", name=SLUG, part="contracts")
        assert "The text is never empty." in contracts and '"text": "Hello"' in contracts
        for said in (partner.use("orch_status"), partner.use("read_report")):
            assert f"taskplane clean {SLUG} --branches" in said and "integrate" not in said
            assert "feature/hello" in said


def test_bad_arguments_are_refused_with_a_reason(project, partner):
    project.task("TP-001")
    project.commit()

    def refusal(tool, **arguments):
        return partner.use(tool, refused=True, reason="A test.", **arguments)

    assert "not in the range" in refusal("orch_start", target="all", lanes=-1)
    assert "is not a time" in refusal("orch_start", target="all", until="soon")
    assert "no task is named" in refusal("orch_start", target=" ")
    assert "give a `target`" in refusal("orch_add", target="")
    assert "only --pr --per-task" in refusal("orch_integrate", branch="TP-001")
    assert "No batch has run" in partner.use("orch_status")


def test_a_read_only_server_has_only_the_tools_that_read(project, partner):
    project.task("TP-001")
    project.commit()
    tools = partner.tools()
    readers = {name for name, tool in tools.items() if tool.annotations.read_only_hint}
    assert all("reason" in tools[name].input_schema["required"] for name in tools.keys() - readers)
    assert all(tools[name].annotations.destructive_hint for name in ("orch_abort", "start_autopilot"))

    with connect(project, "--read-only") as reader:
        assert reader.tools().keys() == readers > {"orch_status"}
        reader.use("orch_start", refused=True, target="all", reason="Let me.")
        assert "no batch has run" in reader.use("read_events", refused=True)


def test_a_thousand_tasks_and_a_long_transcript_fit_in_a_context(project, partner):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1000", "seq 50000; exit 1")
    for number in range(1, 1000):
        project.task(f"TP-{number:03}", after=["TP-1000"])
    project.finish(code=1)

    status = partner.use("orch_status")
    assert status.splitlines()[1].split()[:2] == ["TP-1000", "failed"]
    assert "orch-retry TP-1000" in status
    assert "TP-999 blocked" in partner.use("list_tasks", status="blocked", offset=990)
    assert "\n50000" in partner.use("read_lane_logs", lane=1, lines=500)


def test_an_unexpected_error_is_named(project, partner):
    project.task("TP-001")
    project.commit()
    assert "embedded null byte" in partner.use("orch_plan", refused=True, target="a\0b")


@pytest.mark.real_exec
def test_a_server_that_is_told_to_end_stops_its_check_and_cleans_up(project):
    check = 'touch "$CONTROL/checking"; sleep 600'
    project.configure(merge={"verify": [check]}, worktrees={"teardown": ['touch "$CONTROL/torn-down"']})
    project.task("TP-001")
    project.commit()

    with connect(project) as partner, ThreadPoolExecutor() as pool:
        call = pool.submit(partner.use, "check_overnight", reason="Bedtime.")
        eventually((project.control / "checking").exists)
        (server,) = (pid for pid, line in project.command_lines().items() if " mcp " in line)
        psutil.Process(server).terminate()
        assert call.exception()

    assert (project.control / "torn-down").exists()
    project.assert_tidy()
