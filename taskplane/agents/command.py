"""Any program, as the config's `agents` name it."""

from collections.abc import Iterable

from taskplane.agents.protocol import AgentChoice, AgentEvent, Text


class Command:
    def argv(self, choice: AgentChoice) -> list[str]:
        return list(choice.command)

    def parse(self, line: str) -> Iterable[AgentEvent]:
        return [Text(line)]
