"""What each real CLI tells of its login. Every key and token here is made up."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from agents.real_clis.logins import ADDRESS, GOOGLE, KEY, QUIET, TOKEN, store, subscription
from agents.real_clis.setups import codex, gemini, opencode, pi
from support.project import Project

from taskplane.agents.adapters.base import AgentChoice
from taskplane.agents.login_check import find_login
from taskplane.sandbox.sandbox import Sandbox

pytestmark = pytest.mark.timeout(400)

KEYS = {
    "claude": "ANTHROPIC_API_KEY",
    "codex": "CODEX_API_KEY",
    "pi": "ANTHROPIC_API_KEY",
    "opencode": "OPENAI_API_KEY",
    "gemini": "GEMINI_API_KEY",
}
MODELS = {"opencode": "openai/gpt-5.5"}


@pytest.fixture
def home(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


def ask(home, name, model=None, command=None, **variables):
    model = MODELS.get(name, "") if model is None else model
    agent = AgentChoice(name=name, protocol=name, command=command or (name,), model=model)
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), **QUIET, **variables}
    return find_login(agent, home.parent / "work", environment, Sandbox()).kind


@pytest.mark.parametrize("name", KEYS)
def test_no_login_a_key_and_a_subscription_are_told_apart(home, name):
    assert ask(home, name) == "none"
    assert ask(home, name, **{KEYS[name]: KEY}) == "api_key"

    store(home, subscription(name))

    # Only Gemini CLI has its account confirmed, which nobody does here.
    assert ask(home, name) == ("none" if name == "gemini" else "subscription")


def test_gemini_with_an_account_that_is_confirmed(home):
    class Google(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(b'{"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "dummy"}')

    store(home, GOOGLE)
    assert ask(home, "gemini") == "none"  # It would wait at its prompt.

    with ThreadingHTTPServer(("127.0.0.1", 0), Google) as google:
        threading.Thread(target=google.serve_forever, daemon=True).start()
        variables = {
            "CODE_ASSIST_ENDPOINT": f"http://127.0.0.1:{google.server_port}",
            "GOOGLE_GENAI_USE_GCA": "true",
            "GOOGLE_CLOUD_ACCESS_TOKEN": TOKEN,
        }
        found = ask(home, "gemini", **variables)
        google.shutdown()

    assert found == "subscription"


def test_claude_is_judged_by_what_a_call_would_use(home):
    assert ask(home, "claude", CLAUDE_CODE_OAUTH_TOKEN=TOKEN) == "subscription"
    assert ask(home, "claude", ANTHROPIC_AUTH_TOKEN=TOKEN) == "other"
    store(home, subscription("claude"))
    assert ask(home, "claude", ANTHROPIC_API_KEY=KEY) == "api_key"
    assert ask(home, "claude", CLAUDE_CODE_USE_BEDROCK="1") == "unknown"


def test_codex_with_a_provider_of_its_own(home, server):
    variables = codex.aim(home, server.url)

    assert (ask(home, "codex"), ask(home, "codex", **variables)) == ("none", "api_key")


@pytest.mark.parametrize("name", ["pi", "opencode"])
def test_a_login_with_another_provider_is_none(home, name):
    assert ask(home, name, "anthropic/claude-sonnet-4-5", OPENAI_API_KEY=KEY) == "none"


def test_an_acp_agent_is_at_best_unknown(home):
    command = ("gemini", "--acp", "--skip-trust")

    assert ask(home, "acp", command=command) == "none"
    assert ask(home, "acp", command=command, GEMINI_API_KEY=KEY) == "unknown"


def test_the_doctor_calls_no_model_and_shows_no_secret(tmp_path, server):
    project = Project(tmp_path.resolve())
    home = project.scratch / "home"
    store(home, subscription("claude") | {".codex/auth.json": {"OPENAI_API_KEY": KEY}})
    (home / ".codex/config.toml").write_text(f'{codex.OFFLINE}openai_base_url = "{server.url}/v1"\n')
    project.env |= QUIET | {"ANTHROPIC_BASE_URL": server.url}
    for cli in (pi, opencode, gemini):
        project.env |= cli.aim(home, server.url)
    runner = {"worker": {"agent": "claude"}, "reviewer": {"agent": "codex"}}
    scripted = {"model": "scripted/priced"}
    project.configure(
        runner,
        merge={"agent": "pi", **scripted},
        supervisor={"agent": "opencode", **scripted},
        rateLimit={"fallbackAgent": "gemini"},
    )
    project.commit()
    before = project.checkout()

    said = project.run("doctor", "--overnight", "--json")

    logins = {each["agent"]: each["login"] for each in json.loads(said)["checks"] if each["name"] == "login"}
    keyed = dict.fromkeys(["codex", "pi", "gemini"], "api_key")
    assert logins == {"claude": "subscription", **keyed, "opencode": "unknown", "scripted": "unknown"}
    assert not [secret for secret in ("dummy", KEY[-5:], ADDRESS) if secret in said]
    assert server.requests == server.asides == []
    assert project.checkout() == before
    project.assert_tidy()
    project.close()
