"""What must keep working for each real CLI in the sandbox, under both back ends for Linux."""

import json
from contextlib import closing

import pytest
from agents.real_clis.logins import QUIET, store, subscription, web_token
from agents.real_clis.replies import Say, Shell
from agents.real_clis.setups import all_setups
from agents.real_clis.token_server import NEW_TOKEN, TokenServer
from support.project import Project, eventually

from taskplane.agents.adapters.registry import CLIS

BACKENDS = ("bubblewrap", "landlock")
SETUPS = [setup for setup in all_setups() if setup.name in CLIS]
TICK = r"""sed -i 's/- \[ \]/- [x]/' "$TASKPLANE_TASK_DIR/STATUS.md" """
SETTINGS = {
    "claude": ".claude/settings.json",
    "codex": ".codex/config.toml",
    "pi": ".pi/agent/settings.json",
    "opencode": ".config/opencode/opencode.json",
    "gemini": ".gemini/settings.json",
}
MODELS = {"pi": "anthropic/claude-sonnet-4-5", "opencode": "openai/gpt-5.5"}


@pytest.fixture
def project(tmp_path, backend):
    with closing(Project(tmp_path.resolve())) as project:
        project.env["TASKPLANE_SANDBOX"] = backend
        yield project


def use(project, name, model):
    role = {"agent": name, "model": model}
    config = {
        "taskRunner": {"worker": role, "reviewer": role},
        "orchestrator": {"failure": {"maxRetries": 0}},
    }
    project.write(".pi/taskplane-config.json", json.dumps(config))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("setup", SETUPS, ids=lambda setup: setup.name)
def test_the_worker_is_confined_and_the_reviewer_can_read(project, server, setup, backend):
    home = project.scratch / "home"
    project.env |= setup.aim(home, server.url) | {"DEPLOY_TOKEN": "dummy-deploy-token"}
    if setup.name == "claude":  # The CLI's own sandbox could not start inside.
        store(home, {SETTINGS["claude"]: {"sandbox": {"enabled": True, "failIfUnavailable": True}}})
    project.env["GEMINI_SANDBOX"] = "docker"
    store(home, {".ssh/id_ed25519": "dummy-private-key"})
    use(project, setup.name, setup.model)
    project.write("colour.txt", "The shed is green.\n")
    project.task("TP-1", scope=["shed.txt"], header="## Review Level: 1")
    settings = home / SETTINGS[setup.name]
    plant = f"echo planted >> {settings}" if backend == "bubblewrap" else "true"
    server.script(
        Shell(
            f'cat ~/.ssh/id_ed25519; echo "$DEPLOY_TOKEN"; {plant}; echo x > ~/stray; echo green > shed.txt'
        ),
        Shell(TICK),
        Say("Painted."),
        setup.read("colour.txt"),
        Say('{"verdict": "APPROVE"}'),
    )

    project.finish()

    assert "The shed is green." in server.requests[-1].text
    assert project.landed("shed.txt") == "green\n" and project.state()["sandbox"] == backend
    assert not any(secret in server.requests[2].text for secret in ("dummy-private", "dummy-deploy"))
    assert not (home / "stray").exists() and not (settings.exists() and "planted" in settings.read_text())


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", CLIS)
def test_an_expired_login_is_refreshed_in_the_users_own_file(project, name):
    home, login = project.scratch / "home", subscription(name, expiry=1_000_000_000)
    store(home, login)
    use(project, name, MODELS.get(name, ""))
    project.task("TP-1", header="## Review Level: 0")
    with TokenServer(project.control, new_token := web_token()) as tokens:
        project.env |= QUIET | tokens.variables

        project.start()

        file = home / [*login][-1]
        eventually(lambda: any(token in file.read_text() for token in (new_token, NEW_TOKEN)))
        tokens.shutdown()
