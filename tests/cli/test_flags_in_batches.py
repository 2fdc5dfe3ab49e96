"""Flags whose effect shows only in a batch, or in a process of their own."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from support import fixtures
from support.project import STREAM_AGENT, TASKPLANE

project = fixtures.plain_project


@pytest.mark.parametrize(
    ("configured", "flag", "status"), [("eager", "waves", "pending"), ("waves", "eager", "running")]
)
def test_the_schedule_flag_outranks_the_config(project, configured, flag, status):
    project.configure(lanes={"schedule": configured})
    project.task("TP-1")
    project.task("TP-2", "hold")
    project.task("TP-3", "hold", after=["TP-1"])
    project.start("TP-2", options=["--schedule", flag])

    project.await_status("TP-1", "succeeded")

    assert project.statuses()["TP-3"] == status


def test_each_request_answers_with_one_json_document_and_can_be_signed(project):
    def status_after(*words):
        document = json.loads(project.exec(*project.command, *words, "--json").stdout)
        assert document["batchId"] == project.state()["batchId"]
        return {each["taskId"]: each["status"] for each in document["tasks"]} | {"phase": document["phase"]}

    project.configure(failure={"abortGracePeriod": 3600})
    project.task("TP-1")
    project.task("TP-2", "echo Still here; hold")
    project.task("TP-3", "hold; exit 1")
    project.start("TP-2", "TP-3")
    project.await_status("TP-1", "succeeded")
    project.run("orch-autonomy", "interactive")  # Or the crash would be retried unasked.
    project.release("TP-3")
    project.await_status("TP-3", "held")
    assert project.calls().count("TP-3") == 1
    project.task("TP-4", after=["TP-2"])
    project.env |= {"TASKPLANE_ACTOR": "cron", "TASKPLANE_REASON": "It is late"}

    assert status_after("orch-add", "TP-4")["TP-4"] == "pending"
    assert status_after("orch-steer", "TP-4", "Be brief")["TP-4"] == "pending"
    assert status_after("orch-answer", "Q1", "skip")["TP-3"] == "skipped"
    assert status_after("orch-skip", "TP-4")["TP-4"] == "skipped"
    assert status_after("orch-retry", "TP-4")["TP-4"] == "pending"
    assert status_after("orch-reject", "TP-1", "No")["TP-1"] == "failed"
    assert status_after("orch-sync")["TP-2"] == "running"
    assert status_after("orch-pause")["phase"] == "paused"
    assert status_after("orch-resume", "--detach")["phase"] == "executing"
    assert status_after("orch-abort", "--hard")["phase"] == "stopped"  # Long before the hour of grace ends.
    assert "Still here" in project.json("logs", "TP-2")["lines"]
    assert project.json("clean")["removed"] == []
    (paused,) = project.events("batch_paused")
    assert (paused["by"], paused["why"]) == ("cron", "It is late")


def test_the_doctor_asks_the_agent_that_the_flag_names(project):
    project.run("config", "agents.other.command", "true")
    project.task("TP-1")
    project.commit()

    checks = project.json("doctor", "--overnight", "--agent", "other")["checks"]

    assert [each["agent"] for each in checks if each["name"] == "login"] == ["other"]


def test_the_demo_gives_its_work_to_the_agent_that_the_flag_names(project):
    project.program("claude", f'TASKPLANE_TASK_ID=any exec {shlex.join(STREAM_AGENT["command"])} "$@"')
    project.script("any", "fail 401 'Invalid API key'")

    said = project.run("demo", "--agent", "claude", code=1)

    assert project.calls() and "claude auth login" in said


def test_a_language_server_is_told_its_options_and_each_files_language(project):
    server = {
        "command": [sys.executable, str(Path(__file__).with_name("echoing_server.py"))],
        "languages": {"tpl": "template"},
        "options": {"dialect": "old"},
    }
    project.write(
        ".pi/taskplane-config.json", json.dumps({"diagnostics": {"languageServers": {"own": server}}})
    )
    project.write("page.tpl", "")

    (found,) = project.json("diagnostics", "--strategy", "lsp")["diagnostics"]

    assert (found["file"], found["message"]) == ("page.tpl", "template {'dialect': 'old'}")


def test_completion_is_shown_and_installed_for_the_shell_in_use(project):
    def in_bash(flag):
        return project.exec("bash", "-c", '"$@"; exit', "bash", *TASKPLANE, flag).stdout

    script = in_bash("--show-completion").strip()
    in_bash("--install-completion")

    loaded = project.exec("bash", "-c", ". ~/.bashrc; complete -p taskplane").stdout.strip()
    assert loaded and loaded in script
