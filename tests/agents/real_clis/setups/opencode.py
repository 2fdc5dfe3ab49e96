import json

from agents.real_clis.replies import Call
from agents.real_clis.setups import Setup

from taskplane.agents.adapters.opencode import Opencode

OFFLINE = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
WINDOW = 128_000


def aim(home, url, **settings):
    model = {"limit": {"context": WINDOW, "output": 8000}, "variants": {"high": {"reasoningEffort": "high"}}}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
        "models": {"priced": model | {"cost": {"input": 3, "output": 15}}, "unpriced": model},
    }
    config = {"enabled_providers": ["scripted"], "provider": {"scripted": provider}, **settings}
    return {"OPENCODE_CONFIG_CONTENT": json.dumps(config)} | {f"OPENCODE_DISABLE_{it}": "1" for it in OFFLINE}


OPENCODE = Setup(
    name="opencode",
    protocol="opencode",
    adapter=Opencode,
    command=("opencode",),
    model="scripted/priced",
    aim=aim,
    write=lambda path, text: Call("write", {"filePath": path, "content": text}),
    read=lambda path: Call("read", {"filePath": path}),
    costs=True,
)
SETUPS = [OPENCODE]
