"""The adapter for any agent that speaks the Agent Client Protocol, such as the command `opencode acp`."""

import asyncio
from contextlib import suppress
from typing import ClassVar

from pydantic import ValidationError

from taskplane.agents.adapters.acp_messages import INITIALIZE_PARAMS, LOGIN_REQUIRED, RpcError, RpcResponse
from taskplane.agents.adapters.base import Adapter, Login
from taskplane.agents.pipes import Pipes
from taskplane.agents.probe import Probe


class Acp(Adapter):
    two_way = True
    sign_in_prompt: ClassVar[str] = ""  # What the agent prints outside the protocol when it needs a login.

    def find_login(self, probe: Probe) -> Login:
        """Ask the agent to open a session, without sending a prompt."""
        requests = {
            "initialize": INITIALIZE_PARAMS,
            "session/new": {"cwd": str(self.request.workdir), "mcpServers": []},
        }
        with probe.connect(*self.arguments(), merge_stderr=True) as pipes:
            lines = (line for block in pipes.blocks() for line in block.split("\n"))
            for number, (method, params) in enumerate(requests.items()):
                pipes.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
                response = next(filter(None, (self._parse_response(line, number) for line in lines)), None)
                if response and response.error and response.error.code == LOGIN_REQUIRED:
                    return self._describe_login(refused=True)
                if not response or response.error:
                    return Login("unknown", "it opened no session")
        return self._describe_login(refused=False)

    def _parse_response(self, line: str, number: int) -> RpcResponse | None:
        if self.sign_in_prompt and self.sign_in_prompt in line:
            return RpcResponse(error=RpcError(code=LOGIN_REQUIRED))
        with suppress(ValidationError):
            if (response := RpcResponse.model_validate_json(line)).id == number and not response.method:
                return response
        return None

    def _describe_login(self, *, refused: bool) -> Login:
        if refused:
            return Login("none")
        return Login("unknown", "it opens a session, as some agents do without a login")

    def converse(self, pipes: Pipes) -> None:
        asyncio.run(self._run_session(pipes))
        for _ in pipes.blocks():  # Drain whatever the agent prints as it exits.
            pass

    async def _run_session(self, pipes: Pipes) -> None:
        from taskplane.agents.adapters.acp_session import AcpSession  # noqa: PLC0415 (It imports `acp`.)

        await AcpSession(self).run(pipes)
