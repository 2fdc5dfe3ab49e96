"""Any program, as the config's `agents` name it."""

from taskplane.agents.events import Text
from taskplane.agents.pipes import Pipes
from taskplane.agents.protocol import Adapter


class Command(Adapter):
    answers_in_file = True

    def environment(self) -> dict[str, str]:
        choice = self.request.choice
        return {
            "TASKPLANE_MODEL": choice.model,
            "TASKPLANE_THINKING": choice.thinking,
            "TASKPLANE_TOOLS": ",".join(choice.tools),
        }

    def converse(self, pipes: Pipes) -> None:
        for text in pipes.blocks():
            self.emit(Text(text))
