"""pi, through its RPC mode."""

from taskplane.agents.protocol import Adapter


class Pi(Adapter):
    two_way = True
    steerable = True
    login = "run `pi` and enter `/login`, or set the provider's API key"

    def arguments(self) -> list[str]:
        return ["--mode", "rpc"]
