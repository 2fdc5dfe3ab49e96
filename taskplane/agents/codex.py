"""Codex, through the JSON-RPC of `codex app-server`."""

from taskplane.agents.protocol import Adapter


class Codex(Adapter):
    two_way = True
    steerable = True
    providers = ("openai", "openai-codex")
    login = "run `codex login`"

    def arguments(self) -> list[str]:
        return ["app-server"]
