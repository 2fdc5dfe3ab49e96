from agents.real_clis.replies import Call
from agents.real_clis.setups import Setup

from taskplane.agents.adapters.claude import Claude


def aim(home, url):
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


CLAUDE = Setup(
    name="claude",
    protocol="claude",
    adapter=Claude,
    command=("claude",),
    model="anthropic/claude-sonnet-4-5",
    aim=aim,
    write=lambda path, text: Call("Write", {"file_path": path, "content": text}),
    read=lambda path: Call("Read", {"file_path": path}),
    costs=True,
    window=200_000,
    judge_runs_git=True,
)
SETUPS = [CLAUDE]
