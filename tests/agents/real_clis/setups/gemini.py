import json

from agents.real_clis.replies import Call
from agents.real_clis.setups import NODE_CACHE, Setup

from taskplane.agents.adapters.gemini import Gemini


def aim(home, url, **general):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, **general},
    }
    (home / ".gemini").mkdir(exist_ok=True)
    (home / ".gemini/settings.json").write_text(json.dumps(settings))
    return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy", **NODE_CACHE}


GEMINI = Setup(
    name="gemini",
    protocol="gemini",
    adapter=Gemini,
    command=("gemini",),
    model="google/gemini-2.5-pro",
    aim=aim,
    write=lambda path, text: Call("write_file", {"file_path": path, "content": text}),
    read=lambda path: Call("read_file", {"file_path": path}),
    window=1_048_576,
    judge_runs_git=True,
)
SETUPS = [GEMINI]
