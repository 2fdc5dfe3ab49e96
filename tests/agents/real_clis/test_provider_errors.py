"""How each real CLI reports its provider's trouble, and what an organisation's settings allow."""

import json
import os

import pytest
from agents.real_clis.replies import Error, Say, Shell
from agents.real_clis.setups import all_setups

from taskplane.agents.adapters.base import AgentChoice
from taskplane.agents.adapters.registry import CLIS
from taskplane.agents.login_check import check_starts, version_warning
from taskplane.sandbox.sandbox import Sandbox
from taskplane.util.errors import UserError

SETUPS = {setup.name: setup for setup in all_setups() if setup.name in CLIS}


def with_setups(*names):
    return pytest.mark.parametrize(
        "setup", [SETUPS[name] for name in names or SETUPS], ids=names or list(SETUPS)
    )


def manage(lane, files):
    """Show the CLI, and nothing else, these files in /etc. Returns the folder that has them."""
    folder, name = lane.home / "etc", lane.setup.name
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    overlay = f"bwrap --dev-bind / / --overlay-src /etc --overlay-src {folder} --ro-overlay /etc"
    (wrapper := lane.temp / name).write_text(
        f'#!/bin/sh\nPATH={lane.env["PATH"]}\nexec {overlay} {name} "$@"\n'
    )
    wrapper.chmod(0o755)
    lane.env["PATH"] = f"{lane.temp}:{lane.env['PATH']}"
    return folder


@with_setups()
def test_a_lasting_server_error_is_an_outage(lane, server):
    lane.env["CLAUDE_CODE_MAX_RETRIES"] = "1"
    server.script(Error(500, headers={"retry-after-ms": "1", "retry-after": "0"}))

    assert lane.run().failure.fault == "outage"


@with_setups()
def test_one_overloaded_reply_is_retried(lane, server, setup):
    server.script(Error(529 if setup.name == "claude" else 503), Say("Done."))

    assert lane.run().succeeded


@with_setups("claude")
def test_an_organisations_spend_limit_needs_a_person(lane, server):
    server.script(
        Error(400, "You have reached your specified API usage limits. You will regain access later.")
    )

    assert lane.run().failure.fault == "login"


@with_setups("claude")
@pytest.mark.parametrize(("claim", "is_account_wide"), [("five_hour", True), ("seven_day_opus", False)])
def test_a_limit_of_one_model_is_told_from_that_of_the_account(lane, server, claim, is_account_wide):
    del lane.env["ANTHROPIC_API_KEY"]
    lane.env["CLAUDE_CODE_OAUTH_TOKEN"] = "dummy"
    limit = {"status": "rejected", "reset": "4102444800", "representative-claim": claim}
    server.script(Error(429, headers={f"anthropic-ratelimit-unified-{k}": v for k, v in limit.items()}))

    assert lane.run().failure.is_account_wide == is_account_wide


@with_setups("codex")
@pytest.mark.parametrize(
    ("error", "reached"),
    [
        ("usage_not_included", ""),
        ("usage_limit_reached", "workspace_owner_credits_depleted"),
        ("usage_limit_reached", "workspace_member_usage_limit_reached"),
    ],
)
def test_a_plan_without_credit_needs_a_person(lane, server, error, reached):
    headers = {"x-codex-rate-limit-reached-type": reached}
    server.script(Error(429, headers=headers, body={"error": {"type": error}}))

    assert lane.run().failure.fault == "login"


@with_setups("claude")
def test_claude_keeps_to_its_tools_under_managed_servers_and_rules(lane, server, monkeypatch):
    rules = {"allowManagedPermissionRulesOnly": True, "permissions": {"allow": ["Bash"]}}
    files = {"managed-mcp.json": '{"mcpServers": {}}', "managed-settings.json": json.dumps(rules)}
    folder = manage(lane, {f"claude-code/{name}": text for name, text in files.items()})
    monkeypatch.setattr("taskplane.agents.adapters.claude_policy._MANAGED_FOLDER", folder / "claude-code")

    for role in ("reviewer", "worker"):
        server.script(Shell(f"mkdir -p empty && touch {role}"), Say("Done."))
        assert lane.run(read_only=role == "reviewer").succeeded

    assert lane.git("ls-files", "--others") == "worker"


@with_setups("gemini")
def test_gemini_works_where_yolo_is_forbidden(lane, server):
    manage(lane, {"gemini-cli/settings.json": '{"security": {"disableYoloMode": true}}'})
    server.script(Shell("echo x > made"), Say("Done."))

    assert lane.run().succeeded and (lane.workdir / "made").exists()


@with_setups("codex")
def test_codex_is_refused_before_a_batch_where_it_must_keep_its_own_sandbox(lane, monkeypatch):
    manage(lane, {"codex/requirements.toml": 'allowed_sandbox_modes = ["read-only", "workspace-write"]\n'})
    monkeypatch.setattr(os, "environ", lane.env)

    with pytest.raises(UserError, match="lacks `danger-full-access` in allowed_sandbox_modes"):
        check_starts(AgentChoice(name="codex", protocol="codex", command=("codex",)), Sandbox(), lane.workdir)


@with_setups()
def test_the_pinned_version_is_the_tested_one(setup, tmp_path):
    agent = AgentChoice(name=setup.name, protocol=setup.name, command=setup.command)

    reply = check_starts(agent, Sandbox(), tmp_path)

    assert setup.adapter.tested_version in reply and not version_warning(agent, reply)
    assert "0.9.9 is older than" in version_warning(agent, "v0.9.9")
