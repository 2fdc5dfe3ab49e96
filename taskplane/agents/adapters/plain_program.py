"""The adapter for a plain program from the config's `agents`, which reads a prompt and prints text."""

from taskplane.agents.adapters.base import Adapter
from taskplane.agents.answers import MAX_ANSWER_LENGTH
from taskplane.agents.events import AgentAnswer, AgentText
from taskplane.agents.pipes import Pipes


class PlainProgram(Adapter):
    answers_in_file = True
    speaks_mcp = False

    def environment(self) -> dict[str, str]:
        choice = self.request.choice
        return {
            "TASKPLANE_MODEL": choice.model,
            "TASKPLANE_THINKING": choice.thinking,
            "TASKPLANE_TOOLS": ",".join(choice.tools),
            "TASKPLANE_THINKING_TOKENS": str(choice.thinking_tokens or ""),
            "TASKPLANE_TEMPERATURE": str(choice.temperature or ""),
        }

    def converse(self, pipes: Pipes) -> None:
        printed = ""
        for text in pipes.blocks():
            self.emit(AgentText(text))
            printed = f"{printed}{text}\n"[-MAX_ANSWER_LENGTH:]
        if self.request.server:  # The operator asked a question, so stdout is the answer.
            self.emit(AgentAnswer(printed))
