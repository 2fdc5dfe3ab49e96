from dataclasses import replace
from functools import partial

from agents.real_clis.setups.gemini import GEMINI, aim
from agents.real_clis.setups.opencode import OPENCODE

from taskplane.agents.adapters.acp import Acp

ACP = replace(
    GEMINI,
    name="acp",
    protocol="acp",
    adapter=Acp,
    command=("gemini", "--acp", "--skip-trust"),
    aim=partial(aim, maxAttempts=1),  # The protocol has no word for a retry.
    counts_live=False,
    judge_runs_git=False,
    reaches_other_dirs=False,  # It takes them as options, but not through the protocol.
)
OPENCODE_ACP = replace(
    OPENCODE, name="opencode-acp", protocol="acp", adapter=Acp, command=("opencode", "acp")
)
SETUPS = [ACP]
