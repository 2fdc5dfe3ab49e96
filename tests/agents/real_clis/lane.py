"""A lane in which an adapter drives its real CLI, with no runner around it."""

import os
import subprocess
import uuid
from contextlib import contextmanager

from support.project import eventually

from taskplane.agents.adapters.base import AgentChoice, AgentRequest, RepoRoots, ResumePoint
from taskplane.agents.events import (
    AgentAnswer,
    AgentFailure,
    AgentText,
    ConversationNamed,
    CostReported,
    TokensUsed,
)
from taskplane.agents.process import AgentProcess
from taskplane.core.models.usage import Usage
from taskplane.core.ref_names import RefNames
from taskplane.git.repository import Repository
from taskplane.sandbox.sandbox import Sandbox
from taskplane.worktrees.run_paths import private_worktree


class AgentCall:
    def __init__(self, adapter, request):
        self.events, self.exit_code = [], None
        self.adapter = adapter(request, self.events.append)
        self._process = AgentProcess(self.adapter, uuid.uuid4().hex)

    def until(self, condition):
        """Wait for something that must happen while the agent runs."""
        eventually(lambda: condition() or self._is_over(), 90)
        assert condition(), "the call ended first"

    def finish(self):
        """Wait for the end. As in the runner, a failure is one."""
        eventually(self._is_over, 120)
        self.stop()

    def stop(self):
        if self.exit_code is None:
            self.exit_code = self._process.close()
            print(*(str(event)[:1000] for event in self.events), f"Exit code {self.exit_code}", sep="\n")

    def all(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def succeeded(self):
        return not self.failure and (self.exit_code == 0 or getattr(self.adapter, "succeeded", False))

    @property
    def failure(self):
        return next(iter(self.all(AgentFailure)), None)

    @property
    def answer(self):
        return answers[-1].text if (answers := self.all(AgentAnswer)) else None

    @property
    def transcript(self):
        return "\n".join(event.text for event in self.all(AgentText))

    @property
    def usage(self):
        total = sum((event.usage for event in self.all(TokensUsed)), Usage())
        bills = self.all(CostReported)
        return total.model_copy(update={"cost_usd": bills[-1].cost_usd}) if bills else total

    @property
    def resume(self):
        return ResumePoint(self.all(ConversationNamed)[-1].id, self.usage)

    def _is_over(self):
        return self._process.wait(0) or self.failure


class Lane:
    def __init__(self, folder, setup, server):
        self.setup = setup
        self.home, self.repo, self.scratch, self.temp = (
            folder / name for name in ("home", "repo", "scratch", "temp")
        )
        for each in (self.home, self.repo, self.scratch, self.temp):
            each.mkdir()
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "TMPDIR": str(self.temp),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            **setup.aim(self.home, server.url),
        }
        self.workdir = self.repo
        self.git("init", "-qb", "main")
        (self.repo / "README.md").write_text("A project.\n")
        self.git("add", "-A")
        self.git("commit", "-qm", "Lay the first stone")
        self._worktree = private_worktree(
            Repository(self.repo), folder / "lanes/lane", "slot", RefNames("op", "batch")
        )
        self._worktree.start(self.git("rev-parse", "HEAD"), Sandbox(), "task")
        self.workdir = self._worktree.path

    def git(self, *arguments):
        """Not while an agent runs, as its `AgentProcess` would take git's exit status."""
        return subprocess.check_output(["git", *arguments], cwd=self.workdir, env=self.env, text=True).strip()

    @contextmanager
    def start(self, prompt="Do the task.", *, model=None, thinking="", tools=(), **options):
        """A running call, which is stopped on leaving. The options are those of `AgentRequest`."""
        setup = self.setup
        choice = AgentChoice(
            name=setup.name,
            protocol=setup.protocol,
            command=setup.command,
            model=setup.model if model is None else model,
            thinking=thinking,
            tools=tools,
        )
        roots = RepoRoots(self.repo, self._worktree.repository.root)
        request = AgentRequest(choice, prompt, self.workdir, self.scratch, self.env, roots=roots, **options)
        call = AgentCall(setup.adapter, request)
        try:
            yield call
        finally:
            call.stop()

    def run(self, *prompt, **options):
        """A whole call."""
        with self.start(*prompt, **options) as call:
            call.finish()
        return call
