"""Whom the dashboard answers, and with what."""

import json
import signal
from urllib.parse import urlsplit

import psutil
import pytest
from support.browser import Dashboard
from support.project import eventually

PAUSE = json.dumps({"button": "pause"})


@pytest.mark.real_exec
def test_only_its_own_page_with_its_token_is_answered(project, dashboard):
    project.task("TP-1", "hold")
    project.start("TP-1")
    batch = f"/api/batches/{project.state()['batchId']}"
    listening = [each for each in psutil.Process(dashboard.process.pid).net_connections() if not each.raddr]
    assert [each.laddr.ip for each in listening] == ["127.0.0.1"]

    paths = ("/api/state", "/api/feed", "/api/batches", f"{batch}/trail", f"{batch}/tasks/TP-1/prompt")
    paths += (f"{batch}/logs/TP-1.log/download",)
    for request in (*([path] for path in paths), [f"{batch}/press", PAUSE]):
        for query in ("", "token=", "token=wr%C3%B6ng", "ticket="):
            assert dashboard.ask(*request, query=query).status == 401
        for host in ("example.test", "localhost.example.test"):
            assert dashboard.ask(*request, Host=host).status == 403
        for origin in ("http://example.test", "http://127.0.0.1:1", "null"):
            assert dashboard.ask(*request, Origin=origin).status == 403

    assert project.state()["phase"] == "executing"
    assert dashboard.ask(f"{batch}/press", PAUSE, Origin=f"http://{dashboard.address.netloc}").status == 200
    assert project.json("orch-status")["pauseRequested"]


def test_the_state_is_that_of_orch_status_with_and_without_a_batch(project, dashboard):
    assert json.loads(dashboard.ask("/api/state").text) == project.json("orch-status")
    project.task("TP-1")
    project.finish()
    eventually(lambda: project.json("orch-status")["enginePid"] is None)
    assert json.loads(dashboard.ask("/api/state").text) == project.json("orch-status")


def test_no_file_outside_the_batch_is_served(project, dashboard):
    (secret := project.scratch / "private").write_text("not for the page")
    project.task("TP-1", f'ln -s "{secret}" link; ln -sf "{secret}" "$TASKPLANE_TASK_DIR/PROMPT.md"; hold')
    project.start("TP-1")
    batch = f"/api/batches/{project.state()['batchId']}"

    for part in ("prompt", "status", "diff"):
        reply = dashboard.ask(f"{batch}/tasks/TP-1/{part}")
        assert reply.status == 200 and secret.read_text() not in reply.text
    for path in ("link", str(secret), "../../../../private"):
        query = f"{dashboard.address.query}&repo=.&part=0&path={path}&oldPath={path}"
        assert secret.read_text() not in dashboard.ask(f"{batch}/tasks/TP-1/diff/file", query=query).text
    (project.root / ".pi/runtime" / project.state()["batchId"] / "logs/link.log").symlink_to(secret)
    for path in (
        "/static/../guard.py",
        "/static/%2e%2e/guard.py",
        f"/static/{secret}",
        f"{batch}/tasks/../prompt",
        f"{batch}/logs/link.log",
        f"{batch}/logs/link.log/download",
        f"{batch}/logs/..%2f..%2fengine.log",
        f"{batch}/tasks/TP-1/..",
        "/api/batches/../trail",
    ):
        assert dashboard.ask(path).status == 404, path


def test_a_bad_or_stale_press_is_refused_with_its_cause(project, dashboard):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", "exit 1")
    project.finish(code=1)
    old = project.state()["batchId"]
    project.run("orch", "all", code=1)

    def refusal(batch, body):
        reply = dashboard.ask(f"/api/batches/{batch}/press", body)
        return reply.status, json.loads(reply.text)["error"]

    new = project.state()["batchId"]
    assert refusal(old, '{"button": "skip", "target": "TP-1"}') == (
        409,
        "only the latest batch can be changed",
    )
    assert "--help" in refusal(new, '{"button": "skip", "target": "--help"}')[1]
    assert [refusal(new, body)[0] for body in ('{"button": "integrate"}', "{", "")] == [400] * 3
    assert project.statuses() == {"TP-1": "failed"}


def test_the_browser_gets_a_ticket_that_works_once_and_not_the_token(project):
    project.program("browser", 'echo "$1" > "$CONTROL/half"; mv "$CONTROL/half" "$CONTROL/opened"')
    dashboard = Dashboard(project.root, project.env | {"BROWSER": "browser"}, ["--port", "0"])
    eventually((opened := project.control / "opened").exists)
    ticket = urlsplit(opened.read_text().strip()).query

    assert "token" not in ticket
    assert dashboard.ask("/", query=ticket).headers["Location"] == f"/?{dashboard.address.query}"
    assert dashboard.ask("/", query=ticket).headers["Location"] is None


@pytest.mark.real_exec
def test_a_busy_port_is_named_and_ctrl_c_ends_it_while_a_page_is_open(project, dashboard, page):
    port = str(dashboard.address.port)
    assert f"cannot listen on port {port}" in project.run("dashboard", "--port", port, "--no-open", code=2)
    page.get_by_text("No batch has run").wait_for()
    dashboard.process.send_signal(signal.SIGINT)
    assert dashboard.process.wait() == 0
