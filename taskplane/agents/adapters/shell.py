"""The agent that needs no model: it runs each step's fenced `sh` blocks and ticks the step's checklist."""

import os
import subprocess
import sys
from pathlib import Path

from taskplane.agents.adapters.base import Login
from taskplane.agents.adapters.plain_program import PlainProgram
from taskplane.agents.events import CostReported
from taskplane.agents.pipes import Pipes
from taskplane.agents.probe import Probe
from taskplane.tasks.status_file.progress import tick_step
from taskplane.tasks.task import PROMPT_FILE, STATUS_FILE, Step
from taskplane.util.files import read_text
from taskplane.util.model import Model

SCRIPT_VARIABLE = "TASKPLANE_SCRIPT"


class ShellScript(Model):
    """What the shell agent gets in place of a prompt: all of the task's steps, and those to run."""

    steps: tuple[Step, ...]
    asked: tuple[Step, ...]


class Shell(PlainProgram):
    def find_login(self, probe: Probe) -> Login:
        return Login("needless")

    def converse(self, pipes: Pipes) -> None:
        self.emit(CostReported(0))
        super().converse(pipes)


def main() -> None:
    if os.environ["TASKPLANE_GOAL"] == "plan":
        sys.exit("the shell agent cannot revise a plan")
    status = Path(os.environ["TASKPLANE_TASK_DIR"], STATUS_FILE)
    script = ShellScript.model_validate_json(Path(os.environ[SCRIPT_VARIABLE]).read_bytes())
    if not any(step.scripts for step in script.steps):
        sys.exit(f"{PROMPT_FILE} has no sh block, so the shell agent has nothing to run")
    for step in script.asked:
        for block in step.scripts:
            if code := subprocess.run(["sh", "-ec", block], stdin=subprocess.DEVNULL).returncode:
                sys.exit(f"step {step.number} failed with status {code}")
        status.write_text(tick_step(read_text(status), step, script.steps), encoding="utf-8")


if __name__ == "__main__":
    main()
