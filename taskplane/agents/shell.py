"""The agent that needs no model: it runs each step's fenced `sh` blocks and ticks the step's boxes."""

import os
import subprocess
import sys
from pathlib import Path

from taskplane.agents.command import Command
from taskplane.agents.events import Billed
from taskplane.agents.paths import Whereabouts
from taskplane.agents.pipes import Pipes
from taskplane.files import read_text
from taskplane.packets.prompt import read_prompt
from taskplane.packets.status import tick_step
from taskplane.packets.task import PROMPT_FILE, STATUS_FILE


class Shell(Command):
    def converse(self, pipes: Pipes) -> None:
        self.emit(Billed(0))
        super().converse(pipes)


def main() -> None:
    if os.environ["TASKPLANE_GOAL"] == "plan":
        sys.exit("the shell agent cannot revise a plan")
    folder = Path(os.environ["TASKPLANE_TASK_DIR"])
    whereabouts = Whereabouts(Path(os.environ["TASKPLANE_CHECKOUT"]), Path(os.environ["TASKPLANE_WORKTREE"]))
    steps = read_prompt(read_text(folder / PROMPT_FILE), folder.name).task.steps
    if not any(step.scripts for step in steps):
        sys.exit(f"{PROMPT_FILE} has no sh block, so the shell agent has nothing to run")
    for step in steps:
        if str(step.number) in os.environ["TASKPLANE_STEPS"].split():
            print(step.heading, flush=True)
            for script in map(whereabouts.redirect, step.scripts):
                if code := subprocess.run(["sh", "-ec", script], stdin=subprocess.DEVNULL).returncode:
                    sys.exit(f"step {step.number} failed with status {code}")
            status = folder / STATUS_FILE
            status.write_text(tick_step(read_text(status), step, steps), encoding="utf-8")


if __name__ == "__main__":
    main()
