import re
import shlex
import shutil

import pytest
from support import fixtures
from support.project import Project

project = fixtures.in_process_project  # For commands that start no engine.

_TOOLS = ("git", "tmux", "sh", "env", "cat", "sed", "grep", "mkdir", "touch", "sleep", "stty", "node", "npm")


class Newcomer(Project):
    """Has never run Taskplane, and has no coding agent. A space is in the repository's path."""

    def __init__(self, scratch):
        super().__init__(scratch, "my project")
        self.programs = scratch / "bin"
        self.env["PATH"] = str(self.programs)
        for tool in filter(None, map(shutil.which, _TOOLS)):
            (self.programs / tool.rpartition("/")[2]).symlink_to(tool)

    def configure(self):
        """That is left to `init`."""

    def sh(self, script):
        done = self.exec("sh", "-ec", script)
        assert done.returncode == 0, done.stdout + done.stderr

    def paste(self, said, start, code=0):
        """Run the command in backticks that begins with `start`, as it was printed."""
        commands = re.findall(f"`({start}[^`]*)`", said)
        assert commands, said
        if start.startswith("git"):
            return self.sh(commands[-1])
        return self.run(*shlex.split(commands[-1])[1:], code=code)

    def prompt_of(self, id):
        return next((self.root / self.area).glob(f"{id}-*/PROMPT.md"))

    def new(self, title, script):
        """Write a task for the shell agent. Returns what `new` said."""
        said = self.run("new", title, "--agent", "shell")
        with self.prompt_of(re.search(r"TP-\d+", said)[0]).open("a") as prompt:
            prompt.write(f"\n```sh\n{script}\n```\n")
        return said


@pytest.fixture
def user(tmp_path):
    user = Newcomer(tmp_path.resolve())
    yield user
    user.close()
