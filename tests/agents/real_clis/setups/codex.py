import shlex

from agents.real_clis.replies import Call, Shell
from agents.real_clis.setups import Setup

from taskplane.agents.adapters.codex import Codex

OFFLINE = """
check_for_update_on_startup = false
analytics.enabled = false
features = { plugins = false, apps = false, daemon_auto_start = false, daemon_updates = false }
"""


def aim(home, url):
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(f"""{OFFLINE}
model_provider = "scripted"
[model_providers.scripted]
name = "Scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
""")
    return {"SCRIPTED_KEY": "dummy"}


def write(path, text):
    added = "".join(f"+{line}\n" for line in text.splitlines())
    return Call("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch")


CODEX = Setup(
    name="codex",
    protocol="codex",
    adapter=Codex,
    command=("codex",),
    model="openai/gpt-5.5",
    aim=aim,
    write=write,
    read=lambda path: Shell(shlex.join(["cat", path])),  # It has no other way to read.
    window=258_400,
    judge_runs_git=True,
)
SETUPS = [CODEX]
