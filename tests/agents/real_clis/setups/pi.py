import json

from agents.real_clis.replies import Call
from agents.real_clis.setups import NODE_CACHE, Setup

from taskplane.agents.adapters.pi import Pi

WINDOW = 128_000


def aim(home, url, api="openai-completions", key="dummy"):
    model = {"reasoning": True, "contextWindow": WINDOW}
    price = {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3.75}
    provider = {
        "baseUrl": url if api == "anthropic-messages" else f"{url}/v1",
        "api": api,
        "apiKey": key,
        "models": [model | {"id": "priced", "cost": price}, model | {"id": "unpriced"}],
    }
    (home / ".pi/agent").mkdir(parents=True, exist_ok=True)
    (home / ".pi/agent/models.json").write_text(json.dumps({"providers": {"scripted": provider}}))
    return {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", **NODE_CACHE}


PI = Setup(
    name="pi",
    protocol="pi",
    adapter=Pi,
    command=("pi",),
    model="scripted/priced",
    aim=aim,
    write=lambda path, text: Call("write", {"path": path, "content": text}),
    read=lambda path: Call("read", {"path": path}),
    costs=True,
    window=WINDOW,
)
SETUPS = [PI]
