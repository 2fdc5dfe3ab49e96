"""The agent that needs no model: it runs each step's fenced `sh` blocks and ticks the step's boxes."""

import os
import subprocess
import sys
from pathlib import Path

from taskplane.agents.command import Command
from taskplane.agents.protocol import AgentChoice
from taskplane.files import read_text
from taskplane.packets.prompt import read_prompt
from taskplane.packets.status import tick_step
from taskplane.packets.task import PROMPT_FILE, STATUS_FILE


class Shell(Command):
    def argv(self, choice: AgentChoice) -> list[str]:
        return [sys.executable, "-P", "-m", "taskplane.agents.shell"]


def main() -> None:
    folder = Path(os.environ["TASKPLANE_TASK_DIR"])
    steps = read_prompt(read_text(folder / PROMPT_FILE), folder.name).task.steps
    if not any(step.scripts for step in steps):
        sys.exit(f"{PROMPT_FILE} has no sh block, so the shell agent has nothing to run")
    for step in steps:
        if str(step.number) in os.environ["TASKPLANE_STEPS"].split():
            print(step.heading, flush=True)
            for script in step.scripts:
                if code := subprocess.run(["sh", "-ec", script], stdin=subprocess.DEVNULL).returncode:
                    sys.exit(f"step {step.number} failed with status {code}")
            status = folder / STATUS_FILE
            status.write_text(tick_step(read_text(status), step, steps), encoding="utf-8")


if __name__ == "__main__":
    main()
